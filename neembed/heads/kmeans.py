"""Euclidean k-means in batches. One step on all the samples is an iteration of Lloyd's algorithm."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from neembed.heads.learner import Pace, Scaling, State, Sums, product
from neembed.heads.sampling import largest_batch

_MOST_STARTS = 10
_CENTRES_TRIED = 400  # in all starts together: the more centres, the less one start differs from another
_TRIAL_STEPS = 2


@dataclass(frozen=True)
class KMeans:
    """The weights are the centres. The optimiser remembers how many samples each has had in the last epoch or so."""

    k: int
    scaling: Scaling

    @property
    def width(self) -> int:
        return max(self.k, len(self.scaling.centre))

    def start(self, random: np.random.Generator, sample: np.ndarray) -> State:
        """The best of a few k-means++ starts on the sample."""
        trials = (self._trial(random, sample) for _ in range(min(_MOST_STARTS, -(-_CENTRES_TRIED // self.k))))
        return State(min(trials, key=lambda trial: trial[0])[1], (np.zeros(self.k),))

    def _trial(self, random: np.random.Generator, sample: np.ndarray) -> tuple[float, np.ndarray]:
        """A start's inertia and centres. It is judged after its first steps, which tell more than its draws do."""
        points = self.scaling(sample)
        state = State(points[_plus_plus(points, self.k, random)].ravel(), (np.zeros(self.k),))
        batches = np.array_split(sample, -(-len(sample) // largest_batch(self.width)))
        for _ in range(_TRIAL_STEPS):
            passes = [self.forward(state.weights, batch) for batch in batches]
            sums: Any = sum(self.backward(state.weights, layers, None, False)[0] for layers in passes)
            state = self.step(state, sums, len(sample), Pace(1, 1))
        return sum(self.measure(layers, None)["loss"] for layers in passes), state.weights

    def forward(self, weights: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
        points, centres = self.scaling(rows), weights.reshape(self.k, -1)
        nearest = (np.square(centres).sum(axis=1) - 2 * product(points, centres.T)).argmin(axis=1)
        return [points, centres[nearest], nearest]

    def measure(self, layers: list[np.ndarray], targets: Any) -> Sums:
        points, centres, _ = layers
        return {"loss": np.square(points - centres).sum(axis=1).sum(dtype=np.float64) * self.scaling.unit**2}

    def backward(
        self, weights: np.ndarray, layers: list[np.ndarray], targets: Any, to_rows: bool
    ) -> tuple[np.ndarray, None]:
        """Each centre's sum of points, then their count. Unlike the gradient that they give, they don't go stale."""
        points, _, nearest = layers
        sums = [np.bincount(nearest, column, self.k) for column in points.T]
        return np.column_stack([*sums, np.bincount(nearest, minlength=self.k)]), None

    def step(self, state: State, gradient: np.ndarray, samples: float, pace: Pace) -> State:
        centres, sums, counts = state.weights.reshape(self.k, -1), gradient[:, :-1], gradient[:, -1]
        seen = state.memory[0] * (1 - 1 / pace.steps) + counts
        moved = centres + (sums - counts[:, None] * centres) / np.maximum(seen, 1)[:, None]
        return State(moved.astype(np.float32).ravel(), (seen,))

    def penalty_of(self, weights: np.ndarray) -> float:
        return 0.0

    def summary(self, sums: Sums) -> dict[str, float]:
        return {"loss": sums["loss"] / sums["samples"], "inertia": sums["loss"]}


def _plus_plus(points: np.ndarray, k: int, random: np.random.Generator) -> list[int]:
    """Greedy k-means++: each centre is the best of a few draws. Returns the chosen points."""
    squares = np.square(points).sum(axis=1)

    def distances(candidates: np.ndarray) -> np.ndarray:
        return np.maximum(squares + squares[candidates, None] - 2 * product(points, points[candidates].T).T, 0)

    chosen = [int(random.integers(len(points)))]
    nearest = distances(np.array(chosen))[0]
    while len(chosen) < k:
        masses = np.cumsum(nearest, dtype=np.float64)
        candidates = np.searchsorted(masses, random.random(2 + int(np.log(k))) * masses[-1])
        outcomes = np.minimum(nearest, distances(candidates))
        best = outcomes.sum(axis=1).argmin()
        chosen.append(int(candidates[best]))
        nearest = outcomes[best]
    return chosen
