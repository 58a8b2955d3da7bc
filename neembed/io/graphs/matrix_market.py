"""Matrix Market files, read by SciPy."""

import io
import re
from collections.abc import Iterator
from itertools import chain

from neembed.base.errors import InputError
from neembed.graph.builder import Builder
from neembed.graph.matrices import add_matrix
from neembed.graph.numbering import require_room
from neembed.io.graphs.lines import TextBlock

# SciPy stops at the first character that is no part of a number, so it would read 0,5 as 0 and an integer 1.5 as 1.
_STRAY = {"integer": re.compile(r"[^0-9+\-\s]"), "real": re.compile(r"[^0-9+\-.eE\s]")}
_LEADING_PLUS = re.compile(r"\+(?<!\S\+)(?=[\d.])")


def has_banner(comments: list[str]) -> bool:
    return bool(comments) and re.match(r"%%?\s*MatrixMarket", comments[0], re.IGNORECASE) is not None


def _without_plus_signs(text: str) -> str:
    """Fortran writes +1.5E+00, which SciPy refuses."""
    return _LEADING_PLUS.sub("", text) if "+" in text else text


def read_matrix_market(
    builder: Builder, comments: list[str], head: TextBlock, rest: Iterator[TextBlock], name: str
) -> None:
    import scipy.io
    from scipy.sparse import coo_array

    if not has_banner(comments):
        raise InputError(
            f"{name} does not start with %%MatrixMarket. Add that line or, if the file only lists edges, remove any "
            "line of sizes and pass format='edgelist'."
        )
    banner = comments[0].lower().partition("matrixmarket")[2]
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
    add_matrix(builder, matrix, name, first_id=1, weighted=field != "pattern" and builder.options.weight is not None)
