"""`neembed recommend` and `neembed update`: the likeliest links of some nodes, and new rows for a saved recommender."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import click
import pyarrow as pa

from neembed.base.errors import InputError
from neembed.base.options import Options
from neembed.cli.fitting import check_fit_flags, fit, fit_flags, validation_flag
from neembed.cli.flags import errors_naming_flags, flag_of, flags_of, optional_parameters, stacked
from neembed.cli.reading import (
    graph_argument,
    load_and_describe,
    load_graph,
    load_ids,
    load_more_edges,
    reading_flags,
    selection_of,
)
from neembed.cli.results import check_results, write_results
from neembed.cli.run import Run, command, output_flags, quiet_flag
from neembed.cli.saved import check_saving, read_ranker, require_its_graph
from neembed.cli.tables import TableFile, describe, read_features
from neembed.graph import Graph
from neembed.graph.building import NoEdges
from neembed.graph.more_rows import grown, joined, rows_like
from neembed.io.credentials import public_name
from neembed.io.sources import find_sources
from neembed.io.tables.files import open_table
from neembed.models import Recommender
from neembed.models.parameters import checked
from neembed.models.recommender import save_recommender
from neembed.recommender.files import check_store, is_old_folder
from neembed.recommender.items import ItemFeatures
from neembed.recommender.ranker import Ranker, ranker_of
from neembed.recommender.requests import Arguments, Request, Requests
from neembed.recommender.store import read_store
from neembed.recommender.updating import require_room_here

_ROWS_AT_ONCE = 2**16
_K = optional_parameters(Recommender.recommend)["k"].default
_PARAMETERS = list(optional_parameters(Recommender))
_TABLE_FLAGS = [name for name in TableFile._fields if name != "storage_options"]
_OF_USERS = ("new_edges", "exclude", "unknown", "include_known", "approximate")

_feature_flags = stacked(
    click.option("--features", metavar="FILE", help="A table with a row for each item, or an embedding."),
    flags_of(TableFile, *_TABLE_FLAGS),
)


@command()
@graph_argument
@click.argument("ids", metavar="[ID]...", nargs=-1)
@output_flags("The table: .parquet, .csv or .tsv. [printed]", required=False)
@flags_of(Recommender.recommend, "unknown", k="List length.", approximate="Find nearly all of the best in less time.")
@click.option("--basket", is_flag=True, help="The IDs are items. List the best for someone who has just those.")
@click.option("--among", metavar="SIDE", help="List only the nodes of this side or type.")
@click.option("--among-ids", metavar="FILE", help="List only these ids, one a line, such as the items in stock.")
@click.option("--new-edges", metavar="FILE", help="Edges that training never saw, to serve new users.")
@click.option("--exclude", metavar="FILE", help="Pairs that are never listed.")
@click.option("--include-known", is_flag=True, help="Also list the links that a node has already.")
@click.option("--save", metavar="DIR", help="Save the recommender here, with queries.parquet and candidates.parquet.")
@click.option("--load", metavar="DIR", help="Use a saved recommender, and train nothing. It needs no INPUT.")
@fit_flags
@validation_flag
@flags_of(
    Recommender,
    *_PARAMETERS,
    epochs="Passes over the edges.",
    half_life='How fast popularity fades if the edges have times, as in "30 days", or none for never.',
)
@_feature_flags
@reading_flags
def recommend(run: Run, path: str | None, ids: tuple[str, ...], output: str | None, load: str | None) -> None:
    """List the likeliest new links of each ID in the graph INPUT, as a table of id, candidate, rank and score.

    Where users and items share ids, give an ID as in user:42. Without IDs, it lists every node of the first
    column, or with --save alone, none. With --relation or --load, all arguments may be IDs.
    """
    model, folder = Recommender(**run.given(*_PARAMETERS)), run.flags.get("save")
    _check_flags(run, model, folder, output)
    ranker = None if not load or is_old_folder(load, run.storage_options) else read_store(load, run.storage_options)[0]
    if path is not None and ("relations" in run.flags or (ranker and not _is_input(path, ranker))):
        ids, path = (path, *ids), None
    if load and ranker:
        if path is not None or "relations" in run.flags:
            require_its_graph(ranker, load, load_graph(run, path))
        graph = ranker.graph
    elif load and path is None and "relations" not in run.flags:
        raise InputError(f"An earlier release saved {public_name(load)}, so it needs its training file as INPUT.")
    else:
        graph = load_and_describe(run, path)

    features, among = _features(run, graph), _among(run)
    with _ids_explained():
        request = _request(run, graph if features is None else _with_items(graph, features), ids, among)
    if load:
        ranker = ranker or read_ranker(run, load, graph)
    else:
        if folder:
            require_room_here(graph, model.dim, 1)
        fit(run, model, graph, gather=False, features=features)
        ranker = ranker_of(model)
    for e in (ranker.embedding_, ranker.queries_, ranker.candidates_):
        run.hold(e)
    if folder:
        _save(run, model, folder)
    if request is None:
        found = ranker.recommend_for(ids, run.flags.get("k", _K), among)
        write_results(run, output, iter([pa.RecordBatch.from_pandas(found, preserve_index=False)]))
    elif ids or output or not folder:
        batches = run.hold(ranker.batches(request))
        runs = (it.slice(at, _ROWS_AT_ONCE) for it in batches for at in range(0, max(len(it), 1), _ROWS_AT_ONCE))
        write_results(run, output, runs)


@command()
@click.argument("folder", metavar="MODEL")
@click.argument("path", metavar="[EDGES]", required=False)
@output_flags("Save the result in this folder, and leave MODEL as it is.", required=False)
@quiet_flag
@_feature_flags
@reading_flags
def update(run: Run, folder: str, path: str | None, output: str | None) -> None:
    """Take the rows of EDGES, and their new users and items, into the saved recommender MODEL, with no full fit.

    EDGES is read as the training file was. With --features, items that have no edge yet can be offered.
    """
    run.require("features", "the table that it describes", by=tuple(_TABLE_FLAGS))
    if path is None and not run.given("relations", "features"):
        raise click.UsageError("Give EDGES, --features or both.")
    if output:
        check_saving(run, output, check_store)
    model = Recommender.load(folder, storage_options=run.storage_options)
    graph = ranker_of(model).graph
    edges = load_graph(run, path) if "relations" in run.flags else path and _rows(run, path, graph, are_whole=True)
    model.update([] if edges is None else edges, _features(run, graph))
    run.say(f"The recommender had {graph.num_nodes:,} nodes, and has {len(model.embedding_):,}.")
    _save(run, model, output or folder)


def _check_flags(run: Run, model: Recommender, folder: str | None, output: str | None) -> None:
    checked(model.get_params())
    check_fit_flags(run, folder)
    run.require("features", "the table that it describes", by=tuple(_TABLE_FLAGS))
    if "load" in run.flags and (training := run.given("save", "checkpoint", "validation", "features", *_PARAMETERS)):
        raise InputError(f"{flag_of(next(iter(training)))} is for training, and --load trains nothing. Leave one out.")
    for flag, others in (("basket", _OF_USERS), ("among", ("among_ids",))):
        if flag in run.flags and (given := run.given(*others)):
            raise InputError(f"{flag_of(next(iter(given)))} does not go with {flag_of(flag)}. Leave one out.")
    if folder:
        check_saving(run, folder, check_store)
    if output is not None:
        check_results(run, output)


def _save(run: Run, model: Recommender, folder: str) -> None:
    save_recommender(model, folder, run.storage_options, with_exports=True)
    run.say(f"Saved the recommender in {public_name(folder)}.")


def _is_input(argument: str, ranker: Ranker) -> bool:
    """Whether the first argument is the training file, and no id."""
    is_file = os.path.exists(argument) or "://" in argument or "*" in argument
    return is_file and argument not in ranker.queries_


def _request(run: Run, graph: Graph, ids: tuple[str, ...], among: Any) -> Request | None:
    """None for a basket, which is checked all the same."""
    requests, flags = Requests(graph), run.flags
    given = Arguments(ids or None, flags.get("k", _K), among, **run.given("approximate", "unknown"))
    if "basket" in flags:
        requests.basket(ids)
        requests.checked(given._replace(ids=[]))
        return None
    new_edges = _rows(run, flags["new_edges"], graph, are_whole=False) if "new_edges" in flags else None
    exclude = _excluded(run, flags["exclude"], graph) if "exclude" in flags else None
    given = given._replace(exclude_known="include_known" not in flags, new_edges=new_edges, exclude=exclude)
    return requests.checked(given, are_kept=False)


def _excluded(run: Run, path: str, graph: Graph) -> Graph | None:
    unread = {"weight": None, "min_weight": None, "relation": None, "time": None, "count_repeats": False}
    ends = {"source": "id", "target": "candidate"} if _is_result(run, path) else {}
    try:
        return load_more_edges(run, path, graph, **unread, **ends, directed=graph.directed)
    except NoEdges:
        return None


def _is_result(run: Run, path: str) -> bool:
    """Whether it has the columns that this command writes."""
    if "://" in path or os.path.isfile(path):  # a pipe can be read only once
        with suppress(InputError), open_table(find_sources(path, run.storage_options)[0], Options(), None) as reader:
            return {"id", "candidate"} <= {*reader.sample.names}
    return False


def _rows(run: Run, path: str, graph: Graph, are_whole: bool) -> Graph | None:
    if (given := {name: it for name, it in selection_of(run).items() if it}) and given != graph.parts.reading.selected:
        raise InputError("New rows follow the --select of the fit, and this is another. Leave it out, or fit again.")
    flags = run.keywords_for(Options) | {"storage_options": run.storage_options}
    return rows_like(path, graph, public_name(path), are_whole, **flags)


def _among(run: Run) -> Any:
    return load_ids(run, run.flags["among_ids"]) if "among_ids" in run.flags else run.flags.get("among")


def _features(run: Run, graph: Graph) -> Any:
    if (path := run.flags.get("features")) is None:
        return None
    with errors_naming_flags("table_"):
        features = read_features(path, TableFile(**run.keywords_for(TableFile)), graph.nodes)
    run.say(describe(features, path))
    return features


def _with_items(graph: Graph, features: Any) -> Graph:
    """With the nodes that the fitted model will have."""
    nodes = grown(graph.nodes, ItemFeatures(features, graph).nodes, "The features have")
    return joined(graph.gather(), None, nodes)


@contextmanager
def _ids_explained() -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise InputError(error.args[0].replace("its new_edges", "its edges with --new-edges")) from None
