"""Runs PyTorch modules fast on this hardware. Knows no method."""

# The cache notes when this process read its code, so it is imported before any of that is traced.
from oddspot.runtime import cache as cache
from oddspot.runtime.graph import Arrays, Blueprint, Graph
from oddspot.runtime.runtime import Runtime
from oddspot.runtime.workers import is_live

__all__ = ["Arrays", "Blueprint", "Graph", "Runtime", "is_live"]
