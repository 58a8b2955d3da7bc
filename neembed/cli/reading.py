"""The flags that say how to read a command's input: those of `read_graph`, and an embedding's format."""

import json
import re
import shlex
import warnings
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import click

from neembed.base.errors import InputError
from neembed.io.credentials import public_name

if TYPE_CHECKING:
    from neembed.graph import Graph
    from neembed.graph.relations import Relation

Command = TypeVar("Command", bound=Callable[..., Any])


def _parse_storage_options(_context: click.Context, _flag: click.Parameter, text: str | None) -> dict[str, Any] | None:
    if not text:
        return None
    try:
        options = json.loads(text)
    except ValueError:
        options = None
    if not isinstance(options, dict):
        raise InputError("""--storage-options must be a JSON object, such as '{"anon": true}'.""")
    return options


# A flag that is not given is None, and leaves `read_graph` its default.
_FLAGS: dict[str, dict[str, Any]] = {
    "--relation": {
        "metavar": "[TYPE,TYPE=]FILE",
        "multiple": True,
        "callback": lambda _context, _flag, texts: texts or None,
        "help": "A table of a typed graph, whose header names two types. Repeat the flag. INPUT, if any, is one more.",
    },
    "--source": {"metavar": "COLUMN", "help": "Column where edges start: a name, or a position from 0."},
    "--target": {"metavar": "COLUMN", "help": "Column where edges end."},
    "--weight": {"metavar": "COLUMN", "help": "Column of weights, 'auto' (the default) or 'none'."},
    "--directed/--undirected": {"help": "Whether edges lead one way. By default, as the format says."},
    "--nodes": {"metavar": "FILE", "help": "File of more ids, one a line, which need have no edge."},
    "--bipartite": {"is_flag": True, "help": "Keep the two columns' ids apart, as user:42 and item:42."},
    "--count-repeats": {"is_flag": True, "help": "Weigh an edge by the number of its rows."},
    "--min-weight": {"type": float, "help": "Leave out lighter edges."},
    "--id-type": {"type": click.Choice(["int", "string"]), "help": "By default, int if all ids are integers."},
    "--format": {
        "metavar": "NAME",
        "help": "edgelist, adjlist, matrix, parquet, mtx, pajek, graphml, gml, gexf, json, sif, metis or dimacs.",
    },
    "--sep": {"metavar": "CHARACTER", "help": "Field separator, such as ',', 'tab' or 'space'."},
    "--header/--no-header": {"help": "Whether the file names its columns. By default, as it shows."},
    "--decimal": {"metavar": "MARK", "help": "Decimal mark of the weights: '.' or ','."},
    "--encoding": {"metavar": "NAME", "help": "Text encoding, such as cp1252. The default is UTF-8."},
    "--storage-options": {
        "metavar": "JSON",
        "callback": _parse_storage_options,
        "help": "Options for the fsspec file system of a URL.",
    },
}
_SWITCHES = {
    "header=True": "--header",
    "header=False": "--no-header",
    "weight=None": "--weight none",
    "bipartite=True": "--bipartite",
    "count_repeats=True": "--count-repeats",
}

_RELATION = re.compile(r"(?:([^,=/\\]*),([^,=/\\]*)=)?(.*?)(?: +(--[a-z].*))?", re.DOTALL)

READING_OPTIONS = tuple(flag.partition("/")[0].removeprefix("--").replace("-", "_") for flag in _FLAGS)


