"""`neembed lookup`: a table, with the vectors of its ids beside them."""

from typing import Any

import click

from neembed.base.errors import InputError
from neembed.cli.derive import text_options
from neembed.cli.reading import storage_option


@click.command(short_help="Add the vectors of a table's ids to it.")
@click.argument("path", metavar="EMBEDDING")
@click.argument("table_path", metavar="TABLE")
@click.option("--column", "columns", multiple=True, required=True, metavar="NAME", help="A column of ids.")
@click.option("-o", "--output", required=True, metavar="OUTPUT", help="A Parquet file.")
@click.option("--overwrite", is_flag=True, help="Replace OUTPUT if it exists.")
@click.option("--unknown", type=click.Choice(["error", "zeros"]), default="error", help="For ids with no vector.")
@text_options
@storage_option
def lookup(path: str, table_path: str, columns: list[str], output: str, overwrite: bool, **options: Any) -> None:
    """Write TABLE with more columns: NAME_0, NAME_1 and so on hold the vector of the id in the column NAME."""
    import pyarrow as pa

    from neembed.cli.tables import TableFile, read_table, require_columns
    from neembed.embedding import read_embedding
    from neembed.heads import NodeVectors
    from neembed.io.credentials import public_name
    from neembed.io.outputs import whole_file
    from neembed.io.suffixes import suffix_of
    from neembed.io.table_files import write_table

    unknown, how = (
        options.pop("unknown"),
        TableFile(**{name: value for name, value in options.items() if name in TableFile._fields and value}),
    )
    if suffix_of(output) != ".parquet":
        raise InputError("lookup writes Parquet, so OUTPUT must end in .parquet.")
    with whole_file(output, overwrite=overwrite, storage_options=how.storage_options) as file:
        table = read_table(table_path, how).table
        require_columns(table, columns, public_name(table_path))
        step = NodeVectors(read_embedding(path, storage_options=how.storage_options), unknown=unknown)
        ids = table.select(list(columns)).replace_schema_metadata()  # or pandas would make one of them its index again
        try:
            vectors = step.fit_transform(ids.to_pandas(integer_object_nulls=True))
        except (KeyError, InputError) as error:
            problem = error.args[0].replace("unknown='zeros'", "--unknown zeros")
            raise InputError(f"{public_name(table_path)}: {problem}") from None
        names = [*table.column_names, *step.get_feature_names_out()]
        if len(set(names)) < len(names):
            raise InputError(f"{public_name(table_path)} has columns with the vectors' names already. Rename those.")
        write_table(file, iter([pa.table([*table.columns, *vectors.T], names)]))
