"""A matrix product, for steps that are otherwise written on arrays."""

from collections.abc import Mapping

from torch import Tensor, nn


class Product(nn.Module):
    """`left` and `right` to their `product`."""

    def forward(self, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return {"product": inputs["left"] @ inputs["right"]}
