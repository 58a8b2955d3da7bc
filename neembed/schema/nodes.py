"""The `Schema` of a table of nodes: of their labels, or of their features."""

from collections.abc import Callable
from itertools import chain

from neembed.base.edges import Schema
from neembed.base.options import Choice
from neembed.schema import names
from neembed.schema.sample import Sample


def node_schema(sample: Sample, chosen: dict[str, Choice], holds_nodes: Callable[[int], bool]) -> Schema:
    """`chosen` has the caller's column or None for "id" and, if it is wanted, for "label"."""
    roles = {role: sample.find(column, f"{role}_column") for role, column in chosen.items() if column is not None}
    free = [at for at in sample.filled if at not in roles.values()]
    if "label" in chosen and "label" not in roles and sample.named(names.LABELS, free):
        free.remove(roles.setdefault("label", sample.named(names.LABELS, free)[0]))
    # An index that pandas or R saved holds either the ids or row numbers. Only another column of ids tells.
    indexes = [at for at in free[:1] if sample.has_header and names.is_row_number(sample.names[at])]
    numbered = [at for at in indexes if sample[at].is_whole]
    if "id" not in roles and free:
        beside = [at for at in free[1:2] if numbered and names.is_for_nodes(sample.names[at]) and holds_nodes(at)]
        roles["id"] = next(chain(sample.named(names.IDS, free), beside, filter(holds_nodes, free), free))
        if roles["id"] in numbered:
            way_out = "If these integers are the ids", {"id_column": roles["id"]}
            raise sample.refusal(f"{sample.labels[roles['id']]} may only number the rows. Name the ids 'id'.", way_out)
    free = [at for at in free if at not in (*roles.values(), *numbered)]
    if "label" in chosen and "label" not in roles and len(free) > 1:
        readings = [(f"For {sample.labels[at]}", {"label_column": sample.option(at)}) for at in free[:8]]
        raise sample.refusal("it does not show which column holds the labels. Give each label its own row.", *readings)
    roles |= {"label": free.pop()} if "label" in chosen and "label" not in roles and free else {}
    if len(set(roles.values())) < len(chosen) or not (free or "label" in roles):
        raise sample.refusal("it needs a column of ids and another. If it has them, pass sep=.")
    return Schema(sample.place, sample.labels, roles, free)
