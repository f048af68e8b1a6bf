"""What the papers' methods share: a backbone for the language, and the same or another for the memory."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from oddspot.backbones.catalog import Backbone
from oddspot.config.paper_options import PaperOptions
from oddspot.images.transforms.resize import as_rgb
from oddspot.methods.base import Method, StateType
from oddspot.runtime import Arrays
from oddspot.support.spec import ModuleSpec

if TYPE_CHECKING:
    from torch import nn

PaperOptionsType = TypeVar("PaperOptionsType", bound=PaperOptions)


class Memory(NamedTuple):
    """The blocks that the memory's tokens come from, and whether they are read through the next block's norm."""

    taps: list[int]
    normed: bool


def blocks_at(backbone: Backbone, depths: Sequence[float]) -> list[int]:
    """The blocks at these fractions of a backbone's depth, each once."""
    return sorted({backbone.shape.block_at(depth) for depth in depths})


class PaperMethod(Method[PaperOptionsType, StateType]):
    """The base of the papers' methods."""

    @property
    def shares_backbone(self) -> bool:
        return "memory" not in self.backbones

    @property
    def has_text(self) -> bool:
        return self.backbone.shape.text is not None

    @property
    def object_name(self) -> str:
        return self.settings.object or "object"

    @property
    def trains_in_bf16(self) -> bool:
        """Training's large products take the narrow type wherever the encoders do on a CPU. Its weights do not."""
        if self.runtime.device != "cpu":
            return False
        from oddspot.runtime.openvino_core import has_bf16

        return has_bf16()

    @property
    def memory_depths(self) -> Sequence[float]:
        return self.options.depths

    @property
    def taps(self) -> list[int]:
        """The main backbone's tapped blocks."""
        return blocks_at(self.backbone, self.options.depths)

    @property
    def shared_memory(self) -> Memory | None:
        """What the main backbone gives the memory, unless that has a backbone of its own."""
        return Memory(self.taps, self.options.normed_memory) if self.shares_backbone else None

    def memory_encoder(self) -> ModuleSpec:
        backbone = self.backbones.get("memory", self.backbone)
        memory = Memory(blocks_at(backbone, self.memory_depths), self.options.normed_memory)

        def build() -> "nn.Module":
            from oddspot.methods.papers.encoders import MemoryEncoder

            return MemoryEncoder(backbone, memory, self.patch)

        return ModuleSpec(f"memory {backbone.digest} {backbone.shape} {memory} {self.patch}", build)

    def with_memory(self, language_encoder: ModuleSpec) -> list[ModuleSpec]:
        return [language_encoder] if self.shares_backbone else [language_encoder, self.memory_encoder()]

    def encode_by(self, spec: ModuleSpec, picture: np.ndarray) -> Arrays:
        """One encoder's part of `encode`, for training or a bank that reads no other."""
        encoder = self.runtime.encoder(spec.key, spec.build, int8=self.options.int8)
        features = encoder({"pixels": as_rgb(picture).astype(np.float32)[None]})
        grid = np.zeros([side // self.patch for side in picture.shape[:2]], np.float32)
        return {name: values[0] for name, values in features.items()} | {"grid": grid}
