"""The V-V attention stream of CCB/TSC's encoder (equation 1)."""

from torch import Tensor

from oddspot.backbones.vit import Block


def two_streams(block: Block, tokens: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """One block of both. The second stream attends by values alone, has no MLP and never feeds back."""
    queries, keys, values = block.split(tokens)
    ordinary = block.feed_forward(tokens + block.attend(queries, keys, values))
    return ordinary, second + block.attend(values, values, values)
