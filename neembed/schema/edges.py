"""The `Schema` of a table of edges."""

import re
from typing import Any

from neembed.base.edges import Schema
from neembed.base.options import DETAILS, ENDS, Options
from neembed.schema import names, questions
from neembed.schema.ends import find_ends
from neembed.schema.names import normal
from neembed.schema.sample import MAX_COLUMNS_SEEN, Column, Sample

GEPHI_TYPES = ("directed", "undirected", "mutual", "")

Roles = dict[str, int]


def edge_schema(sample: Sample, options: Options) -> Schema:
    roles = {role: sample.find(column, role) for role, column in options.chosen.items()}
    if len(set(roles.values())) < len(roles):
        raise sample.refusal(f"{' and '.join(roles)} must be different columns.")
    roles |= find_ends(sample, options, roles)
    rest = [at for at in sample.filled if at not in roles.values() and not sample.names[at].endswith(":IGNORE")]
    wanted = [role for role in DETAILS if role not in roles and getattr(options, role) == "auto"]
    doubts, flags = {"sides": str(questions.which_kinds(sample, roles))}, {}
    if sample.has_header:
        rest = [at for at in rest if not names.is_row_number(sample.names[at]) and normal(sample.names[at]) != "id"]
        roles, rest = _named_details(sample, roles, rest[:MAX_COLUMNS_SEEN], wanted)
        if "weight" in wanted:
            flags = _flags(sample, rest)
            if "weight" not in roles and not options.count_repeats and (at := _likely_weight(sample, rest)) is not None:
                roles["weight"], doubts["weight"] = at, str(questions.which_weight(sample, at, "has zeros"))
                flags.pop(at, None)
    else:
        _unnamed_details(sample, options, roles, rest, wanted, doubts)
    if ("source_type" in roles) != ("target_type" in roles):
        raise sample.refusal("only one end has a column of types. Name both, with source_type= and target_type=.")
    kinds, sides = _kinds(sample, options, roles)
    is_spelled = kinds == "two" and (options.bipartite is True or options.types is not None)
    unused = [at for at in sample.filled if at not in roles.values()]
    return Schema(sample.place, sample.labels, roles, unused, kinds, sides, is_spelled, doubts, flags)


def _named_details(sample: Sample, roles: Roles, rest: list[int], wanted: list[str]) -> tuple[Roles, list[int]]:
    """With those that have usual names, and the columns whose names say nothing. Empty weights will be an error."""
    filled = [at for at in rest if sample[at].values]
    for at in sample.named(["type"], filled):  # Gephi's. A graph of films has "directed" beside "produced".
        if "undirected" in (kinds := {cell.lower() for cell in sample[at].cells}) or kinds <= {*GEPHI_TYPES}:
            roles, filled = roles | {"direction": at}, [other for other in filled if other != at]
    own = [sample.named(names.type_columns(sample.names[roles[end]]), filled)[:1] for end in ENDS]
    types = [*own[0], *own[1]] if all(own) else sample.named(["sourcetype", "targettype"], filled)
    times = [at for at in filled if names.is_time(sample.names[at]) and (sample[at].is_dates or sample[at].is_numeric)]
    found = {
        "weight": sample.named(names.WEIGHTS, rest),
        "relation": [at for at in sample.named(names.RELATIONS, filled) if sample[at].may_be_ids],
        "time": sorted(times, key=lambda at: len(names.words(sample.names[at]))),
        "source_type": types[:-1],
        "target_type": types[1:],
    }
    if "weight" in wanted and found["weight"]:
        sample.find(normal(sample.names[found["weight"][0]]).upper(), "weight")  # which refuses two of one name
    known = [at for columns in found.values() for at in columns] + sample.named(["year"], filled)
    return roles | {role: found[role][0] for role in wanted if found[role]}, [at for at in filled if at not in known]


def _flags(sample: Sample, rest: list[int]) -> dict[int, tuple[int, str]]:
    """Refuse a column that may say whether a row is an edge at all. Return those with only one such value so far."""
    verdicts = sample.named(names.VERDICTS, rest) + [at for at in sample.named(["label"], rest) if sample[at].truths]
    for at in verdicts + [at for at in rest if len(sample[at].truths) == 2]:
        raise questions.which_rows(sample, at)
    return {at: (min(sample[at].truths), str(questions.which_rows(sample, at))) for at in rest if sample[at].truths}


def _likely_weight(sample: Sample, rest: list[int]) -> int | None:
    numbers = [at for at in rest if sample[at].is_numeric and not names.is_for_nodes(sample.names[at])]
    if len(likely := sample.named(names.LIKELY_WEIGHTS, numbers) or numbers) != 1:
        return None
    if names.is_like_weight(sample.names[likely[0]]):
        return likely[0]
    if rest == numbers:
        raise questions.which_weight(sample, likely[0], "is the only other column")
    return None


def _unnamed_details(
    sample: Sample, options: Options, roles: Roles, rest: list[int], wanted: list[str], doubts: dict[str, str]
) -> None:
    """A last column may hold times, and a third of three columns weights."""
    if rest and sample.ends_with_times and rest[-1] == sample.filled[-1] and (at := rest.pop()) and "time" in wanted:
        roles["time"], doubts["time"] = at, str(questions.which_weight(sample, at, "starts like times"))
    if "weight" in wanted and (numbers := [at for at in rest if sample[at].is_numeric or sample[at].truths]):
        if (at := numbers[0]) != sample.filled[-1] or len(sample.filled) > 3:
            is_open = options.bipartite == "auto" and options.source is None and options.types is None
            raise questions.which_kinds(sample, roles) if is_open else questions.which_weight(sample, at, "has no name")
        if not sample[at].is_numeric:
            raise questions.which_rows(sample, at)
        roles["weight"] = at
        if sample.is_text and sample[at].is_whole:  # codes are counted from zero
            doubts["weight"] = str(questions.which_weight(sample, at, "has zeros"))


def _kinds(sample: Sample, options: Options, roles: Roles) -> tuple[Any, tuple[str, str]]:
    source, target = (sample.names[roles[end]] for end in ENDS)
    if options.types is not None and "source_type" not in roles:
        types = options.types or names.named_types(source, target)
        return ("two", (types[0], types[1])) if types else ("one", ENDS)
    if options.bipartite is True and "source_type" not in roles:
        return "two", (source, target) if "" != source != target != "" else ENDS
    if options.bipartite is False or "source_type" in roles or options.format == "triples":
        return "one", ENDS
    if source and target and (count := names.count_kinds(source, target)) != 1:
        return "two" if count else "open", (names.undeclared(source), names.undeclared(target))
    is_table = sample.is_text or len(sample[0].cells) > 20  # and not a few edges that were typed in
    if sample.has_header or options.source is not None or len(sample.filled) < 3 or not is_table:
        return "one", ENDS
    return "likely one" if len(sample.filled) > 3 or _are_stars(sample[sample.filled[2]]) else "one", ENDS


def _are_stars(column: Column) -> bool:
    """Counts are mostly at the foot of their range. Stars, out of 5 or 10, are not."""
    if len(column.values) < 2 or not all(re.fullmatch(r"(10|\d)([.,][05]0*)?", cell) for cell in column.cells):
        return False
    stars = [float(cell.replace(",", ".")) for cell in column.cells]
    return 2 * sum(star <= (1 if max(stars) <= 5 else 2) for star in stars) < len(stars)
