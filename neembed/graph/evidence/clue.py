"""One row of the table of evidence."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from neembed.base.errors import InputError

_COUNTED = "\0"  # stands in a message for what `only_if` finds, which advice shows as {2}


class Clue(NamedTuple):
    sign: str  # what was seen, in words for the user
    test: Callable[[Any], Any]
    verdict: Any = None  # or else it is what the test found
    refuse: str = ""  # advice, in place of a reading
    warn: str = ""  # advice, beside the reading
    only_if: Callable[[Any], Any] | None = None  # what the `Census` of all the rows must show, or the next clue decides


class Doubt(NamedTuple):
    """A finding that may warn once all the rows are read. It holds none of them, so a worker can send it back."""

    sign: str
    advice: str  # the clue's, which tells it from others
    message: str
    only_if: Callable[[Any], Any] | None
    found: Any
    otherwise: "Doubt | None"

    def worded(self, counted: Any) -> str:
        return self.message.replace(_COUNTED, str(counted))


class Finding(NamedTuple):
    clue: Clue
    seen: Any  # advice shows its attributes as {0.name}, and what the test found as {1}
    found: Any
    otherwise: "Finding | None" = None  # if `only_if` fails. The rows are read by then, so its verdict is the same.

    @property
    def verdict(self) -> Any:
        return self.found if self.clue.verdict is None else self.clue.verdict

    def message(self) -> str:
        advice = (self.clue.refuse or self.clue.warn).format(self.seen, self.found, _COUNTED)
        return f"{self.seen.place}: found {self.clue.sign}. {advice}"

    def as_doubt(self) -> Doubt:
        clue, otherwise = self.clue, self.otherwise and self.otherwise.as_doubt()
        return Doubt(clue.sign, clue.warn, clue.warn and self.message(), clue.only_if, self.found, otherwise)

    def accepted(self) -> "Finding":
        if self.clue.refuse:
            raise InputError(self.message() + "".join(f"\n  {row:.100}" for row in self.seen.first_rows))
        return self


def first_finding(clues: Iterable[Clue], seen: Any) -> Finding:
    """Each part of the table ends in a clue that always holds."""
    rest = iter(clues)
    clue, found = next((clue, found) for clue in rest if (found := clue.test(seen)))
    return Finding(clue, seen, found, first_finding(rest, seen) if clue.only_if else None)
