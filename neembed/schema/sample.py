"""A table's names and first values, from which its `Schema` is made."""

import re
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

from neembed.base.errors import InputError, Reading, advice
from neembed.schema.names import NULLS, TRUTHS, normal

SAMPLE_ROWS, MAX_COLUMNS_SEEN = 1000, 100
EARLIEST_TIMESTAMP = 10**8

GAPS = " '\u2019\u00a0\u202f"  # between thousands
_NUMBER = re.compile(rf"(?i)[+\-\u2212]?(\d[\d.,{GAPS}]*|[.,]\d+)(e[+-]?\d+)?|[+-]?(inf|infinity|nan)")
_DOTTED = re.compile(r"\d+\.\d{1,2}\.[\d.]+( .*)?|\d+(\.\d+){3}")  # dates and addresses
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(?i)(\w+,? )?(\d{{4}}([-/.])\d\d?\3\d\d?|\d\d?([-/.])\d\d?\4(\d\d){{1,2}}|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}"
    rf"|{_MONTH} +\d\d?,? ([\d:]{{8}} (\S+ )?)?\d{{4}})(,?[ T]\d.*)?"
)


def looks_numeric(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None and _DOTTED.fullmatch(cell) is None


class Column:
    """What some first values are. A few gaps or slips do not change that."""

    def __init__(self, values: Sequence[Any]) -> None:
        self.cells = ["" if value is None or value != value else str(value).strip() for value in values]
        self.values = {cell for cell in self.cells if cell.lower() not in NULLS}
        self.is_distinct = len(self.values) == len(self.cells)
        self.is_numeric, self.is_dates = self._are(looks_numeric), self._are(_DATE.fullmatch)
        self.is_whole = self._are(re.compile(r"-?\d{1,30}([.,]0*)?").fullmatch)
        starts = [re.match(r"-?\d{1,30}", cell) for cell in self.values if self.is_numeric]
        self.integers = {int(start[0]) for start in starts if start}
        self.is_time = self.is_dates or (self.is_whole and min(self.integers) >= EARLIEST_TIMESTAMP)
        self.is_float = any("float" in type(value).__name__ for value in values[:1])
        spellings = {cell.lower().replace("-1", "0") for cell in self.values}
        self.truths = {TRUTHS.index(it) % 2 for it in spellings} if spellings.issubset(TRUTHS) else set()
        self.is_sparse = bool(self.truths) or 3 * sum(not cell.strip("0.,") for cell in self.cells) >= len(self.cells)
        self.may_be_ids = self.is_whole or not (self.is_numeric or self.is_dates)

    def _are(self, test: Callable[[str], Any]) -> bool:
        return 10 * sum(1 for cell in self.values if test(cell)) >= 9 * len(self.values) > 0

    def share_in(self, *others: "Column") -> float:
        """Of its values, those that the others have too. Integers count if they lie among theirs."""
        if self.is_whole and all(other.is_whole for other in others):
            low, high = (end(end(other.integers) for other in others) for end in (min, max))
            return fmean(low - (high - low) / 10 - 1 <= number <= high for number in self.integers)
        return len(self.values & set().union(*(other.values for other in others))) / max(len(self.values), 1)


class Sample:
    def __init__(self, place: str, names: Sequence[str] | None, columns: Sequence[Any], is_text: bool = False) -> None:
        """`names` is None without a header, and each of `columns` lists its first values."""
        self.place, self.is_text, self.width = place, is_text, len(columns)
        self._values, self._columns = columns, dict[int, Column]()
        # pandas numbers the columns that have no names, beside a blank for its index.
        index = int(bool(names) and list(names or ())[:2] == ["", "0"] and 2 < self.width < 5)
        self.has_header = names is not None and list(names[index:]) != list(map(str, range(self.width - index)))
        self.names = list(names) if names and self.has_header else [""] * self.width
        self.labels = [repr(name) if name else f"column {at}" for at, name in enumerate(self.names)]
        # A sheet whose table does not start in its first column has blank ones.
        kept = range(0 if self.has_header else index, self.width)
        self.filled = [at for at in kept if self.names[at] or self.width == 2 or any(self[at].cells)]

    def __getitem__(self, at: int) -> Column:
        if at not in self._columns:
            self._columns[at] = Column(self._values[at])
        return self._columns[at]

    @property
    def ends_with_times(self) -> bool:
        """Of unnamed columns. Floats are weights, unless the ids are floats too, as in an array."""
        first, last = self[self.filled[0]], self[self.filled[-1]]
        return last.is_time and (first.is_float or not last.is_float)

    def named(self, usual: Sequence[str], among: Sequence[int]) -> list[int]:
        return [at for name in usual for at in among if normal(self.names[at]) == name]

    def option(self, at: int) -> str | int:
        """How an option names a column."""
        return self.names[at] if self.names[at] and self.names.count(self.names[at]) == 1 else at

    def find(self, column: str | int, option: str) -> int:
        matches = [at for at, name in enumerate(self.names) if column in (at, name)]
        matches = matches or [at for at, it in enumerate(self.names) if it and normal(it) == normal(str(column))]
        if len(matches) > 1:
            raise self.refusal(f"{len(matches)} columns are named {column!r}. Give {option}= a position from 0.")
        if not matches:
            raise self.refusal(f"found no column {column!r} for {option}=.")
        return matches[0]

    def refusal(self, problem: str, *readings: Reading) -> InputError:
        shown = self.filled[:12]
        rows = [[self.names[at] for at in shown]] * self.has_header
        rows += zip(*(self[at].cells[:3] for at in shown), strict=True)  # type: ignore[arg-type]
        lines = "".join(f"\n  {' | '.join(row):.200}" for row in rows)
        return InputError(f"{self.place}: {problem} {advice(*readings)}".rstrip() + lines)
