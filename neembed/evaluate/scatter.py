"""A picture of an embedding."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from neembed.base import checks
from neembed.base.errors import InputError
from neembed.base.pieces import counted
from neembed.embedding import Embedding, contents_of
from neembed.evaluate.drawing import add_legend, check_axes, name_points, new_axes
from neembed.evaluate.labels import Labelled, match_labels
from neembed.evaluate.projection import project
from neembed.graph.nodes import NodeIndex
from neembed.table.search import unit_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_POINTS = {"pca": 20_000, "tsne": 5_000}
_MAX_NAMED = 50
_NO_LABEL = -1
# Few colours can be told apart, so labels differ in shape too. Greys are kept for nodes without a style of their own.
_COLOURS = [f"tab:{name}" for name in ("blue", "orange", "green", "red", "purple", "brown", "pink", "olive", "cyan")]
_STYLES = [{"color": colour, "marker": marker} for marker in "o^sPv*" for colour in (*_COLOURS, "black")]


def plot(e: Embedding, labels: Any = None, *, method: str = "pca", ax: "Axes | None" = None) -> "Axes":
    """Draw the trained nodes in two dimensions, and return the axes.

    labels: a mapping or Series from an id to a label or a list of labels, to colour the nodes by. By default,
        the nodes of a typed or bipartite graph are coloured by type. The 60 commonest labels get colours, and more
        that are all numbers get a colour scale.
    method: "pca" or "tsne". They draw at most 20,000 and 5,000 nodes: a sample that is the same each time.
    ax: Matplotlib axes to draw on. By default, those of a new figure.
    """
    contents = contents_of(e)
    method = checks.choice("method", method, tuple(_MAX_POINTS))
    check_axes(ax)
    labelled = _types(contents.nodes) if labels is None else match_labels(contents, labels)
    codes = _main_labels(len(e), labelled)
    rows = _sample(e.trained, codes, _MAX_POINTS[method])
    points, axis_names = project(unit_rows(contents.take(rows), np.float64), method)

    is_new = ax is None
    ax = new_axes(6.5, 5.5) if ax is None else ax
    legend_width = _draw_points(ax, points, codes[rows], labelled)
    if is_new:
        ax.figure.set_figwidth(6.5 + legend_width)  # type: ignore[union-attr]
    ax.set(xlabel=axis_names[0], ylabel=axis_names[1], xticks=[], yticks=[], title=_title(e, len(rows)))
    if len(rows) <= _MAX_NAMED:
        ax.margins(0.1)
        name_points(ax, points, [str(id) for id in e.ids[rows]])
    return ax


def _types(nodes: NodeIndex) -> Labelled | None:
    rows = np.flatnonzero(nodes.codes >= 0)
    found, codes = np.unique(nodes.codes[rows], return_inverse=True)
    if len(found) < 2:
        return None
    names = [nodes.types[code] for code in found]
    return Labelled(rows, names, csr_array((np.ones(len(rows), bool), (np.arange(len(rows)), codes))))


def _main_labels(count: int, labelled: Labelled | None) -> np.ndarray:
    """For each node, the commonest of its labels."""
    codes = np.full(count, _NO_LABEL)
    if labelled is not None:
        table = labelled.table
        common_first = np.argsort(-table.sum(axis=0), kind="stable")
        places = np.argsort(common_first)[table.indices]
        codes[labelled.rows] = common_first[np.minimum.reduceat(places, table.indptr[:-1])]
    return codes


def _sample(trained: np.ndarray, codes: np.ndarray, most: int) -> np.ndarray:
    """Labelled nodes go first, or a few of them among millions would all be missed."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(trained))
    if len(rows) == 0:
        raise InputError("The embedding has no trained node, so there is nothing to draw.")
    has_label = codes[rows] != _NO_LABEL
    return np.sort(np.concatenate([rows[has_label], rows[~has_label]])[:most])


def _draw_points(ax: "Axes", points: np.ndarray, codes: np.ndarray, labelled: Labelled | None) -> float:
    """Returns the width in inches that the key to the colours takes."""
    size = float(np.clip(1800 / len(points) ** 0.6, 5, 45))

    def draw(chosen: np.ndarray, marker: str = "o", **style: Any) -> Any:
        area = size * {"o": 1, "s": 0.8, "*": 1.9}.get(marker, 1.2)  # so that all shapes look equally large
        x, y = points[chosen].T
        return ax.scatter(x, y, s=area, marker=marker, linewidths=0, alpha=0.8, **style)

    if labelled is None:
        draw(codes == _NO_LABEL, color=_COLOURS[0])
        return 0
    has_label = codes != _NO_LABEL
    greys = {} if has_label.all() else {"(no label)": draw(~has_label, color="0.82")}
    numbers = pd.to_numeric(np.array(labelled.names, object), errors="coerce").astype(float)
    is_multi_label = labelled.table.nnz > len(labelled.rows)
    if len(numbers) > len(_STYLES) and np.isfinite(numbers).all() and not is_multi_label:
        ax.figure.colorbar(draw(has_label, c=numbers[codes[has_label]], cmap="viridis"), ax=ax)
        return 1

    sizes = np.bincount(codes[has_label], minlength=len(labelled.names))
    present = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    styled, rest = present[: len(_STYLES)], present[len(_STYLES) :]
    if len(rest):
        greys = {f"({counted(len(rest), 'other label')})": draw(np.isin(codes, rest), color="0.6"), **greys}
    # Large classes are drawn first, so that they hide no small one.
    handles = {code: draw(codes == code, **style) for code, style in zip(styled, _STYLES, strict=False)}
    listed = sorted(handles, key=lambda code: (np.nan_to_num(numbers[code], nan=np.inf), labelled.names[code].lower()))
    return add_legend(
        ax,
        [*(handles[code] for code in listed), *greys.values()],
        [*(labelled.names[code] for code in listed), *greys],
        "Each node's commonest label" if is_multi_label else None,
    )


def _title(e: Embedding, drawn: int) -> str:
    trained = np.count_nonzero(e.trained)
    title = counted(drawn, "node") if drawn == trained else f"A sample of {drawn:,} from {trained:,} nodes"
    return title if trained == len(e) else f"{title} ({len(e) - trained:,} untrained left out)"
