"""`neembed embed`."""

import re
import time
from contextlib import ExitStack, closing
from typing import Any

import click

from neembed.base.errors import InputError
from neembed.cli.fitting import check_fit_options, fit, fit_options, notes_shown
from neembed.cli.models import MODELS, PARAMETERS, flag_of, given, make_model, parameter_options
from neembed.cli.reading import READING_OPTIONS, as_flags, graph_argument, graph_notes, load_graph, reading_options
from neembed.io.credentials import public_name

_SEQUENCE_OPTIONS = ("column", "encoding", "storage_options")


class _Embed(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            from neembed.models.parameters import OUR_NAMES

            if ours := OUR_NAMES.get(error.option_name.lstrip("-").replace("-", "_")):
                raise click.UsageError(f"No such option {error.option_name}. Use {flag_of(ours)}.", ctx) from None
            raise


@click.command(cls=_Embed, short_help="Train vectors, and write them to Parquet.")
@graph_argument
@click.option("-o", "--output", required=True, metavar="OUTPUT", help="A .parquet file, or a folder for many parts.")
@click.option("--overwrite", is_flag=True, help="Replace OUTPUT if it exists.")
@click.option("--quiet", is_flag=True, help="Print only warnings and errors.")
@click.option(
    "--model",
    type=click.Choice(list(MODELS), case_sensitive=False),
    help="[quickwalk; deepwalk with --init, --keep-context or --refine; node2vec with --p or --q; metapath2vec with "
    "--metapath]",
)
@fit_options
@click.option("--init", metavar="EMBEDDING", help="Start from these vectors, and stay in their space.")
@click.option("--freeze", is_flag=True, default=None, help="Keep the vectors from --init exactly as they are.")
@click.option("--keep-missing/--no-keep-missing", default=None, help="Keep the ids of --init that INPUT lacks. [keep]")
@click.option("--keep-context", is_flag=True, default=None, help="Also write the context vectors, beside OUTPUT.")
@click.option("--smooth", is_flag=True, help="Blend each vector with its neighbours' afterwards.")
@click.option(
    "--refine", is_flag=True, default=None, help="Mix each node's first four hops afterwards, in a new space."
)
@parameter_options(*PARAMETERS)
@reading_options
@click.option("--column", metavar="NAME", help="word2vec: the list column of a Parquet INPUT.")
def embed(path: str | None, output: str, overwrite: bool, quiet: bool, **options: Any) -> None:
    """Train a vector for each node of the graph INPUT, or with --model word2vec for each token of its lines."""
    from neembed.embedding import check_export, contents_of
    from neembed.embedding.exports import require_shared_place, to_parquet
    from neembed.embedding.refining import require_refinable
    from neembed.io.suffixes import is_parquet_file

    began = time.perf_counter()
    if options["init"] is None and given(options, ("freeze", "keep_missing")):
        raise InputError("--freeze, --keep-missing and --no-keep-missing need --init: the vectors to start from.")
    model, chosen = make_model(options)
    storage_options = options["storage_options"]
    outputs = {"embedding_": output}
    if options["sequence_vectors"]:
        outputs["sequence_embedding_"] = _beside(output, "sequences")
    if options["keep_context"]:
        outputs["context_embedding_"] = _beside(output, "context")
    for place in outputs.values():
        check_export(place, overwrite=overwrite, storage_options=storage_options)
    check_fit_options(output, options)
    afterwards = [name for name in ("refine", "smooth") if options[name]]
    if afterwards and (options["model"] == "word2vec" or options["freeze"]):
        flag = flag_of(afterwards[0])
        raise InputError(f"{flag} needs a graph, and changes every vector. It can't go with word2vec or --freeze.")
    if afterwards and options["keep_context"]:
        raise InputError(f"After {flag_of(afterwards[0])}, the vectors no longer fit those of --keep-context.")
    if options["refine"]:
        if options["init"]:
            raise InputError("--refine makes a new space, so it can't go with --init. Leave one of them out.")
        require_refinable(model.dim)

    gather = is_parquet_file(output)  # a folder is written by the workers
    with ExitStack() as stack:
        if not quiet:
            stack.enter_context(notes_shown())
        client = None
        if options["scheduler"]:
            from neembed.runtime import connect

            client = stack.enter_context(connect(options["scheduler"]))
            if not gather:
                require_shared_place(client, output, storage_options)
        data = _read(path, options, quiet, client)
        if options["model"] != "word2vec":
            stack.callback(data.close)
        if not quiet:
            click.echo(f"Training {chosen}.", err=True)
        own = given(options, ("init", "freeze", "keep_missing", "keep_context"))
        fit(model, data, options, quiet, client=client, gather=gather, **own)

        embeddings = [getattr(model, name) for name in outputs]
        for method in afterwards:
            with closing(embeddings[0]) as before:
                embeddings[0] = getattr(before, method)(data)
        contents = [contents_of(stack.enter_context(closing(embedding))) for embedding in embeddings]
        to_parquet(zip(outputs.values(), contents, strict=True), overwrite, storage_options)
        for embedding, place in zip(embeddings, outputs.values(), strict=True):
            if not quiet:
                seconds, shown = time.perf_counter() - began, public_name(place)
                click.echo(
                    f"Wrote {len(embedding):,} vectors of {embedding.dim} to {shown} after {seconds:.1f} s.", err=True
                )


def _beside(output: str, suffix: str) -> str:
    return re.sub(r"(?i)(\.parquet)?/*$", rf"-{suffix}\1", output, count=1)


def _read(path: str | None, options: dict[str, Any], quiet: bool, client: Any) -> Any:
    is_graph = options["model"] != "word2vec"
    for name in given(options, (*READING_OPTIONS, "column")):
        if name not in (READING_OPTIONS if is_graph else _SEQUENCE_OPTIONS):
            meant_for = "--model word2vec, not for a graph" if is_graph else "graphs, but word2vec reads sequences"
            raise InputError(f"{flag_of(name)} is for {meant_for}.")
    if not is_graph and path is not None:
        from neembed.corpus.sequence_files import read_sequences

        try:
            return read_sequences(path, **given(options, _SEQUENCE_OPTIONS))
        except InputError as error:
            raise InputError(as_flags(str(error))) from error
    graph = load_graph(path, options, client)
    if not quiet:
        click.echo("\n".join(graph_notes(graph)), err=True)
    return graph
