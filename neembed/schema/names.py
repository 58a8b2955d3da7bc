"""What the names of columns usually mean."""

# ruff: noqa: SIM905
import re
from collections.abc import Sequence

Pair = tuple[int, int]

# As `normal` spells them, in order of preference.
WEIGHTS = "weight value count score combinedscore sim".split()
LIKELY_WEIGHTS = "w wt weights edgeweight freq frequency strength counts scores".split()
RELATIONS = (
    "predicate relation relationtype relationid relationship relationshiptype rel reltype edgetype etype linktype "
    "event eventtype eventname action actiontype behavior behaviortype behaviour interactiontype interaction type"
).split()
VERDICTS = "rating ratings stars sign vote sentiment polarity negated".split()  # a row may not be an edge at all
IDS = "id nodeid node".split()
LABELS = "label labels class category group community target".split()
NULLS = frozenset(["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n", "-", "?"])  # in lower case
TRUTHS = "false true no yes f t n y 0 1 0.0 1.0".split()  # false and true by turns

_ENDS = [
    pair.split("/")
    for pair in "source/target subject/object from/to src/dst src/dest src/tgt src/trg source/destination source/dest "
    "origin/destination origin/dest node1/node2 protein1/protein2 head/tail sender/receiver sender/recipient "
    "startid/endid u/v i/j".split()
]
_SIDES = [pair.split("/") for pair in "home/away winner/loser".split()]
_TAGS = ["ab", "12", "01", "xy", "ij"]
_ALIKE = frozenset("cited cites citing friend neighbor neighbour other related similar".split())  # as what is beside it
_ROLES = _ALIKE | {word for pair in _ENDS + _SIDES for word in pair if word.isalpha()}
_ROLES |= set("start end left right parent child ego alter follower followee followed following follows".split())
_USERS = set("user uid customer visitor buyer member reviewer listener student".split())
_KINDS = [
    _USERS | set("author actor director writer".split()),
    set("order playlist session basket cart invoice".split()),
    set("item iid product sku asin isbn movie film video game book song track artist paper article course".split()),
    set("business venue tag topic genre keyword".split()),
]
_NODE_WORDS = _ROLES.union(
    *_KINDS,
    "account airport category character city col column comic company country disease doc document drug employee "
    "entity gene group hero id idx interactor label manager name node page person player protein station symbol team "
    "term vertex word".split(),
) - {*"uvij"}
_TYPE_COLUMNS = "{}type {}kind {}nodetype node{}type entity{}type type{}".split()
_KEY_WORDS = frozenset("id ids key uuid guid pk fk idx".split())
_NO_TYPE = re.compile(r"|(node|vertex|name|index|unnamed|column|col|field|var)\d*|[cfvx]?\d+")
_TIME = re.compile(r"(.* )?(time|timestamp|time stamp|date|datetime|ts|at)( (utc|s|ms|sec|secs))?|unixtime")
_ROW_NUMBER = re.compile(
    r"|unnamed\d+|index|level0|indexlevel\d+|row|(s|sl|sr)?no|nr|(row|edge|pair)(id|no|nr|num|number)"
)
_TOTAL = re.compile(r"(grand|sub)?(tota+l[es]?|summ?[ae]?|gesamt)(edges|rows|weight)?\d*")
# Neo4j's `since:int` and `:START_ID(Person)`, and RecBole's `user_id:token`.
_DECLARED = re.compile(r"(?i)(?<=.):(token|float|int|long|double|string)(_seq|\[\])?$")
_NEO4J_END = re.compile(r"(?i).*:(START|END)_ID(?:\((.*)\))?")


def undeclared(name: str) -> str:
    """`user_id` of `user_id:token`, and `Actor` of `:START_ID(Actor)`."""
    return match[2] or match[1] if (match := _NEO4J_END.fullmatch(name)) else _DECLARED.sub("", name)


def normal(name: str) -> str:
    """Without case, spaces, punctuation or a declared type."""
    return re.sub(r"[\W_]+", "", undeclared(name).casefold())


