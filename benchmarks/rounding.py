"""How far the tuned path's scores are from the exported model's, which runs in float32. Needs the dev extra."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from common import machine
from PIL import Image

from oddspot import Detector
from oddspot.evaluation.layouts import find_sets
from oddspot.evaluation.protocol import draw

IMAGES_OF_A_SET = 8


def differences(labelled, int8, path):
    """For each image: the relative difference of the scores, and whether the verdicts differ."""
    (detector := Detector(options={"int8": int8}, device="cpu").fit(draw(labelled.good, "4", 0))).export(path)
    session = onnxruntime.InferenceSession(path)
    for case in labelled.cases[:: -(-len(labelled.cases) // IMAGES_OF_A_SET)]:
        score, flagged, _ = session.run(None, {"image": np.asarray(Image.open(case.image).convert("RGB"))})
        result = detector.predict(case.image)
        yield abs(score.item() / result.score - 1), flagged.item() != result.is_anomalous


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    sets = find_sets(parser.parse_args().dataset)
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:
        for int8 in (False, True):
            gaps, flips = np.array(
                [pair for one in sets for pair in differences(one, int8, Path(scratch) / "m.onnx")]
            ).T
            print(f"int8={int8}: median {np.median(gaps):.2%}, worst {gaps.max():.2%}", end=", ")
            print(f"{(gaps <= 0.01).sum()} of {len(gaps)} within 1%, {flips.sum():.0f} verdicts differ")


if __name__ == "__main__":
    main()
