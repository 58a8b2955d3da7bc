"""The errors and warnings that neembed raises on purpose."""

import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

T = TypeVar("T", bound=Any)

Reading = tuple[str, Mapping[str, object]]  # the start of a sentence, and the options that it calls for


class InputError(ValueError):
    """Bad data or settings. The message names the cause, the place and the way out."""


class WorkerLost(RuntimeError):
    """A Dask worker that held part of the job, or the scheduler, died, fell silent or ran out of memory."""

    def __init__(self, message: str, address: str | None = None, others: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.address, self.others = address, others  # the others fell silent at about the same time


def advice(*readings: Reading) -> str:
    spelled = (", ".join(f"{name}={value!r}" for name, value in options.items()) for _, options in readings)
    return " ".join(f"{reading[0]}, pass {options}." for reading, options in zip(readings, spelled, strict=True))


def warn(message: str) -> None:
    """A `UserWarning` at the user's line that called neembed, however deep in it this is."""
    level = 2
    while sys._getframe(level - 1).f_globals.get("__name__", "").startswith(("neembed.", "contextlib")):
        level += 1
    warnings.warn(message, stacklevel=level)


@contextmanager
def closing_on_error(result: T) -> Iterator[T]:
    """For a result that is handed on. A traceback would otherwise keep its actors alive."""
    try:
        yield result
    except BaseException:
        result.close()
        raise
