"""`neembed recommend`: the likeliest links of some nodes, or of all."""

import sys
from contextlib import ExitStack, closing
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from neembed.base.errors import InputError
from neembed.cli.fitting import check_fit_options, fit, fit_options, load_more_edges, notes_shown
from neembed.cli.models import flag_of, given, parameter_options
from neembed.cli.reading import graph_argument, graph_notes, load_graph, reading_options
from neembed.io.credentials import public_name

if TYPE_CHECKING:
    from neembed.recommender.ranker import Ranker

_ROWS_AT_ONCE = 2**16
_OWN_DEFAULTS = {"negative": 20, "learning_rate": 0.05, "num_walks": 15, "walk_length": 40, "window": 3, "epochs": 1}
_SHARED = ("dim", "popularity", "blend", "ns_exponent", "seed", "threads", "blocks", "episode_size")


@click.command(short_help="Train a recommender, and list each node's likeliest links.")
@graph_argument
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("-k", "--k", type=click.IntRange(min=1), default=10, show_default=True, metavar="N", help="List length.")
@click.option("-o", "--output", metavar="OUTPUT", help="The table: .parquet, .csv or .tsv. [printed]")
@click.option("--among", metavar="SIDE", help="List only the nodes of this side or type.")
@click.option("--new-edges", metavar="FILE", help="Edges that training never saw, to serve new users.")
@click.option("--include-known", is_flag=True, help="Also list the links that a node has already.")
@click.option("--approximate", is_flag=True, help="Find nearly all of the best in less time.")
@click.option("--save", metavar="DIR", help="Write queries.parquet and candidates.parquet here.")
@click.option("--load", metavar="DIR", help="Use what --save wrote for INPUT, and train nothing.")
@click.option("--overwrite", is_flag=True, help="Replace files that exist.")
@click.option("--quiet", is_flag=True, help="Print only the result, warnings and errors.")
@fit_options
@parameter_options(*_SHARED, **_OWN_DEFAULTS)
@reading_options
def recommend(path: str | None, ids: tuple[str, ...], k: int, output: str | None, quiet: bool, **options: Any) -> None:
    """List the likeliest new links of each ID in the graph INPUT, as a table of id, candidate, rank and score.

    Where users and items share ids, give an ID as in user:42. Without IDs, it lists every node of the first
    column, or with --save alone, none. With --relation, all arguments are IDs.
    """
    from neembed.cli.results import results_writer, write_text
    from neembed.cli.saved import check_saving, read_ranker, save
    from neembed.models import Recommender
    from neembed.models.parameters import checked
    from neembed.recommender.requests import Requests
    from neembed.runtime import connect

    if options["relation"] and path is not None:
        ids = path, *ids
        path = None
    model = Recommender(**given(options, (*_SHARED, *_OWN_DEFAULTS)))
    checked(model.get_params())
    check_fit_options(options["save"], options)
    training = given(options, ("save", "checkpoint", "validation", *_SHARED, *_OWN_DEFAULTS))
    if options["load"] and training:
        raise InputError(f"{flag_of(next(iter(training)))} is for training, and --load trains nothing. Leave one out.")
    if options["save"]:
        check_saving(options["save"], options["overwrite"], options["storage_options"])
    write: Any = partial(write_text, sys.stdout.buffer, "\t")
    if output:
        write = results_writer(output, options["overwrite"], options["storage_options"])

    with ExitStack() as stack:
        client = options["scheduler"] and stack.enter_context(connect(options["scheduler"]))
        graph = stack.enter_context(closing(load_graph(path, options, client)))
        if not quiet:
            click.echo("\n".join(graph_notes(graph)), err=True)
            stack.enter_context(notes_shown())
        new_edges = load_more_edges(options["new_edges"], graph, options) if options["new_edges"] else None
        wanted = ids or None, k, options["among"], not options["include_known"], new_edges, options["approximate"]
        try:
            request = Requests(graph).checked(*wanted, are_kept=False)
        except KeyError as error:
            raise InputError(error.args[0].replace("its new_edges", "its edges with --new-edges")) from None
        if options["load"]:
            ranker: Ranker = read_ranker(options["load"], graph, options["storage_options"], client)
        else:
            fit(model, graph, options, quiet, client=client, gather=False)
            stack.callback(model.embedding_.close)
            ranker = model._ranker
        for table in (ranker.queries_, ranker.candidates_):
            stack.callback(table.close)
        if options["save"]:
            save(ranker, options["save"], options["overwrite"], options["storage_options"])
            if not quiet:
                click.echo(f"Saved the recommender in {public_name(options['save'])}.", err=True)
        if ids or output or not options["save"]:
            batches = stack.enter_context(closing(ranker.batches(request)))
            write(it.slice(at, _ROWS_AT_ONCE) for it in batches for at in range(0, max(len(it), 1), _ROWS_AT_ONCE))
