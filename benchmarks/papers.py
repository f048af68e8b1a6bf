"""What docs/paper-results.md needs beyond `oddspot evaluate`: its samples, and a look inside the methods."""

import argparse
import shutil
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from oddspot import Detector
from oddspot.evaluation.layouts import find_sets
from oddspot.evaluation.protocol import draw, for_set
from oddspot.images.readers.dispatch import read
from oddspot.images.transforms.resize import resize
from oddspot.methods import new_method
from oddspot.runtime.tracing import tensors
from oddspot.scoring import ccb, ictr, vlpf
from oddspot.scoring.basics import abnormal_probability, unit


def sampled(labelled, count):
    """The same set with at most `count` good test images, and as many bad ones."""
    random, cases = np.random.default_rng(0), []
    for is_bad in (False, True):
        side = [case for case in labelled.cases if case.is_bad == is_bad]
        cases += [side[index] for index in sorted(random.permutation(len(side))[:count])]
    return replace(labelled, cases=cases)


def write_sample(sets, dataset, out):
    for labelled in sets:
        for path in labelled.good + [path for case in labelled.cases for path in (case.image, *case.masks)]:
            (copy := out / path.relative_to(dataset)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)


def inside_remp(seen, plain):
    """`plain` holds the same picture's features without reweighting."""
    features = vlpf.project(seen["guided"], seen["adapter_weight"], seen["adapter_bias"])
    language = vlpf.language_mask(abnormal_probability(features, seen["text"], 100))
    regions = vlpf.same_region(seen["vision_masks"] * language, seen["grid"], seen["grid"].numel()).sum(dim=2) > 1
    weights = ictr.class_token_weights(seen["classes"], seen["bank_classes"], torch.ones(len(seen["views"])))
    masks = {
        "vision mask": seen["vision_masks"] > 0,
        "vision mask at the paper's cut": vlpf.vision_prior(seen["guided"]) > 0.5,
        "language mask": language[None] > 0,
        "regions": regions,
    }
    cosines = (unit(seen["guided"]) * unit(plain["guided"])).sum(dim=2)
    return {
        **{f"{name}, share of patches": mask for name, mask in masks.items()},
        **{f"{name}, empty": ~mask.any(dim=1) for name, mask in masks.items()},
        **{f"{name}, full": mask.all(dim=1) for name, mask in masks.items()},
        **{f"reweighted against plain tokens, cosine in layer {n + 1}": one for n, one in enumerate(cosines)},
        "CTB, largest weight over smallest": weights.amax(dim=1) / weights.amin(dim=1),
    }


def inside_ccb(seen, _plain):
    patches = seen["local"][None]
    assignment = ccb.assign(patches, seen["ccb_predict"], 0.1, 1)
    centroids = unit(ccb.weighted_average(patches, assignment))[0, assignment[0].sum(dim=0) > 1]
    strengths = torch.linalg.svdvals((ccb.consult(patches, seen) - patches)[0])
    return {
        "centroids in use": torch.tensor(len(centroids)),
        "cosine between centroids": centroids @ centroids.T,
        "rank of what CCB adds, down to 1% of its strongest direction": (strengths > 0.01 * strengths[0]).sum(),
    }


def look_inside(sets, name, device="auto"):
    """Means over the test images, with the first draw of 4 references, at 196 patches."""
    options = {"cells": 196} | ({"turned_views": 0} if name == "remp-ad" else {})
    found = defaultdict(list)
    for labelled in sets:
        settings = for_set({"method": name, "object": "{set}", "options": options}, labelled)
        detector = Detector(**settings, device=device).fit(draw(labelled.good, "4", 0))
        unweighted = detector.settings.options | ({"reweight": False} if name == "remp-ad" else {})
        method = new_method(detector.settings, detector.runtime)
        plain = new_method(replace(detector.settings, options=unweighted), detector.runtime)
        for case in labelled.cases:
            frame = read(case.image).frame(0)
            picture = resize(frame, method.size_for(frame.shape[:2]))
            seen = tensors(method.encode(picture) | detector.model.state.arrays())
            for label, values in INSIDE[name](seen, tensors(plain.encode(picture))).items():
                found[label].append(values.float().mean().item())
    for label, values in found.items():
        print(f"{np.mean(values):8.3f}  {label}")


INSIDE = {"remp-ad": inside_remp, "ccb-tsc": inside_ccb}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--each", type=int, default=30, help="good test images to a set, and bad ones")
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("--sample", type=Path, metavar="OUT", help="copy the sample here")
    task.add_argument("--inside", choices=INSIDE, help="measure this method's masks, weights or centroids")
    given = parser.parse_args()
    chosen = [sampled(labelled, given.each) for labelled in find_sets(given.dataset)]
    if given.sample:
        write_sample(chosen, given.dataset, given.sample)
    else:
        look_inside(chosen, given.inside)
