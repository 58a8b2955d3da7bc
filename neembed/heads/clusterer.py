"""k-means on an embedding's vectors."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from neembed import checks
from neembed.embedding.catalog import Id
from neembed.embedding.embedding import check_embedding
from neembed.errors import InputError
from neembed.heads.base import Head, Progress
from neembed.heads.kmeans import KMeans
from neembed.heads.learner import Scaling
from neembed.heads.sampling import starting_stream

_TOLERANCE = 1e-4
_ROWS_PER_CENTRE = 3  # at least, in the sample that k-means++ chooses from


@dataclass(eq=False, repr=False)
class NodeClusterer(Head):
    """Euclidean k-means with `k` centres on the vectors of `e`, from a k-means++ start on a sample.

    The other parameters are as in `NodeClassifier`.
    """

    k: int

    def fit(self, ids: Iterable[Id] | None = None, *, progress: Progress = "auto") -> Self:
        """Find the centres of these nodes, or of all, and set `history_`."""
        check_embedding(self.e)
        positions = np.arange(len(self.e)) if ids is None else np.sort(self._positions(ids))
        k, settings = checks.whole_number("k", self.k, 1), self._settings(tolerance=_TOLERANCE)
        if k > (nodes := len(positions) and 1 + int(np.count_nonzero(np.diff(positions)))):
            raise InputError(f"k is {k:,}, but there are only {nodes:,} nodes to cluster. Lower k, or give more ids.")
        samples = self._samples(positions)
        random = starting_stream(samples.seed)
        rows = self._some_rows(positions, random, _ROWS_PER_CENTRE * k)
        learner = KMeans(k, Scaling.of(rows))
        self._train(learner, learner.start(random, rows), samples, settings, progress)
        return self

    def predict(self, ids: Iterable[Id]) -> np.ndarray:
        """The number of each node's nearest centre, from 0 to `k - 1`."""
        self._require_fitted()
        return np.concatenate(self._predict(ids, np.asarray))
