"""A table's columns, by name and by position."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from neembed.base.errors import InputError
from neembed.graph.names import normal

SAMPLE_ROWS = 200

_MAX_NAMES_SHOWN = 30


@dataclass
class Heading:
    """What is known of a table before it is read."""

    place: str
    names: Sequence[str] | None  # None where there is no header
    width: int
    sample: Callable[[int], Sequence[Any]]  # the first values of a column

    def label(self, position: int) -> str:
        return repr(self.names[position]) if self.names and self.names[position] else f"column {position}"

    def values(self, position: int) -> list[Any]:
        return [value for value in self.sample(position) if value is not None and str(value)]

    @property
    def listing(self) -> str:
        if self.names is None:
            return f"It has {self.width} columns, numbered from 0, and no header."
        more = ", ..." if self.width > _MAX_NAMES_SHOWN else ""
        return f"Its columns are {', '.join(map(repr, self.names[:_MAX_NAMES_SHOWN]))}{more}."

    def find(self, column: str | int, option: str) -> int:
        if isinstance(column, str):
            names = self.names or ()
            matches = [position for position, name in enumerate(names) if name == column] or [
                position for position, name in enumerate(names) if normal(name) == normal(column)
            ]
        else:
            matches = [int(column)] if column < self.width else []
        if len(matches) > 1:
            raise InputError(f"{self.place} has {len(matches)} columns named {column!r}. Give {option}= a position.")
        if not matches:
            raise InputError(f"{self.place} has no column {column!r} for {option}=. {self.listing}")
        return matches[0]

    def only(self, among: list[int], name: str, option: str) -> int:
        matches = [position for position in among if self.names and normal(self.names[position]) == normal(name)]
        if len(matches) != 1:
            raise InputError(f"{self.place} has no single column for {option}=. {self.listing} Give its position.")
        return matches[0]
