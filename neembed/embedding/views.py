"""How an embedding shows itself, in a terminal and in a notebook."""

from html import escape
from typing import Any

import numpy as np
import pyarrow as pa

_SHOWN_IDS = 5
_LONGEST_ID = 40
_LEFT = 'style="text-align: left"'


def as_text(ids: pa.Array, trained: np.ndarray, dim: int, place: str) -> str:
    facts = [_counted(ids), f"dim={dim}"]
    if untrained := len(ids) - np.count_nonzero(trained):
        facts.append(f"{untrained:,} untrained")
    if place != "in memory":
        facts.append(place)
    return f"<Embedding: {', '.join(facts)}>"


def as_html(ids: pa.Array, trained: np.ndarray, dim: int, place: str, parameters: dict[str, Any]) -> str:
    """It reads no vector, so it is quick and cannot fail, wherever they are."""
    first = [_shortened(str(id)) for id in ids[:_SHOWN_IDS].to_pylist()] + ["…"] * (len(ids) > _SHOWN_IDS)
    rows = {
        "Vectors": escape(f"{len(ids):,} \N{MULTIPLICATION SIGN} {dim:,} float32, {place}"),
        "Trained": f"{np.count_nonzero(trained):,} of {len(ids):,}",
        f"Ids ({_kind(ids)})": " ".join(map(_verbatim, first)),
    }
    if "model" in parameters:
        rows["Model"] = _verbatim(str(parameters["model"]))
    body = "".join(f"<tr><th {_LEFT}>{name}</th><td {_LEFT}>{value}</td></tr>" for name, value in rows.items())
    return f'<table><thead><tr><th colspan="2" {_LEFT}>Embedding</th></tr></thead><tbody>{body}</tbody></table>'


def _verbatim(text: str) -> str:
    """Jupyter's MathJax skips <code>, so `$x$` stays as typed."""
    return f'<code style="white-space: pre-wrap">{escape(text)}</code>'


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_ID else f"{text[: _LONGEST_ID - 1]}…"


def _counted(ids: pa.Array) -> str:
    return f"{len(ids):,} {_kind(ids)} ids"


def _kind(ids: pa.Array) -> str:
    return "integer" if ids.type == pa.int64() else "string"
