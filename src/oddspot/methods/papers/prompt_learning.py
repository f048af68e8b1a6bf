"""CCB/TSC's training on normal images: prompts, the projector and CCB. The backbone stays frozen."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from oddspot.backbones.catalog import Backbone
from oddspot.backbones.checkpoints import load_text
from oddspot.config.paper_options import CcbOptions
from oddspot.methods.papers.prompts import Phrases
from oddspot.methods.papers.scorers import CCB_SCALE, local_features, refine
from oddspot.runtime import Arrays
from oddspot.runtime.tracing import tensors
from oddspot.scoring import alignment, ccb
from oddspot.scoring.basics import unit
from oddspot.support.progress import Progress

CONTEXT_TOKENS, LEARNED_ABNORMAL_PROMPTS, TOKEN_SPREAD = 4, 2, 0.02
BATCH = 8


class LearnedPrompts:
    """Every prompt starts with the same learned tokens. Abnormal ones add a written phrase or one more token."""

    def __init__(self, backbone: Backbone, name: str, phrases: Phrases, generator: torch.Generator) -> None:
        self.encoder, self.name, self.phrases = load_text(backbone), name, phrases
        count = CONTEXT_TOKENS + LEARNED_ABNORMAL_PROMPTS
        self.learned = TOKEN_SPREAD * torch.randn(count, self.encoder.table.shape[1], generator=generator)

    def __call__(self) -> Tensor:
        context, marks = self.learned[:CONTEXT_TOKENS], self.learned[CONTEXT_TOKENS:]
        prompts = [self.encoder.look_up(text, context) for text in self.phrases.normal + self.phrases.abnormal]
        prompts += [self.encoder.look_up(self.name, torch.cat([context, mark[None]])) for mark in marks]
        embedded, normal = self.encoder(prompts), len(self.phrases.normal)
        return unit(torch.stack([embedded[:normal].mean(dim=0), embedded[normal:].mean(dim=0)]))


class FreeAnchors:
    """For a backbone with no text encoder: two learned vectors in the prompts' place."""

    def __init__(self, normal: Tensor, generator: torch.Generator) -> None:
        self.learned = unit(torch.stack([normal, torch.randn(len(normal), generator=generator)]))

    def __call__(self) -> Tensor:
        return unit(self.learned)


def train(
    encoded: Sequence[Arrays],
    backbone: Backbone,
    name: str,
    phrases: Phrases,
    options: CcbOptions,
    seed: int,
    progress: Progress,
) -> Arrays:
    """CCB's weights, the final `text` embeddings, and the loss at each step."""
    generator, has_text = torch.Generator().manual_seed(seed), backbone.shape.text is not None
    features = [tensors(arrays) for arrays in encoded]
    patches = [local_features(one, has_text=has_text)[None] for one in features]
    images = [one["image"] if has_text else one["embedding"] for one in features]
    width = patches[0].shape[2]
    prompts = LearnedPrompts(backbone, name, phrases, generator) if has_text else FreeAnchors(images[0], generator)
    refiner = ccb.new_weights(width, options.centroids, generator)
    projector = alignment.new_projector(width, generator)
    learned = [value.requires_grad_() for value in (prompts.learned, *refiner.values(), *projector.values())]
    optimiser = torch.optim.SGD(learned, 0.002, momentum=0.9, weight_decay=5e-4)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, options.steps)

    def projected(text: Tensor) -> Tensor:
        return alignment.project_text(text, projector) if options.projector else text

    losses = []
    for step in progress(range(options.steps), "Training", options.steps):
        # The text encoder is most of a step's cost, so its gradient is gathered over several steps.
        if step % options.prompt_interval == 0:
            embedded = prompts()
            held = embedded.detach().requires_grad_()
        optimiser.zero_grad()
        text = projected(held)
        loss = torch.stack([
            alignment.total_loss(
                refine(patches[index], refiner, options, generator),
                images[index][None] if options.global_loss else None,
                text,
                CCB_SCALE,
                options.margin,
            )
            for index in torch.randperm(len(patches), generator=generator)[:BATCH].tolist()
        ]).mean()  # fmt: skip
        loss.backward()
        if (step + 1) % options.prompt_interval == 0:
            embedded.backward(held.grad)
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
    with torch.no_grad():
        text = projected(prompts())
        # Training on normal images alone drives every abnormal probability towards 0, where the harmonic
        # mean would follow it and forget the memory. Centring on the references puts theirs at one half.
        leads = [
            alignment.text_lead(refine(local, refiner, options)[0], image, text).mean()
            for local, image in zip(patches, images, strict=True)
        ]
        usual = torch.stack(leads).mean()[None] * options.centred_text
        state = (refiner if options.ccb else {}) | {"text": text, "usual_lead": usual}
    return {key: value.detach().numpy() for key, value in state.items()} | {"losses": np.array(losses, np.float32)}
