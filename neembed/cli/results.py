"""What `similar` and `recommend` share: tables of ranked ids, written a batch at a time."""

import csv
import io
import warnings
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, BinaryIO

import pyarrow as pa

from neembed.base.errors import InputError
from neembed.io.credentials import public_name
from neembed.io.outputs import StorageOptions, check_output
from neembed.io.suffixes import compressed_file, require_suffix
from neembed.io.table_files import write_table

Batches = Iterator[pa.RecordBatch]


def require_ids(ids: Iterable[str], known: Any, path: str) -> None:
    for id in ids:
        if id not in known:
            examples = ", ".join(map(repr, islice(known, 3)))
            hint = f"Ids must be spelled exactly. The first are {examples}." if examples else "It holds no vectors."
            raise InputError(f"The id {id!r} is not in {public_name(path)}. {hint}")


def results_writer(output: str, overwrite: bool, storage_options: StorageOptions = None) -> Callable[[Batches], None]:
    """It checks at once, so that a bad path costs no search."""
    suffix = require_suffix(output, "a table", ".parquet", ".csv", ".tsv", ".txt")
    check_output(output, overwrite=overwrite, storage_options=storage_options)

    def write(batches: Batches) -> None:
        with compressed_file(output, overwrite=overwrite, storage_options=storage_options) as file:
            if suffix == ".parquet":
                write_table(file, batches)
            else:
                write_text(file, "," if suffix == ".csv" else "\t", batches)

    return write


def write_text(file: BinaryIO, separator: str, batches: Batches) -> None:
    from neembed.cli.csv_files import as_text

    write_lines(file, [(first := next(batches)).schema.names], separator)
    is_marked = False
    for batch in chain([first], batches):
        *columns, scores = batch.columns
        written = [as_text(column, "'") for column in columns] if separator == "," else columns
        is_marked |= written != columns
        lists = [column.to_pylist() for column in written]
        write_lines(file, zip(*lists, map("{:.6f}".format, scores.to_pylist()), strict=True), separator)
    if is_marked:
        warnings.warn(
            "Put ' before ids that a spreadsheet would run as formulas. A .tsv or .parquet file keeps them exact.",
            stacklevel=1,
        )


def write_lines(file: BinaryIO, rows: Iterable[Iterable[Any]], separator: str) -> None:
    """In UTF-8, whatever the locale."""
    line = io.StringIO()
    writer = csv.writer(line, delimiter=separator)  # with the ending "\n", Python before 3.13 leaves "\r" unquoted
    for row in rows:
        writer.writerow(row)
        file.write(line.getvalue().removesuffix("\r\n").encode() + b"\n")
        line.seek(0)
        line.truncate()
