"""Vectors with their ids."""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import closing
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Never

import numpy as np
import pyarrow as pa

from neembed.base import checks, html
from neembed.base.errors import InputError
from neembed.base.estimator import UnknownParameter
from neembed.embedding import exports, origin
from neembed.embedding.combining import aligned, concatenated
from neembed.embedding.contents import Contents
from neembed.embedding.index import Id, find_one, is_collection, position_of, positions_of, typed_for
from neembed.embedding.neighbor_files import write_neighbors
from neembed.embedding.neighbors import most_similar, neighbor_batches, require_comparable
from neembed.embedding.parquet import group_rows
from neembed.embedding.queries import scores_of_pairs, summed_deltas
from neembed.embedding.rows import checked_rows, given_ids
from neembed.graph.nodes import NodeIndex
from neembed.io.outputs import FilePath, StorageOptions
from neembed.table import Table

if TYPE_CHECKING:
    import dask.array as da
    import pandas as pd

    from neembed.embedding.features import Features
    from neembed.graph import Graph

_FOR_GENSIMS = {"topn": "k", "positive": "id or vector", "negative": "vector", "restrict_vocab": "among"}
_AFTER_A_LOSS = (
    "The embedding's vectors are out of reach. Read an export with read_embedding, or fit again, which is quick from a "
    "finished checkpoint."
)


