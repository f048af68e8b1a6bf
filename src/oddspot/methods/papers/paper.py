"""What the papers' methods share: a backbone for the language, and the same or another for the memory."""

from typing import TYPE_CHECKING, TypeVar

from oddspot.backbones.catalog import Backbone
from oddspot.config.paper_options import PaperOptions
from oddspot.methods.base import Method, StateType
from oddspot.support.spec import ModuleSpec

if TYPE_CHECKING:
    from torch import nn

PaperOptionsType = TypeVar("PaperOptionsType", bound=PaperOptions)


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

    def taps(self, backbone: Backbone) -> list[int]:
        return sorted({backbone.shape.block_at(depth) for depth in self.options.depths})

    def memory_encoder(self) -> ModuleSpec:
        backbone = self.backbones.get("memory", self.backbone)
        taps = self.taps(backbone)

        def build() -> "nn.Module":
            from oddspot.methods.papers.encoders import MemoryEncoder

            return MemoryEncoder(backbone, taps, self.patch)

        return ModuleSpec(f"memory {backbone.digest} {taps} {self.patch}", build)

    def with_memory(self, language_encoder: ModuleSpec) -> list[ModuleSpec]:
        return [language_encoder] if self.shares_backbone else [language_encoder, self.memory_encoder()]
