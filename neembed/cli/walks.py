"""`neembed walks`."""

from typing import Any

import click

from neembed.base.errors import InputError
from neembed.cli.models import given, parameter_options
from neembed.cli.reading import graph_argument, graph_notes, load_graph, reading_options
from neembed.io.credentials import public_name

_PARAMETERS = ("num_walks", "walk_length", "p", "q", "metapaths", "seed")


@click.command(short_help="Write a graph's random walks.")
@graph_argument
@click.option("-o", "--output", required=True, metavar="OUTPUT", help="A text file, which may end in .gz, or .parquet.")
@click.option("--overwrite", is_flag=True, help="Replace OUTPUT if it exists.")
@click.option("--quiet", is_flag=True, help="Print only warnings and errors.")
@click.option("--even-types", is_flag=True, help="Pick evenly among the neighbours' types, as metapath2vec does.")
@parameter_options(*_PARAMETERS)
@reading_options
def walks(path: str | None, output: str, overwrite: bool, quiet: bool, even_types: bool, **options: Any) -> None:
    """Write the random walks of the graph INPUT: a line of ids for each, or a row of Parquet's list column `walk`."""
    from neembed.corpus.walk_files import write_walks
    from neembed.io.outputs import check_output
    from neembed.io.suffixes import compressed_file, require_suffix

    if even_types and options["metapaths"]:
        raise InputError("--even-types is for walks without --metapath. Leave one of them out.")
    parameters = given(options, _PARAMETERS) | ({"metapaths": "even"} if even_types else {})
    storage_options = options["storage_options"]
    require_suffix(output, "walks, as lines of ids or as Parquet", ".txt", ".parquet")
    check_output(output, overwrite=overwrite, storage_options=storage_options)
    graph = load_graph(path, options)
    if not quiet:
        click.echo("\n".join(graph_notes(graph)), err=True)
    with compressed_file(output, overwrite=overwrite, storage_options=storage_options) as file:
        count = write_walks(graph, file, output, **parameters)
    if not quiet:
        click.echo(f"Wrote {count:,} walks to {public_name(output)}.", err=True)
