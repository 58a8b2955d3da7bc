"""What the start of a text file shows of its format."""

import re

from neembed.base.errors import InputError, advice
from neembed.schema.names import find_ends
from neembed.schema.sample import looks_numeric

GML_START = re.compile(r"^[^\S\n]*graph\s*\[|(?<=\")\s+graph\s*\[", re.MULTILINE)
METIS_COUNTS = re.compile(r"\d{1,18} \d{1,18}( [01]{1,3}( \d{1,3})?)?")

_SEEN = 2**14  # characters, below any comments
_SUFFIXES = {".adj": "adjlist", **{f".{name}": name for name in ("adjlist", "gexf", "gml", "graphml", "mtx")}}
_SYNTAX = {
    r"%%?\s*MatrixMarket": "mtx",
    r"(?s)(?=<).*<graphml": "graphml",
    r"(?s)(?=<).*<gexf": "gexf",
    r"\*(network|vertices)\b": "pajek",
    r"p\s+[a-z]+ +\d+ +\d+\s*\n": "dimacs",
    r'(\[\s*)?\{\s*"[^"]*"\s*:|\[\s*\[': "json",
}
_EXPORT = "Export it as GraphML or CSV."
_NOT_READ = {
    r"(<\?xml[^>]*>\s*)?<(!doctype html|html)": "a web page. Download the raw file.",
    r"<\?xml": f"XML that is neither GraphML nor GEXF. {_EXPORT}",
    r'(strict\s+)?(di)?graph(\s+(\w+|"[^"]*"))?\s*\{|nodedef>|dl\s+n\s*=': (
        f"DOT, GDF or UCINET DL. {_EXPORT} If it does list edges, pass format='edgelist'."
    ),
}


def find_format(head: str, name: str, suffix: str, has_columns: bool) -> str:
    """`has_columns` is whether the caller has named some."""
    start, below = (head[re.match(it, head).end() :][:_SEEN] for it in (r"\s*", r"(?:\s*+(?:[#%]|c\b).*+)*+\s*"))  # type: ignore[union-attr]
    for pattern, kind in _SYNTAX.items():
        if any(re.match(pattern, text, re.IGNORECASE) for text in (start, below)):
            return kind
    for pattern, what in _NOT_READ.items():
        if re.match(pattern, start, re.IGNORECASE):
            raise InputError(f"{name} is {what}")
    if GML_START.search(below) and re.search(r"\b(node|edge)\s*\[", below):
        return "gml"
    if suffix in _SUFFIXES or has_columns:
        return _SUFFIXES.get(suffix, "edgelist")
    if suffix == ".sif":
        return "sif" if _is_sif(start) else "edgelist"
    rows = [line.split() for line in below.split("\n") if not line.startswith("%")]
    is_named, is_cut = suffix in (".graph", ".metis"), len(below) == _SEEN
    if not _fit_metis(rows[:-1] if is_cut else rows, is_cut, is_named):
        return "edgelist"
    if is_named or len({*map(len, rows[:-1])} - {0}) > 1:
        return "metis"
    readings = ("If they are", {"format": "metis"}), ("If each is an edge", {"format": "edgelist"})
    raise InputError(f"{name}: its rows may be METIS's counts and lists. {advice(*readings)}")


def metis_layout(counts: list[str]) -> tuple[int, int]:
    """How many numbers on a line describe its node, and how many each neighbour."""
    has_size, has_weights, has_edge_weights = map(int, "".join(counts[2:3]).zfill(3))
    return has_size + has_weights * int("".join(counts[3:4]) or 1), 1 + has_edge_weights


def _is_sif(text: str) -> bool:
    """Tables with a header, and plain lists of edges, are given its suffix too."""
    rows = (line.split("\t" if "\t" in text else None) for line in text.split("\n"))
    row = next((row for row in rows if len(row) > 1 and not row[0].startswith("#")), [])
    is_table = len(row) < 3 or find_ends(row) or "INTERACTION_TYPE" in row
    return not (is_table or (looks_numeric(row[2]) and not looks_numeric(row[0])))


def _fit_metis(lines: list[list[str]], is_cut: bool, is_named: bool) -> bool:
    """Line i lists j where line j lists i. Lists of one length pass for a table, so their counts must hold too."""
    counts, *rows = lines or [[]]
    if not METIS_COUNTS.fullmatch(" ".join(counts)):
        return False
    size, declared, (skipped, step) = int(counts[0]), int(counts[1]), metis_layout(counts)
    lists = {str(node): set(row[skipped::step]) for node, row in enumerate(rows, 1)}
    agree = [node in lists[other] for node, others in lists.items() for other in others if lists.get(other)]
    if any(rows[size:]) or not all(agree):
        return False
    if len({len(row) for row in rows if row}) > 1:
        return len(agree) > 1 or is_named
    arcs = sum(map(len, lists.values()))
    return bool(agree) and (arcs <= 2 * declared if is_cut and len(rows) < size else arcs == len(agree) == 2 * declared)
