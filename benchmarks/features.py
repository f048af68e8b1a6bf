"""Milliseconds for an input, with each feature through each interface, at a usual size and at ten times that.

Needs the dev extra and `mosquitto`. The inputs are drawn, and every fourth is bad.
"""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import cv2
import httpx
import nibabel
import numpy as np
from common import ODDSPOT, machine, process, seconds
from station import milliseconds_to_message, watching

from oddspot import Detector

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from helpers import scenes
from helpers.scans import phantom

SIDES, SLICES = (640, 2024), (10, 100)
REFERENCES = 4
# How many inputs each is timed on.
FEATURES = {"plain": 40, "zones": 20, "bad examples": 40, "tiles": 8, "volumes": 4}


def photo(folder, side, seed, *, is_bad):
    pixels = cv2.resize(np.asarray(scenes.blister(seed, "pill_wrong_colour" if is_bad else None)), (side, side))
    grain = np.random.default_rng(seed).normal(0, 2, pixels.shape)
    cv2.imwrite(path := folder / f"{seed}.jpg", (pixels + grain).clip(0, 255).astype(np.uint8)[..., ::-1])
    return path


def scan(folder, slices, seed, *, is_bad):
    volume = phantom(seed, slices=slices, lesion_at=slices // 2 if is_bad else None)
    nibabel.save(nibabel.Nifti1Image(volume.T, np.diag([-1, -1, 3, 1])), path := folder / f"{seed}.nii.gz")
    return path


def prepared(folder, feature, size):
    """Saves a model, and gives it with the queries, which lie in a folder of their own."""
    for name in ("in", "queries"):
        (folder / name).mkdir()
    make = partial(scan if feature == "volumes" else photo, folder)
    good = [make(size, seed, is_bad=False) for seed in range(REFERENCES)]
    bad = [make(size, 50 + seed, is_bad=True) for seed in range(10)] if feature == "bad examples" else None
    zones = np.zeros((size, size), np.uint8)
    zones[size // 5 : -size // 5, size // 10 : -size // 10] = 255
    zones[size * 49 // 100 : size * 51 // 100] = zones[:, size * 49 // 100 : size * 51 // 100] = 0
    settings = {"zones": {"zones": zones}, "tiles": {"smallest_defect": 12}}.get(feature, {})
    (detector := Detector(**settings).fit(good, bad=bad)).save(folder / "part.oddspot")
    queries = [make(size, 100 + seed, is_bad=seed % 4 == 3) for seed in range(FEATURES[feature])]
    return detector, [path.rename(folder / "queries" / path.name) for path in queries]


@contextmanager
def serving(model):
    server = subprocess.Popen([*ODDSPOT, "serve", model, "--port", "0"], stdout=subprocess.PIPE, text=True)
    try:
        address = re.search(r"http://\S+", server.stdout.readline())[0]
        yield httpx.Client(base_url=address, timeout=600, trust_env=False)
    finally:
        server.terminate()
        server.wait()


def one_at_a_time(work, queries):
    work(queries[0])
    return 1000 * statistics.median(seconds(partial(work, query)) for query in queries)


def review(client, queries):
    """As the page does it: upload them all, and ask until none is waiting."""
    client.delete("/api/review").raise_for_status()
    client.post("/api/review", files=[("files", (one.name, one.read_bytes())) for one in queries]).raise_for_status()
    while not all("score" in item for item in client.get("/api/review").json()["items"]):
        time.sleep(0.02)


def through_the_server(model, queries):
    with serving(model) as client:

        def post(query):
            client.post("/api/score", content=query.read_bytes()).raise_for_status()

        api = one_at_a_time(post, queries)
        review(client, queries[:2])
        return api, 1000 * seconds(partial(review, client, queries)) / len(queries)


def through_the_station(folder, queries):
    with watching(folder) as (broker, _):
        waits = [milliseconds_to_message(broker, folder / "in" / one.name, one.read_bytes()) for one in queries]
    return statistics.median(waits)


def times(folder, feature, size):
    detector, queries = prepared(folder, feature, size)
    model = folder / "part.oddspot"
    alone = one_at_a_time(lambda query: detector.predict(query).regions, queries)
    batch = 1000 * seconds(lambda: [result.regions for result in detector.predict_many(queries)]) / len(queries)
    command = 1000 * process(*ODDSPOT, "score", model, folder / "queries", "--out", folder / "out")[0] / len(queries)
    return alone, batch, command, *through_the_server(model, queries), through_the_station(folder, queries)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", nargs="*", default=FEATURES, help=f"any of {', '.join(FEATURES)}")
    print(machine())
    print("| Feature | Size | `predict` | `predict_many` | `score` | API | Page | Station |")
    for feature in parser.parse_args().features:
        for size in SLICES if feature == "volumes" else SIDES:
            with tempfile.TemporaryDirectory() as scratch:
                cells = " | ".join(f"{taken:,.0f}" for taken in times(Path(scratch), feature, size))
            print(f"| {feature} | {size} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
