"""Short recipes that wire backbones and scoring together."""

from importlib import import_module
from typing import Any

from oddspot.backbones.weights import resolve_roles
from oddspot.config.resolve import backbone_names, pinned
from oddspot.config.settings import Settings
from oddspot.methods.base import Method
from oddspot.runtime import Runtime

METHODS = {
    "default": ("default.method", "DefaultMethod"),
    "remp-ad": ("papers.remp_ad", "RempAd"),
    "musc": ("papers.remp_ad", "Musc"),
    "ccb-tsc": ("papers.ccb_tsc", "CcbTsc"),
}


def method_named(name: str) -> type[Method[Any, Any]]:
    """Only the method in use is imported."""
    module, kind = METHODS[name]
    return getattr(import_module(f"{__name__}.{module}"), kind)


def new_method(settings: Settings, runtime: Runtime) -> Method[Any, Any]:
    """The method that the settings name, with its options spelled out and its weights found or fetched."""
    backbones = resolve_roles(backbone_names(settings), settings.backbone)
    return method_named(settings.method)(pinned(settings), backbones, runtime)
