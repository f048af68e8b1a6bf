"""Phrases to the two text embeddings that images are compared with."""

from functools import lru_cache

import numpy as np
import torch

from oddspot.backbones.catalog import Backbone
from oddspot.backbones.checkpoints import load_text
from oddspot.methods.papers.prompts import TEMPLATES, Phrases
from oddspot.scoring.basics import unit


@lru_cache(maxsize=32)
@torch.no_grad()
def ensemble(backbone: Backbone, phrases: Phrases) -> np.ndarray:
    """(2, width): the mean over phrases and templates, normal and then abnormal."""
    encoder = load_text(backbone)
    sides = [
        encoder([encoder.look_up(template.format(phrase)) for phrase in side for template in TEMPLATES])
        for side in (phrases.normal, phrases.abnormal)
    ]
    return unit(torch.stack([side.mean(dim=0) for side in sides])).numpy()
