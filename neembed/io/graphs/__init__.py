"""Readers of graphs, from files and from objects in memory. Each yields what `neembed.base.edges` describes."""

from neembed.base.edges import Schema
from neembed.base.options import ENDS


def format_schema(place: str, labels: tuple[str, str] = ENDS, **details: str | None) -> Schema:
    """For a format with a syntax of its own. `details` says where it keeps the roles that it has."""
    given = dict(zip(ENDS, labels, strict=True)) | {role: label for role, label in details.items() if label}
    return Schema(place, list(given.values()), {role: at for at, role in enumerate(given)})
