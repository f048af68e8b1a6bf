"""Which device `auto` means here, and whether a named one works."""

import logging
import platform
from ctypes import CDLL
from functools import cache
from importlib.metadata import version

from oddspot.errors import UsageError
from oddspot.runtime.forks import note_engine_start

DEVICES = r"auto|cpu|torch-cpu|mps|cuda(:\d+)?"


def _may_have_gpu() -> bool:
    """Rules a GPU out without the seconds that importing PyTorch takes."""
    if platform.system() == "Darwin":
        return platform.machine() == "arm64"
    try:
        CDLL("nvcuda.dll" if platform.system() == "Windows" else "libcuda.so.1")
    except OSError:
        return False
    return not version("torch").endswith("+cpu")


@cache
def choose_device(asked: str) -> str:
    """The device to run on. `auto` is the first GPU that can run a kernel, or else the CPU."""
    if asked.endswith("cpu") or (asked == "auto" and not _may_have_gpu()):
        return asked.replace("auto", "cpu")
    note_engine_start()
    from oddspot.runtime.torch_graph import gpus, why_unusable

    if asked != "auto":
        if asked not in gpus():
            raise UsageError(f"PyTorch finds no device {asked} here")
        if cause := why_unusable(asked):
            raise UsageError(f"PyTorch cannot run on {asked} ({cause}); try --device cpu")
        return asked
    # "cuda" is cuda:0 under its usual name.
    for device in (device for device in gpus() if device != "cuda:0"):
        if not (cause := why_unusable(device)):
            return device
        logging.getLogger("oddspot").warning("PyTorch cannot run on %s, so it is not used (%s)", device, cause)
    return "cpu"
