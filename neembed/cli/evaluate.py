"""`neembed evaluate` and `neembed plot`: scores and pictures."""

import json
from collections.abc import Callable

import click
import pandas as pd

from neembed.base.errors import InputError
from neembed.base.extras import import_extra
from neembed.cli.flags import as_flags, flags_of, stacked
from neembed.cli.reading import load_graph, load_pairs, reading_flags
from neembed.cli.run import Run, command, embedding_argument, format_flag, json_flag, output_flags, storage_flag
from neembed.cli.saved import read_ranker
from neembed.cli.split import split
from neembed.cli.tables import TableFile, read_table
from neembed.embedding import Embedding
from neembed.evaluate import completion, link_prediction, node_classification, recommendations, scatter
from neembed.evaluate.label_files import LabelFile, read_labels
from neembed.graph import read_graph
from neembed.io.credentials import public_name
from neembed.io.outputs import check_output, whole_file
from neembed.io.suffixes import suffix_of
from neembed.knowledge.predictor import predictor_of
from neembed.knowledge.reading import triples_like
from neembed.models import ComplEx
from neembed.recommender.files import is_saved

_PICTURES = ("png", "svg", "pdf", "jpg", "jpeg")

_label_flags = flags_of(
    LabelFile,
    id_column="Column of ids: a name, or a position from 0.",
    label_column="Column of labels.",
    sep="Field separator of the labels, such as ',', 'tab' or 'space'.",
    header="Whether the labels' file names its columns. By default, as it shows.",
    encoding="Text encoding of the labels, such as cp1252.",
)
_task_arguments = stacked(
    click.argument("path", metavar="MODEL"),
    click.argument("train"),
    click.argument("held_out"),
    json_flag,
    format_flag("--embedding-format", of="MODEL"),
)


@command(short_help="Score node classification.")
@embedding_argument
@click.argument("labels_path", metavar="LABELS")
@flags_of(node_classification, train_fraction="Share of nodes to fit on.", seed="Seed of the random split.")
@json_flag
@format_flag()
@_label_flags
def labels(run: Run, path: str, labels_path: str, format: str | None) -> None:
    """Print the Micro-F1 and Macro-F1, from 0 to 1, of a classifier fitted on EMBEDDING.

    LABELS is delimited text with an id and a label on each row. A node with several labels has several rows.
    """
    e = run.read_embedding(path, format)
    by_id = _load_labels(run, labels_path, e)
    _print_scores(run, node_classification(e, by_id, **run.keywords_for(node_classification)))


@command(short_help="Score link prediction.")
@_task_arguments
@flags_of(link_prediction, unknown="For ids with no vector.")
@reading_flags
def links(run: Run, path: str, train: str, held_out: str) -> None:
    """Print how well MODEL, trained on the edges in TRAIN, ranks those in HELD_OUT: AUC, MRR and hits at 10.

    MODEL is an embedding, or a folder from `neembed recommend --save`. `neembed evaluate split` makes the two files.
    The reading flags apply to both.
    """
    _score(run, link_prediction, path, train, held_out)


@command(short_help="Score recommendations, beside the most popular.")
@_task_arguments
@flags_of(recommendations.ranking, k="List length.")
@click.option("--lists", is_flag=True, help="MODEL is a table of id, candidate and rank, from any system.")
@reading_flags
def ranking(run: Run, path: str, train: str, held_out: str) -> None:
    """Print the recall and NDCG of MODEL's lists for the sources in HELD_OUT, and those of the most popular nodes.

    MODEL is a folder from `neembed recommend --save`, or an embedding, which ranks by cosine. It was trained on TRAIN.
    The reading flags apply to both files.

    Recall is the share of a source's held-out targets that its list holds. NDCG is like it, but favours the list's top.
    """
    _score(run, recommendations.ranking, path, train, held_out)


@command(short_help="Score a knowledge graph's model, beside frequency.")
@click.argument("path", metavar="MODEL")
@click.argument("test")
@click.option("--known", metavar="FILE", multiple=True, help="More true triples, which rank above none. Repeat it.")
@json_flag
@flags_of(read_graph, "sep", "header", "encoding")
@storage_flag
def triples(run: Run, path: str, test: str, known: tuple[str, ...]) -> None:
    """Print the filtered MRR and hits of MODEL, a folder from `neembed triples fit`, on the triples in TEST."""
    model = ComplEx.load(path, storage_options=run.storage_options)
    flags, like = run.keywords_for(read_graph), predictor_of(model).graph
    held, *more = (triples_like(it, like, public_name(it), **flags) for it in (test, *known))
    _print_scores(run, completion.triples(model, held, more))


@click.group(commands=[labels, split, links, ranking, triples])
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


@command()
@embedding_argument
@output_flags("A .png, .svg, .pdf or .jpg file.")
@click.option("--labels", metavar="FILE", help="Delimited text with an id and a label on each row, to colour by.")
@flags_of(scatter.plot, "method")
@format_flag()
@_label_flags
def plot(run: Run, path: str, output: str, labels: str | None, method: str, format: str | None) -> None:
    """Draw the trained nodes of EMBEDDING in two dimensions, or a sample of them if they are many."""
    if (kind := suffix_of(output)[1:]) not in _PICTURES:
        raise InputError(f"{public_name(output)} does not name a kind of picture. End it in .png, .svg, .pdf or .jpg.")
    run.require("labels", "the file that it describes", by=LabelFile._fields)
    check_output(output, **run.writing)
    figure = import_extra("matplotlib.figure", "matplotlib", "Plotting").Figure(figsize=(8, 6.5))  # needs no display
    e = run.read_embedding(path, format)
    scatter.plot(e, None if labels is None else _load_labels(run, labels, e), method=method, ax=figure.subplots())
    with whole_file(output, **run.writing) as file:
        figure.savefig(file, format=kind, dpi=150, bbox_inches="tight")


def _load_labels(run: Run, path: str, e: Embedding) -> pd.Series:
    labels, notes = read_labels(path, e, LabelFile(**run.keywords_for(LabelFile)))
    run.say(*map(as_flags, notes))
    return labels


def _score(run: Run, score: Callable[..., dict[str, float]], path: str, train: str, held_out: str) -> None:
    graph = load_graph(run, train)
    pairs = load_pairs(run, held_out, graph)
    if is_saved(path, run.storage_options):
        model: object = read_ranker(run, path, graph)
    elif "lists" in run.flags:
        model = read_table(path, TableFile(storage_options=run.storage_options)).table.to_pandas()
    else:
        model = run.read_embedding(path, run.flags.get("embedding_format"))
    try:
        _print_scores(run, score(model, graph, pairs, **run.keywords_for(score)))
    except KeyError as error:
        raise InputError(f"{public_name(held_out)}: {error.args[0]}") from error


def _print_scores(run: Run, scores: dict[str, float]) -> None:
    lines = (f"{name}\t{score:{'d' if name == 'unknown' else '.4f'}}" for name, score in scores.items())
    click.echo(json.dumps(scores, indent=2) if "as_json" in run.flags else "\n".join(lines))
