"""`read_graph`: find the files, tell each one's format, and call its reader."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, TextIO

from neembed.base.errors import InputError
from neembed.graph.builder import Builder
from neembed.graph.evidence import clues
from neembed.graph.evidence.clue import first_finding
from neembed.graph.evidence.start import Start
from neembed.graph.graph import Graph
from neembed.graph.options import Options
from neembed.graph.partitioned import build_parts
from neembed.graph.relations import reader_of
from neembed.io.graphs.adjacency_list import MAX_ADJACENCY_LINE, read_adjacency_list
from neembed.io.graphs.delimited import read_delimited
from neembed.io.graphs.gexf import read_gexf
from neembed.io.graphs.lines import MAX_LINE, read_blocks, split_preamble
from neembed.io.graphs.markup import read_gml, read_graphml
from neembed.io.graphs.matrix_market import read_matrix_market
from neembed.io.graphs.networkx_lists import has_attributes, read_attribute_list
from neembed.io.graphs.node_link import read_json
from neembed.io.graphs.numbered import read_dimacs, read_metis
from neembed.io.graphs.pajek import read_pajek
from neembed.io.graphs.parquet import read_parquet
from neembed.io.graphs.sif import read_sif
from neembed.io.sources import Opened, Source, decode, find_sources, open_bytes, public_name

_START = 1 << 14  # bytes in which a format shows itself
_DOCUMENTS = {"graphml": read_graphml, "gml": read_gml, "gexf": read_gexf, "json": read_json}
_LINES = {
    "pajek": read_pajek,
    "adjlist": read_adjacency_list,
    "sif": read_sif,
    "metis": read_metis,
    "dimacs": read_dimacs,
}


def read_graph(
    path: str | os.PathLike[str],
    *,
    source: str | int | None = None,
    target: str | int | None = None,
    weight: str | int | None = "auto",
    directed: bool | None = None,
    nodes: Iterable[int | str] | None = None,
    bipartite: bool = False,
    count_repeats: bool = False,
    min_weight: float | None = None,
    id_type: str | None = None,
    format: str | None = None,
    sep: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
    storage_options: dict[str, Any] | None = None,
    gather: bool = True,
    client: Any = "auto",
) -> Graph:
    """Read a graph from a file, a glob, a folder or an fsspec URL, compressed or not.

    `None` means "as the file shows". Where a file can be read in two ways, an `InputError` names the option that
    settles it. The options from `source` to `id_type`, `gather` and `client` are those of `Graph.from_edges`.

    Args:
        directed: By default, a graph is undirected unless its format's own syntax says otherwise.
        format: `"edgelist"`, `"adjlist"`, `"parquet"`, `"mtx"`, `"pajek"`, `"graphml"`, `"gml"`, `"gexf"`,
            `"json"`, `"sif"`, `"matrix"`, `"metis"` or `"dimacs"`.
        sep: The character between fields. `" "` stands for any run of spaces and tabs.
        header: Whether the file names its columns.
        decimal: The decimal mark of the weights, `"."` or `","`.
        encoding: The encoding of a text file.
        storage_options: Passed to the fsspec file system of a URL.
    """
    options = Options(
        source=source,
        target=target,
        weight=weight,
        directed=directed,
        nodes=nodes,
        bipartite=bipartite,
        count_repeats=count_repeats,
        min_weight=min_weight,
        id_type=id_type,
        format=format,
        sep=sep,
        header=header,
        decimal=decimal,
        encoding=encoding,
    )
    name, read = _reader_of_files(path, storage_options)
    return Graph(*build_parts(partial(Builder.build, options, name, read), gather, client))


@reader_of.register(str)
@reader_of.register(os.PathLike)
def _reader_of_files(path: Any, storage_options: dict[str, Any] | None) -> tuple[str, Callable[[Builder], None]]:
    name = public_name(path) if isinstance(path, str | os.PathLike) else ""

    def read(builder: Builder) -> None:
        files = find_sources(path, storage_options)
        if builder.rows.location and any(
            "local" in it.filesystem.protocol and not os.path.isfile(it.path) for it in files
        ):
            raise InputError(f"{name} is a pipe or a device, which no worker can read. Save it as a file first.")
        builder.read_each(_read_source, files)

    return name, read


def _read_source(builder: Builder, file: Source) -> None:
    with open_bytes(file) as opened:
        _read_file(builder, opened, file)


def _read_file(builder: Builder, opened: Opened, file: Source) -> None:
    options = builder.options
    start = opened.stream.peek(_START)[:_START]
    is_parquet = re.match(rb"PAR1[\x00-\x1f]", start) or opened.suffix == ".parquet"
    if not start:
        builder.remark(f"{file.name} is empty.")
    elif options.format == "parquet" or (options.format is None and is_parquet):
        builder.explain("format", "parquet")
        read_parquet(builder, opened.stream, file)
    else:
        with decode(opened.stream, file.name, options.encoding) as text:
            lines = re.sub(r"\r\n?", "\n", start.decode(options.encoding, "ignore")).lstrip("\ufeff \t\n")
            has_columns = options.source is not None or options.target is not None
            _read_text(builder, text, Start(file.name, lines, opened.suffix, has_columns))


def _find_format(builder: Builder, start: Start) -> str:
    kind = builder.options.format
    if kind is None:
        finding = first_finding(clues.FORMAT, start).accepted()
        builder.note("format", finding, kind := finding.verdict)
    _refuse_columns(builder.options, kind, start.place)
    return kind


def _read_text(builder: Builder, text: TextIO, start: Start) -> None:
    options, name = builder.options, start.place
    is_hidden = start.is_all_comments and first_finding(clues.FORMAT, start).clue is clues.FORMAT[-1]
    kind = None if is_hidden and options.format is None else _find_format(builder, start)
    if kind in _DOCUMENTS:
        return _DOCUMENTS[kind](builder, text.read(), name)
    blocks = read_blocks(text, name, MAX_ADJACENCY_LINE if kind in _LINES or kind == "matrix" else MAX_LINE)
    comments, head = split_preamble(blocks)
    if not head.text:
        hint = "only comments. If lines that start with # are edges, put a header above them"
        return builder.remark(f"{name} has {hint if comments else 'only empty lines'}.")
    kind = kind or _find_format(builder, replace(start, text=head.text[:_START].lstrip()))
    if kind in _DOCUMENTS:
        return _DOCUMENTS[kind](builder, "".join(block.text for block in (head, *blocks)), name)
    if kind == "mtx":
        read_matrix_market(builder, comments, head, blocks, name)
    elif kind in _LINES:
        _LINES[kind](builder, head, blocks, name)
    elif has_attributes(head) and options.source is None and options.target is None:
        read_attribute_list(builder, head, blocks, name)
    else:
        read_delimited(builder, comments, head, blocks, name)


def _refuse_columns(options: Options, kind: str, name: str) -> None:
    """An option that a format cannot follow is an error, not something to pass over."""
    if options.is_relation and kind != "edgelist":
        raise InputError(f"{name} has the format {kind!r}, but a relation is a table. Save it as CSV or Parquet.")
    given = [option for option in ("source", "target") if getattr(options, option) is not None and kind != "json"]
    if kind not in _DOCUMENTS and options.weight not in (None, "auto"):
        given.append("weight")
    if options.bipartite and kind not in ("mtx", "matrix", "adjlist"):
        given.append("bipartite")
    if given and kind != "edgelist":
        raise InputError(f"{name} has the format {kind!r}, which has no columns. Drop {given[0]}=.")
