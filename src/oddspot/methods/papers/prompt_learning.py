"""CCB/TSC's training on normal images: prompts, the projector and CCB. The backbone stays frozen."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from oddspot.backbones.catalog import Backbone
from oddspot.backbones.checkpoints import load_text
from oddspot.config.paper_options import CcbOptions
from oddspot.methods.papers.prompts import phrases_for
from oddspot.methods.papers.scorers import local_features, refine
from oddspot.runtime import Arrays
from oddspot.runtime.tracing import tensors
from oddspot.scoring import alignment, ccb
from oddspot.scoring.basics import unit
from oddspot.support.progress import Progress

TOKEN_SPREAD = 0.02
BATCH = 8


class LearnedPrompts:
    """Every prompt starts with the same learned tokens. Abnormal ones add a written phrase or one more token."""

    def __init__(self, backbone: Backbone, name: str, options: CcbOptions, generator: torch.Generator) -> None:
        self.encoder, self.name, self.context_tokens = load_text(backbone), name, options.context_tokens
        phrases = phrases_for(name, options)
        # The normal prompt is learned, and has no words but the object's unless the user gives some.
        self.normal, self.abnormal = phrases.normal if options.normal_prompts else (name,), phrases.abnormal
        count = options.context_tokens + options.learned_prompts
        self.learned = TOKEN_SPREAD * torch.randn(count, self.encoder.table.shape[1], generator=generator)

    def __call__(self) -> Tensor:
        """The normal embedding, then those of the written abnormal prompts, then those of the learned ones."""
        context, marks = self.learned[: self.context_tokens], self.learned[self.context_tokens :]
        prompts = [self.encoder.look_up(text, context) for text in self.normal + self.abnormal]
        prompts += [self.encoder.look_up(self.name, torch.cat([context, mark[None]])) for mark in marks]
        embedded, normal = self.encoder(prompts).float(), len(self.normal)
        return unit(torch.cat([embedded[:normal].mean(dim=0, keepdim=True), embedded[normal:]]))


class FreeAnchors:
    """For a backbone with no text encoder: two learned vectors in the prompts' place."""

    def __init__(self, normal: Tensor, generator: torch.Generator) -> None:
        self.learned = unit(torch.stack([normal, torch.randn(len(normal), generator=generator)]))

    def __call__(self) -> Tensor:
        # A copy, since the optimiser moves them between this pass and its gradient.
        return unit(self.learned.clone())


class PromptTraining:
    """Equation 4, by gradient descent on encoded references."""

    def __init__(
        self, encoded: Sequence[Arrays], backbone: Backbone, name: str, options: CcbOptions, seed: int
    ) -> None:
        self.options, self.has_text = options, backbone.shape.text is not None
        self.generator = generator = torch.Generator().manual_seed(seed)
        features = [tensors(arrays) for arrays in encoded]
        self.patches = [local_features(one, has_text=self.has_text)[None] for one in features]
        self.images = [one["image" if self.has_text else "embedding"][None] for one in features]
        self.prompts = (
            LearnedPrompts(backbone, name, options, generator)
            if self.has_text
            else FreeAnchors(self.images[0][0], generator)
        )
        width = self.patches[0].shape[2]
        self.refiner = ccb.new_weights(width, options.centroids, generator, options.ccb_gain)
        self.projector = alignment.new_projector(width, generator)

    def _projected(self, text: Tensor) -> Tensor:
        return alignment.project_text(text, self.projector) if self.options.projector else text

    def _loss(self, prompts: Tensor) -> Tensor:
        """On one batch of references."""
        options, losses = self.options, []
        text = self._projected(prompts if options.each_negative else alignment.anchors(prompts))
        weights = (options.patch_weight, options.triplet_weight, options.global_weight * options.global_loss)
        for index in torch.randperm(len(self.patches), generator=self.generator)[:BATCH].tolist():
            patches, image = refine(self.patches[index], self.refiner, options, self.generator), self.images[index]
            losses.append(alignment.total_loss(patches, image, text, options.logit_scale, options.margin, weights))
        if not self.has_text:
            return torch.stack(losses).mean()
        written, learned = prompts[1 : -options.learned_prompts], prompts[-options.learned_prompts :]
        return torch.stack(losses).mean() + options.alignment_weight * alignment.alignment_loss(written, learned)

    def run(self, progress: Progress, *, bf16: bool) -> Arrays:
        """CCB's weights, the final `text` embeddings, and the loss at each step."""
        options, losses = self.options, []
        learned = [self.prompts.learned, *self.refiner.values(), *self.projector.values()]
        optimiser = torch.optim.SGD(
            [value.requires_grad_() for value in learned], options.learning_rate, momentum=0.9, weight_decay=5e-4
        )
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, options.steps)
        for step in progress(range(options.steps), "Training", options.steps):
            # The text encoder is most of a step's cost, so its gradient is gathered over several steps.
            if step % options.prompt_interval == 0:
                with torch.autocast("cpu", enabled=bf16):
                    embedded = self.prompts()
                held = embedded.detach().requires_grad_()
            if step == 0:
                untrained = alignment.anchors(embedded.detach())
            # With a gradient of zero in between, the prompts' momentum keeps to the same schedule at any interval.
            optimiser.zero_grad(set_to_none=False)
            (loss := self._loss(held)).backward()
            if (step + 1) % options.prompt_interval == 0 or step + 1 == options.steps:
                embedded.backward(held.grad)
            optimiser.step()
            schedule.step()
            losses.append(loss.item())
        with torch.no_grad():
            text = self._projected(alignment.anchors(self.prompts()))
        pull = alignment.pull_of(untrained, text, torch.cat(self.images).mean(dim=0))
        state = (self.refiner if options.ccb else {}) | {"text": text, "pull": pull[None]}
        return {key: value.detach().numpy() for key, value in state.items()} | {"losses": np.array(losses, np.float32)}
