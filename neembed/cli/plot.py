"""`neembed plot`: a picture of an embedding."""

from typing import Any

import click

from neembed.base.errors import InputError
from neembed.cli.evaluate import label_options, load_labels
from neembed.cli.reading import format_option
from neembed.io.credentials import public_name

_KINDS = ("png", "svg", "pdf", "jpg", "jpeg")


@click.command(short_help="Draw an embedding in two dimensions.")
@click.argument("path", metavar="EMBEDDING")
@click.option("-o", "--output", required=True, metavar="PICTURE", help="A .png, .svg, .pdf or .jpg file.")
@click.option(
    "--labels", metavar="FILE", help="Delimited text with an id and a label on each row, to colour by. [types]"
)
@click.option("--method", type=click.Choice(["pca", "tsne"]), default="pca", show_default=True, help="The projection.")
@click.option("--overwrite", is_flag=True, help="Replace PICTURE if it exists.")
@format_option("--format")
@label_options
def plot(
    path: str, output: str, labels: str | None, method: str, overwrite: bool, format: str | None, **options: Any
) -> None:
    """Draw the trained nodes of EMBEDDING in two dimensions, or a sample of them if they are many."""
    from neembed.base.extras import import_extra
    from neembed.embedding import read_embedding
    from neembed.evaluate import scatter
    from neembed.io.outputs import check_output, whole_file
    from neembed.io.suffixes import suffix_of

    kind = suffix_of(output)[1:]
    if kind not in _KINDS:
        raise InputError(f"{public_name(output)} does not name a kind of picture. End it in .png, .svg, .pdf or .jpg.")
    if labels is None and (given := [name for name, value in options.items() if value is not None]):
        raise InputError(f"--{given[0].replace('_', '-')} describes a file of labels. Name that with --labels.")
    check_output(output, overwrite=overwrite)
    figure = import_extra("matplotlib.figure", "matplotlib", "Plotting").Figure(figsize=(8, 6.5))  # needs no display
    embedding = read_embedding(path, format=format)
    by_id = None if labels is None else load_labels(labels, embedding, options)
    scatter.plot(embedding, by_id, method=method, ax=figure.subplots())
    with whole_file(output, overwrite=overwrite) as file:
        figure.savefig(file, format=kind, dpi=150, bbox_inches="tight")
