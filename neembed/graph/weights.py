"""Columns of weights: checked, and read from text with either decimal mark."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neembed.base.errors import InputError
from neembed.base.ids import BadValue, to_numpy

TRUTHS = ("false", "true", "no", "yes", "f", "t", "n", "y")  # ties in words: 0 and 1 by turns

_WAY_OUT = "Mend it, or pass weight=None to ignore the weights."
_NUMERIC_KINDS = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
_GAPS = " '\u2019\u00a0\u202f"  # marks between thousands that are never decimal marks
_NUMBER = re.compile(rf"[+\-\u2212]?(\d[\d.,{_GAPS}]*|[.,]\d+)([eE][+-]?\d+)?|[+-]?(inf|infinity|nan)", re.IGNORECASE)
_DOTTED = re.compile(r"\d+\.\d{1,2}\.[\d.]+|\d+(\.\d+){3}")  # dates and addresses
_ONE_GROUP = r"^[+-]?[1-9]\d{{0,2}}[{}]\d{{3}}$"  # 1,234 can be read in two ways


def looks_numeric(value: object) -> bool:
    if isinstance(value, str):
        return _NUMBER.fullmatch(value) is not None and _DOTTED.fullmatch(value) is None
    return isinstance(value, int | float | np.number) or type(value).__name__ in ("Decimal", "Fraction")


class WeightReader:
    """Reads one column, batch by batch. The first batch that shows a decimal mark fixes it for the rest."""

    def __init__(self, what: str, decimal: str | None = None, *, doubt_points: bool = False) -> None:
        self._what = what
        self._mark = decimal
        self._mark_is_given = decimal is not None
        self._doubt_points = doubt_points  # where commas are usual, 1.234 may be a whole number

    def read(self, values: Any) -> np.ndarray:
        weights = self.numbers(values)
        valid = np.isfinite(weights) & (weights >= 0)
        if not valid.all():
            position = int(np.argmin(valid))
            cause = "is negative" if weights[position] < 0 else "is missing or not finite"
            raise self._fault(position, f"the weight {weights[position]:g} {cause}.")
        return weights

    def numbers(self, values: Any) -> np.ndarray:
        column = self._to_arrow(values)
        if column.null_count:
            raise self._fault(pc.index(column.is_null(), True).as_py(), "the weight is missing.")
        kind = column.type
        if kind in (pa.string(), pa.large_string(), pa.string_view()):
            column = self._parse(pc.utf8_trim_whitespace(column.cast(pa.large_string())))
        elif len(column) and not any(is_kind(kind) for is_kind in _NUMERIC_KINDS):
            raise InputError(f"{self._what} holds {kind}, not numbers. Name another column, or pass weight=None.")
        return to_numpy(column.cast(pa.float64(), safe=False))

    def _to_arrow(self, values: Any) -> pa.Array:
        if not isinstance(values, pa.Array | pa.ChunkedArray):
            try:
                values = pa.array(values)
            except (pa.ArrowException, OverflowError):  # mixed types, or integers past 64 bits
                values = pa.array([None if value is None else str(value) for value in values], pa.large_string())
        values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
        return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values

    def _parse(self, texts: pa.Array) -> pa.Array:
        if len(texts) and texts[0].as_py().lower() in TRUTHS:
            truths = pc.bit_wise_and(pc.index_in(pc.utf8_lower(texts), pa.array(TRUTHS)), 1)
            texts = pc.coalesce(truths.cast(texts.type), texts)
        self._mark = self._mark or self._find_mark(texts)
        if self._mark != ",":
            try:
                return texts.cast(pa.float64())
            except pa.ArrowInvalid:
                pass
        mark, other = (",", ".") if self._mark == "," else (".", ",")
        digits = rf"(\d+|[1-9]\d{{0,2}}([{other}{_GAPS}]\d{{3}})+)"
        valid = pc.match_substring_regex(texts, rf"^[+-]?({digits}([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?$")
        if (position := pc.index(valid, False).as_py()) >= 0:
            text = texts[position].as_py()
            if other in text and looks_numeric(text):
                raise self._fault(position, f"the weight {text!r} does not fit the decimal mark {mark!r}.")
            raise self._fault(position, f"the weight {text!r} is not a number." if text else "the weight is missing.")
        if not self._mark_is_given:
            self._refuse_doubtful(texts, other)
        plain = pc.replace_substring_regex(texts, f"[{other}{_GAPS}]", "")
        return pc.replace_substring(plain, ",", ".").cast(pa.float64())

    def _find_mark(self, texts: pa.Array) -> str | None:
        marked = texts.filter(pc.match_substring_regex(texts, "[.,]"))
        if len(marked) == 0:
            return None
        certain = marked.filter(pc.invert(pc.match_substring_regex(marked, _ONE_GROUP.format(".,"))))
        if len(certain):
            marks = re.findall("[.,]", certain[0].as_py())
            return marks[-1] if marks.count(marks[-1]) == 1 else {".": ",", ",": "."}[marks[-1]]
        self._refuse_doubtful(texts, ".," if self._doubt_points else ",")
        return "."

    def _refuse_doubtful(self, texts: pa.Array, marks: str) -> None:
        position = pc.index(pc.match_substring_regex(texts, _ONE_GROUP.format(marks)), True).as_py()
        if position >= 0:
            problem = f"the mark in the weight {texts[position].as_py()!r} may set off decimals or thousands."
            raise BadValue(self._what, position, f"{problem} Name the decimal mark: decimal=',' or decimal='.'.")

    def _fault(self, position: int, problem: str) -> BadValue:
        return BadValue(self._what, position, f"{problem} {_WAY_OUT}")
