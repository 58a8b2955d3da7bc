"""A table's batches of columns as `Edges`, by its `Schema`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neembed.base.edges import MAX_RELATIONS, NO_TIME, DateOrder, Edges, EndTypes, Schema
from neembed.base.errors import InputError
from neembed.base.ids import BadValue, as_arrow, as_ids, plain_integers, to_numpy, without_zeros
from neembed.base.options import ENDS, Options
from neembed.io.tables import TableReader
from neembed.io.tables.times import read_times
from neembed.io.tables.weights import WeightReader
from neembed.schema.edges import GEPHI_TYPES, edge_schema
from neembed.schema.sample import EARLIEST_TIMESTAMP, Column


def read_edges(table: TableReader, options: Options, schema: Schema | None = None) -> Iterator[Any]:
    yield (schema := schema or edge_schema(table.sample, options))
    is_european = getattr(table, "sep", None) == ";"
    weights = WeightReader(str(schema.label("weight")), options.decimal, doubt_points=is_european)
    if "weight" in schema.roles:
        weights.take_mark_of(table.sample[schema.roles["weight"]].cells)

    def convert(columns: list[Any]) -> list[Any]:
        for (seen, refusal), column in zip(schema.flags.values(), columns[len(schema.roles) :], strict=True):
            if 1 - seen in Column(as_arrow(column).unique()[:9].to_pylist()).truths:
                raise InputError(refusal)
        return list(_converted(dict(zip(schema.roles, columns, strict=False)), schema, options, weights))

    for pieces in table.batches([*schema.roles.values(), *schema.flags], convert):
        yield from pieces


def read_ids(values: Any, *, what: str, id_type: str | None) -> pa.Array:
    """As `as_ids`, but `id_type="int"` also takes `2.0`, by its digits."""
    if isinstance(values, pa.StringArray) and id_type != "string" and not values.null_count:
        if (numbers := plain_integers(values)) is not None:
            return numbers
        require_closed_quotes(values, what)
    try:
        return as_ids(values, what=what, id_type=id_type)
    except BadValue:
        if id_type != "int":
            raise
    return as_ids(without_zeros(as_ids(values, what=what, id_type="string")), what=what, id_type="int")


def require_closed_quotes(cells: pa.Array, what: str) -> None:
    """Two stray quotes make one cell of all the rows between them."""
    if (np.frombuffer(cells.buffers()[2] or b"", np.uint8) == ord("\n")).any():
        at = pc.index(pc.match_substring_regex(cells, r"(?s)\n.*[,;|\t]|[,;|\t].*\n"), True).as_py()
        if at >= 0:
            raise BadValue(what, at, "a quote is not closed on its line. Close it, or take out the line break.")


def read_names(values: Any, what: str, role: str) -> tuple[np.ndarray, pa.Array]:
    """Of relations or types: each row's position among the distinct ones, and those."""
    column = as_arrow(values)
    encoded = (column.cast(pa.string()) if column.type == pa.bool_() else column).dictionary_encode("encode")
    try:
        names = as_ids(encoded.dictionary, what=what)
    except BadValue as error:
        problem = f"the {role} is missing, or is neither a word nor a whole number. Mend it, or pass {role}=None."
        raise BadValue(what, pc.index(encoded.indices, error.position).as_py(), problem) from None
    if len(names) > MAX_RELATIONS:
        raise BadValue(what, 0, f"there are over {MAX_RELATIONS:,} values of {role}. To ignore them, pass {role}=None.")
    return to_numpy(encoded.indices).astype(np.uint16), names


def _converted(columns: dict[str, Any], schema: Schema, options: Options, reader: WeightReader) -> Iterator[Any]:
    labels = {role: schema.labels[at] for role, at in schema.roles.items()}
    ends = [read_ids(columns[end], what=labels[end], id_type=options.id_type) for end in ENDS]
    if "source_type" in columns:
        typed = [read_names(columns[f"{end}_type"], labels[f"{end}_type"], f"{end}_type") for end in ENDS]
        types = [names.cast(pa.large_string()).take(codes) for codes, names in typed]
        colon = pa.scalar(":", pa.large_string())
        ends = [pc.binary_join_element_wise(it, ids.cast(it.type), colon) for it, ids in zip(types, ends, strict=True)]
        for row in np.unique(typed[0][0].astype(np.int64) << 16 | typed[1][0], return_index=True)[1]:
            yield EndTypes(types[0][row].as_py(), types[1][row].as_py())
    edges = Edges(*ends)
    if "weight" in columns:
        edges = edges._replace(weights=(weights := reader.read(columns["weight"], options.min_weight is not None)))
        if "weight" in schema.doubts and options.min_weight is None and not weights.all():
            raise InputError(schema.doubts["weight"])
    if "relation" in columns:
        codes, names = read_names(columns["relation"], labels["relation"], "relation")
        edges = edges._replace(relations=codes, relation_names=names)
    if "time" in columns:
        times, orders = read_times(columns["time"], labels["time"], options.date_format)
        if "time" in schema.doubts and np.any((times > NO_TIME) & (abs(times) < EARLIEST_TIMESTAMP * 10**6)):
            raise InputError(schema.doubts["time"])
        edges = edges._replace(times=times)
        yield from (DateOrder(order, f"{schema.place}, {labels['time']}") for order in sorted(orders))
    if "direction" in columns and options.directed is None:
        cells = pc.utf8_trim_whitespace(as_arrow(columns["direction"]).cast(pa.string()).fill_null(""))
        if (kinds := pc.index_in(pc.utf8_lower(cells), pa.array(GEPHI_TYPES))).null_count:
            row = pc.index(kinds.is_null(), True).as_py()
            problem = f"the type {cells[row].as_py()!r} is not Directed or Undirected. Mend it, or set directed=."
            raise BadValue(labels["direction"], row, problem)
        edges = edges._replace(two_way=to_numpy(kinds) > 0)
    yield edges._replace(two_way=False) if options.format == "triples" else edges
