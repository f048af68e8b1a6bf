"""How far scores are from those in float32, for each number type that this CPU has. Needs the dev extra."""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import onnxruntime
from common import machine
from PIL import Image

from oddspot import Detector
from oddspot.evaluation.layouts import find_sets
from oddspot.evaluation.protocol import draw

IMAGES_OF_A_SET = 24


def judged(detector, images):
    return np.array([(result.score, result.is_anomalous) for result in detector.predict_many(images)])


def exported(detector, images, path):
    detector.export(path)
    session = onnxruntime.InferenceSession(path)
    answers = (session.run(None, {"image": np.asarray(Image.open(image).convert("RGB"))}) for image in images)
    return np.array([(score.item(), flagged.item()) for score, flagged, _ in answers])


def pairs(labelled, preset, scratch):
    """For each comparison: scores and verdicts, and those that they should equal."""
    good = draw(labelled.good, "4", 0)
    images = [case.image for case in labelled.cases[:: -(-len(labelled.cases) // IMAGES_OF_A_SET)]]
    for name, int8 in (("int8", True), ("no int8", False)):
        settings = {"preset": preset, "options": {"int8": int8}}
        (exact := Detector(device="torch-cpu", **settings).fit(good)).save(model := scratch / "m.oddspot")
        if int8:
            wanted = judged(exact, images)
        here = judged(tuned := Detector(device="cpu", **settings).fit(good), images)
        yield f"{name}, fitted here", here, wanted
        yield f"{name}, fitted in float32", judged(Detector.load(model, device="cpu"), images), wanted
        if int8:
            yield "int8, against its export", here, exported(tuned, images, scratch / "m.onnx")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--preset", default="balanced")
    given, found = parser.parse_args(), defaultdict(list)
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:
        for labelled in find_sets(given.dataset):
            for name, ours, wanted in pairs(labelled, given.preset, Path(scratch)):
                found[name] += zip(abs(ours[:, 0] / wanted[:, 0] - 1), ours[:, 1] != wanted[:, 1], strict=True)
    for name, rows in found.items():
        gaps, flips = np.array(rows).T
        print(f"{name}: median {np.median(gaps):.2%}, worst {gaps.max():.2%}", end=", ")
        print(f"{(gaps > 0.02).sum()} of {len(gaps)} past 2%, {flips.sum():.0f} verdicts differ")


if __name__ == "__main__":
    main()
