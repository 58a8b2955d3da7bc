"""How a model shows itself in a notebook."""

import pandas as pd

from neembed.base import html
from neembed.base.estimator import Estimator


def as_html(model: Estimator) -> str:
    rows = {"Parameters": html.verbatim(f"{name}={value!r}" for name, value in model.get_params().items())}
    rows["Training"] = _training(model.history_) if hasattr(model, "history_") else "Not fitted"
    for title, name in (("Embedding", "embedding_"), ("Sequences", "sequence_embedding_")):
        if hasattr(model, name):
            rows[title] = html.verbatim([repr(getattr(model, name))])
    return html.table(type(model).__name__, rows)


def _training(history: pd.DataFrame) -> str:
    """A line for each order of LINE, whose losses are not comparable."""
    history = history[history["pairs"] > 0]  # an episode without pairs has no loss
    stages = history.groupby("order") if "order" in history else [(None, history)]
    lines = [
        ("" if order is None else f"Order {order}: ")
        + f"{stage['pairs'].sum():,} pairs, last loss {stage['loss'].iloc[-1]:.3f}"
        for order, stage in stages
        if len(stage)
    ]
    return "\n".join(lines) or "Stopped before the first pair"
