"""Checks of single parameters, which return plain Python values."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, TypeVar, cast

import numpy as np

from neembed.base.errors import InputError

T = TypeVar("T")


def shown(value: Any) -> str:
    """Python refuses to spell an integer of thousands of digits, and nobody would read it."""
    if isinstance(value, int) and abs(value) >= 10**30:
        return f"about {'-' * (value < 0)}1e{math.log10(abs(value)):.0f}"
    return repr(value)


def whole_number(name: str, value: Any, least: int, most: int = 2**63 - 1) -> int:
    # 1e7 is how people write a large count.
    is_whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not is_whole or not least <= value <= most:
        wanted = (
            f"from {least} to {most:,}" if most < 2**63 - 1 or (is_whole and value > most) else f"of {least} or more"
        )
        raise InputError(f"{name} must be a whole number {wanted}, not {shown(value)}.")
    return int(value)


def number(name: str, value: Any, least: float, most: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= cast(float, value) <= most:
        raise InputError(f"{name} must be a number from {least:g} to {most:g}, not {shown(value)}.")
    return float(value)


def fraction(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 < cast(float, value) < 1:
        raise InputError(f"{name} must be above 0 and below 1, such as 0.1 for 10%, not {shown(value)}.")
    return float(value)


def choice(name: str, value: Any, choices: Sequence[T]) -> T:
    for allowed in choices:
        is_flag = isinstance(value, bool | np.bool_)  # True equals 1, but is no order of LINE
        if np.isscalar(value) and is_flag == isinstance(allowed, bool) and value == allowed:
            return allowed
    raise InputError(f"{name} must be {', '.join(map(repr, choices[:-1]))} or {choices[-1]!r}, not {value!r}.")


def flags(**values: Any) -> list[bool]:
    return [choice(name, value, (True, False)) for name, value in values.items()]
