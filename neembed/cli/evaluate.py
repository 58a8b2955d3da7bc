"""`neembed evaluate`: scores for labels and links, and the split that links need."""

import json
import os
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from neembed.base.errors import InputError
from neembed.cli.fitting import load_pairs
from neembed.cli.reading import (
    as_flags,
    format_option,
    graph_argument,
    graph_notes,
    input_paths,
    load_graph,
    reading_options,
    stacked,
)
from neembed.io.credentials import public_name

if TYPE_CHECKING:
    import pandas as pd

    from neembed.embedding import Embedding

_FRACTION = click.FloatRange(0, 1, min_open=True, max_open=True)
_LABEL_FLAGS: dict[str, dict[str, Any]] = {
    "--id-column": {"metavar": "COLUMN", "help": "Column of ids: a name, or a position from 0."},
    "--label-column": {"metavar": "COLUMN", "help": "Column of labels."},
    "--sep": {"metavar": "CHARACTER", "help": "Field separator of the labels, such as ',', 'tab' or 'space'."},
    "--header/--no-header": {"help": "Whether the labels' file names its columns. By default, as it shows."},
    "--encoding": {"metavar": "NAME", "help": "Text encoding of the labels, such as cp1252. The default is UTF-8."},
}

_json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
_seed_option = click.option(
    "--seed", type=click.IntRange(min=0), default=0, show_default=True, metavar="N", help="Seed of the random split."
)


# The flags for a file of labels. The command passes their values on to `load_labels`.
label_options = stacked(*(click.option(flag, default=None, **settings) for flag, settings in _LABEL_FLAGS.items()))


def load_labels(path: str, embedding: "Embedding", options: dict[str, Any]) -> "pd.Series":
    from neembed.evaluate.label_files import LabelFile, read_labels

    given = {name: value for name, value in options.items() if value is not None}
    for name in given.keys() & {"id_column", "label_column"}:
        if given[name].isdecimal():
            given[name] = int(given[name])
    try:
        labels, notes = read_labels(path, embedding, LabelFile(**given))
    except InputError as error:
        raise InputError(as_flags(str(error))) from error
    click.echo("\n".join(map(as_flags, notes)), err=True)
    return labels


@click.group(short_help="Score an embedding on labels or on held-out edges.")
def evaluate() -> None:
    """Score an embedding on the labels of its nodes, or on edges that it never saw.

    \b
    For labels:
      neembed evaluate labels vectors.parquet labels.csv
    \b
    For links:
      neembed evaluate split edges.csv --train train.csv --held-out held.csv
      neembed embed train.csv -o vectors.parquet
      neembed evaluate links vectors.parquet train.csv held.csv
    \b
    For recommendations, after the same split:
      neembed recommend train.csv --save model
      neembed evaluate ranking model train.csv held.csv
    """


@evaluate.command(short_help="Score node classification.")
@click.argument("path", metavar="EMBEDDING")
@click.argument("labels_path", metavar="LABELS")
@click.option(
    "--train-fraction", type=_FRACTION, default=0.5, show_default=True, metavar="X", help="Share of nodes to fit on."
)
@_seed_option
@_json_option
@format_option("--format")
@label_options
def labels(
    path: str, labels_path: str, train_fraction: float, seed: int, as_json: bool, format: str | None, **options: Any
) -> None:
    """Print the Micro-F1 and Macro-F1, from 0 to 1, of a classifier fitted on EMBEDDING.

    LABELS is delimited text with an id and a label on each row. A node with several labels has several rows.
    """
    from neembed.embedding import read_embedding
    from neembed.evaluate import node_classification

    embedding = read_embedding(path, format=format)
    by_id = load_labels(labels_path, embedding, options)
    _print_scores(node_classification(embedding, by_id, train_fraction=train_fraction, seed=seed), as_json)


