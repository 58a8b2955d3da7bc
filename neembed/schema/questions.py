"""The refusals of a table of edges. Each shows its first rows, and the options for each way to read it."""

from itertools import combinations
from typing import Any

from neembed.base.errors import InputError, Reading
from neembed.base.options import ENDS
from neembed.schema import names
from neembed.schema.sample import Sample


def which_ends(sample: Sample, free: list[int]) -> InputError:
    if sample.width < 2:
        return sample.refusal("found one column, but an edge has two ends. Name the separator with sep=.")
    readings: list[Reading] = []
    if len(sample.filled) == 3:
        triples: dict[str, Any] = {"format": "triples"} if sample.is_text else {"relation": 1, "directed": True}
        readings.append(("If each row is a head, a relation and a tail", triples))
    pairs = list(combinations([at for at in free[:8] if sample[at].may_be_ids], 2))
    alike = sorted(pairs, key=lambda pair: -len(sample[pair[0]].values & sample[pair[1]].values))
    has_detail = 2 in free and (not sample[2].may_be_ids or 2 * len(sample[2].values) < len(sample[1].values))
    for pair in dict.fromkeys([*names.find_twins(sample.names)[:1], *alike[:1], *pairs[:1]]):
        in_order = pair[::-1] if names.are_item_and_user(*(sample.names[at] for at in pair)) else pair
        ends: dict[str, Any] = dict(zip(ENDS, map(sample.option, in_order), strict=True))
        if not sample.has_header and any(sample[at].is_numeric for at in free if at not in pair):
            ends["weight"] = None
        readings.append((f"For {' and '.join(sample.labels[at] for at in in_order)}", ends))
        if pair == (0, 1) and has_detail:
            role = "weight" if sample[2].is_numeric else "relation"
            readings.append((f"With {role}s in {sample.labels[2]}", ends | {role: sample.option(2)}))
    if sample.is_text:
        header = {"header": True} if sample.has_header else {}
        readings.append(("If each row lists a node's neighbours", {"format": "adjlist", **header}))
        readings += [("If it is a matrix", {"format": "matrix"})] * all(sample[at].is_numeric for at in free[1:])
    way_out = "Name them with source= and target=." + " For a matrix, call Graph.from_scipy." * (not sample.is_text)
    way_out += " If the two rows are an edge_index, transpose them." * (len(sample[0].cells) == 2 < sample.width - 1)
    return sample.refusal(f"it does not show which two columns are the ends of an edge. {way_out}", *readings)


def which_weight(sample: Sample, at: int, what: str) -> InputError:
    return sample.refusal(
        f"{sample.labels[at]} {what}.",
        ("If it holds weights, of which zero is no edge", {"weight": sample.option(at)}),
        ("If it holds codes for kinds of edge", {"relation": sample.option(at)}),
        ("To leave it out", {"weight": None}),
    )


def which_rows(sample: Sample, at: int) -> InputError:
    return sample.refusal(
        f"{sample.labels[at]} may say that some rows are not links, or are dislikes.",
        *[("To keep only the good ones", _high_rows(sample, at))] * (sample[at].is_numeric or bool(sample[at].truths)),
        ("To count every row alike", {"weight": None}),
        ("To make each value a relation", {"relation": sample.option(at), "weight": None}),
    )


def which_kinds(sample: Sample, roles: dict[str, int]) -> InputError:
    one, two = "If they hold one kind of node", "If they hold two, such as users and items"
    readings: list[Reading] = [(one, {"bipartite": False}), (two, {"bipartite": True})]
    for at in [at for at in sample.filled[2:3] if not sample.has_header and at not in roles.values()]:
        readings = [
            (f"{one}, with weights in column {at}", {"bipartite": False, "weight": at}),
            ("Without", {"bipartite": False, "weight": None}),
            (two, {"bipartite": True, "weight": None}),
            ("To keep only their high ratings", {"bipartite": True, **_high_rows(sample, at)}),
        ]
    ends = " and ".join(sample.labels[roles[end]] for end in ENDS)
    return sample.refusal(f"{ends} may number the same nodes, or two kinds of node apart.", *readings)


def _high_rows(sample: Sample, at: int) -> dict[str, Any]:
    values = sample[at].integers or {0}
    if sample[at].truths and min(values) >= 0:
        return {"weight": sample.option(at)}
    return {"weight": sample.option(at), "min_weight": 1 if min(values) < 0 else round(0.8 * max(values))}
