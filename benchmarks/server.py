"""What HTTP adds to the time per image, and eight clients at once, on loopback. Needs the dev extra."""

import argparse
import re
import statistics
import subprocess
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path

import psutil
from common import ODDSPOT, files_in, machine, seconds

from oddspot import Detector

CLIENTS, REQUESTS, PAIRS = 8, 2000, 150


def post(connection, content):
    connection.request("POST", "/api/score", content)
    (answer := connection.getresponse()).read()
    return answer.status


def overhead(detector, port, files):
    connection, direct, over_http = HTTPConnection("127.0.0.1", port), [], []
    for number in range(PAIRS):
        content = (file := files[number % len(files)]).read_bytes()
        direct.append(seconds(lambda file=file: detector.predict(file).regions))
        over_http.append(seconds(lambda content=content: post(connection, content)))
    here, there = statistics.median(direct), statistics.median(over_http)
    print(f"In process {1000 * here:.1f} ms, over HTTP {1000 * there:.1f} ms: {there / here - 1:+.1%}")


def load(server, port, files):
    contents, memory, answers = [file.read_bytes() for file in files], {}, []

    def client(first):
        connection = HTTPConnection("127.0.0.1", port)
        for number in range(first, REQUESTS, CLIENTS):
            is_bad, content = number % 10 == 9, contents[number % len(contents)]
            answers.append(("bad" if is_bad else "good", post(connection, content[:3000] if is_bad else content)))
            memory[len(answers)] = server.memory_info().rss / 2**20

    with ThreadPoolExecutor(CLIENTS) as pool:
        taken = seconds(lambda: list(pool.map(client, range(CLIENTS))))
    print(f"{REQUESTS} requests from {CLIENTS} clients in {taken:.0f} s:", dict(Counter(answers)))
    peaks = (
        max(held for done, held in memory.items() if end - 500 < done <= end) for end in range(500, REQUESTS + 1, 500)
    )
    print("Peak MB in each 500:", *map(round, peaks))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("camera", type=Path, help="a folder with good/ and query/")
    camera = parser.parse_args().camera
    detector, files = Detector().fit(files_in(camera / "good")[:4]), list(map(Path, files_in(camera / "query")))
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:
        detector.save(model := Path(scratch) / "m.oddspot")
        server = psutil.Popen([*ODDSPOT, "serve", model, "--port", "0"], stdout=subprocess.PIPE, text=True)
        try:
            port = int(re.search(r":(\d+)/", server.stdout.readline())[1])
            overhead(detector, port, files)
            load(server, port, files)
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
