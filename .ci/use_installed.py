"""Uses an installed oddspot as a newcomer would, in the current folder: every method, and the server."""

import csv
import json
import math
import re
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path

from PIL import Image

from oddspot.demo.parts import draw_part
from oddspot.methods import METHODS

COMMAND = Path(sys.executable).with_name("oddspot")
GOOD, CRACKED = "check/good.png", "check/cracked.png"


def draw() -> None:
    for seed, name in enumerate(["good/0.png", "good/1.png", "good/2.png", "good/3.png", GOOD, CRACKED]):
        Path(name).parent.mkdir(exist_ok=True)
        Image.fromarray(draw_part(seed, "crack" if name == CRACKED else None)).save(name)


def fit_and_score(method: str) -> dict[str, float]:
    subprocess.run([COMMAND, "fit", "good", "-o", f"{method}.oddspot", "--method", method], check=True)
    subprocess.run([COMMAND, "score", f"{method}.oddspot", "check", "--out", method], check=True)
    with Path(method, "results.csv").open(newline="", encoding="utf-8") as table:
        scores = {row["path"]: float(row["score"]) for row in csv.DictReader(table)}
    assert scores[CRACKED] > scores[GOOD], scores
    assert Path(method, "report.html").stat().st_size
    return scores


def served_score(model: str) -> float:
    words = [COMMAND, "serve", model, "--port", "0"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            said = ""
            while not (address := re.search(r"http://(127\.0\.0\.1:\d+)", said)):
                said += (line := server.stdout.readline())
                assert line, f"the server ended: {said}"
            connection = HTTPConnection(address[1], timeout=120)
            for verb, path, body in (("GET", "/", None), ("POST", "/api/score", Path(CRACKED).read_bytes())):
                connection.request(verb, path, body)
                answer = (response := connection.getresponse()).read()
                assert response.status == 200, answer
            return json.loads(answer)["score"]
        finally:
            server.terminate()


if __name__ == "__main__":
    draw()
    scores = {method: fit_and_score(method) for method in METHODS}
    assert math.isclose(served_score("default.oddspot"), scores["default"][CRACKED], rel_tol=1e-4)
    print(f"The installed package fits and scores with {', '.join(scores)}, and serves.")
