"""Spreads the reading and encoding of an archive over a Ray cluster. Verdicts are drawn where the run started."""

import logging
import os
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from oddspot.errors import OddspotError, UsageError
from oddspot.images.inputs import Input, Source
from oddspot.model import file as model_file
from oddspot.model.model import Model
from oddspot.pipeline.opening import open_model
from oddspot.pipeline.predictor import Predictor
from oddspot.pipeline.scored import ScoredInput
from oddspot.runtime import Runtime
from oddspot.sources.files import source_of

FILES_TO_A_TASK = 16


class Worker:
    """One of Ray's actors, with its own copy of the model."""

    def __init__(self, model: Any, weights: Path | None, device: str, keep_features: bool) -> None:
        import ray

        # Ray gives each worker one core.
        os.environ["ODDSPOT_THREADS"] = "1"
        runtime = Runtime(device)
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder) / "model.oddspot").write_bytes(ray.get(model))
            self._predictor = Predictor(open_model(path, weights, runtime)[0], runtime)
        self._keep_features = keep_features

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        scored = self._predictor.score(pickle.loads(row["source"]), keep_features=self._keep_features)
        return {"scored": pickle.dumps(scored)}


def _for_any_node(item: Input) -> Source:
    if (source := source_of(item)) is None:
        raise UsageError("a Ray cluster scores files, not images in memory")
    return replace(source, labels=tuple(map(str, source.paths)), paths=tuple(map(Path.absolute, source.paths)))


def _as_bytes(model: Model) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        model_file.write(model, path := Path(folder) / "model.oddspot")
        return path.read_bytes()


@dataclass(frozen=True)
class Cluster:
    """Every node needs oddspot, and the files and any folder of `weights` under the same absolute paths."""

    address: str
    device: str
    weights: Path | None

    def _connect(self) -> Any:
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        try:
            import ray.data
        except ImportError as error:
            raise UsageError('--ray needs the ray extra: in a clone, pip install ".[ray]"') from error
        # A cluster started here has no dashboard and is reachable from this machine alone.
        local = {"include_dashboard": False, "_node_ip_address": "127.0.0.1"} if self.address == "local" else {}
        try:
            ray.init(self.address, logging_level=logging.ERROR, log_to_driver=False, **local)  # type: ignore[arg-type]
        except (ConnectionError, ValueError) as error:
            raise UsageError(f"no Ray cluster answers at {self.address}") from error
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        context = ray.data.DataContext.get_current()
        context.execution_options.preserve_order, context.enable_progress_bars = True, False
        return ray

    def score_many(self, model: Model, inputs: Iterable[Input], *, keep_features: bool) -> Iterator[ScoredInput]:
        """In order."""
        if not (rows := [{"source": pickle.dumps(_for_any_node(item))} for item in inputs]):
            return
        ray = self._connect()
        try:
            blocks = -(-len(rows) // FILES_TO_A_TASK)
            on_gpus = self.device.startswith("cuda")
            workers = int(ray.cluster_resources().get("GPU" if on_gpus else "CPU", 1))
            dataset = ray.data.from_items(rows, override_num_blocks=blocks).map(
                Worker,
                fn_constructor_args=(ray.put(_as_bytes(model)), self.weights, self.device, keep_features),
                compute=ray.data.ActorPoolStrategy(min_size=1, max_size=max(1, min(workers, blocks))),
                num_cpus=1,
                num_gpus=int(on_gpus),
            )
            for batch in dataset.iter_batches(batch_size=None, batch_format="pyarrow"):
                yield from (pickle.loads(scored.as_py()) for scored in batch["scored"])
        except ray.exceptions.RayError as error:
            raise OddspotError(f"the Ray job failed: {str(error).strip().splitlines()[-1]}") from error
        finally:
            ray.shutdown()
