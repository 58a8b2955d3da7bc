"""A linear model or a ReLU network, trained by Adam."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from neembed.heads.learner import ModelState, Scaling, StepSize, Sums, product
from neembed.heads.losses import Loss

_MEAN_DECAY, _SQUARE_DECAY, _EPSILON = 0.8, 0.99, 1e-8


@dataclass(frozen=True)
class Network:
    """The flat weights hold each layer's matrix in turn. A matrix's last row is the bias."""

    sizes: tuple[int, ...]  # from the embedding's width to the number of outputs
    loss: Loss
    scaling: Scaling
    train_hidden: bool
    penalty: float  # for each sample

    @property
    def width(self) -> int:
        return max(self.sizes)

    @property
    def size(self) -> int:
        return sum(rows * columns for rows, columns in self._shapes())

    def _shapes(self, first: int = 0) -> list[tuple[int, int]]:
        return [(inputs + 1, outputs) for inputs, outputs in pairwise(self.sizes[first:])]

    @property
    def _first_trained(self) -> int:
        return 0 if self.train_hidden else len(self.sizes) - 2

    def _matrices(self, flat: np.ndarray, first: int = 0) -> list[np.ndarray]:
        """Views of the layers from `first` on, which are all that `flat` holds."""
        shapes = self._shapes(first)
        pieces = np.split(flat, np.cumsum([rows * columns for rows, columns in shapes[:-1]], dtype=int))
        return [piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True)]

    def start(self, random: np.random.Generator, bias: np.ndarray) -> ModelState:
        """Each hidden layer keeps its input's length, on average. The outputs start at `bias`."""
        weights = np.zeros(self.size, np.float32)
        *hidden, last = self._matrices(weights)
        for matrix in hidden:
            matrix[:] = random.normal(0, np.sqrt(2 / matrix.shape[1]), matrix.shape)
        last[-1] = bias
        trained = np.zeros(self.size if self.train_hidden else last.size, np.float32)
        return ModelState(weights, (trained, trained, np.zeros(1)))

    def forward(self, weights: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
        layers = [self.scaling(rows)]
        *hidden, last = self._matrices(weights)
        for matrix in hidden:
            layers.append(np.maximum(product(layers[-1], matrix[:-1]) + matrix[-1], 0))
        return [*layers, product(layers[-1], last[:-1]) + last[-1]]

    def measure(self, layers: list[np.ndarray], targets: Any) -> Sums:
        return self.loss.measure(layers[-1], targets)

    def gradients(
        self, weights: np.ndarray, layers: list[np.ndarray], targets: Any, to_rows: bool
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Of the summed loss: by the trained weights, and if asked for, by the scaled rows."""
        slope, pieces = self.loss.slope(layers[-1], targets), []
        for index, matrix in reversed(list(enumerate(self._matrices(weights)))):
            if index >= self._first_trained:
                pieces += [slope.sum(axis=0), product(layers[index].T, slope).ravel()]
            if index <= self._first_trained and not to_rows:
                break
            slope = product(slope, matrix[:-1].T)
            if index:
                slope *= layers[index] > 0
        return np.concatenate(pieces[::-1]), slope if to_rows else None

    def backward(
        self, weights: np.ndarray, layers: list[np.ndarray], targets: Any, to_rows: bool
    ) -> tuple[np.ndarray, np.ndarray | None]:
        gradient, by_rows = self.gradients(weights, layers, targets, to_rows)
        if by_rows is None:
            return gradient, None
        # Clipped, so that weights which diverge cannot take the embedding with them.
        lengths = np.sqrt(np.square(by_rows).sum(axis=1, keepdims=True))
        return gradient, by_rows / np.maximum(lengths, 1) * -self.scaling.unit

    def step(self, state: ModelState, gradient: np.ndarray, samples: float, step_size: StepSize) -> ModelState:
        weights = state.weights.copy()
        trained = weights[-len(gradient) :]
        shrinkage = self.penalty * trained
        for matrix in self._matrices(shrinkage, self._first_trained):
            matrix[-1] = 0
        gradient = (gradient / samples).astype(np.float32) + shrinkage
        mean, square, steps = state.memory
        mean = _MEAN_DECAY * mean + (1 - _MEAN_DECAY) * gradient
        square = _SQUARE_DECAY * square + (1 - _SQUARE_DECAY) * np.square(gradient)
        count = float(steps[0]) + 1
        rate = step_size.rate * (1 - _SQUARE_DECAY**count) ** 0.5 / (1 - _MEAN_DECAY**count)
        trained -= rate * mean / (np.sqrt(square) + _EPSILON)
        return ModelState(weights, (mean, square, steps + 1))

    def penalty_of(self, weights: np.ndarray) -> float:
        trained = self._matrices(weights)[self._first_trained :]
        return self.penalty / 2 * sum(np.square(matrix[:-1], dtype=np.float64).sum() for matrix in trained)

    def summary(self, sums: Sums) -> dict[str, float]:
        return {"loss": sums["loss"] / sums["samples"], **self.loss.summary(sums)}
