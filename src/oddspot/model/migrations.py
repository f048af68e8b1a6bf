"""Brings the files of earlier releases to the present format, one format at a time.

The numbers here are what those releases had in their code. They never change.
"""

import math
from collections.abc import Callable
from statistics import NormalDist, fmean, median, pvariance
from typing import Any

import numpy as np

from oddspot.runtime import Arrays

Json = dict[str, Any]

FORMAT_1_OPTIONS = {
    "cues": ["unfamiliar", "missing", "strange"],
    "fading_views": 0,
    "token_depths": [8 / 12, 9 / 12],
    "attention_depths": [6 / 12, 8 / 12],
    "attention_power": 0.085,
    "map_blur": 2.0,
    "agreeing_views": 3,
    "clearly_better": 2.0,
    "unfamiliar_share": 0.32,
    "missing_share": 0.03,
    "missing_weight": 0.7,
    "strange_from": 0.15,
    "strange_weight": 4.0,
    "follow_up": False,
}
FORMAT_1_SCALES = {"unfamiliar": {"gain": 1}, "missing": {"gain": 0.7}, "strange": {"gain": 4, "offset": 0.15}}
FORMAT_1_NAMES = {
    "state.bank0": "state.codes",
    "state.scales0": "state.scales",
    "state.bank1": "state.half_codes",
    "state.scales1": "state.half_scales",
}


def _format_1_threshold(calibration: Json) -> Json:
    """Format 1 held the left-out scores, and worked the threshold out each time that it was opened."""
    scores, nudged, rate = calibration["scores"], calibration["nudged"], calibration["false_alarms"]
    if count := len(scores):
        logs = [math.log(max(score, nudged)) for score in scores]
        typical, mean = max(nudged, median(scores)), fmean(logs)
        variance = (count * pvariance(logs) + 12 * (calibration["usual_spread"] / math.exp(mean)) ** 2) / (count + 11)
        spread = math.sqrt(variance * (1 + 1 / count))
    else:
        typical, mean, spread = 1.4 * nudged, math.log(1.4 * nudged), 0.12
    if count and count >= math.ceil(1 / rate - 1e-9) - 1:
        fitted = max(nudged, scores[math.ceil((count + 1) * (1 - rate) - 1e-9) - 1])
    else:
        fitted = max(math.exp(mean - NormalDist().inv_cdf(rate) * spread), nudged, *scores)
    return {"fitted": fitted, "good": {"typical": typical, "log_mean": mean, "log_spread": spread}}


def _from_format_1(header: Json, arrays: Arrays) -> tuple[Json, Arrays]:
    settings, calibration = header["settings"], header["calibration"]
    is_default = settings["method"] == "default"
    settings["options"] |= FORMAT_1_OPTIONS if is_default else {"cues": ["fused"]}
    calibration |= _format_1_threshold(calibration)
    calibration["joins"] = [{"scales": FORMAT_1_SCALES if is_default else {"fused": {"gain": 1}}}]
    settings["pose"] = "free"
    threshold = calibration["chosen"]
    chosen = None if threshold is None else {"threshold": threshold, "fitted_then": calibration["fitted"]}
    renamed = {FORMAT_1_NAMES.get(name, name): values for name, values in arrays.items()}
    # It had no zones, and matched against odd references too.
    renamed["origins"] = np.pad(arrays["origins"], [(0, 0), (0, 1)])
    renamed["allowed"] = np.ones(len(arrays["origins"]), np.float32)
    pose = {"kind": "free", "reason": "this model is from a release that knew no other"}
    return header | {"revision": 1, "chosen": chosen, "pose": pose, "bad": [], "missed": [], "finest_share": 1}, renamed


# From each format to the next.
MIGRATIONS: dict[int, Callable[[Json, Arrays], tuple[Json, Arrays]]] = {1: _from_format_1}
