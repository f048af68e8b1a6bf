"""Measures the station. It needs `mosquitto`, which it starts on loopback.

python benchmarks/station.py                  latency, history and restart
python benchmarks/station.py parts            20,000 parts through a tiny model
python benchmarks/station.py drift [SET...]   on sets in the MVTec layout, or else on drawn parts
"""

import argparse
import copy
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import psutil
from common import ODDSPOT, files_in, machine, seconds
from PIL import Image

from oddspot import Detector, Result
from oddspot.demo.parts import draw_part
from oddspot.sources.watched.versions import Version
from oddspot.station import Drift, History

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from helpers.line import Broker, encoded, until

TINY = {"cells": 4}


def fitted(folder, side=None, options=None):
    """A saved model, and a good and a bad part as PNG files' bytes."""
    *references, good, bad = (draw_part(seed, "stain" if seed == 5 else None) for seed in range(6))
    if side:
        *references, good, bad = (cv2.resize(one, (side, side)) for one in (*references, good, bad))
    (detector := Detector(options=options or {}).fit(references)).save(folder / "part.oddspot")
    (folder / "in").mkdir()
    return detector, encoded(good), encoded(bad)


@contextmanager
def watching(folder):
    """`oddspot watch` on folder/in, with a broker."""
    with closing(Broker(folder)) as broker:
        words = ("watch", folder / "part.oddspot", folder / "in", "--history", folder / "line.sqlite")
        process = subprocess.Popen([*ODDSPOT, *map(str, words), "--mqtt", broker.url], stderr=subprocess.DEVNULL)
        try:
            until(lambda: broker.status.get("alive"), 300)
            yield broker, psutil.Process(process.pid)
        finally:
            process.terminate()
            process.wait()


def milliseconds_to_message(broker, path, content):
    broker.heard.clear()
    with path.open("wb", buffering=0) as stream:
        stream.write(content)
        closed = time.monotonic()
    return 1000 * (until(lambda: [at for topic, _, at in broker.heard if topic == "line1"])[0] - closed)


def compare_with_predict(detector, broker, folder, contents):
    """In turns, so that both see the same load."""
    alone, through = [], []
    for number, content in enumerate(contents):
        through.append(milliseconds_to_message(broker, path := folder / f"in/new-{number}.png", content))
        time.sleep(0.02)
        alone.append(1000 * seconds(partial(detector.predict, path)))
        time.sleep(0.02)
    (median, p95), (own_median, own_p95) = (np.percentile(one, [50, 95]) for one in (alone, through))
    print(f"  predict: median {median:.1f} ms, 95th percentile {p95:.1f} ms")
    print(f"  closing to message: median {own_median:.1f} ms, 95th percentile {own_p95:.1f} ms")
    print(f"  1.25 x predict + 20 ms: {1.25 * median + 20:.1f} ms from its median, {1.25 * p95 + 20:.1f} from its 95th")


def latency(folder, _):
    detector, good, bad = fitted(folder)
    print("Latency, default model, 150 parts of which every fifth is bad")
    with watching(folder) as (broker, _):
        compare_with_predict(detector, broker, folder, ([good] * 4 + [bad]) * 30)


def restart(folder, _, count=100_000):
    detector, good, _ = fitted(folder, 32, TINY)
    for number in range(count):
        (folder / f"in/{number}.png").write_bytes(good)
    with History(folder / "line.sqlite") as history:
        marks = {name: Version.read(folder / "in", name).mark for name in os.listdir(folder / "in")}  # noqa: PTH208
        history.bookmarks(os.path.realpath(folder / "in")).update(marks)
    (folder / "in/missed.png").write_bytes(good)
    print(f"Restart over {count:,} recorded files and one new one, tiny model")
    start = time.monotonic()
    with watching(folder) as (broker, process):
        alive = time.monotonic() - start
        until(lambda: broker.ids)
        print(f"  alive after {alive:.1f} s, and the new file is signalled after {time.monotonic() - start:.1f} s")
        process.cpu_percent()
        time.sleep(20)
        print(f"  idle: {process.cpu_percent():.0f}% of a core, {process.memory_info().rss / 1e6:.0f} MB")
        compare_with_predict(detector, broker, folder, [good] * 200)


