"""Tables of ids and features, in Parquet or in delimited text with a header."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from neembed.base.dates import is_month_first, with_month_first
from neembed.base.errors import InputError
from neembed.base.ids import BadValue, as_ids, plain_integers, to_numpy
from neembed.base.options import Options
from neembed.embedding import Embedding, read_embedding
from neembed.embedding.index import find_one
from neembed.evaluate.label_files import doubtful_spellings
from neembed.graph.nodes import NodeIndex
from neembed.io.credentials import public_name
from neembed.io.sources import Source, find_sources
from neembed.io.tables.columnar import ParquetTable
from neembed.io.tables.files import open_table
from neembed.io.tables.times import read_times
from neembed.io.tables.weights import WeightReader
from neembed.schema.names import IDS, NULLS, is_row_number, is_total, normal
from neembed.schema.nodes import node_schema
from neembed.schema.sample import Column, Sample

_LIKE_A_NUMBER = r"(?i)^[-+−(]?[$€£]? ?(inf|[.,]?[0-9][0-9.,'’ \x{a0}\x{202f}]*(e[-+]?[0-9]+)?) ?[%$€£)-]?$"  # noqa: RUF001
_FROM_PATH = {b"from": b"path"}
_BETWEEN_TOKENS = r"""[\s,;|]+"""


class TableFile(NamedTuple):
    """How to read one. The names are those of the flags.

    id_column: the features' column of ids. By default, as the table shows.
    tokens: a column of text to split into tokens.
    category: a column of categories that look like numbers.
    table_sep: the table's field separator. By default, as it shows.
    table_decimal: the table's decimal mark. By default, as it shows.
    table_encoding: the table's text encoding.
    table_columns: the columns of a table that has no header, as NAME,NAME.
    """

    id_column: str | None = None
    tokens: Sequence[str] = ()
    category: Sequence[str] = ()
    table_sep: str | None = None
    table_decimal: Literal[".", ","] | None = None
    table_encoding: str = Options.encoding
    table_columns: str | None = None
    storage_options: dict[str, Any] | None = None


class WholeTable(NamedTuple):
    table: pa.Table  # whose cells all stay strings if it was text
    sample: Sample
    sep: str | None


def read_table(path: str, how: TableFile) -> WholeTable:
    try:
        parts = [_read_part(source, how) for source in find_sources(path, how.storage_options)]
        table = pa.concat_tables([part.table for part in parts])
    except pa.ArrowInvalid:
        raise InputError(f"The files of {public_name(path)} have different columns. Give all the same.") from None
    for field in table.schema if parts[0].sep is None else ():
        if field.metadata == _FROM_PATH and (numbers := plain_integers(table[field.name].combine_chunks())) is not None:
            table = table.set_column(table.column_names.index(field.name), field.name, numbers)
    return parts[0]._replace(table=table)


def read_features(path: str, how: TableFile, nodes: NodeIndex, like: Any = None) -> Any:
    """A DataFrame, or an embedding's export. Text is read as the columns of `like` were, if that is a DataFrame."""
    (table, sample, sep), name = read_table(path, how), public_name(path)
    if b"neembed" in (table.schema.metadata or {}) and "vector" in table.column_names:
        return read_embedding(path, storage_options=how.storage_options)
    names, id_column = table.column_names, _id_column(table, sample, how, nodes, like)
    require_columns(table, [*how.tokens, *how.category], name)
    if sep and not how.table_columns and normal(id_column) not in IDS and find_one(nodes, id_column) >= 0:
        raise InputError(
            f"{name} starts with the node {id_column!r}, not a header. Name the columns with --table-columns."
        )
    ids = pd.Index(table[id_column].to_pandas(), name=id_column)
    if (is_blank := ids.isna() | (ids == "")).any():
        cells = list(table.slice(is_blank.argmax(), 1).to_pylist()[0].values())
        raise InputError(f"{name}: the row {cells!r:.80} has no id in {id_column!r}. Fill it in, or remove that row.")
    if len(ids) and is_total(str(ids[-1])) and find_one(nodes, ids[-1]) < 0:
        raise InputError(
            f"{name}: its last row, {ids[-1]!r}, may hold totals. Remove it, or move it up if it is a node."
        )
    columns = {}
    for column in (it for it in names if it != id_column and not (is_row_number(it) or it.startswith("__"))):
        cells = table[column].combine_chunks()
        was_read = isinstance(like, pd.DataFrame) and column in like
        if column in how.category or (was_read and like[column].dtype.kind == "O"):
            if column not in how.tokens and not pa.types.is_nested(cells.type):
                cells = cells.cast(pa.large_string()).dictionary_encode()
        elif sep and column not in how.tokens:
            try:
                cells = _typed(cells, how.table_decimal, sep, f"{name}, column {column!r}", column)
            except BadValue as error:
                raise InputError(f"{error.what}, id {ids[error.position]!r}: {error.problem}") from None
        if column in how.tokens and not pa.types.is_nested(cells.type):
            bare = pc.replace_substring_regex(cells.cast(pa.large_string()), r"""^\[|\]$|['"]""", "")
            cells = pc.split_pattern_regex(bare, _BETWEEN_TOKENS)
        columns[column] = cells.to_pandas().array
    frame = pd.DataFrame(columns, index=ids)
    if not ids.is_unique and columns and set(columns) <= set(how.tokens):  # a row for each token
        frame = pd.DataFrame({it: frame[it].explode().groupby(level=0, dropna=False).agg(list) for it in columns})
    return frame


