"""`neembed info`."""

import json
from typing import Any

import click

from neembed.cli.reading import graph_argument, graph_notes, load_graph, reading_options


@click.command()
@graph_argument
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@reading_options
def info(path: str | None, as_json: bool, **options: Any) -> None:
    """Read a graph, and say what was found."""
    from neembed.graph.summary import measure

    graph = load_graph(path, options)
    facts = measure(graph._parts, graph.adjacency)
    lines = graph_notes(graph, facts)
    click.echo(json.dumps({**facts, "notes": lines}, indent=2) if as_json else "\n".join(lines))
