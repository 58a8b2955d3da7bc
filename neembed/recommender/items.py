"""Items' features, which give a vector to an item that has no edge."""

from typing import Any

import numpy as np

from neembed.base.errors import InputError
from neembed.base.pieces import first_ids, runs
from neembed.embedding import Contents
from neembed.embedding.embedding import features_of
from neembed.embedding.feature_map import FeatureMap, encoded
from neembed.embedding.index import require_same_spelling
from neembed.graph import Graph
from neembed.graph.graph import on_shards
from neembed.graph.more_rows import grown
from neembed.graph.nodes import NodeIndex
from neembed.graph.pairs import only_relation


class ItemFeatures:
    """A user's features, with their `nodes`. With two sides, bare ids are of the second, and the first is left out."""

    def __init__(self, data: Any, graph: Graph) -> None:
        self.features, self._graph = features_of(data), graph
        index, relation, name = graph.nodes, only_relation(graph), self.features.name
        side = relation[1] if relation else None
        nodes, rows = index.of_column(self.features.ids, name if index.type_named(name) else side)
        if index.types and len(stray := nodes.ids.filter(nodes.codes < 0)):
            raise InputError(
                f"The features have ids of no type, such as {first_ids(stray)}. Name their index after one of "
                f"{list(index.types)}, or start each id with its type."
            )
        is_item = nodes.codes == nodes.types.index(side) if side else np.ones(len(nodes), np.bool_)
        if not len(kept := np.flatnonzero(is_item & self.features.given[rows])):
            raise InputError(f"The features describe no item{f', that is, no node of the side {side!r}' * bool(side)}.")
        self.nodes, self._rows = nodes.take(kept), rows[kept]
        require_same_spelling(index, self.nodes, "The features have")

    def rows_of(self, index: NodeIndex, flags: np.ndarray) -> np.ndarray:
        """For each node with a flag, its row of the features. Otherwise -1."""
        rows, positions = np.full(len(index), -1), index.match(self.nodes)
        rows[positions[positions >= 0]] = self._rows[positions >= 0]
        return np.where(flags, rows, -1)

    def require_learnable(self) -> None:
        """Before a fit."""
        is_linked = on_shards(self._graph, lambda arcs: arcs.degrees() + arcs.in_weights(unweighted=True)) > 0
        rows = self._to_learn(self._graph.nodes, is_linked)
        encoded(self.features, rows[self.features.sample(rows, 1)])
        grown(self._graph.nodes, self.nodes, "The features have")

    def learn(self, candidates: Contents) -> FeatureMap:
        return FeatureMap.learn(self.features, self._to_learn(candidates.nodes, candidates.trained), candidates)[0]

    def place(self, feature_map: FeatureMap, candidates: Contents, wanted: np.ndarray) -> None:
        """Give the candidates with these flags, which are in this process, the rows that their features predict."""
        (matrix_of, is_known), rows = feature_map.encoding.of(self.features), self.rows_of(candidates.nodes, wanted)
        positions, block = np.flatnonzero((rows >= 0) & is_known[rows]), candidates.table.group.local("").block
        for run in runs(len(positions), max(candidates.dim, self.features.width)):
            vectors = feature_map.vectors(matrix_of(rows[positions[run]]))
            # An outlier's features would put it at the top of many lists.
            lengths = np.sqrt(np.square(vectors, dtype=np.float64).cumsum(axis=1)[:, -1:])
            block.rows[positions[run], :-1] = vectors / np.maximum(lengths, 1)
        block.trained[positions] = True

    def _to_learn(self, index: NodeIndex, flags: np.ndarray) -> np.ndarray:
        if (rows := self.rows_of(index, flags)).max() < 0:
            raise InputError(
                f"No item with features has an edge, so there is nothing to learn from. Their ids are such as "
                f"{first_ids(self.nodes.ids)}, and the graph's {first_ids(index.ids)}. Give those of the old items too."
            )
        return rows