def words(name: str) -> list[str]:
    """The words of `FromNodeId`, `from_node_id` or `node1`."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", undeclared(name)).casefold())


def is_time(name: str) -> bool:
    return _TIME.fullmatch(" ".join(words(name))) is not None


def is_total(cell: str) -> bool:
    return _TOTAL.fullmatch(normal(cell)) is not None


def is_row_number(name: str) -> bool:
    return _ROW_NUMBER.fullmatch(normal(name)) is not None


def is_key(name: str) -> bool:
    """True of `paper_id`, but not of `id` or `row_id`."""
    return not _KEY_WORDS.isdisjoint(words(name)) and _is_type(name) and not is_row_number(name)


def is_detail(name: str) -> bool:
    """Whether it says something about an edge, and so is not one of its ends."""
    return normal(name) in (*WEIGHTS, *LIKELY_WEIGHTS, *RELATIONS, *VERDICTS, "year") or is_time(name)


def is_like_weight(name: str) -> bool:
    """True of `Freq` and `AP-MS Score`, but not of `z_score` or `source_count`."""
    is_compound = re.search(r"\w\w (weight|score|count)$", " ".join(words(name))) and _ROLES.isdisjoint(words(name))
    return bool(is_compound) or normal(name) in LIKELY_WEIGHTS


def is_for_nodes(name: str) -> bool:
    """True of `user_id`, `Gene A` and `person2`, but not of `alice` or `user42`."""
    parts = _untagged(words(name))
    return is_key(name) or (bool(parts) and all({part, part.removesuffix("id")} & _NODE_WORDS for part in parts))


def kind_of(name: str) -> int | None:
    """The same for `userId` and `customer`, and another for `movie_id`. `movie_year` has none."""
    last = [word for word in _stem(name) if word not in ("name", "title", "no")][-1:]
    spellings = {*last, *(word.removesuffix("id") for word in last)}
    return next((number for number, kind in enumerate(_KINDS) if kind & spellings), None)


def are_item_and_user(first: str, second: str) -> bool:
    """True of `product_id` and `userId`, but not of `paper` and `author`, of which either may want a list."""
    is_user = kind_of(second) == 0 and any(word.removesuffix("id") in _USERS for word in words(second))
    return is_user and kind_of(first) in (2, 3)


def type_columns(end: str) -> list[str]:
    """`srctype` for `src_id`, and `type1` for `node1`. None for `user`, which `user_type` only describes."""
    parts = [word for word in _stem(end) if word not in ("node", "entity", "index")]
    is_role = len(parts) == 1 and (len(parts[0]) == 1 or parts[0] in _ROLES)
    return [it.format(parts[0]) for it in _TYPE_COLUMNS if is_role]


def find_ends(names: Sequence[str]) -> Pair | None:
    """Neo4j's ends, or the leftmost usual pair of names, such as `from`, `to` or `src_id`, `dst_id`."""
    declared = [f":{match[1].upper()}" if (match := _NEO4J_END.fullmatch(name)) else name for name in names]
    for source, target in ((":START", ":END"), ("_start", "_end")):
        if source in declared and target in declared:
            return declared.index(source), declared.index(target)
    plain, split = list(map(normal, names)), [[] if is_time(name) else words(name) for name in names]
    found = []  # an id is a safer key than a label of the same node
    for source, target in _ENDS:
        if source in plain and target in plain:
            found.append((False, plain.index(source), plain.index(target)))
            continue
        for at, parts in enumerate(split):
            if source in parts and _NODE_WORDS.issuperset({*parts} - {source}):
                partner = [target if part == source else part for part in parts]
                found += [("id" not in parts, at, split.index(partner))] if partner in split else []
    return min(found, key=lambda it: (it[0], max(it[1:])))[1:] if found else None


def find_triple(names: Sequence[str]) -> list[int] | None:
    """The head, the relation and the tail, if they go by their initials."""
    plain = list(map(normal, names))
    return next(([*map(plain.index, it)] for it in ("hrt", "spo") if sorted(plain) == sorted(it)), None)


def find_twins(names: Sequence[str]) -> list[Pair]:
    """From the left, each two names that differ only in a tag, as `drug_a`, `drug_b` or `Home`, `Away`."""
    families: dict[tuple[str, ...], dict[str, int]] = {}
    for position, parts in enumerate(map(words, names)):
        for at, part in enumerate(parts):
            is_tag = any(part in sides for sides in _SIDES) or (at and len(part) == 1)
            if is_tag and not is_detail(" ".join([*parts[:at], *parts[at + 1 :]])):
                families.setdefault((*parts[:at], "", *parts[at + 1 :]), {})[part] = position
    # With a third, as in V1, V2, V3, they only number the columns.
    twins = [(tags[a], tags[b]) for tags in families.values() for a, b in (*_TAGS, *_SIDES) if tags.keys() == {a, b}]
    return sorted(twins, key=max)


def count_kinds(source: str, target: str) -> int | None:
    """How many kinds of node the names of two ends stand for, or None if they do not say."""
    if all(map(_NEO4J_END.fullmatch, (source, target))):
        return len({undeclared(source), undeclared(target)} - {"START", "END"}) or 1
    short, long = sorted((_stem(source), _stem(target)), key=len)
    is_alike = any(stem and _ALIKE.issuperset(stem) for stem in (short, long))
    is_qualified = kind_of(source) is not None and long[1:] == short and long[0].endswith("ed")  # `blocked_user`
    if is_alike or is_qualified or _bare(source) == _bare(target) or find_ends([source, target]):
        return 1
    return 2 if len(kinds := {kind_of(source), kind_of(target)}) == 2 and None not in kinds else None


def type_key(name: str) -> str:
    """The same for `paper`, `Papers`, `paper_id` and `PaperID`."""
    return re.sub(r"(?<=.)(id|s)+$", "", "".join(_stem(name)))


def named_types(source: str, target: str) -> tuple[str, str] | None:
    """The types that the names of two ends give. Both of `citing_paper` and `cited_paper` are `paper`."""
    source, target = undeclared(source), undeclared(target)
    stems = _stem(source), _stem(target)
    if stems[0] == stems[1]:  # `gene` beside `gene_id` is no relation, but a list of names
        return (source, source) if normal(source) == normal(target) and _is_type(source) else None
    bare, types = [_bare(source), _bare(target)], (source, target)
    if bare[0] == bare[1] or (bare[0] != stems[0] and bare[1] != stems[1]):
        types = "_".join(bare[0]), "_".join(bare[1])
    elif count_kinds(source, target) == 1 or stems[0][-1:] == stems[1] or stems[1][-1:] == stems[0]:
        return None  # `user` and `blocked_user` are one type, but `group` and `age_group` are not
    return types if all(map(_is_type, types)) else None


def _stem(name: str) -> list[str]:
    return [word for word in words(name) if word not in _KEY_WORDS]


def _bare(name: str) -> list[str]:
    """`paper` of `citing_paper_id` and `paper2`."""
    return [word for word in _untagged(words(name)) if word not in _KEY_WORDS and word not in _ROLES]


def _untagged(parts: list[str]) -> list[str]:
    return [word for at, word in enumerate(parts) if not (at and re.fullmatch(r"[\dabijxy]", word))]


def _is_type(name: str) -> bool:
    return _NO_TYPE.fullmatch("".join(_stem(name))) is None
