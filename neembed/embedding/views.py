"""How an embedding shows itself, in a terminal and in a notebook."""

from typing import Any

import numpy as np
import pyarrow as pa

from neembed.base import html


def as_text(ids: pa.Array, trained: np.ndarray, dim: int, place: str) -> str:
    facts = [_counted(ids), f"dim={dim}"]
    if untrained := len(ids) - np.count_nonzero(trained):
        facts.append(f"{untrained:,} untrained")
    if place != "in memory":
        facts.append(place)
    return f"<Embedding: {', '.join(facts)}>"


def as_html(ids: pa.Array, trained: np.ndarray, dim: int, place: str, parameters: dict[str, Any]) -> str:
    """It reads no vector, so it is quick and cannot fail, wherever they are."""
    rows = {
        "Vectors": f"{len(ids):,} \N{MULTIPLICATION SIGN} {dim:,} float32, {place}",
        "Trained": f"{np.count_nonzero(trained):,} of {len(ids):,}",
        **html.ids_row(ids[: html.SHOWN_IDS].to_pylist(), len(ids), _kind(ids)),
    }
    if "model" in parameters:
        rows["Model"] = html.verbatim([str(parameters["model"])])
    return html.table("Embedding", rows)


def _counted(ids: pa.Array) -> str:
    return f"{len(ids):,} {_kind(ids)} ids"


def _kind(ids: pa.Array) -> str:
    return "integer" if ids.type == pa.int64() else "string"
