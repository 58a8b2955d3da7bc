"""What the commands that train share."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from neembed.base.errors import InputError
from neembed.cli.models import given
from neembed.cli.reading import load_like, stacked

if TYPE_CHECKING:
    from neembed.graph import Graph
    from neembed.models.base import Model

fit_options = stacked(
    click.option("--scheduler", metavar="ADDRESS", help="Train on this Dask cluster."),
    click.option("--no-gather", is_flag=True, help="With --scheduler, have the workers read the graph, and keep it."),
    click.option("--checkpoint", metavar="DIR", help="Save progress here, and go on from it."),
    click.option("--checkpoint-every", type=float, metavar="SECONDS", help="Least time between saves. [300]"),
    click.option("--validation", metavar="FILE", help="Held-out edges, to print their AUC for each tenth of the fit."),
)


def check_fit_options(output: str | None, options: dict[str, Any]) -> None:
    if options["no_gather"] and not options["scheduler"]:
        raise InputError("--no-gather needs --scheduler: the cluster to keep the graph on.")
    if options["checkpoint"] is None:
        if options["checkpoint_every"] is not None:
            raise InputError("--checkpoint-every needs --checkpoint: the folder to save in.")
    elif output and (os.path.abspath(options["checkpoint"]) + os.sep).startswith(os.path.abspath(output) + os.sep):
        raise InputError(f"--checkpoint is, or is inside, the output {output}. Give it a folder of its own.")


def load_more_edges(path: str, like: Any, options: dict[str, Any], **more: Any) -> "Graph":
    """Edges for the data `like`, which these flags read. Read as directed, they keep their ends."""
    from neembed.graph import Graph
    from neembed.graph.pairs import NO_NODES

    alone = {"directed": True, "nodes": None, "relation": None}
    return load_like(path, like if isinstance(like, Graph) else NO_NODES, options | alone | more)


def load_pairs(path: str, like: Any, options: dict[str, Any]) -> "Graph":
    """Held-out edges. Their weights count only to leave some out, and only if a flag says so."""
    has_rule = options["weight"] or options["min_weight"] is not None
    return load_more_edges(path, like, options, **({} if has_rule else {"weight": "none"}))


def fit(model: "Model", data: Any, options: dict[str, Any], quiet: bool, **more: Any) -> None:
    shared = given(options, ("checkpoint", "checkpoint_every", "storage_options"))
    validation = load_pairs(options["validation"], data, options) if options["validation"] else None
    model.fit(data, validation=validation, progress=False if quiet else "auto", **shared, **more)
    if validation is not None:
        history = model.history_
        tenths = -(-10 * history["pairs"].cumsum() // max(1, history["pairs"].sum()))
        scores = history["validation_auc"].groupby(tenths).last()
        click.echo(f"Validation AUC, as training went on: {' '.join(f'{auc:.3f}' for auc in scores)}", err=True)


@contextmanager
def notes_shown() -> Iterator[None]:
    """With no progress bar, a fit sends its notes to the log."""
    logger, handler = logging.getLogger("neembed"), logging.StreamHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
