"""Short recipes that wire backbones and scoring together."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from oddspot.backbones.catalog import Backbone
from oddspot.config.settings import Settings
from oddspot.methods.base import Method
from oddspot.runtime import Runtime

METHODS = {
    "default": ("default.method", "DefaultMethod"),
    "remp-ad": ("papers.remp_ad", "RempAd"),
    "musc": ("papers.remp_ad", "Musc"),
    "ccb-tsc": ("papers.ccb_tsc", "CcbTsc"),
}


def method_for(settings: Settings, backbones: Mapping[str, Backbone], runtime: Runtime) -> Method[Any]:
    module, name = METHODS[settings.method]
    return getattr(import_module(f"{__name__}.{module}"), name)(settings, backbones, runtime)
