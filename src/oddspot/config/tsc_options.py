"""Test-time self-calibration, which any method may add."""

from typing import Literal

from pydantic import BaseModel

Operator = Literal["pagerank", "knn", "laplacian", "label-propagation"]


class TscOptions(BaseModel):
    """docs/papers.md says what each does."""

    tsc: bool = False
    operator: Operator = "pagerank"
