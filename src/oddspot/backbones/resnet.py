"""A bottleneck ResNet under timm's names, whose stages stand in for a transformer's blocks.

timm has this model, but needs torchvision, whose every build ties an install to one build of PyTorch: beside
PyTorch's CPU build, the usual one fails to import. That is too much to ask of every user for one optional backbone.
"""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional as F

from oddspot.backbones.catalog import Architecture
from oddspot.backbones.vit import Standardise


def _convolution(weight: Tensor, stride: int = 1) -> tuple[nn.Conv2d, nn.BatchNorm2d]:
    outputs, inputs, side, _ = weight.shape
    return nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False), nn.BatchNorm2d(outputs)


class Bottleneck(nn.Module):
    """One residual block, sized by the weights that `state` holds under `stem`."""

    def __init__(self, state: dict[str, Tensor], stem: str, stride: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = _convolution(state[f"{stem}.conv1.weight"])
        self.conv2, self.bn2 = _convolution(state[f"{stem}.conv2.weight"], stride)
        self.conv3, self.bn3 = _convolution(state[f"{stem}.conv3.weight"])
        shortcut = state.get(f"{stem}.downsample.0.weight")
        self.downsample = nn.Identity() if shortcut is None else nn.Sequential(*_convolution(shortcut, stride))

    def forward(self, maps: Tensor) -> Tensor:
        branch = self.bn2(self.conv2(self.bn1(self.conv1(maps)).relu())).relu()
        return (self.bn3(self.conv3(branch)) + self.downsample(maps)).relu()


class ResNet(nn.Module):
    """Has the methods of `VisionTransformer` that a patch memory needs."""

    def __init__(self, shape: Architecture, state: dict[str, Tensor]) -> None:
        super().__init__()
        self.shape = shape
        self.standardise = Standardise(shape)
        self.conv1, self.bn1 = _convolution(state["conv1.weight"], 2)
        for stage in range(1, shape.depth + 1):
            count = len({name.split(".")[1] for name in state if name.startswith(f"layer{stage}.")})
            strides = [2 if stage > 1 else 1] + [1] * (count - 1)
            blocks = [Bottleneck(state, f"layer{stage}.{i}", stride) for i, stride in enumerate(strides)]
            self.add_module(f"layer{stage}", nn.Sequential(*blocks))

    def stages(self, pixels: Tensor, count: int) -> list[Tensor]:
        """The maps after the stem and after each of the first `count` stages."""
        after = [F.max_pool2d(self.bn1(self.conv1(self.standardise(pixels))).relu(), 3, 2, 1)]
        for stage in range(1, count + 1):
            after.append(self.get_submodule(f"layer{stage}")(after[-1]))
        return after

    def patch_tokens(self, tokens: Tensor) -> Tensor:
        """All of them: there is no class token."""
        return tokens

    def summary(self, tokens: Tensor) -> Tensor:
        """The mean patch."""
        return tokens.mean(dim=1)

    def forward(self, pixels: Tensor, taps: Sequence[int]) -> list[Tensor]:
        """The numbered stages as tokens, on the third stage's grid and padded to one width."""
        after, tapped = self.stages(pixels, max(taps)), []
        # `int` fixes a size in a trace, which is right for channels: they are the same for every image.
        widest = int(after[-1].shape[1])
        for tap in taps:
            maps = F.avg_pool2d(after[tap], 2 ** (3 - tap)) if tap < 3 else after[tap]
            if tap > 3:
                maps = F.interpolate(maps, size=after[3].shape[2:], mode="bilinear")
            tapped.append(F.pad(maps.flatten(2).transpose(1, 2), (0, widest - int(maps.shape[1]))))
        return tapped
