"""Vectors from features alone, for nodes that have no edge yet."""

from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from neembed.base.errors import InputError, warn
from neembed.base.estimator import Estimator
from neembed.base.pieces import first_ids, runs
from neembed.embedding import Contents, Embedding, contents_of, embedding_of, origin
from neembed.embedding.contents import block_members
from neembed.embedding.embedding import features_of
from neembed.embedding.feature_map import FeatureMap
from neembed.runtime import Footprint
from neembed.table import Table

_MIN_R2 = 0.01


@dataclass(eq=False, repr=False)
class FeatureEncoder(Estimator):
    """A ridge regression from nodes' features to their vectors in `e`, which then places any node that has features.

    Features are as in `Embedding.refine`, and it does best on an embedding that was refined with them.

    Attributes:
        r2_: The share of the vectors' variance that it predicted for held-out nodes. NaN with under 20 nodes.
    """

    e: Embedding

    def fit(self, features: Any, y: None = None) -> Self:
        """Learn from the trained nodes of `e` that have features. Other rows of `features` are passed over."""
        e = contents_of(self.e)
        features = features_of(features)
        self._map, r2 = FeatureMap.learn(features, features.rows_of(e.nodes, e.trained), e)
        if r2 < _MIN_R2:
            warn(
                f"The features predict next to nothing of held-out nodes' vectors (R² is {r2:.3f}), so new nodes will "
                "get about the mean vector. Check that each row has the right id, or refine with the features first."
            )
        self.r2_ = r2
        self._fitted_on, self._features_origin = self.e, features.origin
        return self

    def transform(self, features: Any) -> Embedding:
        """An embedding of any ids, in the space of `e` and where it lives.

        Columns, categories and tokens that `fit` never saw are ignored. A node that is left with nothing is untrained.
        """
        if not hasattr(self, "r2_"):
            raise InputError("This FeatureEncoder has not been fitted. Call fit first.")
        e, features, dim = contents_of(self._fitted_on), features_of(features), len(self._map.intercept)
        origin.require_one_space(self._features_origin, features.origin, "These features and those of fit")
        if features.vectors is None:
            nodes, order = e.nodes.of_column(features.ids, features.name)
        else:
            nodes, order = e.nodes.alike(features.vectors.nodes)
        matrix_of, known = self._map.encoding.of(features)
        if len(blank := features.ids.filter(~known)):
            warn(
                f"{len(blank):,} of the {len(known):,} nodes, such as {first_ids(blank)}, have no feature that the "
                "encoder knows, so they are untrained."
            )
        runtime, members = e.table.group.runtime(), block_members(None, len(order), dim)
        footprint = Footprint(len(members), 4 * dim * len(order))
        workers = runtime.place(footprint, "The result", way_out="Or transform fewer rows.")
        with ExitStack() as unless_done:
            table = unless_done.enter_context(closing(Table.zeros(runtime, workers, members, dim)))
            positions = np.flatnonzero(known[order])
            for run in runs(len(positions), max(dim, features.width)):
                vectors = self._map.vectors(matrix_of(order[positions[run]]), runtime.threads)
                table.select(positions[run]).put(vectors, np.ones(len(vectors), bool))
            unless_done.pop_all()
        blocks = np.repeat(np.arange(len(members), dtype=np.uint16), list(map(len, members)))
        seen = origin.edges_seen(self._features_origin, features.origin, e.parameters)
        return embedding_of(Contents(nodes, table, blocks, e.parameters | seen))

    def fit_transform(self, features: Any, y: None = None) -> Embedding:
        """`fit`, then `transform`."""
        return self.fit(features).transform(features)
