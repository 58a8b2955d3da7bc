"""Which samples an epoch trains on, and how they fall into partitions and batches. The workers have no say in it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

_BATCH_FLOATS = 2**22
_LARGEST_BATCH = 4096
_SMALLEST_BATCH = 16  # of those that are cut only to take more steps
_START, _VALIDATION, _TRAINING = range(3)


def starting_stream(seed: int) -> np.random.Generator:
    return np.random.default_rng([_START, 0, seed])


@dataclass(frozen=True)
class Samples:
    positions: np.ndarray  # in the embedding
    targets: Any  # a row for each position, or None
    seed: int
    sample_fraction: float
    validation_fraction: float = 0.0
    redraw_validation: bool = False
    classes: np.ndarray | None = None  # one sample of each is kept out of validation, so that it can be learnt

    def draw(self, epoch: int) -> tuple[np.ndarray, np.ndarray]:
        """The indices to train on, shuffled, and those to validate on."""
        rest, held_out = self._split(epoch if self.redraw_validation else 0)
        count = max(1, round(self.sample_fraction * len(rest)))
        return np.random.default_rng([_TRAINING, epoch, self.seed]).choice(rest, count, replace=False), held_out

    def _split(self, epoch: int) -> tuple[np.ndarray, np.ndarray]:
        count = len(self.positions)
        if not (wanted := round(self.validation_fraction * count)):
            return np.arange(count), np.arange(0)
        order = np.random.default_rng([_VALIDATION, epoch, self.seed]).permutation(count)
        spared = [0] if self.classes is None else np.unique(self.classes[order], return_index=True)[1]
        held_out = np.delete(order, spared)[:wanted]
        return np.delete(np.arange(count), held_out), held_out


def largest_batch(width: int) -> int:
    return max(1, min(_LARGEST_BATCH, _BATCH_FLOATS // width))


def cut(chosen: np.ndarray, partitions: int, batch_size: int, min_batches: int) -> list[list[np.ndarray]]:
    """Each partition's batches, none of them empty. No partition has more than the first."""
    parts = np.array_split(chosen, min(partitions, len(chosen)))
    largest = len(parts[0])
    batches = max(-(-largest // batch_size), min(min_batches, largest // _SMALLEST_BATCH))
    return [np.array_split(part, min(batches, len(part))) for part in parts]
