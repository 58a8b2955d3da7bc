"""A picture of how training went."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from neembed.base.errors import InputError
from neembed.evaluate.drawing import check_axes, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_MARKED = 30
_AUC = "Validation AUC"


def plot_history(model: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Draw a fitted model's loss against the pairs trained, or a classifier's against epochs. Returns the axes.

    The AUC of `fit`'s `validation` pairs is drawn too, on an axis of its own.
    """
    history = getattr(model, "history_", None)
    name, columns = type(model).__name__, set(history.columns) if isinstance(history, pd.DataFrame) else set()
    if "loss" not in columns or not columns & {"pairs", "epoch"}:
        raise InputError(f"This {name} has no history_ of its loss. Pass a model that has been fitted.")
    check_axes(ax)
    ax = new_axes(6.5, 4) if ax is None else ax
    (_draw_episodes if "pairs" in columns else _draw_epochs)(ax, name, history)
    right = _auc_axes(ax)
    lines = [line for axes in (ax, right) if axes for line in axes.get_legend_handles_labels()[0]]
    ax.legend(handles=lines, frameon=False, loc="center right" if right else "best")
    return ax


def _auc_axes(ax: "Axes") -> "Axes | None":
    """Those of an earlier call, since fits can be compared only on one scale."""
    twins = ax.get_shared_x_axes().get_siblings(ax)
    return next((it for it in twins if it.get_ylabel() == _AUC and it.bbox.bounds == ax.bbox.bounds), None)


def _draw_validation(ax: "Axes", stage: pd.DataFrame) -> None:
    right, loss = _auc_axes(ax) or ax.twinx(), ax.lines[-1]
    label = f"{loss.get_label()}, validation AUC"
    right.plot(stage["pairs"].cumsum(), stage["validation_auc"], "--", color=loss.get_color(), label=label)
    right.set_ylabel(_AUC)


def _draw_episodes(ax: "Axes", name: str, history: pd.DataFrame) -> None:
    from matplotlib.ticker import EngFormatter

    stages = history.groupby("order") if "order" in history else [(None, history)]
    for order, stage in stages:
        busy = stage[stage["pairs"] > 0]  # an episode without pairs has no loss
        _draw_line(ax, busy["pairs"].cumsum(), busy["loss"], name if order is None else f"{name}, order {order}")
        if "validation_auc" in stage:
            _draw_validation(ax, stage)
    ax.set(xlabel="Pairs trained", ylabel="Mean loss per pair")
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))


def _draw_epochs(ax: "Axes", name: str, history: pd.DataFrame) -> None:
    for column, part in (("loss", "training"), ("validation_loss", "validation")):
        if column in history:
            _draw_line(ax, history["epoch"], history[column], f"{name}, {part}")
    ax.set(xlabel="Epoch", ylabel="Mean loss per node")
    ax.locator_params(axis="x", integer=True)


def _draw_line(ax: "Axes", across: pd.Series, losses: pd.Series, label: str) -> None:
    ax.plot(across, losses, marker="." if len(losses) <= _MAX_MARKED else "", label=label)
