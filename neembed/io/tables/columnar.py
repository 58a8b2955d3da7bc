"""Tables whose values have types: DataFrames, Arrow tables, arrays, lists of rows, and Parquet files."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
import pyarrow as pa

from neembed.base.errors import InputError
from neembed.base.ids import BadValue, decoded
from neembed.io.sources import Source
from neembed.io.tables import Convert, T
from neembed.schema.sample import SAMPLE_ROWS, Sample

BATCH_ROWS = 1 << 20

_SAVED_INDEX = ("__index_level_", "__null_dask")


class ColumnTable:
    def __init__(self, place: str, names: Iterable[Any] | None, columns: Sequence[Any]) -> None:
        self._place, self._columns = place, columns
        stripped = None if names is None else [str(name).strip() for name in names]
        self.sample = Sample(place, stripped, _FirstValues(columns))

    def batches(self, positions: Sequence[int], convert: Convert[T]) -> Iterator[T]:
        done = 0
        for columns in self._runs(positions):
            try:
                yield convert(columns)
            except BadValue as error:
                raise InputError(f"{self.place_of(error.what, done + error.position)}: {error.problem}") from None
            done += len(columns[0])

    def place_of(self, label: str, row: int) -> str:
        return f"{self._place}, {'' if label.startswith('column') else 'column '}{label}, row {row}"

    def _runs(self, positions: Sequence[int]) -> Iterator[list[Any]]:
        for start in range(0, len(self._columns[positions[0]]), BATCH_ROWS):
            yield [self._columns[at][start : start + BATCH_ROWS] for at in positions]


class ParquetTable(ColumnTable):
    def __init__(self, stream: IO[bytes], source: Source) -> None:
        import pyarrow.parquet as pq

        with _explained(source.name):
            self._file = pq.ParquetFile(
                stream if stream.seekable() else pa.BufferReader(stream.read()), buffer_size=2**20
            )
            self.stored, self._in_path = self._file.schema_arrow, source.partition_columns()
            self._made: dict[str, Callable[[int, int], Any]] = {
                key: lambda _, rows, value=value: pa.repeat(pa.scalar(value, pa.string()), rows)  # type: ignore[misc]
                for key, value in self._in_path.items()
                if key not in self.stored.names
            }
            # pandas stores an index of consecutive integers in the metadata alone.
            indices = (self.stored.pandas_metadata or {}).get("index_columns", [])
            for it in (it for it in indices if isinstance(it, dict) and it["name"] not in (None, *self.stored.names)):
                numbers = range(it["start"], it["stop"], it["step"])
                self._made[str(it["name"])] = lambda at, rows, numbers=numbers: pa.array(numbers[at : at + rows])  # type: ignore[misc]
            self._names = [*self.stored.names, *self._made]
            if len(set(self._names)) < len(self._names):
                raise InputError(f"{source.name} has two columns of the same name among {self._names}. Rename one.")
            self._place = source.name
            first: list[Any] = next(self._runs(range(len(self._names)), SAMPLE_ROWS), [[]] * len(self._names))
        super().__init__(source.name, ("" if it.startswith(_SAVED_INDEX) else it for it in self._names), first)

    def whole(self) -> pa.Table:
        """Less the columns in its path."""
        with _explained(self._place):
            table = self._file.read()
        for name in (name for name in self._made if name not in self._in_path):
            table = table.append_column(name, self._made[name](0, len(table)))
        return table

    def _runs(self, positions: Sequence[int], size: int | None = None) -> Iterator[list[Any]]:
        names, done = [self._names[at] for at in positions], 0
        with _explained(self._place):
            for batch in self._file.iter_batches(
                size or BATCH_ROWS, columns=[it for it in names if it not in self._made]
            ):
                yield [self._made[name](done, len(batch)) if name in self._made else batch[name] for name in names]
                done += len(batch)


def table_of(data: Any, place: str) -> ColumnTable:
    # A caller who has a DataFrame has imported its library, and nobody else should wait for that.
    if (pandas := sys.modules.get("pandas")) and isinstance(data, pandas.DataFrame):
        frame = flat(data)
        return ColumnTable(
            place, frame.columns, [frame.iloc[:, at].reset_index(drop=True) for at in range(frame.shape[1])]
        )
    if hasattr(data, "tocoo"):
        raise InputError(f"{place} is a sparse matrix. Call Graph.from_scipy.")
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "columns"):
        return ColumnTable(place, (table := pa.table(data)).column_names, table.columns)
    if isinstance(data, str | bytes | dict) or not isinstance(data, Iterable):
        raise InputError(
            f"{place} must be a DataFrame, an Arrow table or a list of (a, b) or (a, b, weight), not a "
            f"{type(data).__name__}. To read a file, call read_graph."
        )
    is_array = getattr(data, "ndim", 1) == 2
    rows: Any = np.asarray(data) if is_array else list(data)
    if len(rows) == 2 and all(isinstance(row, list | np.ndarray) and len(row) > 4 for row in rows):
        way_out = f"Pass {f'{place}.T' if is_array else f'zip(*{place})'}" if place.isidentifier() else "Transpose it"
        raise InputError(f"{place} has two long rows, as an edge_index has, but each edge must be a row. {way_out}.")
    return ColumnTable(place, None, list(rows.T)) if is_array else ColumnTable(place, *_transposed(rows, place))


def flat(frame: Any) -> Any:
    """After a groupby, the ends of the edges are in the index."""
    return frame.reset_index(allow_duplicates=True) if frame.index.nlevels > 1 and all(frame.index.names) else frame


def _transposed(rows: list[Any], place: str) -> tuple[list[Any] | None, list[list[Any]]]:
    if rows and all(isinstance(row, Mapping) for row in rows):
        keys = list(dict.fromkeys(key for row in rows for key in row))
        return keys, [[row.get(key) for row in rows] for key in keys]
    for position, row in enumerate(rows):
        if not isinstance(row, tuple | list | np.ndarray) or len(row) < 2 or len(row) != len(rows[0]):
            raise InputError(f"{place}, row {position}: got {row!r:.80}. Make all rows (a, b), or all (a, b, weight).")
    columns = [[row[position] for row in rows] for position in range(len(rows[0]) if rows else 2)]
    if len(columns) == 3 and all(isinstance(value, Mapping) for value in columns[2]):  # networkx's edges(data=True)
        return _transposed([{**row[2], "source": row[0], "target": row[1]} for row in rows], place)
    return None, columns


class _FirstValues(Sequence[list[Any]]):
    """A wide table's columns are listed only when they are looked at."""

    def __init__(self, columns: Sequence[Any]) -> None:
        self._columns = columns

    def __len__(self) -> int:
        return len(self._columns)

    def __getitem__(self, at: Any) -> Any:
        values = self._columns[at][:SAMPLE_ROWS]
        if not isinstance(values, pa.Array | pa.ChunkedArray):
            return [None if type(value).__name__ in ("NAType", "NaTType") else value for value in values]
        # Python's own times end in the year 9999, and may need a table of time zones.
        is_time = pa.types.is_temporal((values := decoded(values)).type)
        return list(values.to_numpy(zero_copy_only=False)) if is_time else values.to_pylist()


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except pa.ArrowException as error:
        raise InputError(f"{name} can't be read as Parquet ({error}). Write or copy it again.") from None
