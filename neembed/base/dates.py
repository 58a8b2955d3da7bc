"""Dates such as 01/03/2020, whose order only a whole column can show."""

from collections.abc import Collection

import numpy as np

from neembed.base.edges import NO_TIME
from neembed.base.errors import InputError


def is_month_first(orders: Collection[str], place: str) -> bool:
    """`orders` are those of `DateOrder`."""
    if {"day first", "month first"} <= {*orders}:
        raise InputError(f"{place}: some dates start with the day, and others with the month. Write them all alike.")
    if {*orders} == {"either"}:
        raise InputError(
            f"{place}: a date such as 01/03/2020 may start with the day or the month. If the day comes first, pass "
            "date_format='%d/%m/%Y'. If not, pass date_format='%m/%d/%Y'. To ignore the times, pass time=None."
        )
    return "month first" in orders


def with_month_first(times: np.ndarray) -> np.ndarray:
    """Swap the day and the month, wherever the day could be a month."""
    instants = times.view("M8[us]")
    years, months, days = (instants.astype(f"M8[{unit}]") for unit in "YMD")
    month, day = (months - years).astype(np.int64), (days - months).astype(np.int64)
    swapped = (years.astype("M8[M]") + day).astype("M8[D]") + month + (instants - days)
    return np.where((day < 12) & (times != NO_TIME), swapped.view(np.int64), times)
