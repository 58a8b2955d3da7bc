"""What the names of columns usually mean."""

import re
from collections.abc import Callable, Sequence

# In order of preference, as `normal` spells them.
WEIGHTS = ("weight", "value", "count", "score", "combinedscore", "sim")
_LIKELY_WEIGHTS = ("weights", "edgeweight", "freq", "frequency", "strength", "counts", "scores")
_ENDS = (
    ("source", "target"),
    ("subject", "object"),
    ("from", "to"),
    ("src", "dst"),
    ("src", "dest"),
    ("src", "tgt"),
    ("src", "trg"),
    ("source", "destination"),
    ("source", "dest"),
    ("origin", "destination"),
    ("origin", "dest"),
    ("node1", "node2"),
    ("protein1", "protein2"),
    ("head", "tail"),
    ("sender", "receiver"),
    ("sender", "recipient"),
    ("startid", "endid"),
    ("u", "v"),
)
_TAGS = (("a", "b"), ("1", "2"), ("0", "1"), ("x", "y"), ("i", "j"))
_SIDES = (("home", "away"), ("winner", "loser"))
END_WORDS = frozenset(word for pair in _ENDS + _SIDES for word in pair if not word[-1].isdigit())
_TIMES = re.compile(r"(time|timestamp|date|datetime|year)s?|ts|.* (time|timestamp|date|at)")
_ROW_NUMBERS = re.compile(
    r"|unnamed\d+|index|indexlevel\d+|level0|nulldaskindex|row|(s|sl|sr)?no|nr|(row|edge|pair)(id|no|nr|num|number)"
)
_EDGE_DETAILS = {"type", "predicate", "relation", "relationship", "interaction", "rating", "weights", "edgeweight"}
_HEADER_WORDS = frozenset(
    "account actor airport article artist author book category character child cited citing city col column comic "  # noqa: SIM905
    "company country customer dest destination disease doc document drug dst employee end entity film followed "
    "followee follower friend from gene group head hero id idx interactor item left loser manager member movie "
    "name neighbor neighbour node object origin page paper parent person player product protein receiver recipient "
    "right sender song source src start station subject symbol tag tail target team term to user vertex winner "
    "word".split()
)
# Neo4j's `since:int` and `:START_ID(Person)`, and RecBole's `user_id:token`.
_TYPE = re.compile(
    r"(?<=.):(token|float|int|long|double|string)(_seq|\[\])?$|(?<=:START_ID)\(.*\)$|(?<=:END_ID)\(.*\)$", re.IGNORECASE
)
_NEO4J_END = re.compile(r".*:(START|END)_ID(?:\((.*)\))?", re.IGNORECASE)
_KINDS_OF_NODE = (
    {"user", "customer", "reviewer", "author", "actor", "student", "director", "writer"},
    {"item", "product", "movie", "film", "book", "song", "track", "paper", "article", "business", "course", "tag"},
    {"subject", "topic", "venue", "genre", "keyword"},
)


def normal(name: str) -> str:
    """A name without case, spaces, punctuation or a declared type."""
    return re.sub(r"[\W_]+", "", undeclared(name).casefold())


def undeclared(name: str) -> str:
    return _TYPE.sub("", name)


def id_space(name: str) -> str | None:
    """`Actor`, of Neo4j's `:START_ID(Actor)`."""
    return match[2] if (match := _NEO4J_END.fullmatch(name)) else None


