"""Files that hold a table: delimited text or Parquet."""

from collections.abc import Container, Iterator
from contextlib import contextmanager

from neembed.base.options import Options
from neembed.io.sources import Source, decode, open_bytes
from neembed.io.tables.columnar import ParquetTable
from neembed.io.tables.delimited import DelimitedTable
from neembed.io.tables.lines import Text


@contextmanager
def open_table(
    source: Source, options: Options, names: list[str] | None = None, nodes: Container[str] = ()
) -> Iterator[DelimitedTable | ParquetTable]:
    with open_bytes(source) as opened:
        if opened.is_parquet:
            yield ParquetTable(opened.stream, source)
        else:
            with decode(opened.stream, source.name, options.encoding) as text:
                yield DelimitedTable(Text(text, source.name), options, names, nodes)
