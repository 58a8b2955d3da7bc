"""Vectors with their ids."""

import uuid
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from copy import copy
from typing import TYPE_CHECKING, Any, Literal, Never

import numpy as np
import pyarrow as pa

from neembed.base import checks, html
from neembed.base.errors import InputError
from neembed.base.estimator import UnknownParameter
from neembed.embedding import exports, origin, queries
from neembed.embedding.index import Id, RowIndex, is_collection
from neembed.embedding.parquet import group_rows
from neembed.embedding.rows import checked_rows, given_ids, require_room
from neembed.graph.nodes import NodeIndex
from neembed.io.outputs import FilePath, StorageOptions
from neembed.table import Table

if TYPE_CHECKING:
    import dask.array as da
    import pandas as pd

    from neembed.graph import Graph

_FOR_GENSIMS = {"topn": "k", "positive": "id or vector", "negative": "vector", "restrict_vocab": "among"}
HOW_TO_RANK = (
    "For those, use the recommender, or candidates.neighbors(queries=queries, metric='dot'). For nodes that are alike, "
    "use its embedding_."
)
_AFTER_A_LOSS = (
    "The embedding's vectors are out of reach. Read an export with read_embedding, or fit again, which is quick from a "
    "finished checkpoint."
)


class Embedding:
    """One float32 vector for each id, in id order. The vectors are in this process, or in actors on a Dask cluster.

    `vectors` has one row per id. It is shared, not copied, if it is a C-contiguous float32 array and the ids are
    already in order. `trained` has one flag per id, all true by default; searches leave out the others.
    """

    def __init__(self, ids: Iterable[Id], vectors: Any, *, trained: Any = None) -> None:
        rows = checked_rows(given_ids(ids), vectors, trained)
        self._hold(NodeIndex(rows.ids), Table.of(rows.vectors, rows.trained), None)

    @classmethod
    def _from_table(cls, nodes: NodeIndex, table: Table, blocks: np.ndarray | None) -> "Embedding":
        """Nothing is checked. `blocks` has each position's part in a folder; with None, a part is a run of rows."""
        embedding = cls.__new__(cls)
        embedding._hold(nodes, table, blocks)
        return embedding

    def _hold(self, nodes: NodeIndex, table: Table, blocks: np.ndarray | None) -> None:
        self._index, self._trained, self._blocks, self._dim = RowIndex.of(nodes), table.trained, blocks, table.dim
        self._open_table: Table | None = table
        self._parameters: dict[str, Any] = {}
        table.group.advise(_AFTER_A_LOSS)

    @property
    def _table(self) -> Table:
        if self._open_table is None:
            raise InputError("This embedding is closed, and its vectors are gone. Gather or export one before close().")
        return self._open_table

    @property
    def ids(self) -> np.ndarray:
        """The ids, ascending: a read-only array of int64, or of `str` objects."""
        return self._index.array

    @property
    def vectors(self) -> np.ndarray:
        """A float32 array with one row per id. If the vectors are in actors, use `gather().vectors`."""
        return self._table.group.local(".vectors").block.rows

    @property
    def trained(self) -> np.ndarray:
        """One flag per id, false where training never reached the node."""
        return self._trained

    @property
    def dim(self) -> int:
        """The width of a vector."""
        return self._dim

    def __len__(self) -> int:
        return len(self._index.ids)

    def __iter__(self) -> Iterator[Id]:
        for start in range(0, len(self), 2**16):
            yield from self._index.ids.slice(start, 2**16).to_pylist()

    def __contains__(self, id: object) -> bool:
        return self._index.find_one(id) >= 0

    def __getitem__(self, ids: Id | Iterable[Id]) -> np.ndarray:
        """A copy of one id's vector, or of several ids' vectors as rows."""
        if is_collection(ids) and not (isinstance(ids, tuple) and ids in self):
            return self._take(self._index.positions(ids))
        return self._take(np.array([self._index.position(ids)]))[0]

    def __repr__(self) -> str:
        facts = [f"{len(self):,} {self._index.kind} ids", f"dim={self.dim}"]
        if untrained := len(self) - np.count_nonzero(self.trained):
            facts.append(f"{untrained:,} untrained")
        if self._location():
            facts.append(self._location())
        return f"<Embedding: {', '.join(facts)}>"

    def _repr_html_(self) -> str:
        """It reads no vector, so it is quick and cannot fail, wherever they are."""
        rows = {
            "Vectors": f"{len(self):,} \N{MULTIPLICATION SIGN} {self.dim:,} float32, {self._location() or 'in memory'}",
            "Trained": f"{np.count_nonzero(self.trained):,} of {len(self):,}",
            **html.ids_row(self._index.ids[: html.SHOWN_IDS].to_pylist(), len(self), self._index.kind),
        }
        if "model" in self._parameters:
            rows["Model"] = html.verbatim([str(self._parameters["model"])])
        return html.table("Embedding", rows)

    def __getstate__(self) -> dict[str, Any]:
        self._table.group.local("Pickling or copying an embedding")
        return {**vars(self), "_open_table": copy(self._table)}  # so that closing a copy leaves this one open

    def most_similar(
        self, id: Id | None = None, k: int = 10, *, vector: Any = None, among: Iterable[Id] | None = None, **no: Never
    ) -> list[tuple[Id, float]]:
        """The `k` nodes nearest to `id`, or to `vector`, as `(id, cosine)`: best first, and in id order in a tie.

        The query's own id and untrained nodes are left out, and an untrained `id` is an error. `among` limits the
        search to those ids, or to a side.
        """
        for name in no:
            ours = _FOR_GENSIMS.get(name, "id, k, vector or among")
            raise UnknownParameter(f"most_similar has no parameter {name!r}. Use {ours}.")
        if (id is None) == (vector is None):
            raise InputError("most_similar needs either an id or vector=, and not both.")
        if is_collection(id):
            raise InputError("most_similar takes one id. To search near a point, such as a mean, pass it as vector=.")
        search = self._search(k, "cosine", among)
        if id is None:
            own, query = np.array([-1]), queries.checked_query(vector, self.dim)[None]
        else:
            own = self._trained_among(np.array([self._index.position(id)]))
            query = self._table.take(own)
        self._require_comparable(self, "cosine")
        (hits,) = search.hits(query.__getitem__, own)
        return list(zip(self._index.ids.take(hits.positions).to_pylist(), hits.scores.tolist(), strict=True))

    def neighbors(
        self,
        ids: Iterable[Id] | None = None,
        k: int = 10,
        *,
        among: Iterable[Id] | None = None,
        queries: "Embedding | None" = None,
        metric: Literal["cosine", "dot"] = "cosine",
        exclude: "Graph | None" = None,
        approximate: bool = False,
        output: FilePath | None = None,
        overwrite: bool = False,
        storage_options: StorageOptions = None,
    ) -> Any:
        """`most_similar` for each of `ids`, or for all: a frame of `id`, `neighbor`, `rank` (from 1) and the metric.

        An untrained id has no rows.

        among: the only ids to find, or the name of a side or a node type, or a list of such names.
        queries: another embedding in this space, which `ids` and their vectors are taken from. No node finds
            itself, but user 1 may find item 1.
        exclude: a graph whose edges are never returned.
        approximate: find nearly all the neighbours of many ids in less time. It needs the `search` extra, and its
            result may differ from run to run.
        output: a `.parquet` file, or a folder for a part from each batch of queries. Then nothing is returned.
        """
        if output is None:
            batches = self._neighbor_batches(ids, k, among, queries, metric, exclude, approximate, are_kept=True)
            return pa.Table.from_batches(list(batches)).to_pandas()
        from neembed.embedding.neighbor_files import write_neighbors

        with closing(self._neighbor_batches(ids, k, among, queries, metric, exclude, approximate)) as batches:
            return write_neighbors(batches, self._table.group, output, overwrite, storage_options)

    def _neighbor_batches(
        self,
        ids: Any,
        k: int,
        among: Any,
        source: Any,
        metric: str,
        exclude: Any,
        approximate: bool,
        are_kept: bool = False,
    ) -> Generator[pa.RecordBatch, None, None]:
        """It checks at once, and searches as it is read. Close it, as `Search.hits`."""
        search, source, excluded = self._search(k, metric, among, approximate), self if source is None else source, None
        check_embedding(source)
        if source.dim != self.dim:
            raise InputError(f"queries has vectors of width {source.dim}, but this embedding's have {self.dim}.")
        self._require_comparable(source, metric)
        positions = source._trained_among(np.arange(len(source)) if ids is None else source._index.positions(ids))
        if are_kept:
            queries.require_room_for_hits(len(positions), search.k)
        else:
            checks.whole_number("k", k, 1, queries.MAX_K)
        if exclude is not None:
            from neembed.embedding.excluding import excluded_links
            from neembed.graph import require_graph

            excluded = excluded_links(require_graph(exclude, "exclude"), source._index, positions, self._index)
        asked = source._index.ids.take(positions)
        own = positions if source is self else self._index.match(source._index)[positions]

        def batches() -> Generator[pa.RecordBatch, None, None]:
            with closing(search.hits(lambda batch: source._table.take(positions[batch]), own, excluded)) as hits:
                yield from (some.as_batch(asked, self._index.ids, ("neighbor", metric)) for some in hits)

        return batches()

    def similarity(self, sources: Iterable[Id], targets: Iterable[Id]) -> np.ndarray:
        """The cosine of each source with the target in the same place, as a float32 array.

        It is NaN where either is untrained.
        """
        left, right = self._index.positions(sources, "sources"), self._index.positions(targets, "targets")
        self._require_comparable(self, "cosine")
        cosines = queries.scores_of_pairs(self._table, left, self._table, right, "cosine")
        cosines[~(self.trained[left] & self.trained[right])] = np.nan
        return cosines

    def select(self, ids: Iterable[Id] | None = None, *, side: str | None = None) -> "Embedding":
        """A copy in this process of some ids' rows.

        `side` is a node type, or a column name of a bipartite graph. It keeps those ids, and strips any prefix.
        """
        positions = np.arange(len(self)) if ids is None else np.unique(self._index.positions(ids))
        if side is None:
            kept = self._index.take(positions)
        else:
            nodes, name = self._index.typed_for(side, "side")
            kept, positions = nodes.side(name, positions)
        result = self._derived(kept, Table.of(self._take(positions), self.trained[positions]), None)
        if side is not None:
            result._parameters.pop("edges_seen", None)  # they are of other ids
        return result

    def smooth(self, graph: "Graph", steps: int = 2) -> "Embedding":
        """A new embedding: the vectors are centred, then `steps` times each moves halfway to its neighbours' mean.

        The mean follows the edges' weights and ignores their direction. Untrained nodes take no part. The result is
        in a new space, and lives where this embedding does.
        """
        from neembed.embedding.smoothing import MAX_STEPS, smoothed
        from neembed.graph import require_graph

        steps = checks.whole_number("steps", steps, 0, MAX_STEPS)
        result = self._propagated(smoothed(self._table, self._index, require_graph(graph, "smooth"), steps), graph)
        result._parameters["smooth"] = self._parameters.get("smooth", 0) + steps
        return result

    def refine(self, graph: "Graph", *, iterations: int = 0, features: Any = None) -> "Embedding":
        """A new embedding of the same width, in a new space: the principal components of each node's first four hops.

        A hop is the mean of the neighbours' vectors, as in `smooth`. Each of `iterations` first takes one more hop and
        evens out its components, which makes up for short training. The result lives where this embedding does.

        `features` is a DataFrame whose index holds ids, or an `Embedding`. Numbers are standardised, strings are
        categories, and lists are bags of tokens. Rows and cells may be missing. Features weigh more the more they
        agree with the graph, so noise does little harm.
        """
        from neembed.embedding.refining import MAX_ITERATIONS, refined, require_refinable
        from neembed.graph import require_graph

        iterations = checks.whole_number("iterations", iterations, 0, MAX_ITERATIONS)
        require_refinable(self.dim)
        table = refined(self._table, self._index, require_graph(graph, "refine"), iterations, features)
        result = self._propagated(table, graph, features._parameters if isinstance(features, Embedding) else {})
        result._parameters["refine"] = {"iterations": iterations} | ({} if features is None else {"features": True})
        return result

    def infer(self, edges: Any) -> "Embedding":
        """Vectors in this space, and in this process, for the ids in `edges` that this embedding lacks.

        `edges` is a `Graph`, a path, or what `Graph.from_edges` takes. A new node gets the weighted mean of its trained
        neighbours or, if it has none, of the new ones that are a step nearer to them. One with no path is untrained.
        A table takes its types from this embedding. It may hold bare ids, in columns that are named after the types.
        """
        from neembed.embedding.inferring import inferred

        return inferred(self, edges)

    def concat(self, other: "Embedding") -> "Embedding":
        """Both sets of rows, which must be in one space and share no id. The result lives where this embedding does."""
        from neembed.embedding.combining import concatenated

        return concatenated(self, other)

    def align(self, reference: "Embedding") -> "Embedding":
        """These vectors, rotated or reflected to lie closest to `reference` on the trained ids that the two share.

        Lengths and cosines stay as they are. It needs more shared ids than dimensions. The result is in the
        reference's space, and lives where this embedding does.
        """
        from neembed.embedding.combining import aligned

        return aligned(self, reference)

    def __sklearn_clone__(self) -> "Embedding":
        """As a parameter of an estimator or a search, it is shared. scikit-learn would copy it."""
        return self

    def pull(self, ids: Iterable[Id]) -> np.ndarray:
        """A copy of the ids' vectors, as rows in the order asked for."""
        return self._take(self._index.positions(ids))

    def push(self, ids: Iterable[Id], deltas: Any) -> None:
        """Add a row of `deltas` to each id's vector. The deltas of a repeated id add up.

        It writes in place, so into the array that the embedding was made from, if it shares that.
        """
        positions, sums = queries.summed_deltas(self._index.positions(ids), deltas, self.dim)
        self._table.select(positions).add(sums)

    def gather(self) -> "Embedding":
        """A copy in this process. The original stays open."""
        table = Table.of(self._take(np.arange(len(self))), self.trained.copy())
        return self._derived(self._index, table, self._blocks)

    def close(self) -> None:
        """Free the vectors, and their actors if they have any. The ids stay, but whatever needs a vector raises."""
        table, self._open_table = self._open_table, None
        if table is not None:
            table.close()

    def to_pandas(self) -> "pd.DataFrame":
        """A copy of the vectors, with the ids as its index and the columns 0 to `dim - 1`."""
        import pandas as pd

        rows = self._table.group.local("to_pandas").block.rows
        return pd.DataFrame(rows, index=pd.Index(self.ids, name="id", copy=True), copy=True)

    def to_dask_array(self) -> "da.Array":
        """The vectors in id order, as a lazy array that reads them when it is computed."""
        import dask.array as da

        name, step = f"embedding-{uuid.uuid4().hex}", group_rows(self.dim)
        ranges = [(start, min(start + step, len(self))) for start in range(0, max(len(self), 1), step)]
        graph = {(name, index, 0): self._table.deferred(*bounds) for index, bounds in enumerate(ranges)}
        chunks = tuple(stop - start for start, stop in ranges), (self.dim,)
        return da.Array(graph, name, chunks, meta=np.empty((0, 0), np.float32))

    def to_parquet(self, path: FilePath, *, overwrite: bool = False, storage_options: StorageOptions = None) -> None:
        """Write one file if `path` ends in `.parquet`, or else a folder of parts. It may be an fsspec URL."""
        exports.to_parquet([(path, self._contents())], overwrite, storage_options)

    def to_word2vec(
        self, path: FilePath, *, binary: bool = False, overwrite: bool = False, storage_options: StorageOptions = None
    ) -> None:
        """Write word2vec's text or binary format, compressed if the name ends as in `.gz`, of the trained rows."""
        exports.to_word2vec(self._contents(), path, binary, overwrite, storage_options)

    def _contents(self) -> exports.Contents:
        return exports.Contents(self._index, self._table, self._blocks, self._parameters)

    def _location(self) -> str:
        return "closed" if self._open_table is None else self._open_table.group.location

    def _take(self, positions: np.ndarray) -> np.ndarray:
        require_room(len(positions), self.dim, "Take fewer rows at a time, or export them with to_parquet.")
        return self._table.take(positions)

    def _derived(self, nodes: NodeIndex, table: Table, blocks: np.ndarray | None) -> "Embedding":
        result = Embedding._from_table(nodes, table, blocks)
        result._parameters = dict(self._parameters)
        return result

    def _propagated(self, table: Table, graph: "Graph", *mixed_in: origin.Parameters) -> "Embedding":
        result = self._derived(self._index, table, self._blocks)
        seen = origin.edges_seen(*mixed_in, self._parameters, origin.edges_of(graph))
        result._parameters |= origin.new_space(table) | seen
        return result

    def _search(self, k: int, metric: str, among: Any, approximate: bool = False) -> queries.Search:
        candidates = self._index.among(among)
        k = queries.checked_k(k, len(self if candidates is None else candidates))
        metric = checks.choice("metric", metric, queries.METRICS)
        return queries.Search(self._table, k, metric, candidates, *checks.flags(approximate=approximate))

    def _require_comparable(self, source: "Embedding", metric: str) -> None:
        """Vectors give plausible lists, however wrongly they are searched."""
        origin.require_one_space(self._parameters, source._parameters, "The queries and this embedding")
        found, asked = (it._parameters.get("role") for it in (self, source))
        if (found or asked) and (metric != "dot" or found == "queries" or asked == "candidates"):
            raise InputError(
                f"These are a recommender's {found or asked}, and this would not rank by its scores. {HOW_TO_RANK}"
            )

    def _trained_among(self, positions: np.ndarray) -> np.ndarray:
        """Of a search's queries. The others' vectors are noise."""
        if len(positions) and not self.trained[positions].any():
            first = self._index.ids[int(positions[0])].as_py()
            more = f" The same goes for the {len(positions) - 1:,} others." * (len(positions) > 1)
            raise InputError(
                f"The node {first!r} was never trained, so it has no neighbours.{more} Ask for an id whose `trained` "
                "flag is true."
            )
        return positions[self.trained[positions]]


def check_embedding(e: Any) -> None:
    if not isinstance(e, Embedding):
        way_out = "Pass a fitted model's embedding_, or wrap other vectors with Embedding(ids, vectors)."
        raise InputError(f"Expected an Embedding, not this {type(e).__name__}. {way_out}")
