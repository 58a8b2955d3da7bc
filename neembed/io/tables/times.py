"""Columns of times, as microseconds since 1970 in UTC."""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neembed.base.edges import NO_TIME
from neembed.base.ids import BadValue, as_arrow, to_numpy
from neembed.schema.names import NULLS, words

_DAY_AND_MONTH = r"^(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)[-/.](?P<year>\d{4}|\d\d)(?P<rest>(?:,?[ T].*)?)$"
_DIGITS = {10**4: "%Y%m%d", 10**8: "%Y%m%d%H%M", 10**10: "%Y%m%d%H%M%S"}  # by the place value of the year
_MAX_SPELLINGS = 8
_DAYS_TO_1970 = 25569  # as spreadsheets count dates


def read_times(values: Any, what: str, date_format: str | None = None) -> tuple[np.ndarray, set[str]]:
    """The times, with `NO_TIME` for an empty cell, and the orders of any dates such as 01/03/2020: see `DateOrder`.

    `what` names the column. If it does so as a date, small numbers are years, or a spreadsheet's days.
    """
    column = as_arrow(values)
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type) or pa.types.is_null(column.type):
        return _microseconds(column), set()
    if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)) or date_format:
        try:
            column = column if column.type == pa.string() else column.cast(pa.string())
        except pa.ArrowException:
            raise BadValue(what, 0, f"{column.type} is no time. Convert it, or pass time=None.") from None
        for kind in () if date_format else (pa.int64(), pa.float64(), pa.timestamp("us"), pa.timestamp("us", "UTC")):
            with suppress(pa.ArrowInvalid):
                column[:16].cast(kind)  # a cast that fails is slow, so let it fail early
                return read_times(column.cast(kind), what)
        return _spelled(column, what, date_format)
    numbers = (narrow := to_numpy(column)).astype(np.promote_types(narrow.dtype, np.int64), copy=False)
    low, high = (float(np.fmin.reduce(numbers)), float(np.fmax.reduce(numbers))) if len(numbers) else (0, 0)
    if spelling := next((it for year, it in _DIGITS.items() if 1900 * year <= low <= high < 2101 * year), None):
        with suppress(BadValue, pa.ArrowInvalid):
            return _spelled(pa.array(numbers, from_pandas=True).cast(pa.int64()).cast(pa.string()), what, spelling)
    if {"date", "year"} & {*words(what)} and 1000 <= low <= high < 10**5:
        years = (np.nan_to_num(numbers).astype(np.int64) - 1970).astype("M8[Y]").astype("M8[s]").astype(np.int64)
        seconds = np.where(numbers < 3000, years, (numbers - _DAYS_TO_1970) * 86400)
        return np.where(numbers > 0, np.nan_to_num(seconds).round().astype(np.int64) * 10**6, NO_TIME), set()
    # Seconds reach 10^11 in the year 5138, and milliseconds did in 1973.
    if (size := np.abs(numbers)).max(initial=0) < 1e11 and numbers.dtype.kind != "f":
        return numbers.astype(np.int64, copy=False) * 10**6, set()
    scaled = np.select([size < 1e11, size < 1e14, size < 1e17], [numbers * 1e6, numbers * 1e3, numbers], numbers / 1e3)
    return np.where(size < 2**63, scaled, NO_TIME).round().astype(np.int64), set()


def _microseconds(column: pa.Array) -> np.ndarray:
    zone = getattr(column.type, "tz", None)
    return to_numpy(column.cast(pa.timestamp("us", zone), safe=False).cast(pa.int64()).fill_null(NO_TIME))


def _spelled(column: pa.Array, what: str, date_format: str | None) -> tuple[np.ndarray, set[str]]:
    """Each distinct spelling is read once, by the format of the first that is still unread."""
    import pandas as pd

    encoded = pc.utf8_trim_whitespace(column).fill_null("").dictionary_encode()
    is_empty = to_numpy(pc.is_in(pc.utf8_lower(encoded.dictionary), pa.array([*NULLS, "nat"])))
    if is_empty.any() and not date_format:  # the others may be plain
        cells = pc.if_else(is_empty, None, encoded.dictionary).take(encoded.indices)
        if cells.null_count > column.null_count:
            return read_times(cells, what)
    texts, orders = (encoded.dictionary, set()) if date_format else _year_first(encoded.dictionary)
    times, waiting = np.full(len(texts), NO_TIME), np.flatnonzero(~is_empty)
    for _ in range(_MAX_SPELLINGS):
        if not len(waiting):
            return times[to_numpy(encoded.indices)], orders
        some = to_numpy(texts.take(waiting))
        with warnings.catch_warnings(action="ignore"):  # that the day may come first
            spelling = date_format or pd.tseries.api.guess_datetime_format(some[0])
        if spelling is None and len(some) > 2**16:  # then each takes 50 microseconds
            break
        read = pd.to_datetime(some, errors="coerce", utc=True, format=spelling or "mixed")
        is_read = read.notna() & to_numpy(pc.match_substring_regex(texts.take(waiting), r"\d{4}|\pL{3}[- ]\d\d"))
        times[waiting[is_read]] = read[is_read].as_unit("us").asi8
        waiting = waiting[~is_read]
    row = pc.index(encoded.indices, int(waiting[0])).as_py()
    raise BadValue(
        what,
        row,
        f"{column[row].as_py()!r} is no time. Mend it, give its date_format=, or pass time=None to ignore it.",
    )


def _year_first(texts: pa.Array) -> tuple[pa.Array, set[str]]:
    """`2020-03-01` for `01/03/2020`, and `2020-03-14` for `03/14/2020`. With full stops the day always comes first."""
    parts = pc.extract_regex(texts, _DAY_AND_MONTH)
    if parts.null_count == len(parts):
        return texts, set()
    first, mark, second, year, rest = parts.flatten()
    one, other = (to_numpy(it.cast(pa.int8()).fill_null(0)) for it in (first, second))
    is_open = to_numpy(pc.not_equal(mark, ".").fill_null(False))
    seen = {"day first": (one > 12) | (~is_open & (one > 0)), "month first": other > 12, "either": one != other}
    century = pc.if_else(pc.equal(pc.binary_length(year), 4), "", pc.if_else(pc.less(year, "69"), "20", "19"))
    month, day = pc.if_else(other > 12, first, second), pc.if_else(other > 12, second, first)
    spelled = pc.binary_join_element_wise(century, year, "-", month, "-", day, rest, "")
    return pc.coalesce(spelled, texts), {order for order, shown in seen.items() if shown.any()}
