"""Image AUROC with and without `together`, as the share of bad images in a batch changes. Four shots, one draw."""

import argparse
from pathlib import Path

import numpy as np

from oddspot import Detector
from oddspot.evaluation.layouts import find_sets
from oddspot.evaluation.metrics import image_metrics
from oddspot.evaluation.protocol import MEMO_BYTES, draw
from oddspot.runtime import Runtime
from oddspot.runtime.memo import Memo

BATCHES = 4


def batch_of(cases, bad_share, random):
    """The larger side whole, and at least one image of the smaller."""
    good, bad = ([case for case in cases if case.is_bad == side] for side in (False, True))
    many, few, share = (good, bad, bad_share) if bad_share < 0.5 else (bad, good, 1 - bad_share)
    return many + [few[i] for i in random.permutation(len(few))[: max(1, round(len(many) * share / (1 - share)))]]


def auroc(detector, batch, together):
    scores = [result.score for result in detector.predict_many([case.image for case in batch], together=together)]
    is_bad = np.array([case.is_bad for case in batch])
    return image_metrics(np.array(scores), is_bad, is_bad)["image_auroc"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    runtime, random, found = Runtime("auto", Memo(MEMO_BYTES)), np.random.default_rng(0), {0.02: [], 0.9: []}
    for labelled in find_sets(parser.parse_args().dataset):
        detector = Detector(device=runtime).fit(draw(labelled.good, "4", 0))
        for share, pairs in found.items():
            batches = [batch_of(labelled.cases, share, random) for _ in range(BATCHES)]
            pairs += [[auroc(detector, batch, together) for together in (False, True)] for batch in batches]
    for share, pairs in found.items():
        print("{:.0%} bad: alone {:.1f}, together {:.1f}".format(share, *100 * np.mean(pairs, axis=0)))


if __name__ == "__main__":
    main()
