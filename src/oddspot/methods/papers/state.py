"""What the papers' methods learn. A part that is switched off is None."""

from dataclasses import dataclass

import numpy as np

from oddspot.methods.base import State


@dataclass(frozen=True, kw_only=True)
class MemoryState(State):
    """The memory bank of both papers."""

    # (layers, rows, width), and the view and cell that each row came from.
    bank: np.ndarray
    bank_view: np.ndarray
    bank_cell: np.ndarray
    # (layers, views, width): each view's class token, and the views that CTB compares the others with.
    bank_classes: np.ndarray
    bank_peers: np.ndarray


@dataclass(frozen=True, kw_only=True)
class LanguageState(State):
    """ReMP-AD's language branch."""

    # (2, text width): normal, then abnormal.
    text: np.ndarray | None = None
    # One linear layer for each tapped layer, and the loss of each epoch if `fit` trained them.
    adapter_weight: np.ndarray | None = None
    adapter_bias: np.ndarray | None = None
    losses: np.ndarray | None = None


@dataclass(frozen=True, kw_only=True)
class RempState(MemoryState, LanguageState):
    """ReMP-AD: both branches."""


@dataclass(frozen=True, kw_only=True)
class MuscState(LanguageState):
    """MuSc."""

    # (layers, images, patches, width): the images that a patch is looked for in.
    others: np.ndarray


@dataclass(frozen=True, kw_only=True)
class CcbState(MemoryState):
    """CCB/TSC."""

    # (2, text width): the learned prompts' embeddings.
    text: np.ndarray
    losses: np.ndarray
    # (views, 2, text width): each reference's global feature, and the mean of its refined patches.
    summaries: np.ndarray
    # (1): how far training moved the prompts' difference against the references' mean global feature.
    pull: np.ndarray
    # (rows, text width): the bank's patches after CCB.
    bank_refined: np.ndarray | None = None
    # CCB's weights, as `scoring.ccb.new_weights` names them.
    ccb_predict: np.ndarray | None = None
    ccb_query: np.ndarray | None = None
    ccb_key: np.ndarray | None = None
    ccb_value: np.ndarray | None = None
    ccb_attended: np.ndarray | None = None
    ccb_rebuild: np.ndarray | None = None
