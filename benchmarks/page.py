"""How soon the review page answers a key or a drag, with 2,000 results. Needs the dev extra and chromium."""

import re
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import cv2
import httpx
import numpy as np
from common import ODDSPOT, machine, seconds
from playwright.sync_api import sync_playwright

from oddspot import Detector
from oddspot.demo.parts import DEFECTS, draw_part
from oddspot.sinks.report.pictures import png

RESULTS, DRAWN, SIDE, TRIES = 2000, 20, 224, 100
# From an event's own time stamp until the frame that shows its effect has been laid out and painted.
STOPWATCH = """() => {
  window.waits = [];
  for (const type of ["keydown", "pointermove"]) {
    addEventListener(type, (event) => requestAnimationFrame(() =>
      setTimeout(() => waits.push(performance.now() - event.timeStamp))), true);
  }
}"""


def drawn(seed, defect=None):
    return cv2.resize(draw_part(seed, defect), (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def fill_review(client):
    """With a tenth of the parts bad, and a half of all labelled."""
    parts = [drawn(10 + number, DEFECTS[number] if number < DRAWN // 10 else None) for number in range(DRAWN)]
    for first in range(0, RESULTS, 100):
        numbers = range(first, first + 100)
        files = [("file", (f"part-{n}.png", png(np.roll(parts[n % DRAWN], n // DRAWN % 7, 1)))) for n in numbers]
        client.post("/api/review", params={"label": "good"} if first % 200 else {}, files=files).raise_for_status()
    while any("score" not in item for item in client.get("/api/review").json()["items"]):
        time.sleep(5)


def busy_seconds(devtools):
    """The CPU time of the page's main thread, which other work on the machine does not stretch."""
    metrics = devtools.send("Performance.getMetrics")["metrics"]
    return next(one["value"] for one in metrics if one["name"] == "ThreadTime")


def measure(page, label, act):
    (devtools := page.context.new_cdp_session(page)).send("Performance.enable")
    page.evaluate("waits.length = 0")
    before = busy_seconds(devtools)
    for number in range(TRIES):
        act(number)
        page.wait_for_timeout(50)
    waits = page.evaluate("waits")
    median, high = np.percentile(waits, [50, 95])
    busy = 1000 * (busy_seconds(devtools) - before) / TRIES
    print(f"{label}: median {median:.0f} ms, 95th percentile {high:.0f}, longest {max(waits):.0f}; CPU {busy:.0f} ms")


def use_page(page):
    page.wait_for_selector("#frame .picture")
    page.evaluate(STOPWATCH)
    page.locator(".result").first.focus()
    measure(page, "Arrow key in the list", lambda _: page.keyboard.press("ArrowDown"))
    measure(page, "Home and End in the list", lambda number: page.keyboard.press(("End", "Home")[number % 2]))
    measure(page, "Labelling by key", lambda _: page.keyboard.press("b"))
    box = page.locator("#threshold").bounding_box()
    page.mouse.move(box["x"] + 10, y := box["y"] + box["height"] / 2)
    page.mouse.down()
    measure(page, "Dragging the threshold", lambda number: page.mouse.move(box["x"] + box["width"] * number / TRIES, y))


def main():
    print(machine())
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        # A cheap model: the page's work does not depend on it.
        detector = Detector(options={"cells": 36, "int8": False}).fit([drawn(seed) for seed in range(4)])
        detector.save(model := Path(scratch) / "m.oddspot")
        server = subprocess.Popen([*ODDSPOT, "serve", model, "--port", "0"], stdout=subprocess.PIPE, text=True)
        try:
            address = re.search(r"http://\S+", server.stdout.readline())[0]
            fill_review(client := httpx.Client(base_url=address, timeout=120, trust_env=False))
            poll = statistics.median(seconds(lambda: client.get("/api/review")) for _ in range(20))
            print(f"The list of {RESULTS:,} from the server: {1000 * poll:.0f} ms")
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1366, "height": 768})
            page.goto(address)
            use_page(page)
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
