"""`neembed similar`: the nearest neighbours of one node, or of all."""

import sys
from contextlib import closing

import click

from neembed.base.errors import InputError
from neembed.cli.reading import format_option, load_like

_HOW_TO_RANK = (
    "For those, search its candidates.parquet with --queries queries.parquet --metric dot, or use neembed recommend "
    "--load. For nodes that are alike, search the output of neembed embed."
)


@click.command(short_help="List the nodes most similar to one node, or to each.")
@click.argument("path", metavar="EMBEDDING")
@click.argument("node", metavar="[ID]", required=False)
@click.option(
    "-k", "--k", type=click.IntRange(min=1), default=10, show_default=True, metavar="N", help="How many to list."
)
@click.option("--all", "everyone", is_flag=True, help="Write every node's neighbours to OUTPUT.")
@click.option("-o", "--output", metavar="OUTPUT", help="The table for --all: .parquet, .csv or .tsv.")
@click.option("--overwrite", is_flag=True, help="Replace OUTPUT if it exists.")
@click.option("--among", metavar="SIDE", help="List only the nodes of this side or type.")
@click.option("--queries", metavar="EMBEDDING", help="Take the vectors to search for from this embedding.")
@click.option("--metric", type=click.Choice(["cosine", "dot"]), default="cosine", show_default=True)
@click.option("--exclude", metavar="GRAPH", help="Never list an edge of this graph.")
@click.option("--bipartite", is_flag=True, default=None, help="Read the graph of --exclude as bipartite.")
@click.option("--directed", is_flag=True, default=None, help="Read the graph of --exclude as directed.")
@click.option("--approximate", is_flag=True, help="With --all, find nearly all neighbours in less time.")
@format_option("--format")
def similar(
    path: str,
    node: str | None,
    k: int,
    everyone: bool,
    output: str | None,
    overwrite: bool,
    among: str | None,
    queries: str | None,
    metric: str,
    exclude: str | None,
    bipartite: bool | None,
    directed: bool | None,
    approximate: bool,
    format: str | None,
) -> None:
    """List the nodes of EMBEDDING that are most similar to ID, best first.

    Each line has an id, a tab and the cosine. An id with a tab, a line break or a double quote is quoted as in CSV.
    Put -- before an ID that starts with a dash.

    With --all in place of ID, write a table of id, neighbor, rank and cosine for every node.
    """
    if everyone == (node is not None):
        raise click.UsageError("Give either an ID or --all, and not both.")
    if everyone != (output is not None):
        raise click.UsageError(
            "--all needs -o OUTPUT." if everyone else "-o goes with --all. One ID's list is printed."
        )
    from neembed.cli.results import require_ids, results_writer, write_lines
    from neembed.cli.saved import is_saved
    from neembed.embedding import contents_of, read_embedding
    from neembed.embedding.neighbors import HOW_TO_RANK, neighbor_batches

    if format is None and "://" not in path and is_saved(path, None):
        raise click.UsageError(f"{path} holds a recommender. List its links with neembed recommend --load.")
    write = results_writer(output, overwrite) if output else None
    embedding = read_embedding(path, format=format)
    source = embedding if queries is None else read_embedding(queries, format=format)
    require_ids(asked := [] if node is None else [node], source, queries or path)
    flags = {"bipartite": bipartite, "directed": directed, "weight": "none"}
    e, asking = contents_of(embedding), contents_of(source)
    graph = None if exclude is None else load_like(exclude, asking.nodes.union(e.nodes)[0], flags)
    try:
        batches = neighbor_batches(e, asked or None, min(k, len(e) + 1), among, asking, metric, graph, approximate)
    except InputError as error:
        raise InputError(str(error).replace(HOW_TO_RANK, _HOW_TO_RANK)) from error
    with closing(batches):
        if write:
            write(batches)
        else:
            rows = (row for batch in batches for row in batch.to_pylist())
            write_lines(sys.stdout.buffer, ((row["neighbor"], f"{row[metric]:.6f}") for row in rows), "\t")
