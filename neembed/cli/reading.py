"""The flags that say how to read a command's input: those of `read_graph`, and an embedding's format."""

import json
import re
import shlex
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import click

from neembed.base.errors import InputError
from neembed.io.credentials import public_name

if TYPE_CHECKING:
    from neembed.graph import Graph
    from neembed.graph.nodes import NodeIndex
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
        "metavar": "[TYPE,[NAME,]TYPE=]FILE",
        "multiple": True,
        "callback": lambda _context, _flag, texts: texts or None,
        "help": "A table of a typed graph, whose header names two types. Repeat the flag. INPUT, if any, is one more.",
    },
    "--source": {"metavar": "COLUMN", "help": "Column where edges start: a name, or a position from 0."},
    "--target": {"metavar": "COLUMN", "help": "Column where edges end."},
    "--weight": {"metavar": "COLUMN", "help": "Column of weights, 'auto' (the default) or 'none'."},
    "--relation-column": {"metavar": "COLUMN", "help": "Column of relations, 'auto' (the default) or 'none'."},
    "--time": {"metavar": "COLUMN", "help": "Column of times, 'auto' (the default) or 'none'."},
    "--source-type": {"metavar": "COLUMN", "help": "Column with the type of each source."},
    "--target-type": {"metavar": "COLUMN", "help": "Column with the type of each target."},
    "--directed/--undirected": {"help": "Whether edges lead one way. By default, as the format says."},
    "--nodes": {"metavar": "FILE", "help": "File of more ids, one a line, which need have no edge."},
    "--bipartite/--no-bipartite": {"help": "Whether the ends are two kinds of node. By default, as the table shows."},
    "--count-repeats": {"is_flag": True, "help": "Weigh an edge by the number of its rows."},
    "--min-weight": {"type": float, "help": "Leave out lighter edges."},
    "--id-type": {"type": click.Choice(["int", "string"]), "help": "By default, int if all ids are integers."},
    "--date-format": {"metavar": "FORMAT", "help": "How the times are spelled, such as %d/%m/%Y."},
    "--format": {
        "metavar": "NAME",
        "help": "edgelist, triples, adjlist, matrix, parquet, mtx, pajek, graphml, gml, gexf, json, sif, metis, "
        "or dimacs.",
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
_SWITCHES = {"header": "--no-header", "bipartite": "--no-bipartite", "directed": "--undirected"}  # for False
_RELATION = re.compile(r"(?:((?:[^,=/\\]*,){1,2}[^,=/\\]*)=)?(.*?)(?: +(--[a-z].*))?", re.DOTALL)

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
    from neembed.graph import Graph, read_graph
    from neembed.graph.partitioned import build_parts
    from neembed.graph.relations import join

    given, relations = _keywords(options), _relations(path, options)
    if path is None and not relations:
        raise click.UsageError("Missing argument 'INPUT'. For a typed graph, give each table with --relation.")
    where: dict[str, Any] = {"gather": not (client and options.get("no_gather")), "client": client}
    try:
        if relations:
            return Graph(*build_parts(partial(join, relations), **where))
        return read_graph(path or "", **given, **where)
    except InputError as error:
        raise InputError(as_flags(str(error))) from error


def load_like(path: str | None, like: "Graph | NodeIndex", options: dict[str, Any]) -> "Graph":
    """More edges for some nodes, which say what types their ends have."""
    from neembed.base.options import Options
    from neembed.graph.pairs import read_like
    from neembed.io.graphs.files import edges_in_files

    if path is None or options.get("relation") or options.get("nodes"):
        return load_graph(path, options)
    given = _keywords(options)
    try:
        return read_like(
            like, lambda it: edges_in_files(path, it, given.get("storage_options"), False), Options.among(given)
        )
    except InputError as error:
        raise InputError(as_flags(str(error))) from error


def input_paths(path: str | None, options: dict[str, Any]) -> list[str]:
    return [relation.data for relation in _relations(path, {**options, "nodes": None})] or [path or ""]


def _keywords(options: dict[str, Any]) -> dict[str, Any]:
    """Those of `read_graph`."""
    given = {name: options[name] for name in READING_OPTIONS if options.get(name) is not None and name != "relation"}
    if "relation_column" in given:
        given["relation"] = given.pop("relation_column")
    for name in given.keys() & {"source", "target", "weight", "relation", "time", "source_type", "target_type"}:
        is_none = given[name] in ("none", "None") and name not in ("source", "target")
        given[name] = None if is_none else int(given[name]) if given[name].isdecimal() else given[name]
    if "nodes" in given:
        given["nodes"] = _read_nodes(given["nodes"], given)
    return given


def _relations(path: str | None, options: dict[str, Any]) -> list["Relation"]:
    """The other reading flags apply to every relation. Those that follow a file in its quotes apply to it alone."""
    from neembed.graph.numbering import checked_nodes
    from neembed.graph.relations import Relation

    if options.get("relation") is None:
        return []
    relations, shared = [], _keywords(options)
    for text in options["relation"] if path is None else (path, *options["relation"]):
        key, file, flags = _RELATION.fullmatch(text).groups()  # type: ignore[union-attr]
        try:
            own = reading_options(click.Command("--relation")).make_context(None, shlex.split(flags or "")).params
        except (click.UsageError, ValueError) as error:
            raise InputError(f"--relation {public_name(file)} has flags that can't be read. {error}") from None
        if own["relation"]:
            raise InputError(f"--relation {public_name(file)} has another --relation in its quotes. Move that out.")
        given = shared | _keywords(own)
        given["nodes"] = checked_nodes(given.get("nodes"), None)
        relations.append(Relation(file, tuple(map(str.strip, key.split(","))) if key else (), given, file))
    return relations


def graph_notes(graph: "Graph", facts: dict[str, Any] | None = None) -> list[str]:
    """What was read, a sentence or two a line. Pass the `facts` from `measure` if they are at hand."""
    from neembed.graph.summary import location_of, measure, notes

    if facts is None and not location_of(graph._parts):  # components would need all the edges here
        facts = measure(graph._parts, graph.adjacency)
    return [as_flags(line) for line in notes(graph._parts, facts)]


def as_flags(message: str, start: str = "") -> str:
    """Messages name options as Python spells them. A second table's flags for its text have another `start`."""
    from neembed.graph.relations import HOW_TO_NAME, HOW_TO_PASS

    message = message.replace(HOW_TO_NAME, "Name them before the file, as in --relation paper,author=FILE.")
    message = message.replace(HOW_TO_PASS, 'For one relation, quote flags with it: --relation "FILE --weight none".')

    def flag(match: re.Match[str]) -> str:
        name, value = match[1], {"True": "", "None": "none"}.get(match[2], match[2])
        spelled = (
            "--"
            + start * (name in ("sep", "decimal", "encoding"))
            + ("relation-column" if name == "relation" else name.replace("_", "-"))
        )
        return _SWITCHES.get(name, "") if value == "False" else f"{spelled} {value}".rstrip()

    first, *rows = message.split("\n")  # the others quote the user's own
    names = "|".join([*READING_OPTIONS, "id_column", "label_column"])
    first = re.sub(rf"(?<= )({names})=('[^']*'|[\w.+-]*\w|)(?:,(?= (?:{names})=))?", flag, first)
    return "\n".join([first, *rows])


def _read_nodes(path: str, given: dict[str, Any]) -> list[str]:
    from neembed.io.sources import find_sources, open_text

    nodes: list[str] = []
    for source in find_sources(path, given.get("storage_options") if "://" in path else None):
        with open_text(source, given.get("encoding", "utf-8-sig")) as text:
            nodes += filter(None, map(str.strip, text))
    return nodes
