"""Hold out edges, to predict them from the rest."""

import warnings
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from neembed.base import checks
from neembed.base.errors import InputError
from neembed.evaluate.inputs import checked_fraction
from neembed.graph import Graph, require_graph
from neembed.graph.holding_out import hold_out
from neembed.graph.pairs import first_side_first


def split_edges(graph: Graph, fraction: float = 0.1, seed: int = 0) -> tuple[Graph, pd.DataFrame]:
    """A graph to train on, and the random `fraction` of the edges that it lacks, as `source` and `target`.

    The training graph has all the nodes. None loses its last edge to another node, and self loops stay. In a
    bipartite or typed graph, the source is of the type in its relation's first column.
    """
    require_graph(graph, "split_edges")
    wanted = max(1, round(checked_fraction("fraction", fraction) * graph.num_edges))
    rest, *ends = hold_out(graph, wanted, checks.whole_number("seed", seed, 0))
    pairs = first_side_first(graph, *ends)
    if pairs.empty:
        raise InputError("No edge can be held out: each is a self loop or a node's only edge. Use a denser graph.")
    if len(pairs) < wanted:
        message = f"Held out {len(pairs):,} edges, not {wanted:,}: each of the rest is a node's last, or a self loop."
        warnings.warn(message, stacklevel=2)
    return rest, pairs


def split_by_time(edges: pd.DataFrame, time: Any, fraction: float = 0.1) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The earlier rows of a table of edges, and the last `fraction` of them by the column `time`.

    It holds numbers, dates, or text in ISO 8601. Rows with the same time stay together, so the share may differ. The
    later rows may have ids that the earlier ones lack.
    """
    fraction = checked_fraction("fraction", fraction)
    if not isinstance(edges, pd.DataFrame):
        raise InputError(f"split_by_time takes a pandas DataFrame, not a {type(edges).__name__}: a graph has no times.")
    if not isinstance(time, Hashable) or list(edges.columns).count(time) != 1:
        given = repr(time) if isinstance(time, Hashable) else f"a {type(time).__name__}"
        raise InputError(f"time must name one column of {list(edges.columns)}, but it is {given}.")
    times = _in_order(edges[time].reset_index(drop=True), time)
    distinct, firsts = np.unique(np.sort(times), return_index=True)
    if len(distinct) < 2:
        raise InputError(f"The column {time!r} has no two different times, so no row is later than another.")
    nearest = 1 + np.argmin(np.abs(firsts[1:] - (1 - fraction) * len(times)))
    is_later = times >= distinct[nearest]
    if not fraction / 2 <= (share := is_later.mean()) <= 2 * fraction:
        warnings.warn(f"The later rows are {share:.1%} of all, since rows with one time stay together.", stacklevel=2)
    return edges[~is_later], edges[is_later]


def _in_order(column: pd.Series, name: Any) -> np.ndarray:
    """Values that sort as the times do. Text does not, and 03/04/2024 could be March or April."""
    times = column
    if not (pd.api.types.is_numeric_dtype(column) or column.dtype.kind in "mM"):
        text = column.astype("string").str.strip()
        readings = pd.to_numeric(text, errors="coerce"), pd.to_datetime(text, "coerce", utc=True, format="ISO8601")
        times = max(readings, key=pd.Series.count)
    if times.isna().any():
        row = int(np.argmax(times.isna()))
        if pd.isna(column[row]) or column[row] == "":
            raise InputError(f"Row {row + 1:,} of the column {name!r} has no time. Fill it in, or remove that row.")
        raise InputError(
            f"Row {row + 1:,} of the column {name!r} has {column[row]!r}, which is neither a number nor a time such as "
            "2024-03-31 17:00. Mend it, or convert the column with pandas.to_datetime and its format."
        )
    return times.factorize(sort=True)[0]
