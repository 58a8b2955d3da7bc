"""Hold out edges, to predict them from the rest."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from neembed.base import checks
from neembed.base.dates import is_month_first, with_month_first
from neembed.base.edges import NO_TIME
from neembed.base.errors import InputError, warn
from neembed.base.ids import BadValue
from neembed.graph import Graph, require_graph
from neembed.graph.holding_out import hold_out
from neembed.graph.pairs import first_side_first
from neembed.io.tables.times import read_times


def split_edges(graph: Graph, fraction: float = 0.1, seed: int = 0) -> tuple[Graph, pd.DataFrame]:
    """A graph to train on, and the random `fraction` of the edges that it lacks, as `source` and `target`.

    The training graph has all the nodes. None loses its last edge to another node, and self loops stay. In a
    bipartite or typed graph, the source is of the type in its relation's first column. A pair is held out with all its
    edges, and has their `relation` and `time` if the graph does.
    """
    require_graph(graph, "split_edges")
    wanted = max(1, round(checks.fraction("fraction", fraction) * graph.num_pairs))
    rest, held = hold_out(graph, wanted, checks.whole_number("seed", seed, 0))
    pairs = first_side_first(held).drop(columns="weight", errors="ignore")
    if pairs.empty:
        raise InputError("No edge can be held out: each is a self loop or a node's only edge. Use a denser graph.")
    if held.num_pairs < wanted:
        warn(f"Held out {held.num_pairs:,} edges, not {wanted:,}: each of the rest is a node's last, or a self loop.")
    return rest, pairs


def split_by_time(
    edges: pd.DataFrame, time: Any, fraction: float = 0.1, *, date_format: str | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The earlier rows of a table of edges, and the last `fraction` of them by the column `time`.

    It holds numbers or dates, as `read_graph` takes them. Rows with the same time stay together, so the share may
    differ. The later rows may have ids that the earlier ones lack.
    """
    fraction = checks.fraction("fraction", fraction)
    if not isinstance(edges, pd.DataFrame):
        raise InputError(f"split_by_time takes a DataFrame, such as graph.to_pandas(), not a {type(edges).__name__}.")
    if not isinstance(time, Hashable) or list(edges.columns).count(time) != 1:
        given = repr(time) if isinstance(time, Hashable) else f"a {type(time).__name__}"
        raise InputError(f"time must name one column of {list(edges.columns)}, but it is {given}.")
    times = _in_order(edges[time].reset_index(drop=True), time, date_format)
    distinct, firsts = np.unique(np.sort(times), return_index=True)
    if len(distinct) < 2:
        raise InputError(f"The column {time!r} has no two different times, so no row is later than another.")
    nearest = 1 + np.argmin(np.abs(firsts[1:] - (1 - fraction) * len(times)))
    is_later = times >= distinct[nearest]
    if not fraction / 2 <= (share := is_later.mean()) <= 2 * fraction:
        warn(f"The later rows are {share:.1%} of all, since rows with one time stay together.")
    return edges[~is_later], edges[is_later]


def _in_order(column: pd.Series, name: Any, date_format: str | None) -> np.ndarray:
    """Values that sort as the times do. Numbers are taken as they are, since they may count anything."""
    numbers = column if column.dtype.kind in "biufm" else pd.to_numeric(column.astype("string"), errors="coerce")
    if numbers.notna().all() and not date_format:
        return numbers.factorize(sort=True)[0]
    try:
        times, orders = read_times(column.dt.total_seconds() if column.dtype.kind == "m" else column, "", date_format)
    except BadValue as error:
        raise InputError(
            f"Row {error.position + 1:,} of the column {name!r} has {column[error.position]!r}, which is neither a "
            "number nor a time such as 2024-03-31 17:00. Mend it, or give its date_format=."
        ) from None
    for row in np.flatnonzero(times == NO_TIME)[:1]:
        raise InputError(f"Row {row + 1:,} of the column {name!r} has no time. Fill it in, or remove that row.")
    return with_month_first(times) if is_month_first(orders, f"The column {name!r}") else times
