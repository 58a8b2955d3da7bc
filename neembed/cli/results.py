"""Tables of ranked ids, written a batch at a time."""

import csv
import sys
import warnings
from collections.abc import Iterable, Iterator
from itertools import chain
from types import SimpleNamespace
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from neembed.cli.run import Run
from neembed.io.outputs import check_output
from neembed.io.suffixes import compressed_file, require_suffix
from neembed.io.table_files import write_table


def check_results(run: Run, output: str) -> str:
    """Returns its suffix. Call it early, so that a bad path costs no search."""
    suffix = require_suffix(output, "a table", ".parquet", ".csv", ".tsv", ".txt")
    check_output(output, **run.writing)
    return suffix


def write_results(run: Run, output: str | None, batches: Iterator[pa.RecordBatch]) -> None:
    """The last column holds the scores. With no `output`, the table is printed."""
    if output is None:
        return _write_text(sys.stdout.buffer, "\t", batches)
    suffix = check_results(run, output)
    with compressed_file(output, **run.writing) as file:
        if suffix == ".parquet":
            write_table(file, batches)
        else:
            _write_text(file, "," if suffix == ".csv" else "\t", batches)


def _write_text(file: BinaryIO, separator: str, batches: Iterator[pa.RecordBatch]) -> None:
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
    """In UTF-8, whatever the locale. Told to end lines in \\n, Python before 3.13 would leave \\r unquoted."""
    lines = SimpleNamespace(write=lambda line: file.write(line.removesuffix("\r\n").encode() + b"\n"))
    csv.writer(lines, delimiter=separator).writerows(rows)


def as_text(column: pa.Array | pa.ChunkedArray, mark: str) -> pa.Array | pa.ChunkedArray:
    """Put `mark` before each string that would start a formula. A signed number starts none."""
    if column.type not in (pa.string(), pa.large_string()):
        return column
    is_number = pc.match_substring_regex(column, r"^[+-][0-9]+(\.[0-9]+)?$")
    return pc.if_else(is_number, column, pc.replace_substring_regex(column, r"^([=+\-@\t\r])", rf"{mark}\1"))