def describe(features: Any, path: str) -> str:
    if isinstance(features, Embedding):
        return f"{public_name(path)}: an embedding of {len(features):,} ids."
    kinds: dict[str, list[str]] = {}
    for name, column in features.items():
        is_bag = column.dtype == object and any(map(pd.api.types.is_list_like, column.dropna()[:1]))
        kind = "tokens" if is_bag else "categories" if column.dtype.kind == "O" else "numbers"
        kinds.setdefault(kind, []).append(name)
    listed = (f"; {kind} in {', '.join(map(repr, it[:8]))}{' and more' * (len(it) > 8)}" for kind, it in kinds.items())
    return f"{public_name(path)}: {len(features):,} ids in {features.index.name!r}{''.join(listed)}."


def require_columns(table: pa.Table, wanted: Sequence[str], name: str) -> None:
    for column in wanted:
        if column not in table.column_names:
            raise InputError(f"{name} has no column {column!r}. Its columns are {table.column_names[:20]}.")


def _read_part(source: Source, how: TableFile) -> WholeTable:
    options = Options(sep=how.table_sep, header=True, encoding=how.table_encoding)
    given = [name.strip() for name in how.table_columns.split(",")] if how.table_columns else None
    with open_table(source, options, given) as reader:
        sample, metadata = reader.sample, None
        if isinstance(reader, ParquetTable):
            table, sep = reader.whole(), None
            metadata = table.schema.metadata
        elif not sample.has_header:
            raise sample.refusal("found no header. Add a line that names the columns, or pass --table-columns.")
        else:
            names, sep = [sample.names[at] for at in sample.filled], reader.sep
            if len(set(names)) < len(names):
                raise sample.refusal("two columns have one name. Is the header missing?")
            schema = pa.schema(dict.fromkeys(names, pa.large_string()))
            batches = reader.batches(sample.filled, lambda columns: pa.record_batch(columns, names).cast(schema))
            table = pa.Table.from_batches(batches, schema)
    for key, value in source.partition_columns().items():
        if key not in table.column_names:
            column = pa.repeat(pa.scalar(value, pa.large_string()), len(table))
            table = table.append_column(pa.field(key, column.type, metadata=_FROM_PATH), column)
    return WholeTable(table.replace_schema_metadata(metadata), sample, sep)


def _id_column(table: pa.Table, sample: Sample, how: TableFile, nodes: NodeIndex, like: Any) -> str:
    """That of `like`, or an index that pandas stored with its name, counts as chosen."""

    def holds_nodes(at: int) -> bool:
        with suppress(InputError):  # it holds no ids
            ids = nodes.as_spelled(as_ids(list(sample[at].values), what=""), sample.names[at])
            count = int(np.count_nonzero(nodes.lookup.find(ids) >= 0))
            return count > (0 if at == 0 else len(sample[at].cells) / 2)
        return False

    stored = (table.schema.pandas_metadata or {}).get("index_columns", [])
    known = [
        getattr(getattr(like, "index", None), "name", None),
        *(it["name"] if isinstance(it, dict) else it for it in stored),
    ]
    known.append(nodes.type_named(sample.names[0]) and sample.names[0])
    column: Any = how.id_column or next((name for name in known if name and name in sample.names), None)
    column = int(column) if column not in sample.names and str(column).isdecimal() else column
    at = node_schema(sample, {"id": column}, holds_nodes).roles["id"]
    return sample.names[at] if sample.names[at] or sample.is_text else table.column_names[at]


def _typed(cells: pa.Array, decimal: str | None, sep: str, what: str, column: str) -> pa.Array:
    """Numbers or times if most cells are. A few slips must not turn those into categories, nor lists pass for them."""
    is_given = ~to_numpy(pc.is_in(pc.utf8_lower(cells), pa.array(list(NULLS - {"?", "-"}), cells.type)))
    given, first = cells.filter(is_given), Column(cells[:1000].to_pylist())
    as_words = f"To take the cells as they are, pass --category {column} or --tokens {column}."
    if first.is_dates:
        times, orders = read_times(cells, what)
        if orders == {"either"}:
            raise InputError(f"{what} has dates that may start with the day or the month. Write them as 2024-01-31.")
        return pa.array((with_month_first(times) if is_month_first(orders, what) else times).view("M8[us]"))
    if not len(given) or pc.mean(pc.match_substring_regex(given, _LIKE_A_NUMBER)).as_py() > 0.5:
        reader, numbers = WeightReader(what, decimal, doubt_points=sep == ";"), np.full(len(cells), np.nan)
        reader.noun, reader.way_out = "value", f"Mend it. {as_words}"
        try:
            numbers[is_given] = reader.numbers(given)
        except BadValue as error:
            raise BadValue(what, int(np.flatnonzero(is_given)[error.position]), error.problem) from None
        return pa.array(numbers)
    with suppress(pa.ArrowInvalid):
        return pc.if_else(is_given, cells, None).cast(pa.bool_())
    if pc.mean(pc.match_substring_regex(given, r"^\[.*\]$|[|;]")).as_py() > 0.25:
        raise InputError(f"{what} looks like lists. Pass --tokens {column}, or else --category {column}.")
    if len(given.unique()) > max(20, 0.5 * len(given)):
        raise InputError(f"{what} looks like text, since few of its values recur. {as_words}")
    if doubts := doubtful_spellings(cells.unique().to_pylist(), "value"):
        raise InputError(f"{what}: {doubts[0]} To take the values as they are, pass --category {column}.")
    return cells
