"""Columns of weights: checked, and read from text with either decimal mark."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neembed.base.ids import BadValue, as_arrow, to_numpy
from neembed.schema.names import TRUTHS
from neembed.schema.sample import GAPS, looks_numeric

_NUMERIC_KINDS = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
_ONE_GROUP = r"^[+-]?[1-9]\d{{0,2}}[{}]\d{{3}}$"  # 1,234 can be read in two ways


class WeightReader:
    """Reads one column, batch by batch."""

    noun, way_out = "weight", "Mend it, or pass weight=None to ignore the weights."

    def __init__(self, what: str, decimal: str | None = None, *, doubt_points: bool = False) -> None:
        self._what = what
        self._mark = decimal
        self._mark_is_given = decimal is not None
        self._doubt_points = doubt_points  # where commas are usual, 1.234 may be a whole number

    def take_mark_of(self, first_cells: list[str]) -> None:
        """If they show a decimal mark, it holds for all the batches."""
        with suppress(BadValue):  # which the batch will raise, with its place
            self._mark = self._mark or self._find_mark(pa.array(first_cells, pa.string()))

    def read(self, values: Any, may_be_negative: bool = False) -> np.ndarray:
        weights = self.numbers(values)
        valid = np.isfinite(weights) & ((weights >= 0) | may_be_negative)
        if not valid.all():
            position = int(np.argmin(valid))
            cause = (
                "is negative. To leave such rows out, pass min_weight=0"
                if weights[position] < 0
                else "is missing or not finite"
            )
            raise self._fault(position, f"the {self.noun} {weights[position]:g} {cause}.")
        return weights

    def numbers(self, values: Any) -> np.ndarray:
        column = as_arrow(values)
        if column.null_count:
            raise self._fault(pc.index(column.is_null(), True).as_py(), f"the {self.noun} is missing.")
        if (kind := column.type) in (pa.string(), pa.large_string()):
            column = self._parse(column)
        elif len(column) and not any(is_kind(kind) for is_kind in _NUMERIC_KINDS):
            raise self._fault(0, f"the weights are {kind}, not numbers.")
        return to_numpy(column.cast(pa.float64(), safe=False))

    def _parse(self, texts: pa.Array) -> pa.Array:
        if len(texts) and texts[0].as_py().lower() in TRUTHS[:8]:
            truths = pc.bit_wise_and(pc.index_in(pc.utf8_lower(texts), pa.array(TRUTHS)), 1)
            texts = pc.coalesce(truths.cast(texts.type), texts)
        if (mark := self._mark or self._find_mark(texts) or ".") == ".":
            with suppress(pa.ArrowInvalid):
                return texts.cast(pa.float64())
        texts, other = pc.utf8_trim_whitespace(texts), "," if mark == "." else "."
        digits = rf"(\d+|[1-9]\d{{0,2}}([{other}{GAPS}]\d{{3}})+)"
        valid = pc.match_substring_regex(texts, rf"^[+-]?({digits}([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?$")
        if (position := pc.index(valid, False).as_py()) >= 0:
            text = texts[position].as_py()
            if other in text and looks_numeric(text):
                raise self._fault(position, f"the {self.noun} {text!r} does not fit the decimal mark {mark!r}.")
            raise self._fault(
                position, f"the {self.noun} {text!r} is not a number." if text else f"the {self.noun} is missing."
            )
        if not self._mark_is_given:
            self._refuse_doubtful(texts, other)
        plain = pc.replace_substring_regex(texts, f"[{other}{GAPS}]", "")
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
            problem = f"the mark in the {self.noun} {texts[position].as_py()!r} may set off decimals or thousands."
            raise BadValue(self._what, position, f"{problem} Name the decimal mark: decimal=',' or decimal='.'.")

    def _fault(self, position: int, problem: str) -> BadValue:
        return BadValue(self._what, position, f"{problem} {self.way_out}")
