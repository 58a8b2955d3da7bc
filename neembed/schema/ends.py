"""Which two columns are the ends of an edge, unless the table is a matrix."""

import re
from collections.abc import Sequence

from neembed.base.options import ENDS, Options
from neembed.schema import names, questions
from neembed.schema.names import Pair, normal
from neembed.schema.sample import MAX_COLUMNS_SEEN, Column, Sample, looks_numeric


def is_matrix(sample: Sample) -> bool:
    """Whether it has names for its rows and columns, and either those are the same or many entries are zero."""
    corner, *columns = sample.names
    if not (sample.has_header and sample[0].is_distinct and len(columns) > 1) or names.find_ends(sample.names):
        return False
    entries = Column([it or "0" for at in range(1, min(sample.width, MAX_COLUMNS_SEEN)) for it in sample[at].cells])
    has_one_end = names.kind_of(corner) is not None and sample[1].is_sparse and not any(map(names.is_key, columns))
    is_crosstab = not corner or all(map(looks_numeric, columns)) or (entries.truths and not sample[0].is_numeric)
    is_counts = len(columns) > 2 and entries.is_sparse and (is_crosstab or has_one_end)
    return bool((is_counts or sample[0].values <= {*columns}) and (entries.is_numeric or entries.truths))


def has_row_names(sample: Sample) -> bool:
    """Of a matrix: whether its first column holds no entries."""
    corner, *columns = sample.names
    is_apart = not corner or all(map(looks_numeric, columns)) or sample[0].values == {*columns}
    is_named = names.is_for_nodes(corner) and not any(map(names.is_for_nodes, columns))
    are_words = bool(sample[0].values) and not (sample[0].is_numeric or sample[0].truths)
    return are_words or (sample.has_header and (is_apart or is_named))


def find_ends(sample: Sample, options: Options, given: dict[str, int]) -> dict[str, int]:
    """The roles that `given` lacks: the ends and, for triples, the relation."""
    wanted = [end for end in ENDS if end not in given]
    free = [at for at in sample.filled if at not in given.values()][:MAX_COLUMNS_SEEN]
    # `from` and `to` may hold dates.
    labels = ["" if at in free and sample[at].is_dates else name for at, name in enumerate(sample.names)]
    keys, types = list(map(names.type_key, labels)), list(map(names.type_key, options.types or ()))
    is_typed = len({*types}) == 2 and all(keys.count(key) == 1 for key in types)
    usual = list(map(keys.index, types)) if is_typed else names.find_ends(labels)
    if not given and (options.format == "triples" or (options.relation == "auto" and names.find_triple(labels))):
        return dict(zip(("source", "relation", "target"), _triple(sample, free, usual), strict=False))
    if usual:
        others = [at for at in usual if at not in given.values()]
        return dict(zip(wanted, others[-1:] if wanted == ["target"] else others, strict=False))
    if sample.has_header and (len(free) > 2 or any(map(names.is_detail, labels))):
        free = [at for at in free if not (names.is_row_number(labels[at]) or names.is_detail(labels[at]))]
    elif len(free) > 2 and sample.ends_with_times:
        free = [at for at in free if at != sample.filled[-1]]
    if len(wanted) < 2 and len(free) >= len(wanted):
        return dict(zip(wanted, free, strict=False))
    if len(free) < 2 or not (ends := (_named_ends if sample.has_header else _unnamed_ends)(sample, free, options)):
        raise questions.which_ends(sample, free if len(free) > 1 else sample.filled)
    # A column that is named for one of the caller's types holds that type, whichever comes first.
    is_reversed = len({*types}) == 2 and (keys[ends[0]] == types[1] or keys[ends[1]] == types[0])
    return dict(zip(ENDS, ends[::-1] if is_reversed else ends, strict=True))


def _triple(sample: Sample, free: list[int], ends: Sequence[int] | None) -> Sequence[int]:
    """The columns of the head, the relation and the tail: by their names, and else in that order."""
    if order := names.find_triple(sample.names):
        return order
    named = sample.named([it for it in names.RELATIONS if it != "type"], free)
    if ends and (others := [at for at in free if at not in ends and not names.is_row_number(sample.names[at])]):
        between = [at for at in others if min(ends) < at < max(ends)]
        if len(likely := named[:1] or between or others) == 1 or (likely := sample.named(["type"], others)):
            return ends[0], likely[0], ends[1]
    way_out = "Name them with source=, relation= and target=."
    if ends or len(free) < 3 or any(sample[at].values != {"."} for at in free[3:]):  # N-Triples end in a full stop
        raise sample.refusal(f"triples have three columns. {way_out}")
    if named:
        others = [at for at in free if at != named[0]]
        return others[0], named[0], others[1]
    head, middle, last = (sample[at] for at in free[:3])
    if len(middle.values) > 2 * len(last.values) + 5 and middle.share_in(head) > 0.5:
        raise sample.refusal(f"the last column may hold the relations, and not the middle one. {way_out}")
    return free