@evaluate.command(short_help="Hold out edges of a graph, to score links on.")
@graph_argument
@click.option("--train", required=True, metavar="FILE", help="CSV file for the edges to train on.")
@click.option("--held-out", required=True, metavar="FILE", help="CSV file for the edges to predict.")
@click.option("--fraction", type=_FRACTION, default=0.1, show_default=True, metavar="X", help="Share to hold out.")
@_seed_option
@click.option("--overwrite", is_flag=True, help="Replace files that exist.")
@reading_options
def split(
    path: str | None,
    train: str,
    held_out: str,
    fraction: float,
    seed: int,
    overwrite: bool,
    **options: Any,
) -> None:
    """Split the edges of INPUT at random into two CSV files. No node loses its last edge.

    The files keep the graph's direction, weights, types, relations and times, so they need no flags. With --time,
    the latest rows by that column are held out, and the files keep the columns of INPUT, and need its flags.
    """
    from neembed.cli.csv_files import check_csv_ids, with_types, write_edges
    from neembed.evaluate import split_by_time, split_edges
    from neembed.graph.pairs import first_side_first
    from neembed.io.outputs import Outputs, check_output
    from neembed.io.suffixes import suffix_of

    if any(
        len({os.path.realpath(name) for name in (read, train, held_out)}) < 3 for read in input_paths(path, options)
    ):
        raise InputError("INPUT, --train and --held-out must be three different files.")
    for output in (train, held_out):
        if suffix_of(output) != ".csv":
            raise InputError(f"{public_name(output)} would be a CSV file. Give it a name that ends in .csv.")
        check_output(output, overwrite=overwrite, storage_options=options["storage_options"])
    if (time := options["time"]) in (None, "none", "auto"):
        graph = load_graph(path, options)
        click.echo("\n".join(graph_notes(graph)), err=True)
        check_csv_ids(graph)
        train_graph, later = split_edges(graph, fraction, seed)
        earlier, later = (with_types(edges, graph.nodes) for edges in (first_side_first(train_graph), later))
        directed = graph.directed
    else:
        rows, directed = _rows(path, options), False
        is_position = time not in rows and time.isdecimal() and int(time) < rows.shape[1]
        earlier, later = split_by_time(
            rows, rows.columns[int(time)] if is_position else time, fraction, date_format=options["date_format"]
        )
    with Outputs(overwrite=overwrite, storage_options=options["storage_options"]) as outputs:
        for output, edges in ((train, earlier), (held_out, later)):
            with outputs.file(output) as file:
                write_edges(file, edges, directed)
    train, held_out = public_name(train), public_name(held_out)
    click.echo(f"Wrote {len(earlier):,} edges to {train}, and {len(later):,} to {held_out}.", err=True)


def _rows(path: str | None, options: dict[str, Any]) -> "pd.DataFrame":
    from neembed.cli.tables import TableFile, read_table
    from neembed.schema.sample import Column

    if path is None or options["relation"]:
        raise InputError("--time splits one table, so it needs INPUT and takes no --relation.")
    if options["header"] is False:
        raise InputError("--time needs a header. Add a first line that names the columns, and leave out --no-header.")
    given = {"table_sep": options["sep"], "table_encoding": options["encoding"]}
    how = TableFile(storage_options=options["storage_options"], **{name: it for name, it in given.items() if it})
    table = read_table(path, how, "").table
    # A row of edges has a time, and no name looks like one. Taken for the header, it would be in both files.
    values = [name for name in table.column_names if Column([name]).is_numeric or Column([name]).is_dates]
    if values and not options["header"] and table.schema.metadata is None:
        raise InputError(
            f"--time needs a header, but the first line of {public_name(path)} has {values[0]!r}. Add a line that "
            "names the columns, or pass --header if that one does."
        )
    return table.to_pandas()


_task_arguments = stacked(
    click.argument("path", metavar="MODEL"),
    click.argument("train"),
    click.argument("held_out"),
    _json_option,
    format_option("--embedding-format", of="MODEL"),
)


@evaluate.command(short_help="Score link prediction.")
@_task_arguments
@click.option("--unknown", type=click.Choice(["error", "count"]), default="error", help="For ids with no vector.")
@reading_options
def links(unknown: Any, **options: Any) -> None:
    """Print how well MODEL, trained on the edges in TRAIN, ranks those in HELD_OUT: AUC, MRR and hits at 10.

    MODEL is an embedding, or a folder from `neembed recommend --save`. `neembed evaluate split` makes the two files.
    The reading flags apply to both.
    """
    from neembed.evaluate import link_prediction

    _score(partial(link_prediction, unknown=unknown), **options)


@evaluate.command(short_help="Score recommendations, beside the most popular.")
@_task_arguments
@click.option("-k", "--k", type=click.IntRange(min=1), default=20, show_default=True, metavar="N", help="List length.")
@reading_options
def ranking(k: int, **options: Any) -> None:
    """Print the recall and NDCG of MODEL's lists for the sources in HELD_OUT, and those of the most popular nodes.

    MODEL is a folder from `neembed recommend --save`, or an embedding, which ranks by cosine. It was trained on TRAIN.
    The reading flags apply to both files.
    """
    from neembed.evaluate import ranking

    _score(partial(ranking, k=k), **options)


def _score(
    score: Callable[..., dict[str, float]],
    path: str,
    train: str,
    held_out: str,
    as_json: bool,
    embedding_format: str | None,
    **options: Any,
) -> None:
    from neembed.cli.saved import is_saved, read_ranker
    from neembed.embedding import read_embedding

    graph, storage_options = load_graph(train, options), options["storage_options"]
    pairs = load_pairs(held_out, graph, options)
    if is_saved(path, storage_options):
        model: Any = read_ranker(path, graph, storage_options)
    else:
        model = read_embedding(path, format=embedding_format, storage_options=storage_options)
    try:
        _print_scores(score(model, graph, pairs), as_json)
    except KeyError as error:
        message = error.args[0].replace("unknown='count'", "--unknown count")
        raise InputError(f"{public_name(held_out)}: {message}") from error


def _print_scores(scores: dict[str, float], as_json: bool) -> None:
    lines = (f"{name}\t{score:{'d' if name == 'unknown' else '.4f'}}" for name, score in scores.items())
    click.echo(json.dumps(scores, indent=2) if as_json else "\n".join(lines))
