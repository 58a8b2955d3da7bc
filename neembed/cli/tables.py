"""Tables of ids and features, in Parquet or in delimited text with a header."""

import io
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from neembed.base.errors import InputError
from neembed.base.ids import as_ids
from neembed.embedding import Embedding, read_embedding
from neembed.evaluate.label_files import ID_NAMES, doubtful_spellings
from neembed.graph.heading import SAMPLE_ROWS
from neembed.graph.names import normal
from neembed.graph.options import SPACES, Options
from neembed.graph.records import commonest
from neembed.graph.types import prefixes, spelled_like, type_named
from neembed.graph.weights import looks_numeric
from neembed.io.credentials import public_name
from neembed.io.graphs.lines import BLOCK_SIZE, TextBlock
from neembed.io.graphs.separator import HEADER_DEPTH, find_separator, sample_records
from neembed.io.sources import Source, decode, find_sources, open_bytes

_MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "\\N"]  # among numbers
_LIKE_A_NUMBER = r"(?i)^[-+−(]?[$€£]? ?(inf|[.,]?[0-9][0-9.,'’ \x{a0}\x{202f}]*(e[-+]?[0-9]+)?) ?[%$€£)-]?$"  # noqa: RUF001
_LIKE_A_DATE = r"^(\d{1,4}[-/.]\d\d?[-/.]\d{2,4}|\d\d?[- ]\pL{3,9}[- ]\d{4}|\pL{3,9} \d\d?, \d{4})([ T]\d\d?:.*)?$"
_MAY_BE_THOUSANDS = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_NAMELESS = re.compile(r"|Unnamed: [\d.]+|__index_level_\d+__|__null_dask_index__")  # a saved index, not a feature
_BETWEEN_TOKENS = r"""[\s,;|]+"""


class TableFile(NamedTuple):
    """How to read one. The names are those of the flags."""

    id_column: str | None = None
    tokens: Sequence[str] = ()
    category: Sequence[str] = ()
    table_sep: str | None = None
    table_decimal: str | None = None
    table_encoding: str = "utf-8-sig"
    table_columns: str | None = None
    storage_options: dict[str, Any] | None = None


def read_table(path: str, how: TableFile) -> tuple[pa.Table, str | None]:
    """The table, and its separator if it was text, whose cells all stay strings."""
    parts, added = [], set()
    for source in find_sources(path, how.storage_options):
        table, sep = _read_part(source, how)
        for key, value in source.partition_columns().items():
            if key not in table.column_names:
                table = table.append_column(key, pa.repeat(pa.scalar(value, pa.large_string()), len(table)))
                added.add(key)
        parts.append(table)
    try:
        table = pa.concat_tables(parts)
    except pa.ArrowInvalid:
        raise InputError(f"The files of {public_name(path)} have different columns. Give all the same.") from None
    for key in () if sep else added:
        with suppress(pa.ArrowInvalid):
            if (numbers := table[key].cast(pa.int64())).cast(pa.large_string()).equals(table[key]):  # 007 is text
                table = table.set_column(table.column_names.index(key), key, numbers)
    return table, sep


def read_features(path: str, how: TableFile, nodes: Embedding, like: Any = None) -> Any:
    """A DataFrame, or an embedding's export. Text is read as the columns of `like` were, if that is a DataFrame."""
    (table, sep), name = read_table(path, how), public_name(path)
    if b"neembed" in (table.schema.metadata or {}) and "vector" in table.column_names:
        return read_embedding(path, storage_options=how.storage_options)
    names = table.column_names
    id_column = how.id_column or _id_column(table, name, nodes, like)
    require_columns(table, [id_column, *how.tokens, *how.category], name)
    if sep and not how.table_columns and normal(id_column) not in ID_NAMES and id_column in nodes:
        raise InputError(
            f"{name} starts with the node {id_column!r}, not a header. Name the columns with --table-columns."
        )
    ids = pd.Index(table[id_column].to_pandas(), name=id_column)
    if (is_blank := ids.isna() | (ids == "")).any():
        cells = list(table.slice(is_blank.argmax(), 1).to_pylist()[0].values())
        raise InputError(f"{name}: the row {cells!r:.80} has no id in {id_column!r}. Fill it in, or remove that row.")
    columns = {}
    for column in (it for it in names if it != id_column and not _NAMELESS.fullmatch(it)):
        cells = table[column].combine_chunks()
        was_read = isinstance(like, pd.DataFrame) and column in like
        if column in how.category or (was_read and like[column].dtype.kind == "O"):
            if column not in how.tokens and not pa.types.is_nested(cells.type):
                cells = cells.cast(pa.large_string()).dictionary_encode()
        elif sep and column not in how.tokens:
            cells = _typed(cells, how.table_decimal, sep, f"{name}, column {column!r}", column, ids)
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


