"""Spreads the reading and encoding of an archive over a Ray cluster. Verdicts are drawn where the run started."""

import logging
import os
import pickle
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from oddspot.detector import Detector
from oddspot.errors import OddspotError, UsageError
from oddspot.images.inputs import Source
from oddspot.pipeline.predictor import ScoredInput

FILES_TO_A_TASK = 16


class Worker:
    def __init__(self, model: Any, backbone: str | None, device: str, keep_features: bool) -> None:
        import ray

        # Ray gives each worker one core.
        os.environ["ODDSPOT_THREADS"] = "1"
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder) / "model.oddspot").write_bytes(ray.get(model))
            self._predictor = Detector.load(path, backbone=backbone, device=device).predictor
        self._keep_features = keep_features

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        study = self._predictor.study(pickle.loads(row["source"]), keep_features=self._keep_features)
        return {"study": pickle.dumps(study)}


def studies_on_ray(
    address: str, model: Path, sources: Sequence[Source], backbone: Path | None, device: str, *, keep_features: bool
) -> Iterator[ScoredInput]:
    """In order. Every node needs oddspot, and the files under the same absolute paths."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray.data
    except ImportError as error:
        raise UsageError('--ray needs the ray extra: in a clone, pip install ".[ray]"') from error
    # A cluster started here has no dashboard and is reachable from this machine alone.
    local = {"include_dashboard": False, "_node_ip_address": "127.0.0.1"} if address == "local" else {}
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **local)  # type: ignore[arg-type]
    except (ConnectionError, ValueError) as error:
        raise UsageError(f"no Ray cluster answers at {address}") from error
    try:
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        context = ray.data.DataContext.get_current()
        context.execution_options.preserve_order, context.enable_progress_bars = True, False
        rows = [
            {
                "source": pickle.dumps(
                    replace(one, labels=tuple(map(str, one.paths)), paths=tuple(map(Path.absolute, one.paths)))
                )
            }
            for one in sources
        ]
        blocks = -(-len(rows) // FILES_TO_A_TASK)
        on_gpus = device.startswith("cuda")
        workers = int(ray.cluster_resources().get("GPU" if on_gpus else "CPU", 1))
        weights = str(backbone.absolute()) if backbone else None
        dataset = ray.data.from_items(rows, override_num_blocks=blocks).map(
            Worker,
            fn_constructor_args=(ray.put(model.read_bytes()), weights, device, keep_features),
            compute=ray.data.ActorPoolStrategy(min_size=1, max_size=max(1, min(workers, blocks))),
            num_cpus=1,
            num_gpus=int(on_gpus),
        )
        for batch in dataset.iter_batches(batch_size=None, batch_format="pyarrow"):
            yield from (pickle.loads(study.as_py()) for study in batch["study"])
    except ray.exceptions.RayError as error:
        raise OddspotError(f"the Ray job failed: {str(error).strip().splitlines()[-1]}") from error
    finally:
        ray.shutdown()
