"""Matrix Market files, read by SciPy."""

import io
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from neembed.base.edges import require_room
from neembed.base.errors import InputError
from neembed.base.options import Options
from neembed.io.graphs.matrices import read_matrix
from neembed.io.tables.lines import Text

# SciPy stops at the first character that is no part of a number, so it would read 0,5 as 0 and an integer 1.5 as 1.
_STRAY = {"integer": re.compile(r"[^0-9+\-\s]"), "real": re.compile(r"[^0-9+\-.eE\s]")}
_BROKEN_INDEX = re.compile(r"\n[ \t]*+(?:[+\d]++[ \t]++)?[+\d]*+[.eE]")
_LEADING_PLUS = re.compile(r"\+(?<!\S\+)(?=[\d.])")


def _without_plus_signs(text: str) -> str:
    """Fortran writes +1.5E+00, which SciPy refuses."""
    return _LEADING_PLUS.sub("", text) if "+" in text else text


def read_matrix_market(text: Text, options: Options) -> Iterator[Any]:
    import scipy.io
    from scipy.sparse import coo_array

    name, rest = text.name, text.blocks()
    if not (top := re.match(r"(?i)\s*%%?\s*MatrixMarket(.*)\n(?:[^\S\n]*+(?:%.*+)?+\n)*+", text.head)):
        raise InputError(
            f"{name} does not start with %%MatrixMarket. Add that line or, if the file only lists edges, remove any "
            "line of sizes and pass format='edgelist'."
        )
    banner, head = top[1].lower(), next(rest).from_line(1 + top[0].count("\n"))
    data = io.BytesIO()
    data.write(f"%%MatrixMarket{banner}\n".encode() + b"%\n" * (head.line - 2))  # keeps SciPy's line numbers true
    try:
        sizes = head.text[: head.text.find("\n") + 1].encode()
        rows, columns, entries, _, field, _ = scipy.io.mminfo(io.BytesIO(data.getvalue() + sizes))
        if field == "complex":
            raise ValueError("its values are complex, and weights are real")
        require_room(max(rows, columns), entries, name)
        for block in chain([head], rest):
            if stray := _STRAY["integer" if "integer" in field else "real"].search(block.text):
                line = block.line + block.text.count("\n", 0, stray.start())
                raise ValueError(f"line {line} has {stray[0]!r}, which is no part of a plain {field} entry")
            if "coordinate" in banner and (stray := _BROKEN_INDEX.search(f"\n{block.text}")):
                line = block.line + block.text.count("\n", 0, stray.start())
                raise ValueError(f"line {line} has a row or a column that is no whole number")
            data.write(_without_plus_signs(block.text).encode())
        data.seek(0)
        matrix = coo_array(scipy.io.mmread(data, spmatrix=False))
    except (InputError, UnicodeError):  # the opener of the file explains the second
        raise
    except (ValueError, OverflowError) as error:
        raise InputError(
            f"{name} is not valid Matrix Market: {str(error).rstrip('.')}. Mend or copy it again."
        ) from None
    del data
    labels = [np.arange(1, size + 1) for size in matrix.shape]
    return read_matrix(matrix, options, name, labels, ["", ""], weighted=field != "pattern")
