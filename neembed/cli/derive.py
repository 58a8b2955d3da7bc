"""Commands that make one embedding from another: `refine`, `infer`, `encode`, `concat` and `align`."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING, Any

import click

from neembed.base.errors import InputError
from neembed.cli.reading import load_like, reading_options, stacked, storage_option

if TYPE_CHECKING:
    from neembed.embedding import Embedding


text_options = stacked(
    click.option("--table-sep", metavar="CHARACTER", help="The table's field separator. By default, as it shows."),
    click.option("--table-encoding", metavar="NAME", help="The table's text encoding. [UTF-8]"),
    click.option("--table-columns", metavar="NAME,NAME", help="The columns of a table that has no header."),
)
_feature_options = stacked(
    click.option("--id-column", metavar="NAME", help="The features' column of ids. By default, as the table shows."),
    click.option("--tokens", multiple=True, metavar="NAME", help="A column of text to split into tokens."),
    click.option("--category", multiple=True, metavar="NAME", help="A column of categories that look like numbers."),
    click.option(
        "--table-decimal", type=click.Choice([".", ","]), help="The table's decimal mark. By default, as it shows."
    ),
    text_options,
)
_output_options = stacked(
    click.option(
        "-o", "--output", required=True, metavar="OUTPUT", help="A .parquet file, or a folder for many parts."
    ),
    click.option("--overwrite", is_flag=True, help="Replace OUTPUT if it exists."),
    click.option("--scheduler", metavar="ADDRESS", help="Hold the vectors on this Dask cluster."),
)
_concat_option = click.option("--concat", "joined", is_flag=True, help="Write EMBEDDING's own rows too.")


@click.command(short_help="Mix each node's hops, and its features, in a new space.")
@click.argument("path", metavar="EMBEDDING")
@click.argument("graph", metavar="[GRAPH]", required=False)
@_output_options
@click.option("--iterations", type=int, default=0, show_default=True, help="Hops first, to make up for short training.")
@click.option("--features", metavar="FILE", help="A table with a row for each node, or another embedding.")
@_feature_options
@reading_options
def refine(path: str, graph: str | None, iterations: int, features: str | None, **options: Any) -> None:
    """Refine EMBEDDING over GRAPH, which is the graph that it was trained on."""
    if features is None and (given := _table_flags(options).keys() - {"storage_options"}):
        raise InputError(f"--{min(given).replace('_', '-')} needs --features.")
    from neembed.embedding import contents_of

    with _job(options) as job:
        e = job.read(path)
        table = None if features is None else _features(features, e, options)
        job.write(e.refine(load_like(graph, contents_of(e).nodes, options), iterations=iterations, features=table))


@click.command(short_help="Give new nodes vectors from their edges.")
@click.argument("path", metavar="EMBEDDING")
@click.argument("edges", metavar="[EDGES]", required=False)
@_output_options
@_concat_option
@reading_options
def infer(path: str, edges: str | None, joined: bool, **options: Any) -> None:
    """Write a vector in the space of EMBEDDING for each id in EDGES that it lacks, with no training."""
    from neembed.embedding import contents_of

    with _job(options) as job:
        e = job.read(path)
        new = e.infer(load_like(edges, contents_of(e).nodes, options))
        job.write(e.concat(new) if joined else new)


@click.command(short_help="Give new nodes vectors from their features.")
@click.argument("path", metavar="EMBEDDING")
@click.argument("features", metavar="FEATURES")
@click.argument("new_features", metavar="[NEW_FEATURES]", required=False)
@_output_options
@_concat_option
@_feature_options
@storage_option
def encode(path: str, features: str, new_features: str | None, joined: bool, **options: Any) -> None:
    """Learn how FEATURES predict the vectors of EMBEDDING, and write a vector for each id of NEW_FEATURES.

    Without NEW_FEATURES, write one for each id of FEATURES that EMBEDDING lacks.
    """
    from neembed.embedding import contents_of
    from neembed.embedding.embedding import features_of
    from neembed.heads import FeatureEncoder

    with _job(options) as job:
        e = job.read(path)
        old = _features(features, e, options)
        if new_features is not None:
            new = _features(new_features, e, options, like=old)
        else:
            nodes = contents_of(e).nodes
            is_table, is_new = hasattr(old, "index"), nodes.find(features_of(old).ids_in(nodes)) < 0
            if not is_new.any():
                raise InputError("The embedding has all the ids of FEATURES already. Give NEW_FEATURES too.")
            new = old[is_new] if is_table else old.select(old.ids[is_new])
        encoder = FeatureEncoder(e).fit(old)
        click.echo(f"R² on held-out nodes: {encoder.r2_:.3f}", err=True)
        encoded = job.hold(encoder.transform(new))
        job.write(e.concat(encoded) if joined else encoded)


@click.command(short_help="Join the rows of embeddings that share a space.")
@click.argument("path", metavar="EMBEDDING")
@click.argument("others", metavar="OTHER...", nargs=-1, required=True)
@_output_options
@storage_option
def concat(path: str, others: tuple[str, ...], **options: Any) -> None:
    """Write the rows of EMBEDDING and of each OTHER. An id in two of them is an error."""
    with _job(options) as job:
        e = job.read(path)
        for other in others:
            with closing(e), closing(job.read(other)) as more:
                e = job.hold(e.concat(more))
        job.write(e)


@click.command(short_help="Rotate an embedding into another's space.")
@click.argument("path", metavar="EMBEDDING")
@click.argument("reference", metavar="REFERENCE")
@_output_options
@storage_option
def align(path: str, reference: str, **options: Any) -> None:
    """Rotate EMBEDDING to lie closest to REFERENCE on the ids that they share."""
    with _job(options) as job:
        job.write(job.read(path).align(job.read(reference)))


class _Derivation:
    """Reads embeddings and writes one, and frees them all at the end."""

    def __init__(self, stack: ExitStack, client: Any, options: dict[str, Any]) -> None:
        self._stack, self._client, self._options = stack, client, options

    def hold(self, e: "Embedding") -> "Embedding":
        return self._stack.enter_context(closing(e))

    def read(self, path: str) -> "Embedding":
        from neembed.embedding import read_embedding

        storage_options = self._options["storage_options"]
        return self.hold(read_embedding(path, client=self._client, gather=False, storage_options=storage_options))

    def write(self, e: "Embedding") -> None:
        from neembed.io.credentials import public_name

        output, overwrite, storage_options = map(self._options.get, ("output", "overwrite", "storage_options"))
        self.hold(e).to_parquet(str(output), overwrite=bool(overwrite), storage_options=storage_options)
        click.echo(f"Wrote {len(e):,} vectors of {e.dim} to {public_name(str(output))}.", err=True)


@contextmanager
def _job(options: dict[str, Any]) -> Iterator[_Derivation]:
    from neembed.embedding import check_export
    from neembed.runtime import connect

    check_export(options["output"], overwrite=options["overwrite"], storage_options=options["storage_options"])
    with ExitStack() as stack:
        yield _Derivation(stack, options["scheduler"] and stack.enter_context(connect(options["scheduler"])), options)


def _table_flags(options: dict[str, Any]) -> dict[str, Any]:
    from neembed.cli.tables import TableFile

    return {name: options[name] for name in TableFile._fields if options.get(name)}


def _features(path: str, e: "Embedding", options: dict[str, Any], like: Any = None) -> Any:
    from neembed.cli.tables import TableFile, describe, read_features

    features = read_features(path, TableFile(**_table_flags(options)), e, like)
    click.echo(describe(features, path), err=True)
    return features
