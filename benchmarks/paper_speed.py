"""Processor time of the papers' methods at their defaults, on drawn parts, with the graphs loaded."""

import argparse
import time

import numpy as np

from oddspot import Detector
from oddspot.demo.parts import draw_part
from oddspot.methods import new_method

QUERIES = 12


def core_seconds(work, argument):
    start = time.process_time()
    work(argument)
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=["ccb-tsc", "remp-ad"])
    parser.add_argument("--references", type=int, default=4, help="2000 is the full-normal setting")
    given = parser.parse_args()
    drawn = [draw_part(seed) for seed in range(4 + QUERIES)]
    # Each is shifted a little, so that none is a copy of another.
    good = [np.roll(drawn[n % 4], divmod(n // 4, 24), (0, 1)) for n in range(given.references)]
    for method in given.methods:
        detector = Detector(method=method)
        new_method(detector.settings, detector.runtime).load()
        fit = core_seconds(detector.fit, good)
        score = core_seconds(list, detector.predict_many(drawn[4:])) / QUERIES
        print(f"{method}: fit on {len(good)} takes {fit:.1f} core-seconds, and an image {score:.2f}", flush=True)


if __name__ == "__main__":
    main()
