"""Labels in delimited text: an id and a label on each row, and several rows for a node with several labels."""

import re
import unicodedata
from collections.abc import Container, Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

import pandas as pd

from neembed.base.errors import InputError
from neembed.graph.builder import counted
from neembed.graph.heading import SAMPLE_ROWS, Heading
from neembed.graph.names import is_row_number, normal, sounds_like_header
from neembed.graph.options import Options
from neembed.graph.records import COMMENT_MARKS, Record, commonest
from neembed.graph.weights import looks_numeric
from neembed.io.graphs.lines import TextBlock, bad_quotes, read_blocks, split_records
from neembed.io.graphs.separator import HEADER_DEPTH, find_separator
from neembed.io.sources import Source, find_sources, open_text

# In order of preference, as `normal` spells them.
ID_NAMES = ("id", "nodeid", "node")
_LABEL_NAMES = ("label", "labels", "class", "category", "group", "community", "target")
_MAY_MEAN_MISSING = {"na", "n/a", "#n/a", "\\n", "nan", "null", "none", "-", "?"}


class LabelFile(NamedTuple):
    """How to read one. A column is a name or a position, and None is "as the file shows"."""

    id_column: str | int | None = None
    label_column: str | int | None = None
    sep: str | None = None
    header: bool | None = None
    encoding: str = "utf-8-sig"

    @property
    def column_names(self) -> set[str]:
        return {normal(column) for column in (self.id_column, self.label_column) if isinstance(column, str)}


def read_labels(path: str, nodes: Container[str], how: LabelFile) -> tuple[pd.Series, list[str]]:
    """The labels by id, and notes on what was read. Knowing the `nodes` tells a header or a comment from a row."""
    ids: list[str] = []
    labels: list[str] = []
    notes: list[str] = []
    for source in find_sources(path):
        notes += _read_file(source, nodes, how, ids, labels)
    if not labels:
        raise InputError(f"{path} holds no labels. Each row needs an id and a label. Check the file, or sep=.")
    return pd.Series(labels, index=ids), [*dict.fromkeys(notes), *doubtful_spellings(labels, "label")]


def _read_file(source: Source, nodes: Container[str], how: LabelFile, ids: list[str], labels: list[str]) -> list[str]:
    name = source.name
    with open_text(source, how.encoding) as text:
        blocks = [block.text for block in read_blocks(text, name)]
    sample = re.sub(r"(?m)^#(?=\w)", "", "".join(blocks[:1]))  # or a file of hashtags would be all comments
    sep = Options(sep=how.sep).sep or find_separator(TextBlock(sample, 1), name)
    records = _without_comments(split_records(TextBlock("".join(blocks), 1), sep), nodes)
    top = list(islice(records, SAMPLE_ROWS))
    if broken := next((row for row in top if not row.fields), None):
        raise bad_quotes(name, broken.line)
    header = None if how.header is False else _find_header(top, nodes, how, name)
    rows = [row for row in top if header is None or row.line > header.line]
    if not any(row.width > 1 for row in rows) and header is None:
        return []
    heading = _heading(name, header, rows)
    id_at, label_at, unused = _choose_columns(heading, how)
    if heading.names and how.id_column is None:
        refuse_saved_row_numbers(heading.names[id_at], heading.values(id_at), heading.place, f"id_column={id_at}")

    unlabelled = []
    for row in chain(rows, records):
        if not row.fields:
            raise bad_quotes(name, row.line)
        if row.width > heading.width:
            raise InputError(
                f"{name}, line {row.line}: found {counted(row.width, 'field')}, not {heading.width}. Give each label "
                "of a node its own row, put quotes around one that holds the separator, or name that with sep=."
            )
        id, label = (row.fields[at] if at < len(row.fields) else "" for at in (id_at, label_at))
        if "\n" in label and sep in label:  # two stray quotes, with rows between them
            raise bad_quotes(name, row.line)
        if not label:
            unlabelled.append(row.line)
        elif header is None or row.fields != header.fields:  # files that were joined repeat their header
            if not id:
                raise InputError(f"{name}, line {row.line}: the id is missing. Fill it in, or remove that row.")
            ids.append(id)
            labels.append(label)
    notes = [f"Ids from {heading.label(id_at)} and labels from {heading.label(label_at)}."]
    if unused and how.label_column is None:
        notes.append(f"Not used: {', '.join(map(heading.label, unused[:12]))}. To choose one, pass label_column=.")
    if unlabelled:
        notes.append(f"Skipped {counted(len(unlabelled), 'row')} with no label, the first on line {unlabelled[0]}.")
    return notes


def _without_comments(records: Iterator[Record], nodes: Container[str]) -> Iterator[Record]:
    """Below the top of the file, `#python,language` is a row even if it names no node, and so gets reported."""
    at_top = True
    for row in records:
        is_marked = row.is_marked and row.fields[0] not in nodes
        if not (is_marked and (at_top or row.width == 1 or row.fields[0][1:2] in ("", " ", *COMMENT_MARKS))):
            at_top = False
            yield row


