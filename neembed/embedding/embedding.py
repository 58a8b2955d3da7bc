"""Vectors with their ids."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from functools import cached_property
from itertools import islice
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from fsspec.compression import compr
from fsspec.utils import infer_compression

from neembed.embedding.parquet import require_parquet_name, write_parquet
from neembed.embedding.rows import as_float32, checked_rows
from neembed.embedding.search import nearest_rows
from neembed.embedding.word2vec import write_word2vec
from neembed.errors import InputError
from neembed.ids import IdIndex, as_ids, to_numpy
from neembed.outputs import FilePath, StorageOptions, whole_file

if TYPE_CHECKING:
    import pandas as pd

Id = int | str


class Embedding:
    """One float32 vector for each id, in id order.

    `vectors` has one row per id. It is shared, not copied, if it is a C-contiguous float32 array and the ids are
    already in order. `trained` has one flag per id, all true by default; `most_similar` leaves out the others.
    """

    def __init__(self, ids: Iterable[Id], vectors: Any, *, trained: Any = None) -> None:
        if isinstance(ids, set | frozenset):
            raise InputError("ids is a set, which has no order to match the vectors' rows. Give a list or an array.")
        id_type = "string" if _is_string_array(ids) else None
        self._rows = checked_rows(as_ids(ids, what="ids", id_type=id_type), vectors, trained)
        self._parameters: dict[str, Any] = {}

    @cached_property
    def ids(self) -> np.ndarray:
        """The ids, ascending: a read-only array of int64, or of `str` objects."""
        ids = to_numpy(self._rows.ids)
        ids.flags.writeable = False
        return ids

    @property
    def vectors(self) -> np.ndarray:
        """A float32 array with one row per id."""
        return self._rows.vectors

    @property
    def trained(self) -> np.ndarray:
        """One flag per id, false where training never reached the node."""
        return self._rows.trained

    @property
    def dim(self) -> int:
        """The width of a vector."""
        return self._rows.dim

    def __len__(self) -> int:
        return len(self._rows.ids)

    def __iter__(self) -> Iterator[Id]:
        for piece in self._rows.pieces(2**16):
            yield from piece.ids.to_pylist()

    def __contains__(self, id: object) -> bool:
        return self._find(id) >= 0

    def __getitem__(self, ids: Id | Iterable[Id]) -> np.ndarray:
        """A copy of one id's vector, or of several ids' vectors as rows."""
        if _is_collection(ids):
            return self.vectors[self._positions(ids)]
        return self.vectors[self._position(ids)].copy()

    def __repr__(self) -> str:
        facts = [f"{len(self):,} {'integer' if self._rows.ids.type == pa.int64() else 'string'} ids", f"dim={self.dim}"]
        if untrained := len(self) - np.count_nonzero(self.trained):
            facts.append(f"{untrained:,} untrained")
        return f"<Embedding: {', '.join(facts)}>"

    def __getstate__(self) -> dict[str, Any]:
        return {"_rows": self._rows, "_parameters": self._parameters}  # the rest is cached, and can be large

    def most_similar(
        self, id: Id | None = None, k: int = 10, *, vector: Any = None, among: Iterable[Id] | None = None
    ) -> list[tuple[Id, float]]:
        """The `k` nodes nearest to `id`, or to `vector`, as `(id, cosine)`: best first, and in id order in a tie.

        The query's own id and untrained nodes are left out. `among` limits the search to those ids.
        """
        if (id is None) == (vector is None):
            raise InputError("most_similar needs either an id or vector=, and not both.")
        if isinstance(k, bool) or not isinstance(k, Integral) or k < 1:
            raise InputError(f"k must be a whole number of at least 1, but it is {k!r}.")
        if _is_collection(id):
            raise InputError("most_similar takes one id. To search near a point, such as a mean, pass it as vector=.")
        if among is not None and not _is_collection(among):
            raise InputError(f"among must be a collection of ids, such as [{among!r}].")
        candidates = None if among is None else np.unique(self._positions(among))
        if id is None:
            own, query = -1, self._checked_query(vector)
        else:
            own = self._position(id)
            query = self.vectors[own]
            if not self.trained[own]:
                warnings.warn(f"The node {id!r} was never trained, so its neighbours mean nothing.", stacklevel=2)
        rows, cosines = nearest_rows(self.vectors, self.trained, query, int(k), among=candidates, skip=own)
        return list(zip(self._rows.ids.take(rows).to_pylist(), cosines.tolist(), strict=True))

    def to_pandas(self) -> "pd.DataFrame":
        """A copy of the vectors, with the ids as its index and the columns 0 to `dim - 1`."""
        import pandas as pd

        return pd.DataFrame(self.vectors, index=pd.Index(self.ids, name="id", copy=True), copy=True)

    def to_parquet(self, path: FilePath, *, overwrite: bool = False, storage_options: StorageOptions = None) -> None:
        """Write one Parquet file, which appears whole or not at all. `path` may be an fsspec URL."""
        require_parquet_name(path)
        with whole_file(path, overwrite=overwrite, storage_options=storage_options) as file:
            write_parquet(file, self._rows, self._parameters)

    def to_word2vec(self, path: FilePath, *, binary: bool = False, overwrite: bool = False) -> None:
        """Write word2vec's text or binary format, compressed if the name ends as in `.gz`. It has no `trained`."""
        with whole_file(path, overwrite=overwrite) as file:
            compression = infer_compression(str(path))
            with compr[compression](file, mode="wb") if compression else nullcontext(file) as stream:
                write_word2vec(stream, self._rows, binary=binary)

    @cached_property
    def _index(self) -> IdIndex:
        return IdIndex(self.ids)

    def _find(self, id: object) -> int:
        try:
            return int(self._index.find([id])[0])
        except InputError:  # what cannot be an id is not among them
            return -1

    def _position(self, id: object) -> int:
        position = self._find(id)
        if position < 0:
            raise _unknown(id)
        return position

    def _positions(self, ids: Any) -> np.ndarray:
        if not hasattr(ids, "dtype") and not isinstance(ids, pa.Array | pa.ChunkedArray):
            ids = list(ids)
        positions = self._index.find(ids)
        if len(unknown := np.flatnonzero(positions < 0)):
            raise _unknown(next(islice(ids, unknown[0], None)), len(unknown) - 1)
        return positions

    def _checked_query(self, vector: Any) -> np.ndarray:
        query = as_float32(vector, "vector")
        if query.shape != (self.dim,):
            raise InputError(f"vector must have the shape ({self.dim},), but its shape is {query.shape}.")
        if not np.isfinite(query).all():
            raise InputError("vector holds a NaN or an infinity. Every value must be finite as a float32.")
        return query


def _is_string_array(ids: object) -> bool:
    """Whether `ids` has a form in which a graph, an embedding or a file holds string ids, even ones of digits alone."""
    if isinstance(ids, pa.Array | pa.ChunkedArray):
        return ids.type in (pa.string(), pa.large_string())
    return isinstance(ids, np.ndarray) and ids.dtype == object and all(isinstance(id, str) for id in ids.flat)


def _is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _unknown(id: Any, others: int = 0) -> KeyError:
    id = id.item() if isinstance(id, np.generic) else id.as_py() if isinstance(id, pa.Scalar) else id
    more = f", nor are {others:,} more of those asked for" if others else ""
    hint = ". To pick rows by position, slice .vectors" if isinstance(id, slice) else ""
    return KeyError(f"The id {id!r} is not in the embedding{more}{hint}.")
