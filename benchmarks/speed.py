"""Times oddspot beside anomalib's AnomalyDINO, in one run on the same files, from file to score and map."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import ODDSPOT, files_in, machine, process, seconds
from PIL import Image

from oddspot import Detector
from oddspot.config.settings import Settings
from oddspot.evaluation.layouts import find_sets
from oddspot.evaluation.metrics import image_metrics
from oddspot.evaluation.protocol import draw
from oddspot.methods import new_method
from oddspot.runtime import Runtime

HERE = Path(__file__).parent
PRESETS, FORMS = ("fast", "balanced", "accurate"), ("pytorch", "openvino")
ROUNDS, IMAGES = 7, 16
KINDS = {"256 px PNG": (256, "png"), "camera PNG": (None, "png"), "camera JPEG": (None, "jpg")}


class Peer:
    def __init__(self, python):
        self.command = [python, HERE / "anomalib_peer.py"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self._worker = subprocess.Popen(self.command, text=True, **pipes)

    def ask(self, **request):
        print(json.dumps(request, default=str), file=self._worker.stdin, flush=True)
        return json.loads(self._worker.stdout.readline())


def peer_python(folder):
    if not (python := folder / "bin/python").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "-qr", HERE / "peer-requirements.txt"], check=True)
    return python


def copies(paths, folder, side, ending):
    for index, path in enumerate(paths):
        image = Image.open(path)
        (image.resize((side, side)) if side else image).save(folder / f"{index}-{side}.{ending}", quality=92)
    return [folder / f"{index % len(paths)}-{side}.{ending}" for index in range(IMAGES)]


def throughput(peer, good, queries, scratch):
    peer.ask(references=good, export=True)
    timers = {
        f"anomalib {form}": lambda files, form=form: peer.ask(form=form, images=files)["seconds"] for form in FORMS
    }
    for preset in PRESETS:
        detector = Detector(preset=preset, device="cpu").fit(good)
        timers[preset] = lambda files, one=detector: seconds(lambda: [r.map for r in one.predict_many(files)])
        timers[f"{preset}, singly"] = lambda files, one=detector: seconds(lambda: [one.predict(f).map for f in files])
    for kind, (side, ending) in KINDS.items():
        files = copies(queries, scratch, side, ending)
        for timer in timers.values():
            timer(files[:4])
        # Turn about, so that a slow spell of the machine falls on every tool.
        rounds = [{name: timer(files) for name, timer in timers.items()} for _ in range(ROUNDS)]
        times = {name: 1000 * statistics.median(one[name] for one in rounds) / IMAGES for name in timers}
        print(f"\n{kind:<20} ms/image  x pytorch  x openvino")
        for name, taken in times.items():
            print(f"{name:<20} {taken:8.1f}", *(f"{times[f'anomalib {form}'] / taken:10.2f}" for form in FORMS))


def whole_processes(peer, good, query, scratch):
    ours, theirs = scratch / "model.oddspot", scratch / "model.pt"
    jobs = {
        "fit on 4": (("fit", *good, "-o", ours), ("fit", theirs, *good)),
        "score one": (("score", ours, query, "--out", scratch / "out"), ("score", theirs, query)),
    }
    print("\nA new process         oddspot s  anomalib s  ratio")
    for name, (our_words, their_words) in jobs.items():
        commands = (*ODDSPOT, *our_words), (*peer.command, "--whole-process", *their_words)
        we, they = (statistics.median(process(*command)[0] for _ in range(ROUNDS)) for command in commands)
        print(f"{name:<20} {we:10.2f} {they:11.2f} {they / we:6.1f}")


def matrix_rate(side=1536):
    """One large product in OpenVINO, in the narrowest float type that this CPU has."""
    from openvino import Core, Model, opset13

    matrix = np.random.default_rng(0).standard_normal((side, side), np.float32)
    given = opset13.parameter([4 * side, side], np.float32)
    product = Core().compile_model(Model([opset13.matmul(given, matrix, False, True)], [given]), "CPU")
    request = product.create_infer_request()
    return 8 * side**3 / min(seconds(lambda: request.infer(share_outputs=True)) for _ in range(10))


def encoder_rate():
    peak = matrix_rate()
    method = new_method(Settings(), Runtime("cpu"))
    pictures = [np.zeros((*method.size_for((1, 1)), 3), np.uint8)] * IMAGES
    taken = min(seconds(lambda: list(method.runtime.map(method.encode, pictures))) for _ in range(ROUNDS))
    shape, tokens = method.backbone.shape, method.cells + 1
    per_token = 8 * shape.width**2 + 4 * shape.width * shape.hidden + 4 * tokens * shape.width
    rate = IMAGES * shape.block_at(max(method.options.token_depths)) * tokens * per_token / taken
    print(f"\nEncoder {rate / 1e9:.0f} GFLOP/s: {rate / peak:.0%} of one large matrix product's {peak / 1e9:.0f}")


def accuracy(peer, dataset, most_cases):
    found = {name: [] for name in ("anomalib", *PRESETS)}
    for labelled in find_sets(dataset):
        good, cases = draw(labelled.good, "4", 0), labelled.cases[:: -(-len(labelled.cases) // most_cases)]
        images, is_bad = [case.image for case in cases], np.array([case.is_bad for case in cases])
        peer.ask(references=good, export=False)
        scores = {"anomalib": peer.ask(form="pytorch", images=images)["scores"]}
        for preset in PRESETS:
            scores[preset] = [result.score for result in Detector(preset=preset).fit(good).predict_many(images)]
        for name, values in scores.items():
            found[name].append(image_metrics(np.array(values), is_bad, is_bad)["image_auroc"])
    print(f"\nImage AUROC, 4 shots, one draw, up to {most_cases} images of each set")
    print(", ".join(f"{name} {100 * np.mean(values):.1f}" for name, values in found.items()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("camera", type=Path, help="a folder with good/ and query/, as a camera saved them")
    parser.add_argument("--labelled", type=Path, help="labelled sets, to print accuracy as well")
    parser.add_argument("--most-cases", type=int, default=30)
    parser.add_argument("--peer", type=Path, default=HERE.parent / ".venv-peer", help="made if it is missing")
    given = parser.parse_args()
    peer = Peer(peer_python(given.peer))
    good, queries = files_in(given.camera / "good")[:4], files_in(given.camera / "query")[:IMAGES]
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:
        throughput(peer, good, queries, Path(scratch))
        whole_processes(peer, good, queries[0], Path(scratch))
    encoder_rate()
    if given.labelled:
        accuracy(peer, given.labelled, given.most_cases)


if __name__ == "__main__":
    main()