class Embedding:
    """One float32 vector for each id, in id order. The vectors are in this process, or on a Dask cluster's workers.

    `vectors` has one row per id. It is shared, not copied, if it is a C-contiguous float32 array and the ids are
    already in order. `trained` has one flag per id, all true by default; searches leave out the others.

    `e[id]` is a copy of one vector, and `e[[id, ...]]` of several. `len(e)`, `id in e` and iterating work as for a
    dict. Ids match as text, so `7` finds `"7"` but not `"007"`. An unknown id raises `KeyError`.
    """

    def __init__(self, ids: Iterable[Id], vectors: Any, *, trained: Any = None) -> None:
        ids, vectors, trained = checked_rows(given_ids(ids), vectors, trained)
        self._hold(Contents(NodeIndex(ids), Table.of(vectors, trained)))

    def _hold(self, contents: Contents) -> None:
        self._contents: Contents | None = contents
        self._nodes, self._trained, self._dim = contents.nodes, contents.trained, contents.dim  # which outlast `close`
        contents.table.group.advise(_AFTER_A_LOSS)

    @property
    def ids(self) -> np.ndarray:
        """The ids, ascending: a read-only array of int64, or of `str` objects."""
        return self._nodes.array

    @property
    def vectors(self) -> np.ndarray:
        """A float32 array with one row per id. If the vectors are on a cluster, use `gather().vectors`."""
        return contents_of(self).table.group.local(".vectors").block.rows

    @property
    def trained(self) -> np.ndarray:
        """One flag per id, false where training never reached the node."""
        return self._trained

    @property
    def dim(self) -> int:
        """The width of a vector."""
        return self._dim

    def __len__(self) -> int:
        return len(self._nodes.ids)

    def __iter__(self) -> Iterator[Id]:
        for start in range(0, len(self), 2**16):
            yield from self._nodes.ids.slice(start, 2**16).to_pylist()

    def __contains__(self, id: object) -> bool:
        return find_one(self._nodes, id) >= 0

    def __getitem__(self, ids: Id | Iterable[Id]) -> np.ndarray:
        """A copy of one id's vector, or of several ids' vectors as rows."""
        if is_collection(ids) and not (isinstance(ids, tuple) and ids in self):
            return contents_of(self).take(positions_of(self._nodes, ids))
        return contents_of(self).take(position_of(self._nodes, ids))[0]

    def __repr__(self) -> str:
        facts = [f"{len(self):,} {self._id_kind()} ids", f"dim={self.dim}"]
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
            **html.ids_row(self._nodes.ids[: html.SHOWN_IDS].to_pylist(), len(self), self._id_kind()),
        }
        if self._contents is not None and "model" in self._contents.parameters:
            rows["Model"] = html.verbatim([str(self._contents.parameters["model"])])
        return html.table("Embedding", rows)

    def __getstate__(self) -> dict[str, Any]:
        e = contents_of(self)
        e.table.group.local("Pickling or copying an embedding")
        own_handle = replace(e, table=copy(e.table))  # so that closing a copy leaves this one open
        return {**vars(self), "_contents": own_handle}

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
        return most_similar(contents_of(self), id, vector, k, among)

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
        metric: "cosine", or "dot" for the dot product.
        exclude: a graph whose edges are never returned.
        approximate: find nearly all the neighbours of many ids in less time. It needs `pip install faiss-cpu`. Its
            result may differ from run to run. A search that is too small to gain stays exact.
        output: a `.parquet` file, or a folder for a part from each batch of queries. Then nothing is returned,
            and the result need not fit in memory.
        """
        e, source = contents_of(self), contents_of(self if queries is None else queries)
        batches = neighbor_batches(e, ids, k, among, source, metric, exclude, approximate, are_kept=output is None)
        with closing(batches):
            if output is None:
                return pa.Table.from_batches(list(batches)).to_pandas()
            return write_neighbors(batches, e.table.group, output, overwrite, storage_options)

    def similarity(self, sources: Iterable[Id], targets: Iterable[Id]) -> np.ndarray:
        """The cosine of each source with the target in the same place, as a float32 array.

        It is NaN where either is untrained.
        """
        e = contents_of(self)
        left, right = e.positions(sources, "sources"), e.positions(targets, "targets")
        require_comparable(e, e, "cosine")
        cosines = scores_of_pairs(e.table, left, e.table, right, "cosine")
        cosines[~(self.trained[left] & self.trained[right])] = np.nan
        return cosines

    def select(self, ids: Iterable[Id] | None = None, *, side: str | None = None) -> "Embedding":
        """A copy in this process of some ids' rows.

        `side` is a node type, or a column name of a bipartite graph. It keeps those ids, and strips any prefix.
        """
        e = contents_of(self)
        positions = np.arange(len(e)) if ids is None else np.unique(e.positions(ids))
        if side is None:
            kept, parameters = e.nodes.take(positions), e.parameters
        else:
            nodes, name = typed_for(e.nodes, side, "side")
            kept, positions = nodes.side(name, positions)
            parameters = {name: it for name, it in e.parameters.items() if name != "edges_seen"}  # of other ids
        return embedding_of(Contents(kept, Table.of(e.take(positions), e.trained[positions]), None, parameters))

    def smooth(self, graph: "Graph", steps: int = 2) -> "Embedding":
        """A new embedding: the vectors are centred, then `steps` times each moves halfway to its neighbours' mean.

        The mean follows the edges' weights and ignores their direction. Untrained nodes take no part. The result is
        in a new space, and lives where this embedding does. It needs room for two more copies of the vectors.
        """
        from neembed.embedding.smoothing import MAX_STEPS, smoothed
        from neembed.graph import require_graph

        e, steps = contents_of(self), checks.whole_number("steps", steps, 0, MAX_STEPS)
        table = smoothed(e.table, e.nodes, require_graph(graph, "smooth"), steps)
        return embedding_of(_propagated(e, table, graph).noting({"smooth": e.parameters.get("smooth", 0) + steps}))

    def refine(self, graph: "Graph", *, iterations: int = 0, features: Any = None) -> "Embedding":
        """A new embedding of the same width, in a new space: the principal components of each node's first four hops.

        A hop is the mean of the neighbours' vectors, as in `smooth`, so nodes with the same neighbours get the same
        vector. The result lives where this embedding does. It needs room for three more copies of the vectors, or four
        with features, and `dim` is at most 1,024.

        iterations: each first takes one more hop and evens out its components, which makes up for short training.
        features: a DataFrame whose index holds ids, or an `Embedding`. Numbers, booleans and times are standardised,
            strings and `Categorical`s are categories, and lists are bags of tokens. Rows and values may be missing, and
            the gaps of a sparse column are its fill value. A column keeps its 262,144 commonest tokens or categories.
            Features weigh more the more they agree with the graph, so noise does little harm.
        """
        from neembed.embedding.refining import MAX_ITERATIONS, refined, require_refinable
        from neembed.graph import require_graph

        e, iterations = contents_of(self), checks.whole_number("iterations", iterations, 0, MAX_ITERATIONS)
        require_refinable(e.dim)
        graph, features = require_graph(graph, "refine"), None if features is None else features_of(features)
        table = refined(e.table, e.nodes, graph, iterations, features)
        how = {"iterations": iterations} | ({"features": True} if features else {})
        return embedding_of(_propagated(e, table, graph, features.origin if features else {}).noting({"refine": how}))

    def infer(self, edges: Any) -> "Embedding":
        """Vectors in this space, and in this process, for the ids in `edges` that this embedding lacks.

        `edges` is a `Graph`, a path, or what `Graph.from_edges` takes. A new node gets the weighted mean of its trained
        neighbours or, if it has none, of the new ones that are a step nearer to them. One with no path is untrained.
        A table takes its types from this embedding. It may hold bare ids, in columns that are named after the types.
        """
        from neembed.embedding.inferring import inferred

        return embedding_of(inferred(contents_of(self), edges))

    def concat(self, other: "Embedding") -> "Embedding":
        """Both sets of rows, which must be in one space and share no id. The result lives where this embedding does."""
        return embedding_of(concatenated(contents_of(self), contents_of(other)))

    def align(self, reference: "Embedding") -> "Embedding":
        """These vectors, rotated or reflected to lie closest to `reference` on the trained ids that the two share.

        Lengths and cosines stay as they are. It needs more shared ids than dimensions, and does well with several times
        as many. The result is in the reference's space, and lives where this embedding does.
        """
        return embedding_of(aligned(contents_of(self), contents_of(reference)))

    def __sklearn_clone__(self) -> "Embedding":
        """As a parameter of an estimator or a search, it is shared. scikit-learn would copy it."""
        return self

    def pull(self, ids: Iterable[Id]) -> np.ndarray:
        """A copy of the ids' vectors, as rows in the order asked for."""
        return contents_of(self).take(positions_of(self._nodes, ids))

    def push(self, ids: Iterable[Id], deltas: Any) -> None:
        """Add a row of `deltas` to each id's vector. The deltas of a repeated id add up.

        It writes in place, so into the array that the embedding was made from, if it shares that. On a cluster, an
        interrupted push may have reached only some rows, but none twice.
        """
        positions, sums = summed_deltas(positions_of(self._nodes, ids), deltas, self.dim)
        contents_of(self).table.select(positions).add(sums)

    def gather(self) -> "Embedding":
        """A copy in this process. The original stays open."""
        e = contents_of(self)
        return embedding_of(replace(e, table=Table.of(e.take(np.arange(len(e))), e.trained.copy())))

    def close(self) -> None:
        """Free the vectors, here or on a cluster. The ids stay, but whatever needs a vector raises."""
        contents, self._contents = self._contents, None
        if contents is not None:
            contents.table.close()

    def to_pandas(self) -> "pd.DataFrame":
        """A copy of the vectors, with the ids as its index and the columns 0 to `dim - 1`."""
        import pandas as pd

        rows = contents_of(self).table.group.local("to_pandas").block.rows
        return pd.DataFrame(rows, index=pd.Index(self.ids, name="id", copy=True), copy=True)

    def to_dask_array(self) -> "da.Array":
        """The vectors in id order, as a lazy array that reads them when it is computed."""
        import dask.array as da

        name, step = f"embedding-{uuid.uuid4().hex}", group_rows(self.dim)
        ranges = [(start, min(start + step, len(self))) for start in range(0, max(len(self), 1), step)]
        graph = {(name, index, 0): contents_of(self).table.deferred(*bounds) for index, bounds in enumerate(ranges)}
        chunks = tuple(stop - start for start, stop in ranges), (self.dim,)
        return da.Array(graph, name, chunks, meta=np.empty((0, 0), np.float32))

    def to_parquet(self, path: FilePath, *, overwrite: bool = False, storage_options: StorageOptions = None) -> None:
        """Write one file if `path` ends in `.parquet`, or else a folder of parts. It may be an fsspec URL."""
        exports.to_parquet([(path, contents_of(self))], overwrite, storage_options)

    def to_word2vec(
        self, path: FilePath, *, binary: bool = False, overwrite: bool = False, storage_options: StorageOptions = None
    ) -> None:
        """Write word2vec's text or binary format, compressed if the name ends as in `.gz`, of the trained rows."""
        exports.to_word2vec(contents_of(self), path, binary, overwrite, storage_options)

    def _location(self) -> str:
        return "closed" if self._contents is None else self._contents.table.group.location

    def _id_kind(self) -> str:
        return "integer" if self._nodes.ids.type == pa.int64() else "string"


def contents_of(e: Any) -> Contents:
    """Of a user's argument, which must be an open `Embedding`."""
    if not isinstance(e, Embedding):
        way_out = "Pass a fitted model's embedding_, or wrap other vectors with Embedding(ids, vectors)."
        raise InputError(f"Expected an Embedding, not this {type(e).__name__}. {way_out}")
    if e._contents is None:
        raise InputError("This embedding is closed, and its vectors are gone. Gather or export one before close().")
    return e._contents


def embedding_of(contents: Contents) -> Embedding:
    """Nothing is checked or copied. Closing the embedding closes the table."""
    embedding = Embedding.__new__(Embedding)
    embedding._hold(contents)
    return embedding


def features_of(data: Any) -> "Features":
    """Of a user's argument: a table, or an `Embedding`."""
    from neembed.embedding.features import Features  # imports pandas

    return Features(contents_of(data) if isinstance(data, Embedding) else data)


def _propagated(e: Contents, table: Table, graph: "Graph", *mixed_in: origin.Parameters) -> Contents:
    seen = origin.edges_seen(*mixed_in, e.parameters, origin.edges_of(graph))
    return replace(e, table=table).noting(origin.new_space(table) | seen)
