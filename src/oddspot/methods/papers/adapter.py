"""Training of ReMP-AD's projection, the method's only learned part."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from oddspot.config.paper_options import VlpfOptions
from oddspot.methods.papers.scorers import language_maps
from oddspot.runtime import Arrays
from oddspot.runtime.tracing import tensors

BATCH = 8
WEIGHT_NAMES = ("adapter_weight", "adapter_bias")


def example_of(features: Arrays, text: np.ndarray, mask: np.ndarray) -> Arrays:
    """What training keeps of one encoded image, so that no epoch encodes it again."""
    kept = {name: features[name] for name in ("vision_masks", "grid")}
    return kept | {"guided": features["guided"].astype(np.float16), "text": text, "mask": mask}


def focal_loss(probability: Tensor, mask: Tensor, gamma: float = 2) -> Tensor:
    right = torch.where(mask, probability, 1 - probability) * (1 - 2e-5) + 1e-5
    return -((1 - right) ** gamma * right.log()).mean(dim=(-2, -1))


def dice_loss(probability: Tensor, mask: Tensor) -> Tensor:
    return 1 - (2 * (probability * mask).sum(dim=(-2, -1)) + 1) / (probability.sum(dim=(-2, -1)) + mask.sum() + 1)


class AdapterTraining:
    def __init__(self, example: Arrays, options: VlpfOptions, seed: int, device: str, *, bf16: bool) -> None:
        self.options, self.seed, self.device, self.bf16 = options, seed, device, bf16
        layers, _, width = example["guided"].shape
        text_width = example["text"].shape[1]
        generator = torch.Generator().manual_seed(seed)
        weight = (2 * torch.rand(layers, width, text_width, generator=generator) - 1) / width**0.5
        self.weights = {
            name: value.to(device).requires_grad_()
            for name, value in zip(WEIGHT_NAMES, (weight, torch.zeros(layers, text_width)), strict=True)
        }
        self.optimiser = torch.optim.Adam(self.weights.values(), 1e-3, betas=(0.5, 0.999))

    def _loss(self, example: Arrays) -> Tensor:
        inputs = tensors(example, self.device)
        inputs |= self.weights | {"guided": inputs["guided"].float()}
        with torch.autocast("cpu", enabled=self.bf16):
            maps = language_maps(inputs, self.options, example["grid"].size).unflatten(1, example["grid"].shape)
        maps = F.interpolate(maps[None], example["mask"].shape, mode="bilinear")[0]
        return (focal_loss(maps, inputs["mask"]) + dice_loss(maps, inputs["mask"])).sum()

    def order(self, count: int, epoch: int) -> list[int]:
        """Depends on the seed and the epoch alone, so that a resumed run matches a whole one."""
        return np.random.default_rng([self.seed, epoch]).permutation(count).tolist()

    def run_epoch(self, examples: Iterable[Arrays]) -> float:
        """The mean loss."""
        examples, losses = iter(examples), []
        while batch := list(islice(examples, BATCH)):
            self.optimiser.zero_grad()
            for example in batch:
                loss = self._loss(example)
                (loss / len(batch)).backward()
                losses.append(loss.item())
            self.optimiser.step()
        return float(np.mean(losses))

    def adapter(self) -> Arrays:
        return {name: value.detach().cpu().numpy().copy() for name, value in self.weights.items()}

    def checkpoint(self) -> Arrays:
        return self.adapter() | {
            f"{name}.{part}": value.cpu().numpy()
            for name, weight in self.weights.items()
            for part, value in self.optimiser.state[weight].items()
        }

    def restore(self, checkpoint: Arrays) -> None:
        stored = tensors(checkpoint)
        for name, weight in self.weights.items():
            weight.data.copy_(stored[name])
            moments = {part: stored[f"{name}.{part}"].to(self.device) for part in ("exp_avg", "exp_avg_sq")}
            self.optimiser.state[weight] = moments | {"step": stored[f"{name}.step"]}
