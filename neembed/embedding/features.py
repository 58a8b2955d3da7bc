"""Nodes' features, from a table or an embedding, as rows of a sparse matrix."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from neembed.base.errors import InputError
from neembed.base.ids import as_ids, refuse_row_numbers, to_numpy
from neembed.base.pieces import as_python, first_ids
from neembed.embedding.contents import Contents
from neembed.embedding.index import refuse_near_misses
from neembed.graph.nodes import NodeIndex
from neembed.kernels.streams import permute, stream_key

MAX_TOKENS = 2**18  # of a column; the rarest go
_MIN_SAMPLE, _MAX_SAMPLE, _SAMPLE_FLOATS = 2**14, 2**18, 2**25
_MISREAD_SAMPLE = 200
_AS_COLUMNS = "Give each place a column of its own, as pd.DataFrame(column.tolist(), index=column.index) does."
_MISREAD = {
    r"^ *[-+]?\d{1,3}(,\d{3})+(\.\d+)? *$": "If commas part thousands, use pd.to_numeric(column.str.replace(',', '')).",
    r"^ *[-+]?\d+[.,]\d+ *$": "If they are numbers, use pd.to_numeric(column.str.replace(',', '.')).",
    r"^ *[-+]?([$€£¥] ?[\d.,]+|[\d.,]+ ?[%$€£]) *$": (
        "If they are numbers, and any commas part thousands, use "
        "pd.to_numeric(column.str.replace('[$€£¥%, ]', '', regex=True))."
    ),
    r"^\[.*\]$": "If they are lists, use column.map(ast.literal_eval).",
    r"[|;]|\pL,\pL": "If they are lists, use column.str.split('[|;,]').",
}
_MAX_DEVIATIONS = 1e6  # so that an outlier outside the sample stays finite


class Numbers(NamedTuple):
    rows: Any  # those that have `values`: a slice of all, or else the others have `gap`
    values: np.ndarray  # NaN where a cell is missing
    gap: float = 0.0  # or NaN


class Bags(NamedTuple):
    """A category is a bag of one token."""

    rows: np.ndarray  # of each token
    tokens: pa.Array


class Features:
    """A user's features, checked. `given` has a flag for each id that has any, and `width` is their mean number."""

    def __init__(self, data: Any) -> None:
        self.vectors: Contents | None = None
        self.columns: dict[Any, Numbers | Bags] = {}
        self.name: Any = None  # of the index
        self.origin = data.parameters if isinstance(data, Contents) else {}
        if isinstance(data, Contents):
            self.vectors, self.ids, self.given, self.width = data, data.nodes.ids, data.trained, data.dim
            return
        if not isinstance(data, pd.DataFrame | pd.Series):
            raise InputError(
                f"features must be a pandas DataFrame whose index holds ids, or an Embedding, not this "
                f"{type(data).__name__}. For an array, use Embedding(ids, array)."
            )
        frame = data.to_frame() if isinstance(data, pd.Series) else data
        self.ids, self.name = _checked_index(frame), frame.index.name
        for name, column in frame.items():
            self.columns[name] = _cells(column, f"The features' column {name!r}", self.ids)
        self.given = _given(self.columns.values(), len(frame))
        self.width = sum(len(cells[1]) for cells in self.columns.values()) // max(len(frame), 1)

    def ids_in(self, index: NodeIndex) -> pa.Array:
        """As it spells them, or would."""
        return index.as_spelled(self.ids, self.name) if self.vectors is None else index.spelling(self.vectors.nodes)

    def rows_of(self, index: NodeIndex, trained: np.ndarray) -> np.ndarray:
        """For each position of an embedding, its row here. It is -1 if the node is untrained or has no features."""
        ids = self.ids_in(index)
        positions, rows = index.find(ids), np.full(len(trained), -1)
        if not np.any(positions >= 0):
            way_out = "The ids must be the index, as after set_index (--id-column), and be written alike."
            if index.is_spelled:
                way_out += f" For bare ids, name the index or column after their type: {' or '.join(index.types)}."
            raise InputError(
                f"The features have no id in common with the graph's vectors: theirs start with {first_ids(self.ids)}, "
                f"and the vectors' with {first_ids(index.ids)}. {way_out}"
            )
        refuse_near_misses(index.lookup, ids.filter(positions < 0), "The features have")
        used = np.flatnonzero((positions >= 0) & self.given & trained[positions])
        if not len(used):
            raise InputError("No trained node has any features: the values of all of them are missing.")
        rows[positions[used]] = used
        return rows

    def sample(self, rows: np.ndarray, dim: int) -> np.ndarray:
        """The positions to learn from, in an order that is random, but the same for any layout."""
        usable = np.flatnonzero(rows >= 0)
        chosen = np.arange(min(len(usable), _MAX_SAMPLE, max(_MIN_SAMPLE, _SAMPLE_FLOATS // (self.width + dim))))
        permute(chosen, len(usable), stream_key("features"))
        return usable[chosen]


class Scale(NamedTuple):
    """A number becomes (number / unit - centre) / spread."""

    unit: Any  # a power of two, that keeps squares in range
    centre: Any  # zero for a column of mostly zeros, which so stays sparse
    spread: float
    mean: Any  # which a missing cell counts as


class TokenWeights(NamedTuple):
    tokens: pa.Array
    weights: np.ndarray  # inverse document frequencies


class Encoding:
    """The scales and vocabularies of some rows. `groups` says which of the user's columns each of ours is from."""

    def __init__(self, features: Features, rows: np.ndarray) -> None:
        self._columns: dict[Any, Scale | TokenWeights] = {}
        self._vectors: Scale | None = None
        if features.vectors is not None:
            vectors = features.vectors.take(rows)
            unit = _unit(vectors)
            mean = vectors.mean(axis=0, dtype=np.float64) / unit
            self._vectors, widths = Scale(unit, mean, 1.0, mean), [features.vectors.dim]
        else:
            is_used = np.isin(np.arange(len(features.ids)), rows)
            for name, cells in features.columns.items():
                if learnt := (
                    _vocabulary(cells, is_used) if isinstance(cells, Bags) else _scale(cells, is_used, len(rows))
                ):
                    self._columns[name] = learnt
            widths = [1 if isinstance(it, Scale) else len(it.tokens) for it in self._columns.values()]
        self.groups = np.repeat(np.arange(len(widths)), widths)

    def to_json(self) -> dict[str, Any]:
        def plain(learnt: Scale | TokenWeights) -> list[Any]:
            return [it.to_pylist() if isinstance(it, pa.Array) else np.asarray(it).tolist() for it in learnt]

        columns = [(as_python(name), plain(learnt)) for name, learnt in self._columns.items()]
        return {"columns": columns, "vectors": self._vectors and plain(self._vectors), "groups": self.groups.tolist()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Encoding":
        def learnt(values: list[Any]) -> Any:
            if len(values) == len(TokenWeights._fields):
                return TokenWeights(pa.array(values[0], pa.large_string()), np.array(values[1], np.float32))
            return Scale._make(map(np.float64, values))

        self = cls.__new__(cls)
        self._columns = {tuple(name) if isinstance(name, list) else name: learnt(it) for name, it in stored["columns"]}
        self._vectors, self.groups = stored["vectors"] and learnt(stored["vectors"]), np.array(stored["groups"])
        return self

    def of(self, features: Features) -> tuple[Callable[[np.ndarray], csr_array], np.ndarray]:
        """A function from rows to their matrix, and a flag for each row that has a number or a known token."""
        if (vectors := features.vectors) is not None or self._vectors:
            if vectors is None or not self._vectors or vectors.dim != len(self.groups):
                fitted = f"an Embedding of {len(self.groups):,} dimensions" if self._vectors else "a table"
                raise InputError(f"The encoder was fitted on {fitted}, so these features must be one too.")
            scale = self._vectors
            return lambda rows: csr_array(_standardised(vectors.take(rows), scale)), features.given
        count, start, entries = len(features.ids), 0, [(np.zeros(0, int), np.zeros(0, int), np.zeros(0, np.float32))]
        known: list[Numbers | Bags] = []
        for name, learnt in self._columns.items():
            cells = _matching(features, name, learnt)
            if isinstance(learnt, TokenWeights) and isinstance(cells, Bags):
                rows, columns, values = _tf_idf(cells, learnt)
                known.append(cells._replace(rows=rows))
                entries.append((rows, start + columns, values))
            elif isinstance(learnt, Scale) and isinstance(cells, Numbers):
                rows, values = _nonzero(cells, learnt, count)
                known.append(cells)
                entries.append((rows, np.full(len(rows), start), values))
            start += 1 if isinstance(learnt, Scale) else len(learnt.tokens)
        rows, columns, values = map(np.concatenate, zip(*entries, strict=True))
        return csr_array((values, (rows, columns)), shape=(count, start)).__getitem__, _given(known, count)


def _given(columns: Iterable[Numbers | Bags], count: int) -> np.ndarray:
    flags = np.zeros(count, np.bool_)
    for cells in columns:
        if isinstance(cells, Bags):
            flags[cells.rows] = True
        elif isinstance(cells.rows, slice) or cells.gap:
            flags[cells.rows] |= ~np.isnan(cells.values)
        else:
            return np.ones(count, np.bool_)  # a sparse column's gaps are zeros
    return flags


def _checked_index(frame: pd.DataFrame) -> pa.Array:
    if not frame.shape[1]:
        raise InputError("The features have no columns. Give at least one beside the index of ids.")
    if not frame.columns.is_unique:
        raise InputError(f"The features have two columns {frame.columns[frame.columns.duplicated()][0]!r}. Rename one.")
    refuse_row_numbers(frame.index, "The features' index")
    ids = as_ids(frame.index, what="The features' index")
    if len(repeats := ids.filter(pd.Index(to_numpy(ids)).duplicated())):
        raise InputError(
            f"The features have repeated ids, such as {first_ids(repeats.unique())}. Give each id one row, with its "
            "tokens in a list."
        )
    return ids


def _cells(column: pd.Series, what: str, ids: pa.Array) -> Numbers | Bags:
    if isinstance(column.dtype, pd.SparseDtype):
        sparse: Any = column.array
        if sparse.sp_values.dtype.kind in "biuf" and (pd.isna(sparse.fill_value) or not sparse.fill_value):
            gap = np.nan if pd.isna(sparse.fill_value) else 0.0
            return _finite(Numbers(sparse.sp_index.indices, sparse.sp_values.astype(np.float64), gap), what, ids)
        column = column.sparse.to_dense()
    is_plain = not isinstance(column.dtype, pd.CategoricalDtype)
    if not is_plain and column.cat.categories.dtype.kind == "O":
        column = column.astype(object).map(str, na_action="ignore")  # such as the intervals of `cut`
    try:
        values = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        values = _from_mixed(column, what, ids)
    values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    kind = values.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_duration(kind):
        seconds = pa.duration("s") if pa.types.is_duration(kind) else pa.timestamp("s")
        values = values.cast(seconds, safe=False).cast(pa.int64())
    if (pa.types.is_primitive(values.type) and not pa.types.is_temporal(values.type)) or pa.types.is_decimal(kind):
        return _finite(Numbers(slice(None), to_numpy(values.cast(pa.float64(), safe=False))), what, ids)
    rows = np.arange(len(values))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        rows, values = np.repeat(rows, to_numpy(pc.list_value_length(values).fill_null(0))), values.flatten()
        if pa.types.is_floating(values.type) and pc.any(pc.not_equal(values, pc.floor(values))).as_py():
            raise InputError(f"{what} has lists of fractions, but a list holds tokens. Pass vectors as an Embedding.")
        if _are_one_hot(rows, values):
            raise InputError(f"{what} has lists of zeros and ones, but a list holds tokens. {_AS_COLUMNS}")
    try:
        tokens = values.cast(pa.large_string())
    except pa.ArrowException:
        raise InputError(f"{what} holds {kind}. Make it numbers, strings, or lists of tokens.") from None
    if is_plain and not pa.types.is_nested(kind):
        _refuse_misread(tokens, what)
    is_token = to_numpy(pc.not_equal(tokens, "").fill_null(False))
    return Bags(rows[is_token], tokens.filter(is_token))


def _refuse_misread(cells: pa.Array, what: str) -> None:
    """Fractions and lists often come back from a CSV file as strings, and say little as categories."""
    distinct = cells.drop_null()[:_MISREAD_SAMPLE].unique()
    for pattern, way_out in _MISREAD.items():
        if 4 * len(found := distinct.filter(pc.match_substring_regex(distinct, pattern))) > len(distinct) > 3:
            raise InputError(
                f"{what} has strings such as {found[0].as_py()!r:.40}, and each would be a category. {way_out} If "
                "that is meant, use column.astype('category'), or --category."
            )


def _are_one_hot(rows: np.ndarray, tokens: pa.Array) -> bool:
    """As bags, such lists would all be alike."""
    lengths = np.unique_counts(rows).counts
    if not len(lengths) or not lengths.min() == lengths.max() > 2 or pa.types.is_nested(tokens.type):
        return False
    return {*tokens.unique()[:4].cast(pa.string()).to_pylist()} <= {"0", "1", "true", "false", "0.0", "1.0", ""}


def _from_mixed(column: pd.Series, what: str, ids: pa.Array) -> pa.Array:
    """Tokens may mix integers with strings, but a column may not mix its kinds."""
    cells, is_missing = column.tolist(), column.isna().to_numpy()
    is_bag = np.array([isinstance(cell, list | tuple | set | frozenset | np.ndarray) for cell in cells])
    if np.all(is_bag | is_missing):
        bags = (cell if flag else () for cell, flag in zip(cells, is_bag, strict=True))
        return pa.array([[str(it) for it in bag if it is not None and it == it] for bag in bags])
    rows = {type(cells[row]): int(row) for row in np.flatnonzero(~is_missing)[::-1]}
    examples = " and ".join(f"{cells[row]!r:.40} for the id {ids[row].as_py()!r}" for row in sorted(rows.values())[:3])
    raise InputError(f"{what} has {examples}. Make it all floats, all strings, or all lists of tokens.")


def _finite(cells: Numbers, what: str, ids: pa.Array) -> Numbers:
    if (is_infinite := np.isinf(cells.values)).any():
        id = ids[int(np.arange(len(ids))[cells.rows][is_infinite][0])].as_py()
        raise InputError(f"{what} is infinite for the id {id!r}. Give a finite number, or NaN if it is missing.")
    return cells


def _matching(features: Features, name: Any, learnt: Scale | TokenWeights) -> Numbers | Bags:
    if name not in features.columns:
        raise InputError(f"The features lack the column {name!r}, which fit was given. Add it, if only as NaN.")
    cells, count = features.columns[name], len(features.ids)
    if isinstance(learnt, Scale) and isinstance(cells, Bags):
        if len(cells.rows):
            raise InputError(
                f"The features' column {name!r} held numbers in fit, but has the string {cells.tokens[0].as_py()!r} "
                f"for the id {features.ids[cells.rows[0]].as_py()!r}. Convert it to numbers."
            )
        return Numbers(slice(None), np.full(count, np.nan))
    if isinstance(learnt, TokenWeights) and isinstance(cells, Numbers):
        is_given = ~np.isnan(cells.values)  # codes, which a new table seldom has as a Categorical
        codes = pa.array([f"{code:.16g}" for code in cells.values[is_given]], pa.large_string())
        if len(codes) and not pc.any(pc.match_substring_regex(learnt.tokens, r"^-?[0-9.]+$")).as_py():
            raise InputError(
                f"The features' column {name!r} held categories or tokens in fit, but now holds numbers. Give it "
                f"values such as {learnt.tokens[0].as_py()!r}."
            )
        return Bags(np.arange(count)[cells.rows][is_given], codes)
    return cells


def _unit(values: np.ndarray) -> np.float64:
    return np.ldexp(1.0, np.frexp(max(values.max(initial=0), -values.min(initial=0)))[1] - 1)


def _scale(cells: Numbers, is_used: np.ndarray, count: int) -> Scale | None:
    """None for a column that does not vary. The sums are exact, so the order of the rows cannot matter."""
    values = cells.values[is_used[cells.rows]]
    zeros, values = 0 if cells.gap else count - len(values), values[~np.isnan(values)]
    if not len(values) or (values.min() == values.max() and not (zeros and values[0])):
        return None
    unit, count = _unit(values), len(values) + zeros
    mean = math.fsum(values := values / unit) / count
    spread = math.sqrt((math.fsum((values - mean) ** 2) + zeros * mean * mean) / count)
    return Scale(unit, mean if 2 * np.count_nonzero(values) > count else 0.0, spread, mean)


def _standardised(values: np.ndarray, scale: Scale) -> np.ndarray:
    with np.errstate(over="ignore"):
        values = (np.where(np.isnan(values), scale.mean, values / scale.unit) - scale.centre) / scale.spread
    return values.clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS).astype(np.float32)


def _nonzero(cells: Numbers, scale: Scale, count: int) -> tuple[np.ndarray, np.ndarray]:
    rows, values, gap = cells
    if isinstance(rows, slice) or (scale.mean if gap else 0) != scale.centre:  # a gap does not become zero
        rows, values = np.arange(count), np.full(count, gap)
        values[cells.rows] = cells.values
    values = _standardised(values, scale)
    return rows[values != 0], values[values != 0]


def _vocabulary(cells: Bags, is_used: np.ndarray) -> TokenWeights | None:
    tokens = cells.tokens.filter(is_used[cells.rows]).unique().sort()
    if not len(tokens):
        return None
    rows, columns, _ = _tf_idf(cells, TokenWeights(tokens, np.ones(len(tokens))))
    counts = np.bincount(columns[is_used[rows]])
    kept = np.sort(np.argsort(-counts, kind="stable")[:MAX_TOKENS])
    weights = 1 + np.log((1 + np.count_nonzero(is_used)) / (1 + counts[kept]))
    return TokenWeights(tokens.take(kept), weights.astype(np.float32))  # the last bits of `log` vary with the CPU


def _tf_idf(cells: Bags, vocabulary: TokenWeights) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows, columns and values, with each row at unit length. Tokens outside the vocabulary count for nothing."""
    columns, width = to_numpy(pc.index_in(cells.tokens, vocabulary.tokens).fill_null(-1)), len(vocabulary.tokens)
    pairs, counts = np.unique((cells.rows * width + columns)[columns >= 0], return_counts=True)
    rows, columns = np.divmod(pairs, width)
    values = counts * vocabulary.weights[columns].astype(np.float64)
    return rows, columns, (values / np.sqrt(np.bincount(rows, values * values))[rows]).astype(np.float32)
