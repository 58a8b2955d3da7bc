"""Libraries that are not installed with neembed."""

from importlib import import_module
from typing import Any

from neembed.base.errors import InputError


def import_extra(module: str, library: str, purpose: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(f"{purpose} needs {library}. Install it: pip install {library}") from error
