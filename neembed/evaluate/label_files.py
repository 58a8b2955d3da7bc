"""Labels in files: an id and a label on each row, and several rows for a node with several labels."""

import unicodedata
from collections.abc import Container
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from neembed.base.errors import InputError
from neembed.base.ids import BadValue, as_arrow, to_numpy, without_zeros
from neembed.base.options import Choice, Options
from neembed.base.pieces import counted
from neembed.io.credentials import public_name
from neembed.io.sources import find_sources
from neembed.io.tables import TableReader
from neembed.io.tables.delimited import EmptyTable
from neembed.io.tables.edges import require_closed_quotes
from neembed.io.tables.files import open_table
from neembed.schema.names import NULLS
from neembed.schema.nodes import node_schema
from neembed.schema.sample import SAMPLE_ROWS


class LabelFile(NamedTuple):
    """How to read one. None is "as the file shows"."""

    id_column: Choice = None
    label_column: Choice = None
    sep: str | None = None
    header: bool | None = None
    encoding: str = "utf-8-sig"


def read_labels(path: str, nodes: Container[str], how: LabelFile) -> tuple[pd.Series, list[str]]:
    """The labels by id, and notes on what was read. Knowing the `nodes` tells a header or a comment from a row."""
    options, parts, notes = (
        Options(how.id_column, how.label_column, sep=how.sep, header=how.header, encoding=how.encoding),
        list[pd.Series](),
        list[str](),
    )
    for source in find_sources(path):
        with suppress(EmptyTable), open_table(source, options, nodes=nodes) as table:
            if table.sample[0].cells:
                notes += _read(table, nodes, how, parts)
    rows = pd.concat(parts) if parts else pd.Series()
    if not len(labels := rows[rows != ""]):
        raise InputError(f"{public_name(path)} holds no labels. Each row needs an id and a label. Check it, or sep=.")
    notes += [f"Skipped {counted(len(rows) - len(labels), 'row')} with no label."] * (len(rows) > len(labels))
    return labels, [*dict.fromkeys(notes), *doubtful_spellings(labels.unique().tolist(), "label")]


def _read(table: TableReader, nodes: Container[str], how: LabelFile, parts: list[pd.Series]) -> list[str]:
    sample = table.sample
    schema = node_schema(
        sample, {"id": how.id_column, "label": how.label_column}, lambda at: any(it in nodes for it in sample[at].cells)
    )

    def convert(columns: list[Any]) -> pd.Series:
        ids, labels = (as_arrow(column).cast(pa.string()).fill_null("") for column in columns)
        if (is_lost := (to_numpy(ids) == "") & (to_numpy(labels) != "")).any():
            raise BadValue(
                str(schema.label("id")), int(np.argmax(is_lost)), "the id is missing. Fill it in, or remove that row."
            )
        floats = ids.filter(pc.not_equal(ids, plain := without_zeros(ids)))
        ids = ids if any(id in nodes for id in floats[:SAMPLE_ROWS].to_pylist()) else plain
        require_closed_quotes(labels, str(schema.label("label")))
        return pd.Series(to_numpy(labels), to_numpy(ids), object)

    parts += table.batches([schema.roles["id"], schema.roles["label"]], convert)
    notes = [f"Ids from {schema.label('id')} and labels from {schema.label('label')}."]
    if schema.unused and how.label_column is None:
        unused = ", ".join(schema.labels[at] for at in schema.unused[:12])
        notes.append(f"Not used: {unused}. To choose one, pass label_column=.")
    return notes


def doubtful_spellings(labels: list[str], noun: str) -> list[str]:
    """Labels are kept as written, so point out spellings that are probably not meant as labels of their own."""
    doubts, seen = [], dict[str, str]()
    for label in dict.fromkeys(labels):
        plain = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
        if plain in NULLS and plain:
            doubts.append(f"Took {label!r} for a {noun}. If it means that there is none, leave the cell empty.")
        elif (twin := seen.setdefault(plain, label)) != label:
            doubts.append(f"{twin!r} and {label!r} look alike, but count as different {noun}s.")
    return doubts[:3]