def _named_ends(sample: Sample, free: list[int], options: Options) -> Pair | None:
    def hold_ids(*ends: int) -> bool:
        are_flags = len(sample[ends[1]].truths) == 2 and sample.width > 2
        return not are_flags and all(sample[at].may_be_ids or names.is_for_nodes(labels[at]) for at in ends)

    (first, second, *later), labels = free, [name if at in free else "" for at, name in enumerate(sample.names)]
    starts_with_id = normal(labels[first]) == "id"
    if not later:
        lists_nodes = starts_with_id and normal(labels[second]) in ("label", "name")
        return (first, second) if hold_ids(first, second) and not lists_nodes else None
    nodes = [at for at in free if names.is_key(labels[at]) or names.kind_of(labels[at]) is not None]
    if options.types == () and len({names.type_key(labels[at]) for at in nodes}) > 2:
        return None  # a typed graph may want any two of them
    are_nodes = all(names.is_for_nodes(labels[at]) for at in (first, second)) and not starts_with_id
    if twins := next((pair for pair in names.find_twins(labels) if hold_ids(*pair)), None):
        # They may be a node's neighbours, as in `id,friend1,friend2`, or describe two nodes before them.
        before = [sample[at] for at in free if at < min(twins)]
        are_neighbours = any(it.share_in(sample[twins[0]], sample[twins[1]]) > 0.5 for it in before)
        are_details = len(before) > 1 and (are_nodes or not names.is_for_nodes(labels[twins[0]]))
        return None if are_neighbours or are_details else twins
    if len(nodes) == 2 and (starts_with_id or first in nodes or names.count_kinds(*(labels[at] for at in nodes))):
        return nodes[0], nodes[1]
    may_be_nodes = [at for at in later if names.is_for_nodes(labels[at]) or not sample[at].is_numeric]
    if starts_with_id or any(sample[at].share_in(sample[first], sample[second]) > 0.5 for at in may_be_nodes):
        return None
    is_pair = sample[first].share_in(sample[second]) > 0 or not (may_be_nodes or sample[second].is_numeric)
    is_list = len(later) > 1 and sample[first].is_distinct and sample[second].is_numeric
    is_sure = are_nodes or (is_pair and not is_list and not _is_unlike_edges(sample, free))
    return (first, second) if is_sure and hold_ids(first, second) else None


def _unnamed_ends(sample: Sample, free: list[int], options: Options) -> Pair | None:
    first, second, *later = (sample[at] for at in free)
    if later:
        is_weighted = len(later) == 1 and (later[0].is_numeric or later[0].truths or not later[0].values)
        return (free[0], free[1]) if is_weighted and second.may_be_ids and not _is_unlike_edges(sample, free) else None
    lists = [cell.replace(",", " ").split() for cell in second.cells if re.search(r",\S|^\d+( \d+)+$", cell)]
    has_lists = sample.is_text and 4 * sum(not first.values.isdisjoint(it) for it in lists) > len(second.cells)
    lacks_an_end = not first.is_numeric and len(second.values) > 2 and not second.may_be_ids
    return None if has_lists or lacks_an_end else (free[0], free[1])


def _is_unlike_edges(sample: Sample, free: list[int]) -> bool:
    """Whether three columns are a matrix, a node's list, a time and two ends, or a relation between two ends."""
    first, second, third = columns = [sample[at] for at in free[:3]]
    is_square = len(first.cells) == 3 and not any(it.cells[at].strip("0.") for at, it in enumerate(columns))
    if is_square or first.is_time > second.is_time or all(cell.endswith(":") for cell in first.cells):
        return True
    if not third.may_be_ids or len(third.values) < 5 or first.share_in(second) >= 0.5:
        return False
    is_triple = 4 * len(second.values) <= len(third.values) and first.share_in(third) > 0.5
    return is_triple or min(second.share_in(third), third.share_in(second)) > 0.5
