"""Euclidean k-means in batches, and where its centres start. A step on all samples is one of Lloyd's algorithm."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from neembed.embedding import Contents
from neembed.heads import training
from neembed.heads.learner import ModelState, Scaling, StepSize, Sums, product
from neembed.heads.sampling import Samples, largest_batch

_MAX_STARTS = 10
_CENTRES_TRIED = 400  # in all starts together: the more centres, the less one start differs from another
_TRIAL_STEPS = 2


_OUTPUT = np.dtype([("nearest", np.int64), ("distance", np.float32)])  # the distance is scaled and squared
NO_CENTRE = np.array([(-1, 0)], _OUTPUT)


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


@dataclass(frozen=True)
class CentreInitializer:
    e: Contents
    learner: KMeans
    samples: Samples
    random: np.random.Generator
    sample_size: int

    def start(self, rows: np.ndarray) -> ModelState:
        """The best of a few k-means++ starts. `rows` is a uniform sample, which can lack a small, distant group."""
        k, counts = self.learner.k, np.ones(len(rows))
        if len(rows) < len(self.samples.positions):
            rows, counts = self._stand_ins(self._survey(self._trial(rows, counts)[1])["distance"])
        trials = (self._trial(rows, counts) for _ in range(min(_MAX_STARTS, -(-_CENTRES_TRIED // k))))
        return ModelState(min(trials, key=lambda trial: trial[0])[1], (np.zeros(k),))

    def revive(self, epoch: int, weights: np.ndarray, trained: Sums) -> np.ndarray | None:
        """Weights in which k-means++ has moved the empty centres, or None if there are none."""
        # An epoch's sample may just have missed a small cluster. Looking at all nodes may cost as much as training.
        if trained["sizes"].all() or epoch % round(1 / self.samples.sample_fraction):
            return None
        found, centres = self._survey(weights), weights.reshape(self.learner.k, -1).copy()
        is_empty = np.bincount(found["nearest"], minlength=len(centres)) == 0
        if not is_empty.any() or not found["distance"].any():
            return None
        rows, counts = self._stand_ins(found["distance"])
        points, distances = self.learner.scaling(rows), self._forward(weights, rows)["distance"]
        centres[is_empty] = points[_plus_plus(points, counts, distances, int(is_empty.sum()), self.random)]
        return centres.ravel()

    def _survey(self, weights: np.ndarray) -> np.ndarray:
        positions = self.samples.positions
        return np.concatenate(training.predict(self.e.table, self.learner, weights, positions, np.asarray))

    def _stand_ins(self, distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Some rows, and how many nodes each stands for. The farther from a centre, the more closely they are drawn."""
        order, count = np.argsort(-distances, kind="stable"), len(distances)
        cuts = np.linspace(0, count, self.sample_size + 1), np.geomspace(1, count, self.sample_size // 2)
        edges = np.unique(np.concatenate(cuts).astype(np.int64))
        drawn = order[self.random.integers(edges[:-1], edges[1:])]
        return self.e.take(self.samples.positions[drawn]), np.diff(edges).astype(np.float64)

    def _trial(self, rows: np.ndarray, counts: np.ndarray) -> tuple[float, np.ndarray]:
        """A start's inertia and centres. It is judged after its first steps, which tell more than its draws do."""
        learner, points = self.learner, self.learner.scaling(rows)
        first = int(self.random.choice(len(points), p=counts / counts.sum()))
        others = _plus_plus(points, counts, np.square(points - points[first]).sum(axis=1), learner.k - 1, self.random)
        state = ModelState(points[[first, *others]].ravel(), (np.zeros(learner.k),))
        for _ in range(_TRIAL_STEPS):
            found = self._forward(state.weights, rows)
            state = learner.step(state, learner.sums(points, found["nearest"], counts), len(rows), StepSize(1, 1))
        return (found["distance"] * counts).sum(), state.weights

    def _forward(self, weights: np.ndarray, rows: np.ndarray) -> Any:
        batches = np.array_split(rows, -(-len(rows) // largest_batch(self.learner.width)))
        return np.concatenate([self.learner.forward(weights, batch)[-1] for batch in batches])


def _plus_plus(
    points: np.ndarray, counts: np.ndarray, nearest: np.ndarray, wanted: int, random: np.random.Generator
) -> list[int]:
    """Greedy k-means++: more centres, each the best of a few draws. `nearest` has the squared distances so far."""
    squares, chosen = np.square(points).sum(axis=1), []
    for _ in range(wanted):
        masses = np.cumsum(nearest * counts)
        candidates = np.searchsorted(masses, random.random(2 + int(np.log(wanted + 1))) * masses[-1])
        distances = squares + squares[candidates, None] - 2 * product(points, points[candidates].T).T
        outcomes = np.minimum(nearest, np.maximum(distances, 0))
        best = (outcomes * counts).sum(axis=1).argmin()
        chosen.append(int(candidates[best]))
        nearest = outcomes[best]
    return chosen
