"""anomalib's AnomalyDINO as a worker for `speed.py`. Runs in the peer's own environment.

It reads one JSON request a line and answers each with one. With `--whole-process` it does a job once and ends.
"""

import json
import os
import sys
import tempfile
import time

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
ANSWERS, sys.stdout = sys.stdout, sys.stderr

import cv2  # noqa: E402
import numpy as np  # noqa: E402
import timm  # noqa: E402
import torch  # noqa: E402
from anomalib.data.utils import read_image  # noqa: E402
from anomalib.models import AnomalyDINO  # noqa: E402
from huggingface_hub import hf_hub_download  # noqa: E402
from safetensors.torch import load_file  # noqa: E402

SIDE = 252


def timm_weights():
    """The weights that oddspot uses, under timm's names, so that both tools run the same network."""
    stored = load_file(hf_hub_download("facebook/dinov2-small", "model.safetensors"))
    renames = {
        "embeddings.position_embeddings": "pos_embed",
        "embeddings.patch_embeddings.projection": "patch_embed.proj",
        "embeddings.": "",
        "encoder.layer": "blocks",
        "attention.output.dense": "attn.proj",
        "attention.attention.query": "attn.qkv",
        "layer_scale": "ls",
        "lambda1": "gamma",
        "layernorm": "norm",
    }
    weights = {}
    for name, value in stored.items():
        if ".query." in name:
            value = torch.cat([stored[name.replace("query", part)] for part in ("query", "key", "value")])
        if not any(part in name for part in (".key.", ".value.", "mask_token")):
            for theirs, ours in renames.items():
                name = name.replace(theirs, ours)
            weights[name] = value
    return weights


def new_model():
    create = timm.create_model
    timm.create_model = lambda name, **options: create(name, **options | {"pretrained": False})
    model = AnomalyDINO(post_processor=False, evaluator=False, visualizer=False)
    timm.create_model = create
    model.model.feature_encoder.feature_extractor.load_state_dict(timm_weights())
    return model


@torch.no_grad()
def fit(model, references):
    model.model.train()
    for path in references:
        model.model(model.pre_processor(read_image(path, as_tensor=True)[None]))
    model.model.fit()
    model.eval()


def pytorch_scorer(model):
    @torch.no_grad()
    def score(path):
        answer = model(read_image(path, as_tensor=True)[None])
        return answer.pred_score.item(), answer.anomaly_map.numpy()

    return score


def openvino_scorer(model):
    """Its own export, fed by OpenCV. That is faster than its inferencer, which resizes in floats."""
    import openvino

    with tempfile.TemporaryDirectory() as folder:
        exported = openvino.Core().read_model(model.to_openvino(folder, input_size=(SIDE, SIDE)))
        exported.reshape([1, 3, SIDE, SIDE])
        compiled = openvino.Core().compile_model(exported, "CPU")

    def score(path):
        pixels = cv2.resize(cv2.imread(path), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
        answer = compiled(cv2.dnn.blobFromImage(pixels, 1 / 255, swapRB=True))
        return float(np.ravel(answer["pred_score"])[0]), answer["anomaly_map"]

    return score


def serve():
    scorers = {}
    for request in map(json.loads, sys.stdin):
        if "references" in request:
            fit(model := new_model(), request["references"])
            scorers = {"pytorch": pytorch_scorer(model)}
            scorers |= {"openvino": openvino_scorer(model)} if request["export"] else {}
            answer = {}
        else:
            start = time.perf_counter()
            scores = [scorers[request["form"]](path)[0] for path in request["images"]]
            answer = {"seconds": time.perf_counter() - start, "scores": scores}
        print(json.dumps(answer), file=ANSWERS, flush=True)


def whole_process(job, saved, *images):
    if job == "fit":
        fit(model := new_model(), images)
        torch.save(model, saved)
    else:
        pytorch_scorer(torch.load(saved, weights_only=False))(images[0])


if __name__ == "__main__":
    whole_process(*sys.argv[2:]) if sys.argv[1:2] == ["--whole-process"] else serve()
