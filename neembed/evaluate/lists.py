"""Any system's recommendations, as a table."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from neembed.base.errors import InputError
from neembed.base.ids import IdIndex, as_ids, to_numpy
from neembed.base.pieces import first_ids
from neembed.embedding import Contents, Embedding, embedding_of
from neembed.embedding.queries import Hits
from neembed.graph import Graph
from neembed.graph.pairs import only_relation
from neembed.table import Table

_COLUMNS = ["id", "candidate", "rank"]


class Lists:
    """Its nodes are the graph's, and any more that the lists have. Bare ids are of the graph's two sides."""

    def __init__(self, frame: pd.DataFrame, graph: Graph) -> None:
        if any(list(frame.columns).count(name) != 1 for name in _COLUMNS) or frame.empty:
            raise InputError(f"Lists need rows, and the columns {_COLUMNS}. These have {list(frame.columns)[:20]}.")
        ranks = pd.to_numeric(frame["rank"], errors="coerce").to_numpy(np.float64, na_value=np.nan)
        if np.isnan(ranks).any():
            raise InputError(f"Row {np.isnan(ranks).argmax() + 1:,} of the lists has no number as its rank.")
        self.nodes, columns = graph.nodes, []
        for name, side in zip(_COLUMNS, only_relation(graph) or (None, None), strict=False):
            ids = as_ids(frame[name], what=f"The lists' column {name!r}").dictionary_encode()
            own, order = graph.nodes.of_column(ids.dictionary, side)
            if graph.nodes.match(own).max() < 0:
                raise InputError(
                    f"The lists' column {name!r} has ids such as {first_ids(own.ids)}, and none of the graph's, such "
                    f"as {first_ids(graph.ids)}. Write them alike."
                )
            self.nodes = self.nodes.union(own)[0]
            columns.append((own, np.argsort(order)[to_numpy(ids.indices)]))
        order = np.argsort(ranks, kind="stable")
        sources, targets = (self.nodes.match(own)[rows][order] for own, rows in columns)
        self._rows = pd.DataFrame({"source": sources, "target": targets})
        for pair in self._rows[self._rows.duplicated()].to_numpy()[:1]:
            raise InputError(f"The lists have the pair ({first_ids(self.nodes.array[pair])}) twice. Drop the repeats.")

    def as_embedding(self) -> Embedding:
        """Of its nodes. The vectors mean nothing."""
        count = len(self.nodes)
        return embedding_of(Contents(self.nodes, Table.of(np.ones((count, 1), np.float32), np.ones(count, np.bool_))))

    def hits(self, sources: np.ndarray, known: csr_array, k: int) -> Hits:
        """The first `k` of each source. A known edge takes a place, and is no hit."""
        ranks, queries = (
            self._rows.groupby("source").cumcount().to_numpy() + 1,
            IdIndex(sources).find(self._rows["source"]),
        )
        kept, targets = np.flatnonzero((queries >= 0) & (ranks <= k)), self._rows["target"].to_numpy()
        kept = kept[~known[queries[kept], targets[kept]]] if len(kept) else kept
        return Hits(queries[kept], targets[kept], ranks[kept], np.zeros(len(kept), np.float32))