def parts(folder, _, count=20_000):
    detector, good, bad = fitted(folder, 64, TINY)
    detector.set_threshold((detector.predict(good).score + detector.predict(bad).score) / 2).save(
        folder / "part.oddspot"
    )
    print(f"{count:,} parts, tiny model, every tenth the other verdict")
    with watching(folder) as (broker, process):
        start = time.monotonic()
        for done in range(100, count + 1, 100):
            for number in range(done - 100, done):
                (folder / f"in/{number}.png").write_bytes(good if number % 10 else bad)
            until(lambda done=done: max(one.get("id", 0) for _, one, _ in broker.heard[-9:]) >= done, 300)
            if done in (1000, *range(0, count + 1, count // 4)):
                print(f"  {done:,}: {process.memory_info().rss / 1e6:.1f} MB, {time.monotonic() - start:.0f} s")
    with History(folder / "line.sqlite") as history:
        serials = [record.serial for record in history.records()]
    print(f"  {len(serials):,} records of {len(set(serials)):,} files, {len(broker.ids):,} signalled")


def history(folder, _, count=1_000_000):
    with History(path := folder / "line.sqlite") as opened:
        opened.record(Result("/camera/out/SN0000000.png", 0.5, 1.0, 0.8), sha256="0" * 64, model="part")
    # Copies of that record, one every 10 seconds up to now, written in one transaction.
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(
            """WITH RECURSIVE n(i, t, v) AS (SELECT 1, :start, 'normal' UNION ALL
                SELECT i + 1, t + 10, iif(i % 50, 'normal', 'anomalous') FROM n WHERE i < :count - 1)
            INSERT INTO records SELECT NULL, strftime('%Y-%m-%dT%H:%M:%f+00:00', t, 'unixepoch'), t, t - t % 3600,
                station, printf('SN%07d', i), path, sha256, model, fingerprint, version, score, threshold, v, v,
                reason, error, details, cells FROM n, (SELECT * FROM records LIMIT 1)""",
            {"start": int(time.time()) - 10 * count, "count": count},
        )
    print(f"`oddspot history` on {count:,} records ({path.stat().st_size / 1e6:.0f} MB), start included, best of 3")
    for words in (
        "",
        "--serial SN0500000",
        "--since 8h",
        "--since 2000-01-01",
        "--verdict anomalous",
        "--verdict normal --since 2000-01-01",
        "--model other",
        f"--since 8h --csv {folder}/shift.csv",
    ):
        run = partial(subprocess.run, [*ODDSPOT, "history", path, *words.split()], check=True, capture_output=True)
        print(f"  {min(seconds(run) for _ in range(3)):.2f} s  {words.replace(f'{folder}/', '')}")


def out_of_focus(pixels):
    """A blur of 1/400 of the longer side, under a sensor's noise, which a lens does not blur."""
    blurred = cv2.GaussianBlur(pixels, (0, 0), max(pixels.shape) / 400)
    return (blurred + np.random.default_rng(0).normal(0, 2, pixels.shape)).round().clip(0, 255).astype(np.uint8)


CHANGES = {
    "dimmed": lambda pixels: (pixels * (2 / 3)).round().astype(np.uint8),
    "dimmed, gamma 2.2": lambda pixels: (pixels * (2 / 3) ** (1 / 2.2)).round().astype(np.uint8),
    "out of focus": out_of_focus,
}


def parts_until_warning(drift, results):
    for count, result in enumerate(results, start=1):
        drift.add(result)
        if drift.warnings:
            return count
    return None


def drift_of(name, references, others, runs=5):
    """Each run draws 1,000 steady parts from `others`, and then parts after each change."""
    detector = Detector().fit(references)
    steady = list(detector.predict_many(others))
    changed = {how: list(detector.predict_many(list(map(change, others[:40])))) for how, change in CHANGES.items()}
    found = {how: [] for how in ("steady", *CHANGES)}
    for seed in range(runs):
        random, drift = np.random.default_rng(seed), Drift(detector.model)
        drawn = random.choice(len(steady), 1000, replace=len(steady) < 1000)
        found["steady"].append(parts_until_warning(drift, (steady[index] for index in drawn)))
        for how, results in changed.items():
            drawn = random.choice(len(results), 100)
            found[how].append(parts_until_warning(copy.deepcopy(drift), (results[index] for index in drawn)))
    print(f"  {name} ({len(others)} images): {json.dumps(found)}")


def drift(_, sets):
    print("Drift, default model with 4 references: the part at which each of 5 runs first warns")
    if not sets:
        drift_of("drawn", [draw_part(seed) for seed in range(4)], [draw_part(seed) for seed in range(4, 1004)])
    for folder in sets:
        files = files_in(folder / "train/good") + files_in(folder / "test/good")
        images = [np.asarray(Image.open(file).convert("RGB")) for file in files]
        drift_of(folder.name, images[:4], images[4:])


if __name__ == "__main__":
    benchmarks = {one.__name__: one for one in (latency, history, restart, parts, drift)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("which", nargs="?", choices=benchmarks)
    parser.add_argument("sets", nargs="*", type=Path)
    arguments = parser.parse_args()
    print(machine())
    for which in [arguments.which] if arguments.which else ["latency", "history", "restart"]:
        with tempfile.TemporaryDirectory() as scratch:
            benchmarks[which](Path(scratch), arguments.sets)
