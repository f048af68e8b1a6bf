"""The text encoder of CLIP and SigLIP, open to learned tokens."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional as F

from oddspot.backbones.catalog import Tower
from oddspot.backbones.vit import Block
from oddspot.errors import UsageError, WeightsError


def read_tokenizer(file: Path) -> Any:
    """A tokenizer that neither pads nor truncates, whatever its file says. `encode(text).ids` gives the tokens."""
    try:
        tokenizer = Tokenizer.from_str(
            json.dumps(json.loads(file.read_bytes()) | {"padding": None, "truncation": None})
        )
        # From tokenizers 1.0 on, only a compiled one encodes.
        return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    except Exception as error:  # The library raises a plain Exception.
        raise WeightsError(f"{file} is damaged: {error}") from error


class TextTransformer(nn.Module):
    """CLIP is causal and pools at the end mark. SigLIP pads to full length and pools the last place."""

    def __init__(self, shape: Tower, state: dict[str, Tensor], tokenizer: Any, *, causal: bool) -> None:
        super().__init__()
        self.causal, self.tokenizer = causal, tokenizer
        self.table = nn.Parameter(torch.empty(state["table"].shape))
        self.positions = nn.Parameter(torch.empty(state["positions"].shape))
        self.blocks = nn.ModuleList(Block(shape, causal=causal) for _ in range(shape.depth))
        self.norm = nn.LayerNorm(shape.width, shape.epsilon)
        self.project = nn.Linear(shape.width, len(state["project.bias"]))

    def look_up(self, text: str, learned: Tensor | None = None) -> Tensor:
        """(tokens, width) for one text, with `learned` tokens ahead of its words."""
        tokens = self.table[self.tokenizer.encode(text.lower()).ids]
        if learned is not None:
            start = int(self.causal)
            tokens = torch.cat([tokens[:start], learned, tokens[start:]])
        if len(tokens) > len(self.positions):
            raise UsageError(f"a prompt is past the text encoder's {len(self.positions)} tokens: {text[:60]!r}")
        return tokens

    def forward(self, prompts: Sequence[Tensor]) -> Tensor:
        """Unit-length embeddings of prompts from `look_up`."""
        length = max(map(len, prompts)) if self.causal else len(self.positions)
        # Both families pad with the end mark.
        padded = [torch.cat([tokens, tokens[-1:].expand(length - len(tokens), -1)]) for tokens in prompts]
        tokens = torch.stack(padded) + self.positions[:length]
        for block in self.blocks:
            tokens = block(tokens)
        ends = [len(prompt) - 1 if self.causal else -1 for prompt in prompts]
        return F.normalize(self.project(self.norm(tokens[range(len(prompts)), ends])), dim=-1)