def stacked(*flags: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for flag in reversed(flags):
            command = flag(command)
        return command

    return decorate


# A flag for each option of `read_graph`. The command gets them as the keywords in `READING_OPTIONS`.
reading_options = stacked(*(click.option(flag, default=None, **settings) for flag, settings in _FLAGS.items()))
storage_option = click.option("--storage-options", **_FLAGS["--storage-options"])


def graph_argument(command: Command) -> Command:
    """INPUT, which --relation may stand in for."""
    return click.argument("path", metavar="[INPUT]", required=False)(command)


def format_option(flag: str, of: str = "EMBEDDING") -> Callable[[Command], Command]:
    formats = click.Choice(["word2vec", "word2vec-binary"])
    return click.option(flag, type=formats, help=f"The format of {of}, if it is not neembed's Parquet.")


def load_graph(path: str | None, options: dict[str, Any], client: Any = None) -> "Graph":
    """Read a graph with the values of the flags. Keys that are not in `READING_OPTIONS` are passed over.

    With a client and --no-gather, it stays on the cluster.
    """
    from neembed.graph import Graph
    from neembed.graph.partitioned import build_parts
    from neembed.graph.relations import join
    from neembed.io.graphs.read import read_graph

    given, relations = _keywords(options), _relations(path, options)
    if path is None and not relations:
        raise click.UsageError("Missing argument 'INPUT'. For a typed graph, give each table with --relation.")
    try:
        with warnings.catch_warnings(record=True) as doubts:
            where: dict[str, Any] = {"gather": not (client and options.get("no_gather")), "client": client}
            graph = (
                Graph(*build_parts(partial(join, relations), **where))
                if relations
                else read_graph(path or "", **given, **where)
            )
    except InputError as error:
        raise InputError(as_flags(str(error))) from error
    for doubt in doubts:
        warnings.warn(as_flags(str(doubt.message)), doubt.category, stacklevel=1)
    return graph


def input_paths(path: str | None, options: dict[str, Any]) -> list[str]:
    return [relation.data for relation in _relations(path, {**options, "nodes": None})] or [path or ""]


def _keywords(options: dict[str, Any]) -> dict[str, Any]:
    """Those of `read_graph`."""
    given = {name: options[name] for name in READING_OPTIONS if options.get(name) is not None and name != "relation"}
    for name in given.keys() & {"source", "target", "weight"}:
        if given[name].isdecimal():
            given[name] = int(given[name])
    if given.get("weight") in ("none", "None"):
        given["weight"] = None
    if "nodes" in given:
        given["nodes"] = _read_nodes(given["nodes"], given)
    return given


def _relations(path: str | None, options: dict[str, Any]) -> list["Relation"]:
    """The other reading flags apply to every relation. Those that follow a file in its quotes apply to it alone."""
    from neembed.graph.relations import Relation

    if options.get("relation") is None:
        return []
    relations, shared = [], _keywords(options)
    for text in options["relation"] if path is None else (path, *options["relation"]):
        source, target, file, flags = _RELATION.fullmatch(text).groups()  # type: ignore[union-attr]
        try:
            own = reading_options(click.Command("--relation")).make_context(None, shlex.split(flags or "")).params
        except (click.UsageError, ValueError) as error:
            raise InputError(f"--relation {public_name(file)} has flags that can't be read. {error}") from None
        if own["relation"]:
            raise InputError(f"--relation {public_name(file)} has another --relation in its quotes. Move that out.")
        types = None if source is None else (source.strip(), target.strip())
        relations.append(Relation(file, types, shared | _keywords(own), file))
    return relations


def graph_notes(graph: "Graph", facts: dict[str, Any] | None = None, *, explain: bool = False) -> list[str]:
    """What was read, a sentence or two a line. Pass the `facts` from `measure` if they are at hand."""
    from neembed.graph.summary import location_of, measure, notes

    if facts is None and not location_of(graph._parts):  # components would need all the edges here
        facts = measure(graph._parts, graph.adjacency)
    return [as_flags(line) for line in notes(graph._parts, facts, explain=explain)]


def as_flags(message: str) -> str:
    """Messages name options as Python spells them."""
    from neembed.graph.relations import HOW_TO_NAME, HOW_TO_PASS

    message = message.replace(HOW_TO_NAME, "Name them before the file, as in --relation paper,author=FILE.")
    message = message.replace(HOW_TO_PASS, 'For one relation, quote flags with it: --relation "FILE --weight none".')
    for keyword, flag in _SWITCHES.items():
        message = message.replace(f" {keyword}", f" {flag}")
    options = rf"(?<= )({'|'.join(READING_OPTIONS)})=(['\d]?)"
    message = re.sub(options, lambda match: f"--{match[1].replace('_', '-')} {match[2]}".rstrip(), message)
    return re.sub(r"(?<=['\d]), (?=--[a-z])", " ", message)  # so that several flags can be pasted


def _read_nodes(path: str, given: dict[str, Any]) -> list[str]:
    from neembed.io.sources import find_sources, open_text

    nodes: list[str] = []
    for source in find_sources(path, given.get("storage_options") if "://" in path else None):
        with open_text(source, given.get("encoding", "utf-8-sig")) as text:
            nodes += filter(None, map(str.strip, text))
    return nodes
