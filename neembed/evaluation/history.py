"""A picture of how training went."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from neembed.errors import InputError
from neembed.evaluation.drawing import check_axes, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_MARKED = 30


def plot_history(model: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Draw a fitted model's loss against the pairs trained, with a line for each order of LINE. Returns the axes."""
    history = getattr(model, "history_", None)
    if not isinstance(history, pd.DataFrame) or not {"pairs", "loss"} <= set(history.columns):
        name = type(model).__name__
        raise InputError(f"This {name} has no history_ of pairs and loss. Pass an embedding model, after its fit.")
    check_axes(ax)
    from matplotlib.ticker import EngFormatter

    ax = new_axes(6.5, 4) if ax is None else ax
    name = type(model).__name__
    history = history[history["pairs"] > 0]  # an episode without pairs has no loss
    stages = history.groupby("order") if "order" in history else [(None, history)]
    for order, stage in stages:
        label = name if order is None else f"{name}, order {order}"
        ax.plot(stage["pairs"].cumsum(), stage["loss"], marker="." if len(stage) <= _MOST_MARKED else "", label=label)
    ax.set(xlabel="Pairs trained", ylabel="Mean loss per pair")
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.legend(frameon=False)
    return ax
