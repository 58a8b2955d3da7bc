"""`read_graph`: find the files, tell each one's format, and call its reader."""

import os
import re
from collections.abc import Iterable
from typing import Any, TextIO

from neembed.base.errors import InputError
from neembed.graph.builder import Builder
from neembed.graph.graph import Graph
from neembed.graph.options import Options
from neembed.io.graphs.adjacency_list import MAX_ADJACENCY_LINE, read_adjacency_list
from neembed.io.graphs.delimited import read_delimited
from neembed.io.graphs.lines import MAX_LINE, read_blocks, split_preamble
from neembed.io.graphs.markup import is_gml, read_gml, read_graphml
from neembed.io.graphs.matrix_market import has_banner, read_matrix_market
from neembed.io.graphs.networkx_lists import has_attributes, read_attribute_list
from neembed.io.graphs.pajek import read_pajek
from neembed.io.graphs.parquet import read_parquet
from neembed.io.sources import Opened, Source, decode, find_sources, open_bytes, public_name

_SUFFIXES = {
    ".adj": "adjlist",
    ".adjlist": "adjlist",
    ".gml": "gml",
    ".graphml": "graphml",
    ".mtx": "mtx",
    ".parquet": "parquet",
}
_START = 1 << 14  # bytes in which a format shows itself
_OTHER_FORMATS = {
    r"<\?xml[^>]*>\s*(<!--.*?-->\s*)*<gexf|<gexf": "GEXF. Export it as GraphML or CSV",
    r"(<\?xml[^>]*>\s*)?<(!doctype html|html)": "a web page. Download the raw file",
    r"<\?xml": "XML, but not GraphML. Export it as GraphML or CSV",
    r'(\[\s*)?\{\s*"[^"]*"\s*:|\[\s*\[': "JSON. Load it in Python, and call Graph.from_edges or Graph.from_networkx",
    r'(strict\s+)?(di)?graph(\s+(\w+|"[^"]*"))?\s*\{': "Graphviz DOT. Export it as GraphML or CSV",
    r"nodedef>": "GDF. Export it as GraphML or CSV",
    r"dl\s+n\s*=": "UCINET DL. Export it as Pajek or CSV",
    r"(c\b[^\n]*\n)*p (edge|sp|col|max|min) \d+ \d+": "DIMACS. Keep only the ids and weights of its edge lines",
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
) -> Graph:
    """Read a graph from a file, a glob, a folder or an fsspec URL, compressed or not.

    `None` means "as the file shows". Where a file can be read in two ways, an `InputError` names the option that
    settles it. The options from `source` to `id_type` are those of `Graph.from_edges`.

    Args:
        directed: By default, a graph is undirected unless its format's own syntax says otherwise.
        format: `"edgelist"`, `"adjlist"`, `"parquet"`, `"mtx"`, `"pajek"`, `"graphml"` or `"gml"`.
        sep: The character between fields. `" "` stands for any run of spaces and tabs.
        header: Whether the file names its columns.
        decimal: The decimal mark of the weights, `"."` or `","`.
        encoding: The encoding of a text file.
        storage_options: Passed to the fsspec file system of a URL.
    """
    options = Options(
        *(source, target, weight, directed, nodes, bipartite, count_repeats, min_weight, id_type),
        *(format, sep, header, decimal, encoding),
    )
    files = find_sources(path, storage_options)
    builder = Builder(options, public_name(path))
    for file in files:
        with open_bytes(file) as opened:
            _read_file(builder, opened, file)
    return Graph(builder.finish())


def _read_file(builder: Builder, opened: Opened, file: Source) -> None:
    options = builder.options
    start = opened.stream.peek(_START)[:_START]
    kind = options.format or ("parquet" if re.match(rb"PAR1[\x00-\x1f]", start) else _SUFFIXES.get(opened.suffix))
    if not start:
        builder.remark(f"{file.name} is empty.")
    elif kind == "parquet":
        read_parquet(builder, opened.stream, file)
    else:
        with decode(opened.stream, file.name, options.encoding) as text:
            if options.format is None:
                kind = (
                    _kind_of_text(start.decode(options.encoding, "ignore").lstrip("\ufeff \t\r\n"), file.name) or kind
                )
            _read_text(builder, text, kind, file.name)


def _kind_of_text(start: str, name: str) -> str | None:
    if start.startswith("<") and "<graphml" in start:
        return "graphml"
    if re.match(r"([%#][^\r\n]*+\s++)*+\*(network|vertices)\b", start, re.IGNORECASE):
        return "pajek"
    for pattern, what in _OTHER_FORMATS.items():
        if re.match(pattern, start, re.IGNORECASE | re.DOTALL):
            raise InputError(f"{name} is {what}. If it does list edges, pass format='edgelist'.")
    return "gml" if is_gml(start.replace("\r", "\n")) else None


def _read_text(builder: Builder, text: TextIO, kind: str | None, name: str) -> None:
    if kind in ("graphml", "gml"):
        _refuse_columns(builder.options, kind, name)
        return (read_graphml if kind == "graphml" else read_gml)(builder, text.read(), name)
    blocks = read_blocks(text, name, MAX_ADJACENCY_LINE if kind in ("adjlist", "pajek") else MAX_LINE)
    comments, head = split_preamble(blocks)
    if not head.text:
        hint = "only comments. If lines that start with # are edges, put a header above them"
        return builder.remark(f"{name} has {hint if comments else 'only empty lines'}.")
    if kind == "mtx" or (kind is None and has_banner(comments)):
        _refuse_columns(builder.options, "mtx", name)
        read_matrix_market(builder, comments, head, blocks, name)
    elif kind == "pajek" or (kind is None and re.match(r"\s*\*(network|vertices)\b", head.text, re.IGNORECASE)):
        _refuse_columns(builder.options, "pajek", name)
        read_pajek(builder, head, blocks, name)
    elif kind == "adjlist":
        _refuse_columns(builder.options, kind, name)
        read_adjacency_list(builder, head, blocks, name)
    elif has_attributes(head) and builder.options.source is None and builder.options.target is None:
        read_attribute_list(builder, head, blocks, name)
    else:
        read_delimited(builder, comments, head, blocks, name)


def _refuse_columns(options: Options, kind: str, name: str) -> None:
    """An option that a format cannot follow is an error, not something to pass over."""
    given = [option for option in ("source", "target") if getattr(options, option) is not None]
    if kind not in ("graphml", "gml") and options.weight not in (None, "auto"):
        given.append("weight")
    if options.bipartite and kind in ("graphml", "gml", "pajek"):
        given.append("bipartite")
    if given:
        raise InputError(f"{name} has the format {kind!r}, which has no columns. Drop {given[0]}=.")
