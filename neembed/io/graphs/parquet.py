"""Edge lists in Parquet."""

from typing import IO

import pyarrow as pa

from neembed.base.errors import InputError
from neembed.graph.builder import Builder
from neembed.graph.heading import SAMPLE_ROWS, Heading
from neembed.graph.tables import BATCH_ROWS, TableReader, header_of
from neembed.io.sources import Source


def read_parquet(builder: Builder, stream: IO[bytes], source: Source) -> None:
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(stream if stream.seekable() else pa.BufferReader(stream.read()), buffer_size=2**20)
        if file.metadata.num_rows == 0:
            return
        stored = [name for name in file.schema_arrow.names if not name.startswith(("__index_level_", "__null_dask"))]
        keys = {key: value for key, value in source.partition_columns().items() if key not in stored}
        names = [*stored, *keys]
        if len(set(names)) < len(names):
            raise InputError(f"{source.name} has two columns of the same name among {names}. Rename one.")

        def column(batch: pa.RecordBatch, position: int) -> pa.Array:
            name = names[position]
            return pa.repeat(pa.scalar(keys[name], pa.string()), len(batch)) if name in keys else batch[name]

        sample = next(file.iter_batches(SAMPLE_ROWS, columns=stored))
        heading = Heading(source.name, header_of(names), len(names), lambda at: column(sample, at).to_pylist())
        reader = TableReader(builder, heading)
        wanted = [names[at] for at in reader.wanted if names[at] not in keys]
        for batch in file.iter_batches(BATCH_ROWS, columns=wanted):
            reader.add({position: column(batch, position) for position in reader.wanted})
    except pa.ArrowException as error:
        raise InputError(f"{source.name} can't be read as Parquet ({error}). Write or copy it again.") from None