def _find_header(top: list[Record], nodes: Container[str], how: LabelFile, name: str) -> Record | None:
    """A header is above the first row that names a node, and its words are not among the values below it."""
    width = commonest(row.width for row in top)
    candidates = []
    for index, row in enumerate(top[:HEADER_DEPTH]):
        names_node = any(cell in nodes for cell in row.fields)
        if how.column_names and how.column_names <= set(map(normal, row.fields)):
            return row
        if row.width > 1 and (how.header or _may_be_header(row, top[index + 1 :])):
            is_named = any(normal(cell) in ID_NAMES + _LABEL_NAMES for cell in row.fields)
            if how.header or not names_node or is_named or not row.fields[0]:
                candidates.append((is_named, row.width >= width, any(map(sounds_like_header, row.fields)), -row.line))
            elif not candidates and all(map(sounds_like_header, row.fields[:2])):
                way_out = "Pass header=True or header=False."
                raise InputError(f"{name}, line {row.line}: {row.fields[:4]} may be a header or a label. {way_out}")
        if names_node and row.width > 1:
            break
    return next(row for row in top if row.line == -max(candidates)[-1]) if candidates else None


def _may_be_header(row: Record, below: list[Record]) -> bool:
    others = [other.fields for other in below if other.fields != row.fields]
    if not row.fields[0] and others and all(fields[0] for fields in others):
        return True  # pandas leaves the cell above an unnamed index empty
    recurs = any(cell and cell == value for fields in others for cell, value in zip(row.fields, fields, strict=False))
    return not recurs and not any(map(looks_numeric, row.fields[:2]))


def _heading(name: str, header: Record | None, rows: list[Record]) -> Heading:
    def sample(position: int) -> list[str]:
        return [row.fields[position] for row in rows if position < len(row.fields)]

    if header is None:
        return Heading(name, None, commonest(row.width for row in rows), sample)
    names = header.fields[: header.width]
    if rows and all(row.width == len(names) + 1 and row.fields[0] == str(at) for at, row in enumerate(rows, 1)):
        names = ["", *names]  # R writes no name above its row numbers
    return Heading(name, names, len(names), sample)


def _choose_columns(heading: Heading, how: LabelFile) -> tuple[int, int, list[int]]:
    """The positions of the ids, of the labels, and of the other columns."""
    id_at = None if how.id_column is None else heading.find(how.id_column, "id_column")
    label_at = None if how.label_column is None else heading.find(how.label_column, "label_column")
    names = [normal(name) for name in heading.names or [""] * heading.width]
    columns = [at for at in range(heading.width) if names[at] or heading.values(at)]
    if heading.names and len(columns) > 2 and _numbers_the_rows(heading, columns[0]):
        columns = [at for at in columns if at != columns[0] or at in (id_at, label_at)]
    named_label = next((at for at in columns if names[at] in _LABEL_NAMES and at != id_at), None)
    if label_at is None and named_label is None and len(columns) > 2:
        raise InputError(
            f"{heading.place} does not show which column holds the labels. {heading.listing} Choose it with "
            "label_column=. If a row lists several labels, give each its own row."
        )

    def first_named(usual: tuple[str, ...], taken: int | None) -> int | None:
        free = [at for at in columns if at != taken]
        return next(chain((at for name in usual for at in free if names[at] == name), free), None)

    if id_at is None:
        id_at = first_named(ID_NAMES, named_label if label_at is None else label_at)
    label_at = first_named(_LABEL_NAMES, id_at) if label_at is None else label_at
    if id_at is None or label_at is None or id_at == label_at:
        raise InputError(f"{heading.place} needs a column of ids and another of labels. {heading.listing}")
    return id_at, label_at, [at for at in columns if at not in (id_at, label_at)]


def _numbers_the_rows(heading: Heading, position: int) -> bool:
    """An index that pandas or R saved holds either row numbers or the ids. Only another column of ids tells."""
    names = heading.names or []
    has_ids = any(normal(name) in ID_NAMES or sounds_like_header(name) for name in names[position + 1 : position + 2])
    return is_row_number(names[position]) and has_ids and all(map(looks_numeric, heading.values(position)))


def refuse_saved_row_numbers(column: str, cells: Iterable[object], place: str, choice: str) -> None:
    """Of a column that was taken for the ids without the user's say."""
    if is_row_number(column) and all(str(cell).isdecimal() for cell in cells):
        raise InputError(
            f"{place}: the column {column!r} may only number the rows, as an unnamed index does. Name the column of "
            f"ids 'id'. If these integers are the ids, you can also pass {choice}."
        )


def doubtful_spellings(labels: list[str], noun: str) -> list[str]:
    """Labels are kept as written, so point out spellings that are probably not meant as labels of their own."""
    doubts, seen = [], dict[str, str]()
    for label in dict.fromkeys(labels):
        plain = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
        if plain in _MAY_MEAN_MISSING:
            doubts.append(f"Took {label!r} for a {noun}. If it means that there is none, leave the cell empty.")
        elif (twin := seen.setdefault(plain, label)) != label:
            doubts.append(f"{twin!r} and {label!r} look alike, but count as different {noun}s.")
    return doubts[:3]
