"""What the commands that train share."""

import logging
import os
from typing import Any

import click

from neembed.base.errors import InputError
from neembed.cli.flags import flags_of, stacked
from neembed.cli.reading import load_pairs
from neembed.cli.run import Run, quiet_flag, scheduler_flag
from neembed.models.base import Model

fit_flags = stacked(
    quiet_flag,
    scheduler_flag,
    click.option("--no-gather", is_flag=True, help="With --scheduler, have the workers read the graph, and keep it."),
    flags_of(
        Model.fit,
        checkpoint="Save progress in this folder, and go on from it.",
        checkpoint_every="The fewest seconds between saves.",
    ),
)
validation_flag = click.option(
    "--validation", metavar="FILE", help="Held-out edges, to print their AUC for each tenth of the fit."
)


def check_fit_flags(run: Run, output: str | None) -> None:
    run.require("scheduler", "the cluster to keep the graph on", by=("no_gather",))
    run.require("checkpoint", "the folder to save in", by=("checkpoint_every",))
    checkpoint = run.flags.get("checkpoint")
    if checkpoint and output and (os.path.abspath(checkpoint) + os.sep).startswith(os.path.abspath(output) + os.sep):
        raise InputError(f"--checkpoint is, or is inside, the output {output}. Give it a folder of its own.")


def fit(run: Run, model: Model, data: Any, gather: bool, **more: Any) -> None:
    keywords = run.keywords_for(Model.fit) | more
    if "validation" in keywords:
        keywords["validation"] = load_pairs(run, keywords["validation"], data)
    logger, handler = logging.getLogger("neembed"), logging.StreamHandler()
    if "quiet" in run.flags:
        keywords["progress"] = False
    else:  # with no progress bar, a fit sends its notes to the log
        logger.setLevel(logging.INFO)
        logger.addHandler(handler)
    try:
        model.fit(data, client=run.client, gather=gather, **keywords)
    finally:
        logger.removeHandler(handler)
    if "validation" in keywords:
        history = model.history_
        tenths = -(-10 * history["pairs"].cumsum() // max(1, history["pairs"].sum()))
        scores = history["validation_auc"].groupby(tenths).last()
        click.echo(f"Validation AUC, as training went on: {' '.join(f'{auc:.3f}' for auc in scores)}", err=True)
