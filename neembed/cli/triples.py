"""`neembed triples`: fit a model of a knowledge graph, and ask it."""

import click

from neembed.base.errors import InputError
from neembed.cli.fitting import check_fit_flags, fit, fit_flags
from neembed.cli.flags import flags_of, optional_parameters
from neembed.cli.reading import graph_argument, load_and_describe, reading_flags
from neembed.cli.results import check_results, write_results
from neembed.cli.run import Run, command, output_flags, storage_flag
from neembed.cli.saved import check_saving
from neembed.graph import read_graph
from neembed.io.credentials import public_name
from neembed.knowledge.predictor import predictor_of
from neembed.knowledge.reading import triples_like
from neembed.models.complex import ComplEx, check_place
from neembed.models.parameters import checked


@command("fit")
@graph_argument
@output_flags("The folder to save the model in.")
@fit_flags
@flags_of(ComplEx, *optional_parameters(ComplEx))
@reading_flags
def fit_and_save(run: Run, path: str | None, output: str) -> None:
    """Train ComplEx on the graph INPUT, and save it. For three columns with no header, pass --format triples."""
    checked((model := ComplEx(**run.keywords_for(ComplEx))).get_params())
    check_fit_flags(run, output)
    check_saving(run, output, check_place)
    fit(run, model, load_and_describe(run, path).gather(), gather=True)  # the saved model holds the graph
    model.save(output, storage_options=run.storage_options)
    run.say(f"Saved the model in {public_name(output)}.")


@command()
@click.argument("folder", metavar="MODEL")
@click.option("--head", metavar="ID", multiple=True, help="The entity that the triples start at. Each may be repeated.")
@click.option("--relation", metavar="ID", multiple=True, help="Their relation.")
@click.option("--tail", metavar="ID", multiple=True, help="The entity that they end at.")
@flags_of(ComplEx.predict, k="List length.")
@click.option("--among", metavar="ID", multiple=True, help="List only this id, or this type. Repeat it.")
@click.option("--include-known", is_flag=True, help="Also list the triples that the model learnt from.")
@output_flags("The table: .parquet, .csv or .tsv. [printed]", required=False)
@storage_flag
def predict(run: Run, folder: str, k: int, include_known: bool, output: str | None) -> None:
    """Given two of --head, --relation and --tail, list the likeliest triples of the saved MODEL. Three get a score."""
    if output is not None:
        check_results(run, output)
    predictor = predictor_of(ComplEx.load(folder, storage_options=run.storage_options))
    triple, among = {what: run.flags.get(what) for what in ("head", "relation", "tail")}, run.flags.get("among")
    if None not in triple.values():
        triple, among, include_known = triple | {"tail": None}, triple["tail"], True
    triple = {what: it[0] if it and len(it) == 1 else it for what, it in triple.items()}
    try:
        write_results(run, output, iter([predictor.predict(triple, k, among, not include_known)]))
    except KeyError as error:
        raise InputError(error.args[0]) from None


@command()
@click.argument("folder", metavar="MODEL")
@click.argument("path", metavar="TRIPLES")
@output_flags("Save the result in this folder, and leave MODEL as it is.", required=False)
@flags_of(read_graph, "sep", "header", "encoding")
@storage_flag
def update(run: Run, folder: str, path: str, output: str | None) -> None:
    """Take the file TRIPLES, and its new entities, into the saved MODEL, with no new fit."""
    if output:
        check_saving(run, output, check_place)
    old = predictor_of(model := ComplEx.load(folder, storage_options=run.storage_options)).graph
    model.update(triples_like(path, old, public_name(path), **run.keywords_for(read_graph)))
    model.save(output or folder, storage_options=run.storage_options)
    run.say(f"The model had {old.num_edges:,} triples, and has {predictor_of(model).graph.num_edges:,}.")


@click.group(commands=[fit_and_save, predict, update])
def triples() -> None:
    """Complete a knowledge graph. `neembed evaluate triples` scores the model."""
