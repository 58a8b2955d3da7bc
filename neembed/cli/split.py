"""`neembed evaluate split`. Its CSV is read back as it was, and a spreadsheet finds no formula in it."""

import os
import re
from typing import BinaryIO

import click
import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from neembed.base.errors import InputError
from neembed.base.ids import to_numpy
from neembed.base.options import ENDS, Choice
from neembed.cli.flags import flags_of
from neembed.cli.reading import graph_argument, load_and_describe, reading_flags, relations_of
from neembed.cli.results import as_text
from neembed.cli.run import Run, command, overwrite_flag
from neembed.cli.tables import TableFile, read_table
from neembed.evaluate import split_by_time, split_edges
from neembed.graph import Graph
from neembed.graph.nodes import NodeIndex
from neembed.graph.pairs import first_side_first
from neembed.io.credentials import public_name
from neembed.io.outputs import Outputs, check_output
from neembed.io.suffixes import suffix_of
from neembed.schema.names import count_kinds
from neembed.schema.sample import Column

_LOST_IN_CSV = re.compile(r"\A\s|\s\Z|[\r\0\ufeff]|\n.*,|,.*\n", re.DOTALL)


@command(short_help="Hold out edges of a graph, to score links on.")
@graph_argument
@click.option("--train", required=True, metavar="FILE", help="CSV file for the edges to train on.")
@click.option("--held-out", required=True, metavar="FILE", help="CSV file for the edges to predict.")
@flags_of(split_edges, fraction="Share to hold out.", seed="Seed of the random split.")
@overwrite_flag
@reading_flags
def split(run: Run, path: str | None, train: str, held_out: str, fraction: float, seed: int, time: Choice) -> None:
    """Split the edges of INPUT at random into two CSV files. No node loses its last edge.

    The files keep the graph's direction, weights, types, relations and times, so they need no flags. With --time,
    the latest rows by that column are held out, and the files keep the columns of INPUT, and need its flags.
    """
    inputs = [relation.data for relation in relations_of(run, path)] if "relations" in run.flags else [path or ""]
    if any(len({os.path.realpath(name) for name in (read, train, held_out)}) < 3 for read in inputs):
        raise InputError("INPUT, --train and --held-out must be three different files.")
    for output in (train, held_out):
        if suffix_of(output) != ".csv":
            raise InputError(f"{public_name(output)} would be a CSV file. Give it a name that ends in .csv.")
        check_output(output, **run.writing)
    if time in (None, "auto"):
        graph = load_and_describe(run, path)
        _check_csv_ids(graph)
        train_graph, later = split_edges(graph, fraction, seed)
        earlier, later = (_with_types(edges, graph.nodes) for edges in (first_side_first(train_graph), later))
        directed = graph.directed
    else:
        rows, directed = _rows(run, path), False
        is_position = isinstance(time, int) and str(time) not in rows and time < rows.shape[1]
        column = rows.columns[time] if is_position else str(time)
        earlier, later = split_by_time(rows, column, fraction, **run.given("date_format"))
    with Outputs(**run.writing) as outputs:
        for output, edges in ((train, earlier), (held_out, later)):
            with outputs.file(output) as file:
                _write_edges(file, edges, directed)
    run.say(f"Wrote {len(earlier):,} edges to {public_name(train)}, and {len(later):,} to {public_name(held_out)}.")


def _rows(run: Run, path: str | None) -> pd.DataFrame:
    if path is None or "relations" in run.flags:
        raise InputError("--time splits one table, so it needs INPUT and takes no --relation.")
    if run.flags.get("header") is False:
        raise InputError("--time needs a header. Add a first line that names the columns, and leave out --no-header.")
    given = {f"table_{name}": value for name, value in run.given("sep", "encoding").items()}
    table = read_table(path, TableFile(storage_options=run.storage_options, **given)).table
    # A row of edges has a time, and no name looks like one. Taken for the header, it would be in both files.
    values = [name for name in table.column_names if Column([name]).is_numeric or Column([name]).is_dates]
    if values and "header" not in run.flags and table.schema.metadata is None:
        raise InputError(
            f"--time needs a header, but the first line of {public_name(path)} has {values[0]!r}. Add a line that "
            "names the columns, or pass --header if that one does."
        )
    return table.to_pandas()


def _check_csv_ids(graph: Graph) -> None:
    if graph.ids.dtype == object and (
        lost := next(filter(_LOST_IN_CSV.search, to_numpy(graph.nodes.with_prefixes(()))), None)
    ):
        raise InputError(
            f"The id {lost!r} would not be read back from CSV, which loses outer white space and some control "
            "characters. Rename it, or split in Python."
        )


def _with_types(edges: pd.DataFrame, nodes: NodeIndex) -> pd.DataFrame:
    """Bare ids, in columns that `read_graph` takes for the same types and spells in the same way."""
    if nodes.hidden_types:
        names = list(nodes.types)
        if count_kinds(*names) != 2:  # Neo4j's header says so for any names
            names = [f":START_ID({names[0]})", f":END_ID({names[1]})"]
        return edges.rename(columns=dict(zip(ENDS, names, strict=True)))
    for end in ENDS if nodes.declared else ():
        positions = nodes.find(edges[end])
        types = np.array(nodes.types, object)[nodes.codes[positions]]
        edges = edges.assign(**{end: to_numpy(nodes.bare.take(positions)), f"{end}_type": types})
    return edges


def _write_edges(file: BinaryIO, edges: pd.DataFrame, directed: bool) -> None:
    table = pa.Table.from_pandas(edges, preserve_index=False)
    names = table.column_names
    if names[:2] == ["source", "target"] and ((edges["source"] == "source") & (edges["target"] == "target")).any():
        names[:2] = "Source", "Target"  # or that edge would pass for a second copy of the header
    table = pa.table([as_text(column, " ") for column in table.columns], names)  # `read_graph` trims the space
    # Gephi's column, which `read_graph` follows, so that nobody has to remember --directed.
    csv.write_csv(table.append_column("type", pa.repeat("Directed", len(table))) if directed else table, file)
