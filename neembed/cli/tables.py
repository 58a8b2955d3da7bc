"""Tables of ids and features, in Parquet or in delimited text with a header."""

import io
import re
from collections.abc import Container, Sequence
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from neembed.base.errors import InputError, warn
from neembed.embedding import Embedding, read_embedding
from neembed.graph.options import Options
from neembed.io.credentials import public_name
from neembed.io.graphs.lines import TextBlock
from neembed.io.graphs.separator import find_separator
from neembed.io.sources import Source, decode, find_sources, open_bytes

_ID_NAMES = ("id", "node", "node_id")
_MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "\\N"]  # among numbers
_LIKE_A_NUMBER = r"(?i)^[-+−(]?[$€£]? ?(inf|[.,]?[0-9][0-9.,'’ \x{a0}\x{202f}]*(e[-+]?[0-9]+)?) ?[%$€£)-]?$"  # noqa: RUF001
_BETWEEN_TOKENS = r"""[\s,;|]+"""


class TableFile(NamedTuple):
    """How to read one. The names are those of the flags."""

    id_column: str | None = None
    tokens: Sequence[str] = ()
    category: Sequence[str] = ()
    table_sep: str | None = None
    table_decimal: str = "."
    table_encoding: str = "utf-8-sig"
    table_columns: str | None = None
    storage_options: dict[str, Any] | None = None


def read_table(path: str, how: TableFile) -> tuple[pa.Table, bool]:
    """The table, and whether it was text, whose cells all stay strings."""
    parts = [_read_part(source, how) for source in find_sources(path, how.storage_options)]
    try:
        return pa.concat_tables([table for table, _ in parts]), parts[0][1]
    except pa.ArrowInvalid:
        raise InputError(f"The files of {public_name(path)} have different columns. Give all the same.") from None


def read_features(path: str, how: TableFile, nodes: Container[str], like: Any = None) -> Any:
    """A DataFrame, or an embedding's export. Text is read as the columns of `like` were, if that is a DataFrame."""
    (table, is_text), name = read_table(path, how), public_name(path)
    if b"neembed" in (table.schema.metadata or {}) and "vector" in table.column_names:
        return read_embedding(path, storage_options=how.storage_options)
    names = table.column_names
    id_column = how.id_column or _id_column(table, name)
    require_columns(table, [id_column, *how.tokens, *how.category], name)
    if is_text and not how.table_columns and id_column.lower() not in _ID_NAMES and id_column in nodes:
        raise InputError(
            f"{name} starts with the node {id_column!r}, not a header. Name the columns with --table-columns."
        )
    ids = pd.Index(table[id_column].to_pandas(), name=id_column)
    columns = {}
    for column in (it for it in names if it not in (id_column, "", "__index_level_0__")):
        cells = table[column].combine_chunks()
        was_read = isinstance(like, pd.DataFrame) and column in like
        if column in how.category or (was_read and pd.api.types.is_string_dtype(like[column].dtype)):
            cells = cells if pa.types.is_nested(cells.type) else cells.cast(pa.large_string())
        elif is_text and column not in how.tokens:
            cells = _typed(cells, how.table_decimal, f"{name}, column {column!r}", column, ids)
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
        kinds.setdefault("tokens" if is_bag else "categories" if column.dtype.kind == "O" else "numbers", []).append(
            name
        )
    listed = (f"; {kind} in {', '.join(map(repr, it[:8]))}{' and more' * (len(it) > 8)}" for kind, it in kinds.items())
    return f"{public_name(path)}: {len(features):,} ids in {features.index.name!r}{''.join(listed)}."


def require_columns(table: pa.Table, wanted: Sequence[str], name: str) -> None:
    for column in wanted:
        if column not in table.column_names:
            raise InputError(f"{name} has no column {column!r}. Its columns are {table.column_names[:20]}.")


