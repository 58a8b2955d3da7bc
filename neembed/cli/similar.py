"""`neembed similar`: the nearest neighbours of one node, or of all."""

import sys
from collections.abc import Iterator
from itertools import islice

import click
import pyarrow as pa

from neembed.base.errors import InputError
from neembed.cli.flags import flags_of
from neembed.cli.reading import read_edges
from neembed.cli.results import check_results, write_lines, write_results
from neembed.cli.run import Run, command, embedding_argument, format_flag, output_flags
from neembed.embedding import Embedding, contents_of
from neembed.embedding.neighbors import HOW_TO_RANK, neighbor_batches
from neembed.io.credentials import public_name
from neembed.recommender.files import is_saved

_HOW_TO_RANK = (
    "For those, search its candidates.parquet with --queries queries.parquet --metric dot, or use neembed recommend "
    "--load. For nodes that are alike, give this command the recommender's folder."
)


@command()
@embedding_argument
@click.argument("node", metavar="[ID]", required=False)
@click.option("--all", "everyone", is_flag=True, help="Write every node's neighbours to OUTPUT.")
@output_flags("The table for --all: .parquet, .csv or .tsv.", required=False)
@flags_of(Embedding.neighbors, "approximate", k="How many to list.", metric="What to rank by.")
@click.option("--among", metavar="SIDE", help="List only the nodes of this side or type.")
@click.option("--queries", metavar="EMBEDDING", help="Take the vectors to search for from this embedding.")
@click.option("--exclude", metavar="GRAPH", help="Never list an edge of this graph.")
@click.option("--bipartite", is_flag=True, help="Read the graph of --exclude as bipartite.")
@click.option("--directed", is_flag=True, help="Read the graph of --exclude as directed.")
@format_flag()
def similar(run: Run, path: str, node: str | None, output: str | None, k: int, metric: str, format: str | None) -> None:
    """List the nodes of EMBEDDING that are most similar to ID, best first.

    Each line has an id, a tab and the cosine. An id with a tab, a line break or a double quote is quoted as in CSV.
    Put -- before an ID that starts with a dash.

    With --all in place of ID, write a table of id, neighbor, rank and cosine for every node.

    EMBEDDING may be the folder of a saved recommender, which lists nodes of the ID's own type.
    """
    if (node is None) != ("everyone" in run.flags):
        raise click.UsageError("Give either an ID or --all, and not both.")
    if (node is None) != (output is not None):
        raise click.UsageError("-o goes with --all. One ID's list is printed." if output else "--all needs -o OUTPUT.")
    if output is not None:
        check_results(run, output)
    if format is None and is_saved(path, None):
        return _write(run, node, output, metric, _of_recommender(run, path, node, k))
    embedding, queries = run.read_embedding(path, format), run.flags.get("queries")
    source = embedding if queries is None else run.read_embedding(queries, format)
    if node is not None and node not in source:
        examples = ", ".join(map(repr, islice(source, 3)))
        hint = f"Ids must match exactly. The first are {examples}." if examples else "It holds no vectors."
        raise InputError(f"The id {node!r} is not in {public_name(queries or path)}. {hint}")
    e, asking, graph = contents_of(embedding), contents_of(source), None
    if "exclude" in run.flags:
        nodes = asking.nodes.union(e.nodes)[0]
        graph = read_edges(run, run.flags["exclude"], nodes, weight=None, **run.given("bipartite", "directed"))
    ids, among, approximate = None if node is None else [node], run.flags.get("among"), "approximate" in run.flags
    try:
        batches = run.hold(neighbor_batches(e, ids, min(k, len(e) + 1), among, asking, metric, graph, approximate))
    except InputError as error:
        raise InputError(str(error).replace(HOW_TO_RANK, _HOW_TO_RANK)) from error
    _write(run, node, output, metric, batches)


def _of_recommender(run: Run, path: str, node: str | None, k: int) -> Iterator[pa.RecordBatch]:
    from neembed.recommender.store import read_store  # loads Numba

    if given := run.given("metric", "queries", "exclude", "approximate"):
        raise InputError(f"--{next(iter(given))} is not for a recommender. For links, use neembed recommend --load.")
    try:
        found = read_store(path, None)[0].similar(None if node is None else [node], k, run.flags.get("among"))
    except KeyError as error:
        raise InputError(error.args[0]) from None
    return iter(found.to_batches() or [pa.RecordBatch.from_pylist([], found.schema)])


def _write(run: Run, node: str | None, output: str | None, metric: str, batches: Iterator[pa.RecordBatch]) -> None:
    if node is None:
        write_results(run, output, batches)
    else:
        rows = (row for batch in batches for row in batch.to_pylist())
        write_lines(sys.stdout.buffer, ((row["neighbor"], f"{row[metric]:.6f}") for row in rows), "\t")
