"""Euclidean k-means in batches. One step on all the samples is an iteration of Lloyd's algorithm."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from neembed.heads.learner import ModelState, Scaling, StepSize, Sums, product

_OUTPUT = np.dtype([("nearest", np.int64), ("distance", np.float32)])  # the distance is scaled and squared


@dataclass(frozen=True)
class KMeans:
    """The weights are the centres. The optimiser remembers how many samples each has had in the last epoch or so."""

    k: int
    scaling: Scaling

    @property
    def width(self) -> int:
        return max(self.k, len(self.scaling.centre))

    def forward(self, weights: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
        points, centres, found = self.scaling(rows), weights.reshape(self.k, -1), np.empty(len(rows), _OUTPUT)
        found["nearest"] = (np.square(centres).sum(axis=1) - 2 * product(points, centres.T)).argmin(axis=1)
        found["distance"] = np.square(points - centres[found["nearest"]]).sum(axis=1)
        return [points, found]

    def measure(self, layers: list[np.ndarray], targets: Any) -> Sums:
        loss = layers[-1]["distance"].astype(np.float64).sum() * self.scaling.unit**2
        return {"loss": loss, "sizes": np.bincount(layers[-1]["nearest"], minlength=self.k)}

    def backward(
        self, weights: np.ndarray, layers: list[np.ndarray], targets: Any, to_rows: bool
    ) -> tuple[np.ndarray, None]:
        points, found = layers
        return self.sums(points, found["nearest"], np.ones(len(points))), None

    def sums(self, points: np.ndarray, nearest: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Each centre's sum of points, then their count. Unlike the gradient that they give, they don't go stale."""
        nearest = np.ascontiguousarray(nearest)
        return np.column_stack([np.bincount(nearest, column * counts, self.k) for column in (*points.T, 1)])

    def step(self, state: ModelState, gradient: np.ndarray, samples: float, step_size: StepSize) -> ModelState:
        centres, sums, counts = state.weights.reshape(self.k, -1), gradient[:, :-1], gradient[:, -1]
        seen = state.memory[0] * (1 - 1 / step_size.steps) + counts
        moved = centres + (sums - counts[:, None] * centres) / np.maximum(seen, 1)[:, None]
        return ModelState(moved.astype(np.float32).ravel(), (seen,))

    def penalty_of(self, weights: np.ndarray) -> float:
        return 0.0

    def summary(self, sums: Sums) -> dict[str, float]:
        return {"loss": sums["loss"] / sums["samples"], "inertia": sums["loss"]}
