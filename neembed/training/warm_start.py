"""Starting from an earlier embedding's vectors, so that the new ones stay in its space.

An export holds no context vectors. A first phase rebuilds them, and places the other tokens, while the rows that have
a start are held still. Then all rows train together at a low rate. A run forgets what its data lacks, so after a
run on little data the old rows go most of the way back.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_FIRST_PHASE = 0.5  # of the run
_LATER_RATE = 0.25  # of learning_rate


class FrozenRows(NamedTuple):
    """A flag for each token."""

    at_first: np.ndarray
    always: np.ndarray

    def at(self, share_done: float) -> np.ndarray:
        return self.at_first if share_done < _FIRST_PHASE else self.always

    def rate_factor(self, share_done: float) -> float:
        """Falls in two straight lines: to the later rate as the first phase ends, and then to zero."""
        return float(np.interp(share_done, [0, _FIRST_PHASE, 1], [1, _LATER_RATE, 0]))


class WarmStart(NamedTuple):
    known: np.ndarray  # a flag for each token that has a vector to start from
    trained: np.ndarray  # for each whose vector means something
    fixed: np.ndarray  # and for each whose vector must not change
    pull: Callable[[np.ndarray], np.ndarray]  # the vectors of known tokens
    old: np.ndarray  # a flag for each token whose start was learnt from earlier data
    share: float  # of its move that such a token keeps in the end

    def frozen(self, counts: np.ndarray) -> FrozenRows:
        always = self.fixed | (self.known & (counts == 0))
        return FrozenRows(self.trained | always, always)
