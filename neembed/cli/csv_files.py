"""CSV that neembed reads back as it was, and in which a spreadsheet finds no formula."""

import re
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from neembed.base.errors import InputError
from neembed.base.ids import to_numpy
from neembed.base.options import ENDS
from neembed.graph import Graph
from neembed.graph.nodes import NodeIndex
from neembed.schema.names import count_kinds

_LOST_IN_CSV = re.compile(r"\A\s|\s\Z|[\r\0\ufeff]|\n.*,|,.*\n", re.DOTALL)


def as_text(column: pa.Array | pa.ChunkedArray, mark: str) -> pa.Array | pa.ChunkedArray:
    """Put `mark` before each string that would start a formula. A signed number starts none."""
    if column.type not in (pa.string(), pa.large_string()):
        return column
    is_number = pc.match_substring_regex(column, r"^[+-][0-9]+(\.[0-9]+)?$")
    return pc.if_else(is_number, column, pc.replace_substring_regex(column, r"^([=+\-@\t\r])", rf"{mark}\1"))


def check_csv_ids(graph: Graph) -> None:
    if graph.ids.dtype == object and (
        lost := next(filter(_LOST_IN_CSV.search, to_numpy(graph.nodes.with_prefixes(()))), None)
    ):
        raise InputError(
            f"The id {lost!r} would not be read back from CSV, which loses outer white space and some control "
            "characters. Rename it, or split in Python."
        )


def with_types(edges: pd.DataFrame, nodes: NodeIndex) -> pd.DataFrame:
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


def write_edges(file: BinaryIO, edges: pd.DataFrame, directed: bool) -> None:
    table = pa.Table.from_pandas(edges, preserve_index=False)
    names = table.column_names
    if names[:2] == ["source", "target"] and ((edges["source"] == "source") & (edges["target"] == "target")).any():
        names[:2] = "Source", "Target"  # or that edge would pass for a second copy of the header
    table = pa.table([as_text(column, " ") for column in table.columns], names)  # `read_graph` trims the space
    # Gephi's column, which `read_graph` follows, so that nobody has to remember --directed.
    csv.write_csv(table.append_column("type", pa.repeat("Directed", len(table))) if directed else table, file)
