"""Parquet that only other programs read."""

from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq


def write_table(file: BinaryIO, pieces: Iterator[pa.RecordBatch | pa.Table]) -> None:
    """Few readers verify Parquet's checksums unless they are asked to, but Arrow always verifies gzip's."""
    first = next(pieces)
    with pq.ParquetWriter(
        file,
        first.schema,
        compression="gzip",
        compression_level=1,
        data_page_version="1.0",  # the later kind of page may stay uncompressed
        write_page_checksum=True,
    ) as writer:
        for piece in chain([first], pieces):
            writer.write(piece)