def _read_part(source: Source, how: TableFile) -> tuple[pa.Table, str | None]:
    with open_bytes(source) as opened:
        if opened.stream.peek(4).startswith(b"PAR1"):
            try:
                return _with_index(pq.ParquetFile(pa.BufferReader(opened.stream.read())).read()), None
            except pa.ArrowException as error:
                raise InputError(f"{source.name} can't be read as Parquet ({error}). Write it again.") from None
        try:
            with decode(opened.stream, source.name, how.table_encoding) as file:
                text = file.read().replace("\ufeff", "").rstrip("\n\x1a") + "\n"
        except InputError as error:
            raise InputError(str(error).replace("encoding=", "--table-encoding ")) from None
    try:
        start, sep = _find_header(text, source.name, how)
    except InputError as error:
        raise InputError(str(error).replace("sep=", "--table-sep ")) from None
    header = text[start : text.index("\n", start) + 1]
    try:
        parsing = csv.ParseOptions(delimiter=sep, newlines_in_values=True, invalid_row_handler=_skip_if_empty)
        names = csv.read_csv(io.BytesIO(header.encode()), parse_options=parsing).column_names
        names = [name.strip() for name in (how.table_columns.split(",") if how.table_columns else names)]
        # Files that were joined repeat their header.
        body = text[start:] if how.table_columns else text[start + len(header) - 1 :].replace(f"\n{header}", "\n")
        strings = csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()))
        reading = csv.ReadOptions(column_names=names, block_size=2**24)
        table = csv.read_csv(io.BytesIO(body.encode()), reading, parsing, strings)
    except pa.ArrowInvalid as error:
        raise InputError(
            f"{source.name} is not a table with a header on line {text.count(chr(10), 0, start) + 1} "
            f"({str(error)[:200]}). Mend it, or give --table-sep or --table-columns."
        ) from None
    cells = [pc.utf8_trim_whitespace(column) for column in table.columns]
    kept = [(name, column) for name, column in zip(names, cells, strict=True) if name or _filled(column).any()]
    if len(dict(kept)) < len(kept):
        raise InputError(f"{source.name} has two columns of one name among {names[:20]}. Is its header missing?")
    return pa.table(dict(kept)).filter(sum(map(_filled, cells)) > 0), sep  # spreadsheets leave empty rows


