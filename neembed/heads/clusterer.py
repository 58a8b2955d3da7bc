"""k-means on an embedding's vectors."""

from collections.abc import Iterable
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, Self

import numpy as np

from neembed.base import checks
from neembed.base.errors import InputError
from neembed.embedding import contents_of
from neembed.embedding.index import Id
from neembed.heads.base import Head, Progress, positions_of
from neembed.heads.kmeans import NO_CENTRE, CentreInitializer, KMeans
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
    _estimator_type = "clusterer"

    def fit(self, ids: Iterable[Id] | None = None, y: Any = None, *, progress: Progress = "auto") -> Self:
        """Find the centres of these nodes, or of all, and set `cluster_centers_`, `labels_` and `history_`.

        `labels_` has each node's nearest centre, in the order of `ids`. `y` is ignored. Untrained nodes take no
        part, and have the label -1.
        """
        e = contents_of(self.e)
        given = np.arange(len(e)) if ids is None else positions_of(self.e, ids)
        positions = np.sort(given[e.trained[given]])
        k, settings = checks.whole_number("k", self.k, 1), self._settings(tolerance=_TOLERANCE)
        if k > (nodes := len(positions) and 1 + int(np.count_nonzero(np.diff(positions)))):
            raise InputError(
                f"k is {k:,}, but there are only {nodes:,} nodes with trained vectors. Lower k, or give more ids."
            )
        samples = self._samples(positions)
        random = starting_stream(samples.seed)
        rows = self._some_rows(positions, random, _ROWS_PER_CENTRE * k)
        learner = KMeans(k, Scaling.of(rows))
        placer = CentreInitializer(e, learner, samples, random, len(rows))
        self._train(self.e, learner, placer.start(rows), samples, settings, progress, NO_CENTRE, placer.revive)
        self.cluster_centers_ = self._weights.reshape(k, -1) * learner.scaling.unit + learner.scaling.centre
        self._unit = learner.scaling.unit
        self.labels_ = self._predict(given, itemgetter("nearest"))
        return self

    def fit_predict(self, ids: Iterable[Id] | None = None, y: Any = None, *, progress: Progress = "auto") -> np.ndarray:
        """`fit`, and return `labels_`."""
        return self.fit(ids, progress=progress).labels_

    def predict(self, ids: Iterable[Id]) -> np.ndarray:
        """The number of each node's nearest centre, from 0 to `k - 1`, or -1 for an untrained node."""
        return self._predict(self._fitted_positions(ids), itemgetter("nearest"))

    def score(self, ids: Iterable[Id], y: Any = None) -> float:
        """Minus the inertia: the sum of the trained nodes' squared distances to their centres. `y` is ignored."""
        distances = self._predict(self._fitted_positions(ids), itemgetter("distance"))
        return -float(distances.sum(dtype=np.float64) * self._unit**2)
