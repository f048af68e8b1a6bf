"""The one place that imports OpenVINO, and what it knows of this processor."""

import os
from functools import cache
from importlib.metadata import version

# Importing OpenVINO sends an analytics event unless this is set first.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
import openvino as ov

__all__ = ["core", "has_bf16", "ov", "platform_name"]


@cache
def core() -> ov.Core:
    """OpenVINO's entry point, made once."""
    return ov.Core()


def has_bf16() -> bool:
    """Whether this processor has instructions for bfloat16."""
    return "BF16" in core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


@cache
def platform_name() -> str:
    """The libraries' releases and the processor: a cached graph serves only where all are the same."""
    processor = [core().get_property("CPU", name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")]
    return f"{ov.__version__} {version('torch')} {processor}"
