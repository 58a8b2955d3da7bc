"""The edges in files: find them, tell each one's format, and call its reader."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from neembed.base.edges import DoubtfulRow, EdgeInput, Edges, Remark
from neembed.base.errors import InputError
from neembed.base.options import SPACES, Options
from neembed.base.pieces import counted
from neembed.io.credentials import public_name
from neembed.io.graphs.adjacency_list import read_adjacency_list, read_sif
from neembed.io.graphs.formats import find_format
from neembed.io.graphs.markup import read_gexf, read_gml, read_graphml
from neembed.io.graphs.matrix_market import read_matrix_market
from neembed.io.graphs.matrix_text import read_text_matrix
from neembed.io.graphs.networkx_lists import has_attributes, read_attribute_list
from neembed.io.graphs.node_link import read_json
from neembed.io.graphs.numbered import read_dimacs, read_metis
from neembed.io.graphs.pajek import read_pajek
from neembed.io.sources import Source, decode, find_sources, open_bytes
from neembed.io.tables.columnar import ParquetTable
from neembed.io.tables.delimited import DelimitedTable, EmptyTable
from neembed.io.tables.edges import read_edges
from neembed.io.tables.lines import Text
from neembed.schema.ends import is_matrix
from neembed.schema.names import is_total

MAX_LIST_LINE = 1 << 28

_WITH_ATTRIBUTES = {"graphml": read_graphml, "gml": read_gml, "gexf": read_gexf, "json": read_json}
_WITHOUT_COLUMNS = {
    "adjlist": read_adjacency_list,
    "sif": read_sif,
    "mtx": read_matrix_market,
    "pajek": read_pajek,
    "metis": read_metis,
    "dimacs": read_dimacs,
}
_KONECT = re.compile(r"%[ \t]*(sym|asym|bip)([ \t]+[a-z]+)*\s*\n")
_MAX_HEADER_BYTES = 2**16


def is_path(data: object) -> bool:
    """Or a list of paths."""
    paths = data if isinstance(data, list | tuple) and data else [data]
    return all(isinstance(path, str | os.PathLike) for path in paths)


def edges_in_files(path: Any, options: Options, storage_options: dict[str, Any] | None, on_workers: bool) -> EdgeInput:
    paths = list(path) if isinstance(path, list | tuple) and path else [path]
    name = ", ".join(public_name(it) for it in paths[:3] if is_path(it)) + " and more" * (len(paths) > 3)

    def parts(_compute: Any) -> list[tuple[Source, list[str] | None]]:
        files = [file for it in paths for file in find_sources(it, storage_options)]
        if on_workers and any("local" in it.filesystem.protocol and not os.path.isfile(it.path) for it in files):
            raise InputError(f"{name} is a pipe or a device, which no worker can read. Save it as a file first.")
        # Neo4j keeps a header in a file of its own, which is listed first.
        headers = [it for it in files if "head" in os.path.basename(it.path).lower()][:1] or files[:1]
        names = _lone_header(headers[0], options) if len(files) > 1 else None
        return [(file, names) for file in files if not (names and file is headers[0])]

    return EdgeInput(name, parts, partial(_read_file, options))


def _lone_header(file: Source, options: Options) -> list[str] | None:
    if not 0 < file.filesystem.size(file.path) < _MAX_HEADER_BYTES:
        return None
    with open_bytes(file) as opened:
        if opened.is_parquet:
            return None
        with decode(opened.stream, file.name, options.encoding) as stream:
            text = Text(stream, file.name)
            return DelimitedTable(text, options).top.names if re.fullmatch(r"\s*[^#%\n]+\s*", text.head) else None


def _read_file(options: Options, part: tuple[Source, list[str] | None]) -> Iterator[Any]:
    file, names = part
    with open_bytes(file) as opened:
        if not opened.stream.peek(1):
            yield Remark(f"{file.name} is empty.")
        elif options.format == "parquet" or (options.format in (None, "triples") and opened.is_parquet):
            if (table := ParquetTable(opened.stream, file)).sample[0].cells:
                yield from read_edges(table, options)
        else:
            with decode(opened.stream, file.name, options.encoding) as stream:
                try:
                    yield from _read_text(Text(stream, file.name), opened.suffix, options, names)
                except EmptyTable as error:
                    yield Remark(str(error))


def _read_text(text: Text, suffix: str, options: Options, names: list[str] | None) -> Iterator[Any]:
    has_ends = options.source is not None or options.target is not None
    kind = options.format or find_format(text.head, text.name, suffix, has_ends)
    _refuse_idle_options(options, kind, text.name)
    if kind in _WITHOUT_COLUMNS or kind == "matrix":
        text.max_line = MAX_LIST_LINE
    if reader := (_WITH_ATTRIBUTES | _WITHOUT_COLUMNS).get(kind):
        yield Remark(f"Read as {kind}.")
        yield from reader(text, options)
    elif has_attributes(text.head) and not has_ends:
        yield from read_attribute_list(text, options)
    elif konect := _KONECT.match(text.head):
        yield from _read_konect(text, konect[1], options)
    else:
        table = DelimitedTable(text, options, names)
        if not table.first_rows:
            raise EmptyTable(f"{text.name} has a header but no rows. If it heads other files, list it first.")
        if kind == "matrix" or (kind == "edgelist" and not has_ends and is_matrix(table.sample)):
            _refuse_idle_options(options, "matrix", text.name)
            yield from read_text_matrix(table, options)
        else:
            yield from _read_delimited(table, options)


def _read_delimited(table: DelimitedTable, options: Options) -> Iterator[Any]:
    name, top, rows = table.sample.place, table.top, 0
    first = last = tuple[str, ...]()
    for piece in read_edges(table, options):
        if isinstance(piece, Edges):
            first, last = first or _ends_at(piece, 0), _ends_at(piece, -1)
            rows += len(piece.sources)
        yield piece
    if top.doubt:
        cells = tuple(filter(None, table.first_rows[0].cells))
        yield DoubtfulRow(cells if all(map(str.isdecimal, cells)) else first, rows - 1, top.doubt)
    for id in filter(is_total, last if options.id_type is None else ()):
        problem = f"{name}: its last row has {id!r}. If it holds totals, remove that row."
        yield DoubtfulRow((id,), rows - 1, f"{problem} If it is an edge, pass id_type='string'.")
    if top.header and top.header.line > 1:
        yield Remark(f"The header is on line {top.header.line}.")
    if table.skipped:
        count = counted(len(table.skipped), "line")
        yield Remark(f"Skipped {count} of comment or header among the edges, from line {min(table.skipped)}.")


def _ends_at(edges: Edges, row: int) -> tuple[str, ...]:
    return str(edges.sources[row]), str(edges.targets[row])


def _read_konect(text: Text, kind: str, options: Options) -> Iterator[Any]:
    """Its columns are the ends, a weight and a time, and its first line says what the graph is."""
    table = DelimitedTable(text, replace(options, sep=options.sep or SPACES, header=options.header or False))
    columns = dict(zip(("source", "target", "weight", "time"), range(table.sample.width), strict=False))
    given: dict[str, Any] = {
        role: at for role, at in columns.items() if getattr(options, role) == getattr(Options, role)
    }
    if options.bipartite == "auto":
        given["bipartite"] = kind == "bip"
    for piece in read_edges(table, replace(options, **given)):
        yield piece._replace(two_way=False) if kind == "asym" and isinstance(piece, Edges) else piece


def _refuse_idle_options(options: Options, kind: str, name: str) -> None:
    """An option that a format cannot follow is an error, not something to pass over."""
    if kind in ("edgelist", "triples"):
        return
    if options.types is not None and not options.adds:
        raise InputError(f"{name} has the format {kind!r}, but a relation is a table. Save it as CSV or Parquet.")
    allowed = {"json": options.chosen}.get(kind, ("weight", "relation", "time") * (kind in _WITH_ATTRIBUTES))
    idle = [role for role in options.chosen if role not in allowed]
    if idle := idle + ["bipartite"] * (options.bipartite is True and kind not in ("mtx", "matrix", "adjlist")):
        raise InputError(f"{name} has the format {kind!r}, which has no columns. Drop {idle[0]}=.")
