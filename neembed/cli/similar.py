"""`neembed similar`: a node's nearest neighbours."""

import csv
import io
import sys
from itertools import islice

import click

from neembed.errors import InputError


@click.command(short_help="List the nodes most similar to one node.")
@click.argument("path", metavar="EMBEDDING")
@click.argument("node", metavar="ID")
@click.option(
    "-k", "--k", type=click.IntRange(min=1), default=10, show_default=True, metavar="N", help="How many to list."
)
@click.option(
    "--format",
    type=click.Choice(["word2vec", "word2vec-binary"]),
    help="The format of EMBEDDING, if it is not neembed's Parquet.",
)
def similar(path: str, node: str, k: int, format: str | None) -> None:
    """List the nodes of EMBEDDING that are most similar to ID, best first.

    Each line has an id, a tab and the cosine. An id with a tab, a line break or a double quote is quoted as in CSV.
    Put -- before an ID that starts with a dash.
    """
    from neembed.embedding import read_embedding

    embedding = read_embedding(path, format=format)
    if node not in embedding:
        examples = ", ".join(repr(known) for known in islice(embedding, 3))
        hint = f"Ids must be spelled exactly. The first are {examples}." if examples else "It holds no vectors."
        raise InputError(f"The id {node!r} is not in {path}. {hint}")
    lines = (_tab_separated(neighbor, f"{cosine:.6f}") for neighbor, cosine in embedding.most_similar(node, k))
    sys.stdout.buffer.writelines(line.encode() for line in lines)  # UTF-8, whatever the locale


def _tab_separated(*fields: object) -> str:
    line = io.StringIO()
    csv.writer(line, csv.excel_tab).writerow(fields)  # with the ending "\n", Python before 3.13 leaves "\r" unquoted
    return line.getvalue().removesuffix("\r\n") + "\n"
