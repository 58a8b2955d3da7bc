"""`neembed recommend`: the likeliest links of some nodes, or of all."""

import click

from neembed.base.errors import InputError
from neembed.cli.fitting import check_fit_flags, fit, fit_flags
from neembed.cli.flags import flag_of, flags_of, optional_parameters
from neembed.cli.reading import graph_argument, load_and_describe, load_more_edges, reading_flags
from neembed.cli.results import check_results, write_results
from neembed.cli.run import Run, command, output_flags
from neembed.cli.saved import check_saving, read_ranker, save
from neembed.io.credentials import public_name
from neembed.models import Recommender
from neembed.models.parameters import checked
from neembed.recommender.ranker import Ranker
from neembed.recommender.requests import Requests

_ROWS_AT_ONCE = 2**16
_PARAMETERS = [name for name in optional_parameters(Recommender) if name not in ("loss", "sample")]


@command()
@graph_argument
@click.argument("ids", metavar="[ID]...", nargs=-1)
@output_flags("The table: .parquet, .csv or .tsv. [printed]", required=False)
@flags_of(Recommender.recommend, k="List length.", approximate="Find nearly all of the best in less time.")
@click.option("--among", metavar="SIDE", help="List only the nodes of this side or type.")
@click.option("--new-edges", metavar="FILE", help="Edges that training never saw, to serve new users.")
@click.option("--include-known", is_flag=True, help="Also list the links that a node has already.")
@click.option("--save", metavar="DIR", help="Write queries.parquet and candidates.parquet here.")
@click.option("--load", metavar="DIR", help="Use what --save wrote for INPUT, and train nothing.")
@fit_flags
@flags_of(Recommender, *_PARAMETERS)
@reading_flags
def recommend(run: Run, path: str | None, ids: tuple[str, ...], k: int, output: str | None, load: str | None) -> None:
    """List the likeliest new links of each ID in the graph INPUT, as a table of id, candidate, rank and score.

    Where users and items share ids, give an ID as in user:42. Without IDs, it lists every node of the first
    column, or with --save alone, none. With --relation, all arguments are IDs.
    """
    if "relations" in run.flags and path is not None:
        ids = path, *ids
        path = None
    model, folder = Recommender(**run.given(*_PARAMETERS)), run.flags.get("save")
    checked(model.get_params())
    check_fit_flags(run, folder)
    if load and (training := run.given("save", "checkpoint", "validation", *_PARAMETERS)):
        raise InputError(f"{flag_of(next(iter(training)))} is for training, and --load trains nothing. Leave one out.")
    if folder:
        check_saving(folder, **run.writing)
    if output is not None:
        check_results(run, output)

    graph = load_and_describe(run, path)
    new_edges = load_more_edges(run, run.flags["new_edges"], graph) if "new_edges" in run.flags else None
    wanted = ids or None, k, run.flags.get("among"), "include_known" not in run.flags, new_edges
    try:
        request = Requests(graph).checked(*wanted, "approximate" in run.flags, are_kept=False)
    except KeyError as error:
        raise InputError(error.args[0].replace("its new_edges", "its edges with --new-edges")) from None
    if load:
        ranker = read_ranker(load, graph, run.storage_options, run.client)
    else:
        fit(run, model, graph, gather=False)
        run.hold(model.embedding_)
        ranker = Ranker(model.queries_, model.candidates_, graph)
    run.hold(ranker.queries_)
    run.hold(ranker.candidates_)
    if folder:
        save(ranker, folder, **run.writing)
        run.say(f"Saved the recommender in {public_name(folder)}.")
    if ids or output or not folder:
        batches = run.hold(ranker.batches(request))
        runs = (it.slice(at, _ROWS_AT_ONCE) for it in batches for at in range(0, max(len(it), 1), _ROWS_AT_ONCE))
        write_results(run, output, runs)
