"""The GPU path: the same modules, run by PyTorch."""

import threading
import weakref
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import torch
from torch.nn import functional as F

from oddspot.errors import OddspotError
from oddspot.runtime.graph import Arrays, Blueprint
from oddspot.runtime.tracing import tensors

MAX_BATCH = 32

Outcome = TypeVar("Outcome")

# PyTorch's MPS backend crashes when threads share it, so one thread does all that touches it.
_mps_thread = ThreadPoolExecutor(1, "oddspot-mps")


def _on_thread_for(device: str, work: Callable[[], Outcome]) -> Outcome:
    return _mps_thread.submit(work).result() if device == "mps" else work()


def gpus() -> list[str]:
    """The names of the GPUs that PyTorch sees, whether or not it can run on them."""
    cuda = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    return ["cuda", *cuda] if cuda else ["mps"] if torch.backends.mps.is_available() else []


def why_unusable(device: str) -> str | None:
    """None if the device runs the kinds of kernel that encoders need. A build can see a card that it has none for."""

    def try_kernels() -> None:
        ones = torch.ones(1, 1, 8, 8, dtype=torch.float16, device=device)
        # Kernels run in the background, and an error shows only when their result is fetched.
        (F.conv2d(ones, ones) + ones @ ones).cpu()

    try:
        _on_thread_for(device, try_kernels)
    except Exception as error:
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return None


class TorchGraph:
    """A blueprint's module on a PyTorch device, in half precision if asked."""

    def __init__(self, blueprint: Blueprint, device: str, *, half: bool = False) -> None:
        self._module = _on_thread_for(device, lambda: blueprint.module.eval().to(device))
        self._device, self._half = device, half
        self._resident: dict[int, torch.Tensor] = {}
        # An array may die in any thread. Its tensor waits here to be freed in one that may touch the device.
        self._unwanted: list[torch.Tensor | None] = []

    def _on_device(self, values: np.ndarray) -> torch.Tensor:
        """An array is copied once in its life, so that a bank stays on the device between images."""
        if (key := id(values)) not in self._resident:
            self._resident[key] = tensors({"": values}, self._device)[""]
            weakref.finalize(values, lambda: self._unwanted.append(self._resident.pop(key, None)))
        return self._resident[key]

    def _run(self, arrays: Mapping[str, np.ndarray]) -> Arrays:
        self._unwanted.clear()
        kind = torch.device(self._device).type
        with torch.inference_mode(), torch.autocast(kind, torch.float16, enabled=self._half):
            outputs = self._module({name: self._on_device(values) for name, values in arrays.items()})
        return {
            name: (value.float() if value.is_floating_point() else value).cpu().numpy()
            for name, value in outputs.items()
        }

    def __call__(self, arrays: Mapping[str, np.ndarray]) -> Arrays:
        return _on_thread_for(self._device, lambda: self._run(arrays))


class Batching:
    """Joins the images that threads ask an encoder for at one time into batches of one shape."""

    def __init__(self, encoder: TorchGraph) -> None:
        self._encoder, self.limit = encoder, MAX_BATCH
        self._waiting: list[tuple[np.ndarray, Future[Arrays]]] = []
        self._running = threading.Lock()

    def _run_one_batch(self) -> None:
        shape = self._waiting[0][0].shape
        places = [i for i, (pixels, _) in enumerate(self._waiting.copy()) if pixels.shape == shape][: self.limit]
        batch = [self._waiting[place] for place in places]
        try:
            outputs = self._encoder({"pixels": np.concatenate([pixels for pixels, _ in batch])})
            for row, (_, future) in enumerate(batch):
                future.set_result({name: values[row : row + 1].copy() for name, values in outputs.items()})
        except Exception as error:
            # MPS has no error class of its own for this.
            out_of_memory = isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)
            if out_of_memory and len(batch) > 1:
                self.limit = len(batch) // 2
                return
            for _, future in batch:
                full = OddspotError("the GPU has too little free memory for one image; try --device cpu")
                future.set_exception(full if out_of_memory else error)
        for place in reversed(places):
            del self._waiting[place]

    def __call__(self, arrays: Mapping[str, np.ndarray]) -> Arrays:
        future: Future[Arrays] = Future()
        self._waiting.append((arrays["pixels"], future))
        with self._running:
            while not future.done():
                self._run_one_batch()
        return future.result()
