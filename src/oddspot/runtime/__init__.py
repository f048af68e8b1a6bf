"""Runs PyTorch modules fast on this hardware. Knows no method."""

from oddspot.runtime.graph import Arrays, Blueprint, Graph
from oddspot.runtime.runtime import Runtime

__all__ = ["Arrays", "Blueprint", "Graph", "Runtime"]
