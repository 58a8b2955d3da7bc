"""Commands that put an embedding to use: `refine`, `infer`, `encode`, `concat`, `align` and `lookup`."""

from contextlib import closing
from typing import Any

import click
import pyarrow as pa

from neembed.base.errors import InputError
from neembed.cli.flags import errors_naming_flags, flags_of, stacked
from neembed.cli.reading import load_like, reading_flags
from neembed.cli.run import Run, command, embedding_argument, output_flags, scheduler_flag, storage_flag
from neembed.cli.tables import TableFile, describe, read_features, read_table, require_columns
from neembed.embedding import Embedding, check_export, contents_of
from neembed.embedding.embedding import features_of
from neembed.heads import FeatureEncoder, NodeVectors
from neembed.io.credentials import public_name
from neembed.io.outputs import whole_file
from neembed.io.suffixes import suffix_of
from neembed.io.table_files import write_table

_TEXT_FLAGS = ("table_sep", "table_encoding", "table_columns")
_FEATURE_FLAGS = ("id_column", "tokens", "category", "table_decimal", *_TEXT_FLAGS)

_concat_flag = click.option("--concat", "joined", is_flag=True, help="Write EMBEDDING's own rows too.")


def _derives(function: Any) -> Any:
    """Each needs its own `command()`, which remembers the first docstring that it meets."""
    return stacked(command(), embedding_argument, output_flags(), scheduler_flag)(function)


@_derives
@click.argument("graph", metavar="[GRAPH]", required=False)
@flags_of(Embedding.refine, iterations="Extra rounds of averaging, to make up for short training.")
@click.option("--features", metavar="FILE", help="A table with a row for each node, or another embedding.")
@flags_of(TableFile, *_FEATURE_FLAGS)
@reading_flags
def refine(run: Run, path: str, graph: str | None, output: str, iterations: int, features: str | None) -> None:
    """Refine EMBEDDING over GRAPH, which is the graph that it was trained on."""
    run.require("features", "the table that it describes", by=_FEATURE_FLAGS)
    e = _start(run, path, output)
    table = None if features is None else _features(run, features, e)
    run.export({output: e.refine(load_like(run, graph, contents_of(e).nodes), iterations=iterations, features=table)})


@_derives
@click.argument("edges", metavar="[EDGES]", required=False)
@_concat_flag
@reading_flags
def infer(run: Run, path: str, edges: str | None, output: str, joined: bool) -> None:
    """Write a vector in the space of EMBEDDING for each id in EDGES that it lacks, with no training."""
    e = _start(run, path, output)
    new = e.infer(load_like(run, edges, contents_of(e).nodes))
    run.export({output: e.concat(new) if joined else new})


@_derives
@click.argument("features", metavar="FEATURES")
@click.argument("new_features", metavar="[NEW_FEATURES]", required=False)
@_concat_flag
@flags_of(TableFile, *_FEATURE_FLAGS)
@storage_flag
def encode(run: Run, path: str, features: str, new_features: str | None, output: str, joined: bool) -> None:
    """Learn how FEATURES predict the vectors of EMBEDDING, and write a vector for each id of NEW_FEATURES.

    Without NEW_FEATURES, write one for each id of FEATURES that EMBEDDING lacks.
    """
    e = _start(run, path, output)
    old = _features(run, features, e)
    if new_features is not None:
        new = _features(run, new_features, e, like=old)
    else:
        nodes = contents_of(e).nodes
        is_new = nodes.find(features_of(old).ids_in(nodes)) < 0
        if not is_new.any():
            raise InputError("The embedding has all the ids of FEATURES already. Give NEW_FEATURES too.")
        new = old.select(old.ids[is_new]) if isinstance(old, Embedding) else old[is_new]
    encoder = FeatureEncoder(e).fit(old)
    run.say(f"R² on held-out nodes: {encoder.r2_:.3f}")
    encoded = run.hold(encoder.transform(new))
    run.export({output: e.concat(encoded) if joined else encoded})


@_derives
@click.argument("others", metavar="OTHER...", nargs=-1, required=True)
@storage_flag
def concat(run: Run, path: str, others: tuple[str, ...], output: str) -> None:
    """Write the rows of EMBEDDING and of each OTHER. An id in two of them is an error."""
    e = _start(run, path, output)
    for other in others:
        with closing(e), closing(run.read_embedding(other)) as more:
            e = run.hold(e.concat(more))
    run.export({output: e})


@_derives
@click.argument("reference", metavar="REFERENCE")
@storage_flag
def align(run: Run, path: str, reference: str, output: str) -> None:
    """Rotate EMBEDDING to lie closest to REFERENCE on the ids that they share."""
    run.export({output: _start(run, path, output).align(run.read_embedding(reference))})


@command()
@embedding_argument
@click.argument("table_path", metavar="TABLE")
@click.option("--column", "columns", multiple=True, required=True, metavar="NAME", help="A column of ids.")
@output_flags("A Parquet file.")
@flags_of(NodeVectors, unknown="For ids with no vector.")
@flags_of(TableFile, *_TEXT_FLAGS)
@storage_flag
def lookup(run: Run, path: str, table_path: str, columns: list[str], output: str) -> None:
    """Write TABLE with more columns: NAME_0, NAME_1 and so on hold the vector of the id in the column NAME."""
    if suffix_of(output) != ".parquet":
        raise InputError("lookup writes Parquet, so OUTPUT must end in .parquet.")
    with whole_file(output, **run.writing) as file:
        with errors_naming_flags("table_"):
            table = read_table(table_path, TableFile(**run.keywords_for(TableFile))).table
        require_columns(table, columns, shown := public_name(table_path))
        step = NodeVectors(run.read_embedding(path), **run.given("unknown"))
        ids = table.select(list(columns)).replace_schema_metadata()  # or pandas would make one of them its index again
        try:
            vectors = step.fit_transform(ids.to_pandas(integer_object_nulls=True))
        except (KeyError, InputError) as error:
            raise InputError(f"{shown}: {error.args[0]}") from None
        names = [*table.column_names, *step.get_feature_names_out()]
        if len(set(names)) < len(names):
            raise InputError(f"{shown} has columns with the vectors' names already. Rename those.")
        write_table(file, iter([pa.table([*table.columns, *vectors.T], names)]))


def _start(run: Run, path: str, output: str) -> Embedding:
    check_export(output, **run.writing)
    return run.read_embedding(path)


def _features(run: Run, path: str, e: Embedding, like: Any = None) -> Any:
    with errors_naming_flags("table_"):
        features = read_features(path, TableFile(**run.keywords_for(TableFile)), contents_of(e).nodes, like)
    run.say(describe(features, path))
    return features
