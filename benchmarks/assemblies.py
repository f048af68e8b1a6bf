"""Wrong assemblies caught and good parts rejected, on the tests' drawn scenes and on altered real images."""

import argparse
import sys
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from oddspot import Detector
from oddspot.evaluation.layouts import find_sets
from oddspot.evaluation.protocol import draw

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from helpers import scenes

REFERENCES, OF_EACH = 8, 3
# Far from those that the tests draw.
FIRST_SEED = 1000
SCENES = {
    scenes.blister: scenes.BLISTER_FAULTS,
    scenes.connector: scenes.CONNECTOR_FAULTS,
    scenes.plate: scenes.PLATE_FAULTS,
    scenes.kit: scenes.KIT_FAULTS,
}


def moved(pixels, turn=0, size=1, shift=0):
    height, width = pixels.shape[:2]
    motion = cv2.getRotationMatrix2D((width / 2, height / 2), turn, size)
    motion[0, 2] += shift * width
    return cv2.warpAffine(pixels, motion, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


ALTERATIONS = {
    "harmless: turned 7 degrees": lambda pixels: moved(pixels, turn=7),
    "harmless: shifted 5%": lambda pixels: moved(pixels, shift=0.05),
    "harmless: darker by a fifth": lambda pixels: (0.8 * pixels).astype(np.uint8),
    "upside down": lambda pixels: pixels[::-1, ::-1],
    "mirrored": lambda pixels: pixels[:, ::-1],
    "5% smaller": lambda pixels: moved(pixels, size=0.95),
    "red and blue swapped": lambda pixels: pixels[..., ::-1],
}


def flagged(detector, images):
    return f"{sum(result.is_anomalous for result in detector.predict_many(images))} of {len(images)}"


def drawn():
    for scene, faults in SCENES.items():
        seeds = iter(range(FIRST_SEED, 2 * FIRST_SEED))
        detector = Detector().fit([scene(next(seeds)) for _ in range(REFERENCES)])
        bad = [scene(next(seeds), fault) for fault in faults for _ in range(OF_EACH)]
        good = [scene(next(seeds), **change) for change in ({}, {}, *scenes.HARMLESS.values()) for _ in range(OF_EACH)]
        print(f"{scene.__name__}, {detector.info().pose}: caught {flagged(detector, bad)}", end=", ")
        print(f"good and harmless rejected {flagged(detector, good)}", flush=True)


def altered(folder):
    for labelled in find_sets(folder):
        detector = Detector().fit(draw(labelled.good, str(REFERENCES), 0))
        good = [np.asarray(Image.open(case.image).convert("RGB")) for case in labelled.cases if not case.is_bad][:8]
        counts = {name: flagged(detector, list(map(alter, good))) for name, alter in ALTERATIONS.items()}
        print(f"{labelled.name}, {detector.info().pose}: as they are {flagged(detector, good)}", counts, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, nargs="*", help="labelled sets of parts that lie one way; else drawn scenes")
    folders = parser.parse_args().sets
    for folder in folders:
        altered(folder)
    if not folders:
        drawn()


if __name__ == "__main__":
    main()