def _find_header(text: str, name: str, how: TableFile) -> tuple[int, str]:
    """Where the first line that is as wide as the rows below it starts, and its separator. Those above are titles."""
    head, first = text[: text.find("\n", BLOCK_SIZE // 16) + 1 or None], None
    for line in islice(re.finditer(r"(?m)^.*\S.*\n", text), HEADER_DEPTH):
        # From this line alone, since lists of tokens below it are full of separators.
        sep = Options(sep=how.table_sep).sep or find_separator(TextBlock(line[0].lstrip("#%"), 1), name)
        sep = "," if sep == SPACES and not how.table_sep else sep  # or a title would pass for a header
        first = first or (line.start(), sep)
        rows = sample_records(TextBlock(head[line.start() :], 1), sep)
        if how.table_columns or not rows:
            break
        top, below = rows[0], rows[1:]
        is_note = top.line > 1 or top.width < 2 or top.fields[0].startswith("# ") or top.fields[0].endswith(":")
        is_split = 2 * sum(len(row.fields) > 1 for row in below) >= len(below) and len(rows[:2][-1].fields) > 1
        if not is_note and is_split and top.width >= commonest(row.width for row in below):
            return first if any(map(looks_numeric, top.fields[:2])) else (line.start(), sep)
    return first or (0, ",")


def _skip_if_empty(row: csv.InvalidRow) -> str:
    return "error" if row.text.strip(" \t,;|") else "skip"


def _with_index(table: pa.Table) -> pa.Table:
    """pandas stores an index of consecutive integers in the metadata alone."""
    for index in (table.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict) and index["name"] not in (None, *table.column_names):
            table = table.add_column(0, str(index["name"]), [range(index["start"], index["stop"], index["step"])])
    return table


def _filled(column: pa.ChunkedArray) -> Any:
    return pc.not_equal(column, "").to_numpy()


def _id_column(table: pa.Table, name: str, nodes: Embedding, like: Any) -> str:
    """One that is named for ids, or else the index that pandas stored, or else the first that holds nodes."""
    names, types = table.column_names, prefixes(nodes.ids)
    if len(names) < 2:
        raise InputError(
            f"{name} needs a column of ids and one of features, but has only {names}. If those are several, give "
            "--table-sep."
        )
    as_before = [it for it in names if isinstance(like, pd.DataFrame) and it == like.index.name]
    usual = [it for it in names if normal(it) in ID_NAMES]
    stored = [it for it in (table.schema.pandas_metadata or {}).get("index_columns", []) if isinstance(it, str)]
    first = [it for it in names[:1] if type_named(it, types) or _count_nodes(table[it], it, nodes)]
    holders = (it for it in names if 2 * _count_nodes(table[it], it, nodes) > min(len(table), SAMPLE_ROWS))
    return next(chain(as_before, usual, stored, first, holders, names))


def _count_nodes(cells: pa.ChunkedArray, column: str, nodes: Embedding) -> int:
    with suppress(InputError):  # it holds no ids
        ids = spelled_like(nodes.ids, as_ids(cells[:SAMPLE_ROWS], what=column), column)
        return int((nodes._index.lookup.find(ids.unique()) >= 0).sum())
    return 0


def _typed(cells: pa.Array, decimal: str | None, sep: str, what: str, column: str, ids: pd.Index) -> pa.Array:
    """Numbers or times if all cells are. A few slips must not turn those into categories, nor lists pass for them."""
    given = pc.if_else(pc.is_in(cells, pa.array(_MISSING, cells.type)), None, cells)
    decimal = decimal or _decimal_mark(given, sep, what)
    with suppress(pa.ArrowInvalid):
        if decimal == "." or not pc.any(pc.match_substring(given, ".")).as_py():
            return pc.replace_substring(given, decimal, ".").cast(pa.float64())
    for kind in (pa.bool_(), pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            return given.cast(kind)
    for pattern, plain, kind, way_out in (
        (_LIKE_A_DATE, r"^\d{4}-\d\d-\d\d", "dates", "Write all as 2024-01-31, or pass"),
        (
            _LIKE_A_NUMBER,
            rf"^[-+]?[0-9]*[{decimal}]?[0-9]+([eE][-+]?[0-9]+)?$",
            "numbers",
            "Mend it, or pass --table-decimal,",
        ),
    ):
        if pc.mean(pc.match_substring_regex(given, pattern)).as_py() > 0.5:
            row = max(pc.index(pc.match_substring_regex(given, plain), False).as_py(), 0)
            raise InputError(
                f"{what} looks like {kind}, but has {cells[row].as_py()!r} for the id {ids[row]!r}. {way_out} "
                f"--category {column} or --tokens {column}."
            )
    if pc.mean(pc.match_substring_regex(given, r"^\[.*\]$|[|;]")).as_py() > 0.25:
        raise InputError(f"{what} looks like lists. Pass --tokens {column}, or else --category {column}.")
    if len(given.unique()) > max(20, 0.5 * len(given)):
        raise InputError(
            f"{what} looks like text, since few of its values recur. Pass --tokens {column}, or else --category "
            f"{column}."
        )
    if doubts := doubtful_spellings(cells.unique().to_pylist(), "value"):
        raise InputError(f"{what}: {doubts[0]} To take the values as they are, pass --category {column}.")
    return cells


def _decimal_mark(cells: pa.Array, sep: str, what: str) -> str:
    """Semicolons go with decimal commas, and so with points between thousands."""
    marked = cells.filter(pc.match_substring_regex(cells, r"^[-+]?[0-9]*[.,][0-9]+$"))
    if sep != ";" or not len(marked):
        return "."
    if not len(telling := marked.filter(pc.invert(pc.match_substring_regex(marked, _MAY_BE_THOUSANDS)))):
        raise InputError(
            f"{what} has {marked[0].as_py()!r}, which may be a fraction or thousands. Pass --table-decimal."
        )
    return "," if "," in telling[0].as_py() else "."
