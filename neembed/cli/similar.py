"""`neembed similar`: the nearest neighbours of one node, or of all."""

import csv
import io
import sys
import warnings
from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from neembed.base.errors import InputError
from neembed.cli.reading import format_option

if TYPE_CHECKING:
    import pyarrow as pa


@click.command(short_help="List the nodes most similar to one node, or to each.")
@click.argument("path", metavar="EMBEDDING")
@click.argument("node", metavar="[ID]", required=False)
@click.option(
    "-k", "--k", type=click.IntRange(min=1), default=10, show_default=True, metavar="N", help="How many to list."
)
@click.option("--all", "everyone", is_flag=True, help="Write every node's neighbours to OUTPUT.")
@click.option("-o", "--output", metavar="OUTPUT", help="The table for --all: .parquet, .csv, or else tab-separated.")
@click.option("--overwrite", is_flag=True, help="Replace OUTPUT if it exists.")
@format_option("--format")
def similar(
    path: str, node: str | None, k: int, everyone: bool, output: str | None, overwrite: bool, format: str | None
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
    if output is not None:
        _write_all(path, format, k, output, overwrite)
    elif node is not None:
        _print_one(path, format, k, node)


def _print_one(path: str, format: str | None, k: int, node: str) -> None:
    from neembed.embedding import read_embedding

    embedding = read_embedding(path, format=format)
    if node not in embedding:
        examples = ", ".join(repr(known) for known in islice(embedding, 3))
        hint = f"Ids must be spelled exactly. The first are {examples}." if examples else "It holds no vectors."
        raise InputError(f"The id {node!r} is not in {path}. {hint}")
    found = embedding.most_similar(node, k)
    _write_lines(sys.stdout.buffer, ((neighbor, f"{cosine:.6f}") for neighbor, cosine in found), "\t")


def _write_all(path: str, format: str | None, k: int, output: str, overwrite: bool) -> None:
    """A batch at a time, so the table need not fit in memory."""
    import pyarrow.parquet as pq

    from neembed.embedding import read_embedding
    from neembed.io.outputs import compressed_file, whole_file

    is_parquet = output.lower().endswith(".parquet")
    with (whole_file if is_parquet else compressed_file)(output, overwrite=overwrite) as file:
        batches = read_embedding(path, format=format)._neighbor_batches(None, k, None)
        if is_parquet:
            with pq.ParquetWriter(file, batches.schema) as writer:
                for batch in batches:
                    writer.write_batch(batch)
        else:
            _write_text(file, batches, "," if "csv" in output.lower().split(".")[-2:] else "\t")


def _write_text(file: BinaryIO, batches: "pa.RecordBatchReader", separator: str) -> None:
    from neembed.cli.csv_files import as_text

    _write_lines(file, [batches.schema.names], separator)
    is_marked = False
    for batch in batches:
        *columns, cosines = batch.columns
        written = [as_text(column, "'") for column in columns] if separator == "," else columns
        is_marked |= written != columns
        lists = [column.to_pylist() for column in written]
        _write_lines(file, zip(*lists, map("{:.6f}".format, cosines.to_pylist()), strict=True), separator)
    if is_marked:
        warnings.warn(
            "Put ' before ids that a spreadsheet would run as formulas. A .tsv or .parquet file keeps them exact.",
            stacklevel=1,
        )


def _write_lines(file: BinaryIO, rows: Iterable[Iterable[Any]], separator: str) -> None:
    """In UTF-8, whatever the locale."""
    line = io.StringIO()
    writer = csv.writer(line, delimiter=separator)  # with the ending "\n", Python before 3.13 leaves "\r" unquoted
    for row in rows:
        writer.writerow(row)
        file.write(line.getvalue().removesuffix("\r\n").encode() + b"\n")
        line.seek(0)
        line.truncate()
