"""Matplotlib's axes, and text that shows as it was typed."""

import re
from typing import TYPE_CHECKING, Any

import numpy as np

from neembed.base.errors import InputError
from neembed.base.extras import import_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes

AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}

_LEGEND_ROWS = 22
_LONGEST_TEXT = 60
_NOT_IN_XML = re.compile("[\0-\x1f\ud800-\udfff\ufffe\uffff]")
_CORNERS = ((1, 1), (-1, 1), (1, -1), (-1, -1))


def check_axes(ax: Any) -> None:
    axes = import_extra("matplotlib.axes", "matplotlib", "Plotting")
    if ax is not None and not isinstance(ax, axes.Axes):
        raise InputError(f"ax must be one Matplotlib Axes or None, not this {type(ax).__name__}.")


def new_axes(width: float, height: float) -> "Axes":
    """From pyplot, so that a notebook or `plt.show()` shows them."""
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def add_legend(ax: "Axes", handles: list[Any], names: list[str], title: str | None) -> float:
    """Put a legend to the right of the axes, and return its width in inches."""
    legend = ax.legend(
        handles,
        ["name"] * len(names),  # given here, a name that starts with _ would be dropped
        title=title,
        ncols=-(-len(names) // _LEGEND_ROWS),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        alignment="left",
        frameon=False,
        fontsize=9,
        title_fontsize=9,
        handletextpad=0.2,
        columnspacing=0.8,
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=_one_line(name), **AS_TYPED)
    for handle in legend.legend_handles:
        handle.set(sizes=[36], alpha=1)  # type: ignore[union-attr]
    return legend.get_window_extent().width / ax.figure.dpi


def name_points(ax: "Axes", points: np.ndarray, names: list[str]) -> None:
    """Write each name at the corner of its point where it covers the fewest others."""
    ax.autoscale_view()
    taken: list[Any] = []
    for point, name in zip(points, names, strict=True):
        text = ax.annotate(_one_line(name), point, (0, 0), textcoords="offset points", fontsize=8, **AS_TYPED)
        text.set_in_layout(False)
        options = []
        for right, up in _CORNERS:
            place = {"position": (3 * right, 2 * up), "ha": "left" if right > 0 else "right"}
            place["va"] = "bottom" if up > 0 else "top"
            text.set(**place)
            box = text.get_window_extent()
            sticks_out = box.x0 < ax.bbox.x0 or box.x1 > ax.bbox.x1
            covered = box.count_overlaps(taken) + box.count_contains(ax.transData.transform(points)) / 2
            options.append((covered + 2 * sticks_out, place, box))
        _, place, box = min(options, key=lambda option: option[0])
        text.set(**place)
        taken.append(box)


def _one_line(text: str) -> str:
    text = _NOT_IN_XML.sub(lambda match: ascii(match[0])[1:-1], text)
    half = _LONGEST_TEXT // 2
    return text if len(text) <= _LONGEST_TEXT else f"{text[:half]}…{text[1 - half :]}"
