"""Cytoscape's SIF: a node, a kind of interaction, and one or more other nodes on each line."""

from collections.abc import Iterator
from itertools import chain

from neembed.base.errors import InputError
from neembed.graph.builder import Builder, ColumnRoles
from neembed.graph.options import SPACES
from neembed.graph.records import Record
from neembed.io.graphs.adjacency_list import add_lists, list_records
from neembed.io.graphs.lines import TextBlock


def read_sif(builder: Builder, head: TextBlock, rest: Iterator[TextBlock], name: str) -> None:
    sep = builder.options.sep or ("\t" if "\t" in head.text else SPACES)  # with tabs, names may hold spaces
    builder.begin(ColumnRoles("each line's first id", "those after the second", left=("the interaction",)), name)
    for block in chain([head.from_line(head.line + bool(builder.options.header))], rest):
        records = list_records(block, sep, name)
        for row in records:
            if row.width == 2 or (row.width == 1 and len(row.fields[0].split()) > 2):
                raise InputError(
                    f"{name}, line {row.line}: expected a node alone, or a node, an interaction and other nodes. "
                    "Complete the line, and put tabs between the fields of all lines or of none."
                )
        add_lists(builder, [Record(row.line, [row.fields[0], *row.fields[2:]]) for row in records], name)
