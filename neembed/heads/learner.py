"""What the training loop needs of a model, and the arithmetic that all models share."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

Sums = dict[str, Any]  # numbers or arrays, which add up over batches

_LENGTH = 4.0  # about that of a skip-gram vector, so that a penalty means what it does on raw vectors elsewhere


@dataclass(frozen=True)
class ModelState:
    """Its arrays are never changed in place, since Dask serialises a reply some time after the call."""

    weights: np.ndarray  # flat
    memory: tuple[np.ndarray, ...] = ()  # the optimiser's


@dataclass(frozen=True)
class StepSize:
    rate: float
    steps: int  # that one copy of the weights takes in an epoch


class Learner(Protocol):
    """It holds no weights, so it is cheap to send with every task."""

    @property
    def width(self) -> int:
        """The most floats that a sample takes in any layer."""

    def forward(self, weights: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
        """Each layer's values, from the scaled rows to the outputs."""

    def measure(self, layers: list[np.ndarray], targets: Any) -> Sums:
        """The sums of the loss and of the task's own statistics."""

    def backward(
        self, weights: np.ndarray, layers: list[np.ndarray], targets: Any, to_rows: bool
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The gradient summed over the samples, and if asked for, a step for each row at a rate of 1."""

    def step(self, state: ModelState, gradient: np.ndarray, samples: float, step_size: StepSize) -> ModelState: ...

    def penalty_of(self, weights: np.ndarray) -> float:
        """What is minimised beside the mean loss."""

    def summary(self, sums: Sums) -> dict[str, float]:
        """The mean loss and the task's statistics."""


@dataclass(frozen=True)
class Scaling:
    """Centres the vectors and gives them a standard mean length, so that no setting depends on their units."""

    centre: np.ndarray
    unit: float

    @classmethod
    def of(cls, sample: np.ndarray) -> "Scaling":
        centre = sample.mean(axis=0, dtype=np.float64)
        length = float(np.sqrt(np.square(sample - centre).sum(axis=1).mean()))
        return cls(centre.astype(np.float32), length / _LENGTH or 1.0)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return (rows - self.centre) / self.unit


def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right` without BLAS, whose sums depend on its thread count, which Dask changes on its workers."""
    if right.shape[1] >= left.shape[1]:  # einsum is quick only along a long, contiguous axis
        return np.einsum("ij,jk->ik", left, _packed(right))
    return np.einsum("ij,kj->ik", _packed(left), _packed(right.T))


def _packed(array: np.ndarray) -> np.ndarray:
    return np.require(array, requirements=("C", "A"))
