"""The flags of `read_graph`, and the ways in which commands read edges with them."""

import os
import re
import shlex
from functools import partial
from typing import Any

import click

from neembed.base.errors import InputError
from neembed.base.options import Options
from neembed.cli.flags import as_flags, flag_of, flags_of, optional_parameters, stacked
from neembed.cli.run import Run, storage_flag
from neembed.graph import Graph, read_graph
from neembed.graph.graph import built_graph
from neembed.graph.nodes import NodeIndex
from neembed.graph.numbering import checked_nodes
from neembed.graph.pairs import NO_NODES, read_like, selected_like
from neembed.graph.relations import Relation, join
from neembed.graph.summary import location_of, measure, notes
from neembed.io.credentials import public_name
from neembed.io.graphs.files import edges_in_files
from neembed.io.sources import find_sources, open_text

_RELATION = re.compile(r"(?:((?:[^,=/\\]*,){1,2}[^,=/\\]*)=)?(.*?)(?: +(--[a-z].*))?", re.DOTALL)

graph_argument = click.argument("path", metavar="[INPUT]", required=False)  # --relation may stand in for it
reading_flags = stacked(
    click.option(
        "--relation",
        "relations",
        metavar="[TYPE,[NAME,]TYPE=]FILE",
        multiple=True,
        help="A table of a typed graph, whose header names two types. Repeat the flag. INPUT, if any, is one more.",
    ),
    flags_of(
        [Graph.from_edges, read_graph],  # the first documents the options that they share
        *(name for name in optional_parameters(read_graph) if name not in ("gather", "client", "storage_options")),
        directed="Whether edges lead one way. By default, as the format says.",
        nodes={"type": str, "metavar": "FILE", "help": "More ids, one a line, which need have no edge."},
    ),
    click.option(
        "--select",
        metavar="NAME[=X]",
        multiple=True,
        help="Keep only the edges of this relation, with their weights times X, as in buy=5. Repeat the flag.",
    ),
    storage_flag,
)


def load_graph(run: Run, path: str | None) -> Graph:
    """With --no-gather, it stays on the cluster."""
    where = {"gather": "no_gather" not in run.flags, "client": run.client}
    selection = selection_of(run)
    if "relations" in run.flags:
        graph = run.hold(built_graph(partial(join, relations_of(run, path)), **where))
    elif path is None:
        raise click.UsageError("Missing argument 'INPUT'. For a typed graph, give each table with --relation.")
    else:
        graph = run.hold(read_graph(path, **_keywords(run), **where))
    if not selection:
        return graph
    return run.hold(graph.select(selection if {*selection.values()} != {1} else list(selection)))


def selection_of(run: Run) -> dict[str, float]:
    """The relations of --select, and their factors."""
    selection = {}
    for text in run.flags.get("select", ()):
        name, factor = text.rsplit("=", 1) if "=" in text else (text, "1")
        try:
            selection[name] = float(factor)
        except ValueError:
            raise InputError(f"--select takes a relation and perhaps a number, such as buy=5, not {text!r}.") from None
    return selection


def load_and_describe(run: Run, path: str | None) -> Graph:
    graph = load_graph(run, path)
    if "quiet" not in run.flags:  # components would need all the edges here
        facts = None if location_of(graph.parts) else measure(graph.parts, graph.adjacency)
        run.say(*map(as_flags, notes(graph.parts, facts)))
    return graph


def load_like(run: Run, path: str | None, nodes: NodeIndex) -> Graph:
    """More edges for some nodes, which say what types their ends have."""
    if path is None or run.given("relations", "nodes", "select"):
        return load_graph(run, path)
    return read_edges(run, path, nodes, **run.keywords_for(Options))


def load_more_edges(run: Run, path: str, like: Any, **instead: Any) -> Graph:
    """Edges for the data `like`, which the same flags read. Read as directed, they keep their ends."""
    options = run.keywords_for(Options) | {"directed": True} | instead
    return read_edges(run, path, like if isinstance(like, Graph) else NO_NODES, **options)


def load_pairs(run: Run, path: str, like: Any) -> Graph:
    """Held-out edges. Their weights count only to leave some out, and only if a flag says so."""
    options: dict[str, Any] = {} if run.given("weight", "min_weight") else {"weight": None}
    if "select" not in run.flags:
        return load_more_edges(run, path, like, **options)
    pairs = load_more_edges(run, path, like, continues=True, time=None, **options)  # which keeps their relations
    return selected_like(pairs, like, public_name(path))


def read_edges(run: Run, path: str, like: Graph | NodeIndex, /, **options: Any) -> Graph:
    return read_like(like, lambda it: edges_in_files(path, it, run.storage_options, False), Options(**options))


def relations_of(run: Run, path: str | None) -> list[Relation]:
    """The other reading flags apply to every relation. Those that follow a file in its quotes apply to it alone."""
    relations, shared = [], _keywords(run)
    for text in run.flags["relations"] if path is None else (path, *run.flags["relations"]):
        key, file, flags = _RELATION.fullmatch(text).groups()  # type: ignore[union-attr]
        if re.fullmatch(r"[\w ]+", text) and text != path and not os.path.exists(text):
            raise InputError(f"--relation takes a file, and there is no {text!r}. For a column, use --relation-column.")
        try:
            own = Run(reading_flags(click.Command("--relation")).make_context(None, shlex.split(flags or "")))
        except (click.UsageError, ValueError) as error:
            raise InputError(f"--relation {public_name(file)} has flags that can't be read. {error}") from None
        for flag in map(flag_of, own.given("relations", "select")):
            raise InputError(f"--relation {public_name(file)} has {flag} in its quotes. Move that out.")
        given = shared | _keywords(own)
        given["nodes"] = checked_nodes(given.get("nodes"), None)
        relations.append(Relation(file, tuple(map(str.strip, key.split(","))) if key else (), given, file))
    return relations


def _keywords(run: Run) -> dict[str, Any]:
    """Those of `read_graph`."""
    given = run.keywords_for(read_graph)
    if "nodes" in given:
        given["nodes"] = load_ids(run, given["nodes"])
    return given


def load_ids(run: Run, path: str) -> list[str]:
    """One a line."""
    ids: list[str] = []
    for source in find_sources(path, run.storage_options if "://" in path else None):
        with open_text(source, run.flags.get("encoding", Options.encoding)) as text:
            ids += filter(None, map(str.strip, text))
    return ids
