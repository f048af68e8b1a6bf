"""Test-time self-calibration, which any method may add."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, PositiveInt, ValidationInfo, field_validator

Operator = Literal["pagerank", "knn", "laplacian", "label-propagation"]


class TscOptions(BaseModel):
    """docs/papers.md says what each does."""

    tsc: bool = False
    operator: Operator = "pagerank"
    # A graph is built for each of these least neighbour counts. With no weights, all count the same.
    neighbours: tuple[PositiveInt, ...] = Field((11, 13, 15), min_length=1)
    neighbour_weights: tuple[Annotated[float, Field(gt=0)], ...] = ()
    percentile: float = Field(70, ge=0, le=100)
    alpha: float = Field(0.9, ge=0, lt=1)

    @field_validator("neighbour_weights")
    @classmethod
    def _one_for_each_count(cls, weights: tuple[float, ...], others: ValidationInfo) -> tuple[float, ...]:
        if weights and len(weights) != len(others.data.get("neighbours", weights)):
            raise ValueError("give one weight for each count in neighbours")
        return weights
