"""The short tables that graphs, models and embeddings show in a notebook."""

from collections.abc import Iterable, Mapping
from html import escape

SHOWN_IDS = 5

_LONGEST_ID = 40
_LEFT = 'style="text-align: left; vertical-align: top"'


class _Html(str):
    """Text that is escaped already."""


def table(title: str, rows: Mapping[str, str]) -> str:
    """Pass a user's text through `verbatim`: escaping alone leaves `$x$` to MathJax."""
    body = "".join(
        f"<tr><th {_LEFT}>{_html(name)}</th><td {_LEFT}>{_html(row)}</td></tr>" for name, row in rows.items()
    )
    return f'<table><thead><tr><th colspan="2" {_LEFT}>{_html(title)}</th></tr></thead><tbody>{body}</tbody></table>'


def verbatim(texts: Iterable[str], between: str = ", ") -> str:
    """Jupyter's MathJax skips <code>, so `$x$` stays as typed."""
    return _Html(_html(between).join(f'<code style="white-space: pre-wrap">{escape(text)}</code>' for text in texts))


def ids_row(first: list[int] | list[str], count: int, kind: str) -> dict[str, str]:
    """`first` holds the first `SHOWN_IDS` of `count` ids."""
    return {f"Ids ({kind})": verbatim([_shortened(str(id)) for id in first] + ["…"] * (count > len(first)))}


def _html(text: str) -> str:
    return text if isinstance(text, _Html) else escape(text).replace("\n", "<br/>")


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_ID else f"{text[: _LONGEST_ID - 1]}…"
