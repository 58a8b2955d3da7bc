"""`neembed embed`. A model in `MODELS` gets a flag for each of its parameters."""

import re
from contextlib import closing
from typing import Any

import click

from neembed.base.errors import InputError
from neembed.cli.fitting import check_fit_flags, fit, fit_flags, validation_flag
from neembed.cli.flags import flag_of, flags_of, optional_parameters
from neembed.cli.graphs import METAPATH_FLAG
from neembed.cli.reading import graph_argument, load_and_describe, reading_flags
from neembed.cli.run import Run, RunCommand, output_flags
from neembed.corpus.sequence_files import read_sequences
from neembed.embedding import check_export
from neembed.embedding.exports import require_shared_place
from neembed.embedding.refining import MAX_DIM, require_refinable
from neembed.graph import read_graph
from neembed.io.suffixes import is_parquet_file
from neembed.models import LINE, ComplEx, DeepWalk, MetaPath2Vec, Node2Vec, QuickWalk, Word2Vec
from neembed.models.base import Model
from neembed.models.parameters import OUR_NAMES, checked

_KINDS = QuickWalk, DeepWalk, Node2Vec, MetaPath2Vec, LINE, Word2Vec, ComplEx
MODELS = {kind.__name__.lower(): kind for kind in _KINDS}
_PARAMETERS = dict.fromkeys(name for kind in MODELS.values() for name in optional_parameters(kind))
# QuickWalk ends with refine, whose new space has neither old vectors nor context vectors.
_NOT_FOR_QUICKWALK = ("init", "freeze", "keep_missing", "keep_context")
_IMPLIED = {"p": "node2vec", "q": "node2vec", "metapaths": "metapath2vec"}
_IMPLIED |= dict.fromkeys((*_NOT_FOR_QUICKWALK, "refine"), "deepwalk")


class _Embed(RunCommand):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            if ours := OUR_NAMES.get(error.option_name.lstrip("-").replace("-", "_")):
                raise click.UsageError(f"No such option {error.option_name}. Use {flag_of(ours)}.", ctx) from None
            raise


@click.command(cls=_Embed)
@graph_argument
@output_flags()
@click.option(
    "--model",
    type=click.Choice(list(MODELS), case_sensitive=False),
    help="[quickwalk; deepwalk with --init, --keep-context or --refine; node2vec with --p or --q; metapath2vec with "
    "--metapath]",
)
@fit_flags
@validation_flag
@flags_of(
    Model.fit,
    "init",
    "freeze",
    keep_missing="Keep the ids of --init that INPUT lacks.",
    keep_context="Also write, beside OUTPUT, the second vector that training gives each node as a neighbour.",
)
@click.option("--smooth", is_flag=True, help="Blend each vector with its neighbours' afterwards.")
@click.option("--refine", is_flag=True, help="Refine the vectors afterwards, as neembed refine does.")
@flags_of(
    list(MODELS.values()),
    *_PARAMETERS,
    metapaths=METAPATH_FLAG,
    sequence_vectors="Also write a vector for each sequence, beside OUTPUT.",
)
@reading_flags
@flags_of(read_sequences, column="word2vec: The list column of a Parquet INPUT.")
def embed(run: Run, path: str | None, output: str) -> None:
    """Train a vector for each node of the graph INPUT, or with --model word2vec for each token of its lines."""
    run.require("init", "the vectors to start from", by=("freeze", "keep_missing"))
    model, why = _choose_model(run)
    places = {"embedding_": output}
    if "sequence_vectors" in run.flags:
        places["sequence_embedding_"] = _beside(output, "sequences")
    if "keep_context" in run.flags:
        places["context_embedding_"] = _beside(output, "context")
    for place in places.values():
        check_export(place, **run.writing)
    check_fit_flags(run, output)
    afterwards = _methods_afterwards(run, model)
    gather = is_parquet_file(output)  # a folder is written by the workers
    if run.client and not gather:
        require_shared_place(run.client, output, run.storage_options)

    data = _read(run, path, is_graph=not isinstance(model, Word2Vec))
    run.say(f"Training {type(model).__name__}{why}.")
    fit(run, model, data, gather)
    embeddings = {place: run.hold(getattr(model, name)) for name, place in places.items()}
    for method in afterwards:
        with closing(embeddings[output]) as before:
            embeddings[output] = getattr(before, method)(data)
    run.export(embeddings)


def _choose_model(run: Run) -> tuple[Model, str]:
    """The model, and the reason if a flag implied it. It is checked now, before a large input is read."""
    name, why, parameters = run.flags.get("model", "quickwalk"), "", run.given(*_PARAMETERS)
    if "model" not in run.flags and (cause := next(iter(run.given(*_IMPLIED)), None)):
        name, why = _IMPLIED[cause], f" (for {flag_of(cause)})"
    if name == "quickwalk" and (refused := next(iter(run.given(*_NOT_FOR_QUICKWALK)), None)):
        raise InputError(f"quickwalk makes a new space, so it does not take {flag_of(refused)}. Use --model deepwalk.")
    for parameter in parameters:
        takers = [choice for choice, kind in MODELS.items() if parameter in optional_parameters(kind)]
        if name not in takers:
            way_out = f"It is for --model {' or '.join(takers)}."
            raise InputError(f"{name}{why} does not take {flag_of(parameter)}. {way_out}")
    model = MODELS[name](**parameters)
    checked(model.get_params())
    if name == "quickwalk" and model.dim > MAX_DIM:
        raise InputError(f"quickwalk takes a --dim of up to {MAX_DIM:,}. Lower it, or use --model deepwalk.")
    return model, why


def _methods_afterwards(run: Run, model: Model) -> list[str]:
    """Those of the embedding that are to follow the fit."""
    methods = list(run.given("refine", "smooth"))
    if methods and (isinstance(model, Word2Vec) or "freeze" in run.flags):
        raise InputError(
            f"--{methods[0]} needs a graph, and changes every vector. It can't go with word2vec or --freeze."
        )
    if methods and "keep_context" in run.flags:
        raise InputError(f"After --{methods[0]}, the vectors no longer fit those of --keep-context.")
    if "refine" in methods:
        if "init" in run.flags:
            raise InputError("--refine makes a new space, so it can't go with --init. Leave one of them out.")
        require_refinable(model.dim)
    return methods


def _beside(output: str, suffix: str) -> str:
    return re.sub(r"(?i)(\.parquet)?/*$", rf"-{suffix}\1", output, count=1)


def _read(run: Run, path: str | None, is_graph: bool) -> Any:
    for_graphs, for_sequences = (
        run.keywords_for(read_graph) | run.given("relations", "select"),
        run.keywords_for(read_sequences),
    )
    if is_graph and (wrong := for_sequences.keys() - for_graphs):
        raise InputError(f"{flag_of(min(wrong))} is for --model word2vec, not for a graph.")
    if not is_graph and (wrong := for_graphs.keys() - for_sequences):
        raise InputError(f"{flag_of(min(wrong))} is for graphs, but word2vec reads sequences.")
    return load_and_describe(run, path) if is_graph or path is None else read_sequences(path, **for_sequences)
