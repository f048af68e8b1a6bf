"""What `evaluate --bad-shots` cannot show: kinds of defect that were never shown, the naming of types, and the time."""

import argparse
import copy
import statistics
from pathlib import Path

import numpy as np
from common import machine, seconds

from oddspot import Detector
from oddspot.evaluation.layouts import find_sets
from oddspot.evaluation.metrics import image_metrics
from oddspot.evaluation.protocol import MEMO_BYTES
from oddspot.runtime import Runtime
from oddspot.runtime.memo import Memo

DRAWS, OF_ONE_TYPE, OF_EACH_TYPE = 3, 5, 3


def by_type(labelled, seed):
    """Each type's bad images, shuffled."""
    types = {}
    for index in np.random.default_rng(seed).permutation(len(labelled.cases)):
        if (case := labelled.cases[index]).is_bad:
            types.setdefault(case.image.parent.name, []).append(case.image)
    return dict(sorted(types.items()))


def ranking(detector, good, bad):
    results = list(detector.predict_many(good + bad))
    scores, flagged = (np.array([getattr(one, name) for one in results]) for name in ("score", "is_anomalous"))
    metrics = image_metrics(scores, flagged, np.arange(len(results)) >= len(good))
    return [100 * metrics[name] for name in ("image_auroc", "caught", "false_alarms")]


def unseen_types(detector, labelled):
    """Each type is shown in turn, and the others are tested."""
    good, types, rows = [case.image for case in labelled.cases if not case.is_bad], by_type(labelled, 0), []
    for shown, images in types.items():
        others = [image for name, own in types.items() if name != shown for image in own]
        taught = copy.copy(detector).add(bad=images[:OF_ONE_TYPE])
        rows.append([ranking(one, good, others) for one in (detector, taught)])
    before, after = np.mean(rows, axis=0).round(1)
    print(f"  one type shown, others tested (AUROC, caught, false alarms): {before} without, {after} with")


def naming(detector, labelled):
    """An image that gets no type counts as named wrongly. Every image is flagged, so that each is asked."""
    right = []
    for seed in range(DRAWS):
        types = by_type(labelled, seed)
        taught = copy.copy(detector).add(bad={name: images[:OF_EACH_TYPE] for name, images in types.items()})
        for name, images in types.items():
            right += [one.defect_type == name for one in taught.predict_many(images[OF_EACH_TYPE:], threshold=1e-6)]
    print(f"  type named rightly from {OF_EACH_TYPE} examples each: {np.mean(right):.1%}")


def timing(labelled):
    bad = [image for images in by_type(labelled, 0).values() for image in images[:4]]
    plain = Detector().fit(labelled.good)
    taught = copy.copy(plain).add(bad=bad[:10])
    adding = statistics.median(seconds(lambda: copy.copy(plain).add(bad=bad[0])) for _ in range(3))
    # In runs, as on a line: threads that one call leaves spinning would slow the other model's next.
    runs = [
        [seconds(lambda one=one: [one.predict(bad[-1]) for _ in range(15)]) for one in (plain, taught)]
        for _ in range(5)
    ]
    before, after = np.median(runs, axis=0)
    print(
        f"  adding one to {len(labelled.good)} references: {adding:.2f} s; scoring with ten: {after / before - 1:+.1%}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="labelled sets; those with three or more types of defect are used")
    parser.add_argument("--time", action="store_true", help="measure the time, and not the accuracy")
    given, runtime = parser.parse_args(), Runtime("auto", Memo(MEMO_BYTES))
    print(machine())
    for labelled in find_sets(given.dataset):
        if len(by_type(labelled, 0)) < 3:
            continue
        print(labelled.name, flush=True)
        if given.time:
            timing(labelled)
            continue
        detector = Detector(device=runtime).fit(labelled.good)
        unseen_types(detector, labelled)
        naming(detector, labelled)


if __name__ == "__main__":
    main()
