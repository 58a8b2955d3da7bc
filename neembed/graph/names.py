"""What the names of columns usually mean."""

import re
from collections.abc import Sequence

# In order of preference, as `normal` spells them.
WEIGHTS = ("weight", "value", "count", "score", "combinedscore", "sim")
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
_KINDS_OF_NODE = (
    {"user", "customer", "reviewer", "author", "actor", "student"},
    {"item", "product", "movie", "film", "book", "song", "track", "paper", "article", "business", "course", "tag"},
)


def normal(name: str) -> str:
    """A name without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def words(name: str) -> list[str]:
    """The words of `FromNodeId`, `from_node_id` or `node1`."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def find_ends(names: Sequence[str]) -> tuple[int, int] | None:
    """The positions of the leftmost usual pair of names for the ends, such as `from`, `to` or `src_id`, `dst_id`."""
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


def find_twins(names: Sequence[str]) -> tuple[int, int] | None:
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
    return min(twins, key=max, default=None)


def is_time(name: str) -> bool:
    return _TIMES.fullmatch(" ".join(words(name))) is not None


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


def are_two_kinds(source: str, target: str) -> bool:
    """True of `userId` and `movieId`, which are numbered apart, but not of `user_id` and `friend_id`."""
    stems = [{word.removesuffix("id") for word in words(name)} for name in (source, target)]
    kinds = [[bool(kind & stem) for kind in _KINDS_OF_NODE] for stem in stems]
    return sorted(kinds) == [[False, True], [True, False]]