def words(name: str) -> list[str]:
    """The words of `FromNodeId`, `from_node_id` or `node1`."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", _TYPE.sub("", name)).casefold())


def find_ends(names: Sequence[str]) -> tuple[int, int] | None:
    """The positions of the leftmost usual pair of names for the ends, such as `from`, `to` or `src_id`, `dst_id`."""
    if typed := find_typed_ends(names):
        return typed
    plain = [normal(name) for name in names]
    split = [[] if is_time(name) else words(name) for name in names]
    keys: list[tuple[int, int]] = []
    labels: list[tuple[int, int]] = []  # an id is a safer key than a label of the same node
    for source, target in _ENDS:
        if source in plain and target in plain:
            keys.append((plain.index(source), plain.index(target)))
            continue
        for position, parts in enumerate(split):
            if source in parts and all(part in _HEADER_WORDS for part in parts if part != source):
                partner = [target if part == source else part for part in parts]
                if partner in split:
                    (keys if "id" in parts else labels).append((position, split.index(partner)))
    return min(keys or labels, key=max, default=None)


def find_twins(names: Sequence[str], fit: Callable[[int, int], bool] = lambda *_: True) -> tuple[int, int] | None:
    """The positions of the leftmost two names that differ only in a tag, as `drug_a`, `drug_b` or `Home`, `Away`."""
    families: dict[tuple[str, ...], dict[str, int]] = {}
    for position, parts in enumerate(map(words, names)):
        for at, part in enumerate(parts):
            is_side = any(part in sides for sides in _SIDES)
            stem = [*parts[:at], *parts[at + 1 :]] if is_side else parts[:at]
            if (is_side or (at and len(part) == 1)) and not describes_edge(" ".join(stem)):
                families.setdefault((*parts[:at], "", *parts[at + 1 :]), {})[part] = position
    # With a third, as in V1, V2, V3, they only number the columns.
    twins = [(tags[a], tags[b]) for tags in families.values() for a, b in _TAGS + _SIDES if tags.keys() == {a, b}]
    return min((pair for pair in twins if fit(*pair)), key=max, default=None)


def find_typed_ends(names: Sequence[str]) -> tuple[int, int] | None:
    """The ends that a header declares: Neo4j's for import or export, or RecBole's user and item."""
    declared = [match[1].upper() if (match := _NEO4J_END.fullmatch(name)) else name for name in names]
    for source, target in (("START", "END"), ("_start", "_end"), ("user_id:token", "item_id:token")):
        if source in declared and target in declared and names[declared.index(source)] != "START":
            return declared.index(source), declared.index(target)
    return None


def find_id_spaces(source: str, target: str) -> tuple[str, str] | None:
    """The two kinds of node, if the names of the ends declare that each has ids of its own."""
    one, other = id_space(source), id_space(target)
    if source.endswith(":token") and target.endswith(":token"):
        one, other = source.removesuffix(":token"), target.removesuffix(":token")
        if not (are_two_kinds(one, other) or {one, other} == {"item_id", "entity_id"}):
            return None
    return (one, other) if one and other and one != other else None


def find_family(names: Sequence[str]) -> list[int]:
    """The positions of the most names that differ only in a last number, as `friend1`, `friend2` and `friend3`."""
    families: dict[tuple[str, ...], list[int]] = {}
    for position, parts in enumerate(map(words, names)):
        if len(parts) > 1 and parts[-1].isdecimal():
            families.setdefault(tuple(parts[:-1]), []).append(position)
    return max((family for family in families.values() if len(family) > 1), key=len, default=[])


def usual_weight(names: Sequence[str]) -> int | None:
    plain = [normal(name) for name in names]
    return next((plain.index(name) for name in WEIGHTS if name in plain), None)


def may_be_weight(name: str, numeric_columns: int) -> bool:
    """`Freq` may be one anywhere. `AP-MS Score` may be one where no other column has numbers."""
    parts = words(name)
    is_of_an_end = not {word for pair in _ENDS + _SIDES for word in pair if len(word) > 2}.isdisjoint(parts)
    is_compound = re.search(r"\w\w (weight|score|count)$", " ".join(parts)) is not None  # but not `z_score`
    return normal(name) in _LIKELY_WEIGHTS or (is_compound and numeric_columns == 1 and not is_of_an_end)


def are_positions(names: Sequence[str]) -> bool:
    """As pandas saves three unnamed columns, with or without its index."""
    return list(names) in (["0", "1", "2"], ["", "0", "1", "2"])


def may_name_ends(name: str) -> bool:
    return not (is_row_number(name) or describes_edge(name))


def names_two_nodes(cells: list[str]) -> bool:
    """Whether a row has words for both ends of an edge, such as `user_id`, `item_id` or `Person A`, `Person B`."""
    twins = find_twins(cells)
    return all(map(sounds_like_header, cells[:2])) or (twins is not None and sounds_like_header(cells[twins[0]]))


def is_time(name: str) -> bool:
    return _TIMES.fullmatch(" ".join(words(name))) is not None


def is_total(cell: str) -> bool:
    return re.fullmatch(r"(grand|sub)?(tota+l[es]?|summ?[ae]?|gesamt)(edges|rows|weight)?\d*", normal(cell)) is not None


def is_row_number(name: str) -> bool:
    return _ROW_NUMBERS.fullmatch(normal(name)) is not None


def describes_edge(name: str) -> bool:
    """Whether a column of this name says something about an edge, and so is not one of its ends."""
    return normal(name) in WEIGHTS or normal(name) in _EDGE_DETAILS or is_time(name)


def sounds_like_header(name: str) -> bool:
    """True of `user_id`, `Gene A` and `person2`, but not of `alice` or `user42`."""
    parts = words(name)
    if len(parts) > 1 and parts[-1] == "id":
        return True
    if len(parts) > 1 and parts[-1] in ("0", "1", "2", "a", "b", "x", "y"):
        parts = parts[:-1]
    if len(parts) > 1 and parts[0] in ("home", "away"):
        parts = parts[1:]
    return bool(parts) and all(part in _HEADER_WORDS or part.removesuffix("id") in _HEADER_WORDS for part in parts)


def names_a_kind(name: str) -> bool:
    return any(normal(name) in kind for kind in _KINDS_OF_NODE)


def are_two_kinds(source: str, target: str) -> bool:
    """True of `userId` and `movieId`, which are numbered apart, but not of `user_id` and `friend_id`."""
    stems = [{word.removesuffix("id") for word in words(name)} for name in (source, target)]
    one, other = ([kind for kind in _KINDS_OF_NODE if kind & stem] for stem in stems)
    return len(one) == len(other) == 1 and one != other