def _read_part(source: Source, how: TableFile) -> tuple[pa.Table, bool]:
    with open_bytes(source) as opened:
        if opened.stream.peek(4).startswith(b"PAR1"):
            try:
                return _with_index(pq.ParquetFile(pa.BufferReader(opened.stream.read())).read()), False
            except pa.ArrowException as error:
                raise InputError(f"{source.name} can't be read as Parquet ({error}). Write it again.") from None
        try:
            with decode(opened.stream, source.name, how.table_encoding) as file:
                text = re.sub(r"\A\s*\n", "", file.read()).rstrip("\n\x1a") + "\n"
        except InputError as error:
            raise InputError(str(error).replace("encoding=", "--table-encoding ")) from None
    header = text[: text.index("\n") + 1]
    try:  # from the first line, since lists of tokens below it are full of separators
        sep = Options(sep=how.table_sep).sep or find_separator(TextBlock(header.lstrip("#"), 1), source.name)
    except InputError as error:
        raise InputError(str(error).replace("sep=", "--table-sep ")) from None
    sep = "," if sep == " " and not how.table_sep else sep  # or a title would pass for a header
    try:
        parsing = csv.ParseOptions(delimiter=sep, newlines_in_values=True)
        names = csv.read_csv(io.BytesIO(header.encode()), parse_options=parsing).column_names
        names = [name.strip() for name in (how.table_columns.split(",") if how.table_columns else names)]
        reading = csv.ReadOptions(column_names=names, skip_rows=int(not how.table_columns), block_size=2**24)
        strings = csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()))
        table = csv.read_csv(io.BytesIO(text.encode()), reading, parsing, strings)
    except pa.ArrowInvalid as error:
        raise InputError(
            f"{source.name} is not a table with a header on its first line ({str(error)[:200]}). Mend it, or give "
            "--table-sep or --table-columns."
        ) from None
    cells = [pc.utf8_trim_whitespace(column) for column in table.columns]
    kept = [(name, column) for name, column in zip(names, cells, strict=True) if name or _filled(column).any()]
    if len(dict(kept)) < len(kept):
        raise InputError(f"{source.name} has two columns of one name among {names[:20]}. Is its header missing?")
    return pa.table(dict(kept)).filter(sum(map(_filled, cells)) > 0), True  # spreadsheets leave empty rows


def _with_index(table: pa.Table) -> pa.Table:
    """pandas stores an index of consecutive integers in the metadata alone."""
    for index in (table.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict) and index["name"] not in (None, *table.column_names):
            table = table.add_column(0, str(index["name"]), [range(index["start"], index["stop"], index["step"])])
    return table


def _filled(column: pa.ChunkedArray) -> Any:
    return pc.not_equal(column, "").to_numpy()


def _id_column(table: pa.Table, name: str) -> str:
    """The index that pandas stored, or else a column with a usual name, or else the first."""
    stored = [it for it in (table.schema.pandas_metadata or {}).get("index_columns", []) if isinstance(it, str)]
    usual = [it for it in table.column_names if it.lower() in _ID_NAMES]
    if table.num_columns < 2:
        raise InputError(f"{name} needs a column of ids and one of features, but has only {table.column_names}.")
    return [*usual, *stored, *table.column_names][0]


def _typed(cells: pa.Array, decimal: str, what: str, column: str, ids: pd.Index) -> pa.Array:
    """Numbers if all cells are. A few slips must not turn numbers into categories, nor lists pass for those."""
    given = pc.if_else(pc.is_in(cells, pa.array(_MISSING, cells.type)), None, cells)
    try:
        if decimal == "." or not pc.any(pc.match_substring(given, ".")).as_py():
            return pc.replace_substring(given, decimal, ".").cast(pa.float64())
    except pa.ArrowInvalid:
        pass
    if pc.mean(pc.match_substring_regex(given, _LIKE_A_NUMBER)).as_py() > 0.5:
        is_plain = pc.match_substring_regex(given, rf"^[-+]?[0-9]*[{decimal}]?[0-9]+([eE][-+]?[0-9]+)?$")
        row = pc.index(is_plain, False).as_py()
        raise InputError(
            f"{what} looks like numbers, but has {cells[row].as_py()!r} for the id {ids[row]!r}. Mend it, or pass "
            f"--table-decimal, --category {column} or --tokens {column}."
        )
    if pc.mean(pc.match_substring_regex(given, r"^\[.*\]$|[|;]")).as_py() > 0.25:
        raise InputError(f"{what} looks like lists. Pass --tokens {column}, or else --category {column}.")
    if len(given.unique()) > max(20, 0.5 * len(given)):
        warn(f"{what} is read as categories, but few of them recur. If it is text, pass --tokens {column}.")
    return cells
