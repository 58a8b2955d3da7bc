"""Commands that need no vectors: `info` and `walks`."""

import json

import click

from neembed.base.errors import InputError
from neembed.cli.flags import as_flags, flags_of
from neembed.cli.reading import graph_argument, load_and_describe, load_graph, reading_flags
from neembed.cli.run import Run, command, json_flag, output_flags, quiet_flag
from neembed.corpus.walk_files import write_walks
from neembed.corpus.walks import random_walks
from neembed.graph.summary import measure, notes
from neembed.io.credentials import public_name
from neembed.io.outputs import check_output
from neembed.io.suffixes import compressed_file, require_suffix

METAPATH_FLAG = {
    "metavar": "NAMES",
    "callback": lambda _context, _flag, texts: [[name.strip() for name in text.split(",")] for text in texts],
    "help": "A cycle, such as author,paper,author or user,buy,item,view,user. Repeat the flag for more.",
}


@command()
@graph_argument
@json_flag
@reading_flags
def info(run: Run, path: str | None, as_json: bool) -> None:
    """Read a graph, and say what was found."""
    graph = load_graph(run, path)
    facts = measure(graph.parts, graph.adjacency)
    lines = list(map(as_flags, notes(graph.parts, facts)))
    click.echo(json.dumps({**facts, "notes": lines}, indent=2) if as_json else "\n".join(lines))


@command()
@graph_argument
@output_flags("A text file, which may end in .gz, or .parquet.")
@quiet_flag
@click.option("--even-types", is_flag=True, help="Pick evenly among the neighbours' types, as metapath2vec does.")
@flags_of(
    random_walks,
    num_walks="Walks from each node.",
    walk_length="The most nodes in a walk.",
    p="The step back has its weight divided by this.",
    q="A step outwards has its weight divided by this.",
    seed="The same seed gives the same walks.",
    metapaths=METAPATH_FLAG,
)
@reading_flags
def walks(run: Run, path: str | None, output: str, even_types: bool) -> None:
    """Write the random walks of the graph INPUT: a line of ids for each, or a row of Parquet's list column `walk`."""
    if even_types and "metapaths" in run.flags:
        raise InputError("--even-types is for walks without --metapath. Leave one of them out.")
    parameters = run.keywords_for(random_walks) | ({"metapaths": "even"} if even_types else {})
    require_suffix(output, "walks, as lines of ids or as Parquet", ".txt", ".parquet")
    check_output(output, **run.writing)
    graph = load_and_describe(run, path)
    with compressed_file(output, **run.writing) as file:
        count = write_walks(graph, file, output, **parameters)
    run.say(f"Wrote {count:,} walks to {public_name(output)}.")
