"""Parquet files and Arrow tables, through pyarrow, which is imported when it is needed."""

from __future__ import annotations

import bisect
import collections
import contextlib
import itertools
import os
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core, _streams
from ._arguments import ArrayLike
from ._chunks import Box, Cells, scratch_folder, shape_of
from ._conversion import array_of, asnumpy
from ._dtypes import FLOAT32, FLOAT64, DType, as_dtype, bfloat16, is_real, result_type
from ._errors import ArgumentError, FileError, ShapeError
from ._files import Table, position_of
from ._runtime import Path, Runtime, handle_of
from ._stores import on_writers

if TYPE_CHECKING:
    from ._array import ndarray

Columns = Sequence[str | int] | None

#: Of a batch that is decoded, and of a row group that is written.
BATCH_CELLS, GROUP_CELLS = 1 << 21, 1 << 23


def _chosen_names(schema: Any, columns: Columns) -> list[str]:
    if isinstance(columns, str):
        raise ArgumentError(f"columns is a list of names or numbers, such as [{columns!r}]")
    if columns is None:
        row_labels = (schema.pandas_metadata or {}).get("index_columns", [])
        columns = [name for name in schema.names if name not in row_labels]
    names = []
    for column in columns:
        if not isinstance(column, str) and not 0 <= column < len(schema.names):
            raise ArgumentError(f"there is no column {column} among {len(schema.names)}")
        name = column if isinstance(column, str) else schema.names[column]
        names.append(schema.names[position_of(schema.names, name)])
    return names


def _dtype_for(schema: Any, names: list[str], wanted: Any) -> DType:
    import pyarrow as pa
    found = []
    for name in names:
        kind = schema.field(name).type
        kind = kind.value_type if pa.types.is_dictionary(kind) else kind
        if pa.types.is_null(kind) or pa.types.is_decimal(kind):
            found.append(FLOAT64)
        elif pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
            found.append(pa.array([], kind).to_numpy(zero_copy_only=False).dtype)
        else:
            raise ArgumentError(f"the column {name!r} holds {kind}, not numbers; choose the "
                                "others with columns=")
    return as_dtype(wanted) if wanted is not None else result_type(*found or [FLOAT64])


def _numbers_in(column: Any, name: str, dtype: DType) -> Cells:
    import pyarrow as pa
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if is_real(dtype):
        is_ready = pa.types.is_floating(column.type)
        column = column if is_ready else column.cast(pa.float64(), safe=False)
    elif column.null_count > 0:
        raise ArgumentError(f"the column {name!r} has nulls, which {dtype} cannot hold; with "
                            "dtype=spillway.float64 they are NaN")
    else:
        try:
            column = column.cast(pa.from_numpy_dtype(dtype))
        except pa.ArrowInvalid as error:
            raise ArgumentError(f"the column {name!r} does not fit {dtype}: {error}") from None
    cells: Cells = column.to_numpy(zero_copy_only=False)
    return cells


def _table_of(runtime: _core.Runtime, rows: int, names: list[str], dtype: DType,
              batches_in: Callable[[int, int], Iterator[Any]]) -> Table:
    """`batches_in` gives tables or record batches that have just those rows."""
    def read(box: Box) -> Cells:
        cells, row = np.empty(shape_of(box), dtype, order="F"), 0
        for batch in batches_in(box[0].start, box[0].stop):
            for place, name in enumerate(names[box[1]]):
                cells[row:row + len(batch), place] = _numbers_in(batch.column(name), name, dtype)
            row += len(batch)
        return cells
    cells = _streams.from_boxes(runtime, (rows, len(names)), dtype, read)
    return Table(cells, names, [[] for _ in names])


@contextlib.contextmanager
def _reading(path: object) -> Iterator[None]:
    import pyarrow as pa
    try:
        yield
    except (pa.ArrowInvalid, OSError) as error:
        raise FileError(f"cannot read {path} as Parquet: {error!r}") from error


class _ParquetRows:
    """The rows of some files. While they are asked for in order, a row group is decoded once."""

    def __init__(self, paths: list[str], columns: Columns) -> None:
        import pyarrow.parquet as pq
        self._groups: list[tuple[str, int]] = []
        self._starts = [0]
        for place, path in enumerate(paths):
            with _reading(path), pq.ParquetFile(path) as file:
                schema, metadata = file.schema_arrow, file.metadata
            if place == 0:
                self.schema, self.names = schema, _chosen_names(schema, columns)
            for name in self.names if place > 0 else ():
                at = schema.get_field_index(name)
                if at < 0 or schema.field(at).type != self.schema.field(name).type:
                    raise FileError(f"{path} lacks the column {name!r} that {paths[0]} has, or has "
                                    "it in another type")
            for group in range(metadata.num_row_groups):
                self._groups.append((path, group))
                self._starts.append(self._starts[-1] + metadata.row_group(group).num_rows)
        self.count = self._starts[-1]
        self._kept: collections.deque[tuple[int, Any]] = collections.deque()
        self._next_row, self._coming = 0, self._batches_from(0)

    def _batches_from(self, first: int) -> Iterator[Any]:
        import pyarrow.parquet as pq
        names = list(dict.fromkeys(self.names))
        for path, groups in itertools.groupby(self._groups[first:], lambda its: its[0]):
            with (_reading(path),
                  pq.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file):
                for _, group in groups:
                    yield from file.iter_batches(max(1, BATCH_CELLS // len(names)), [group], names)

    def between(self, low: int, high: int) -> Iterator[Any]:
        group = bisect.bisect_right(self._starts, low) - 1
        if self._starts[group] > self._next_row or (self._kept and low < self._kept[0][0]):
            self._kept.clear()
            self._next_row, self._coming = self._starts[group], self._batches_from(group)
        while True:
            while self._kept and self._kept[0][0] + len(self._kept[0][1]) <= low:
                self._kept.popleft()
            if self._next_row >= high:
                break
            batch = next(self._coming, None)
            if batch is None:
                raise FileError(f"{self._groups[-1][0]} has fewer rows than its footer says")
            self._kept.append((self._next_row, batch))
            self._next_row += len(batch)
        return (batch[max(low - start, 0):high - start]
                for start, batch in self._kept if start < high)


def _files_in(source: Path | Sequence[Path]) -> list[str]:
    import pyarrow.dataset
    paths = []
    for path in [source] if isinstance(source, (str, os.PathLike)) else source:
        # A whole path cannot be taken for the address of a server.
        whole = os.path.abspath(path)
        with _reading(path):
            paths += (sorted(pyarrow.dataset.dataset(whole, format="parquet").files)
                      if os.path.isdir(whole) else [whole])
    if not paths:
        raise FileError(f"there is no Parquet file in {source}")
    return paths


def read_parquet(source: Path | Sequence[Path], /, columns: Columns = None, dtype: Any = None, *,
                 device: Runtime | None = None) -> Table:
    """The rows of a Parquet file, of a list of them, or of a folder's in the order of their names.

    `columns` are names or numbers, by default all but pandas' index. The type is by default the one
    to which they all promote. A null is NaN in a real type, and an error in any other. Each rank
    decodes only the row groups that hold its rows.
    """
    rows = _ParquetRows(_files_in(source), columns)
    return _table_of(handle_of(device), rows.count, rows.names,
                     _dtype_for(rows.schema, rows.names, dtype), rows.between)


def from_arrow(source: Any, /, columns: Columns = None, dtype: Any = None, *,
               device: Runtime | None = None) -> Table:
    """As `read_parquet`, for an Arrow table or anything with `__arrow_c_stream__`.

    A stream's length is not known, so it passes through a scratch file in `spill_dir`.
    """
    import pyarrow as pa
    runtime = handle_of(device)
    if not hasattr(source, "__arrow_c_stream__"):
        raise ArgumentError(f"from_arrow: a {type(source).__name__} is no Arrow table or stream")
    is_whole = isinstance(source, (pa.Table, pa.RecordBatch))
    table = source if is_whole else pa.RecordBatchReader.from_stream(source)
    names = _chosen_names(table.schema, columns)
    own = _dtype_for(table.schema, names, dtype)
    if not is_whole:
        kept = list(dict.fromkeys(names))
        schema = pa.schema([table.schema.field(name) for name in kept])
        with tempfile.NamedTemporaryFile(dir=scratch_folder(runtime)) as file:
            with pa.ipc.new_stream(file.name, schema) as writer:
                for batch in table:
                    writer.write_batch(batch.select(kept))
            table = pa.ipc.open_stream(pa.memory_map(file.name)).read_all()
    return _table_of(runtime, len(table), names, own, lambda low, high: iter([table[low:high]]))


def _columns_of(x: ArrayLike, names: Sequence[str] | None) -> tuple[ndarray, Any]:
    """The cells with two axes, and their schema."""
    import pyarrow as pa
    if isinstance(x, Table):
        if any(x.labels):
            raise ArgumentError("a table's text is written only as CSV; for the numbers of its "
                                "labels, pass its cells and its names")
        x, names = x.cells, x.names if names is None else names
    cells = array_of(x)
    cells = cells[:, None] if cells.ndim == 1 else cells
    if cells.ndim != 2 or cells.shape[1] == 0:
        raise ShapeError(f"a table has two axes and a column, not the shape {cells.shape}")
    names = [str(place) for place in range(cells.shape[1])] if names is None else names
    if isinstance(names, str) or not len(names) == len(set(names)) == cells.shape[1]:
        raise ArgumentError(f"{cells.shape[1]} columns need as many different names, not {names!r}")
    cells = cells.astype(FLOAT32 if cells.dtype == bfloat16 else cells.dtype)
    return cells, pa.schema([(name, pa.from_numpy_dtype(cells.dtype)) for name in names])


def _batch_of(cells: Cells, schema: Any) -> Any:
    import pyarrow as pa
    return pa.record_batch(list(np.ascontiguousarray(cells.T)), schema=schema)


def to_arrow(x: ArrayLike, /, names: Sequence[str] | None = None) -> Any:
    """A `pyarrow.RecordBatchReader` of an array's or a `Table`'s rows, as they are now.

    Each batch is copied to the host when it is read. Under `mpirun` all ranks read them all.
    """
    import pyarrow as pa
    cells, schema = _columns_of(x, names)
    step = max(1, BATCH_CELLS // cells.shape[1])
    return pa.RecordBatchReader.from_batches(
        schema, (_batch_of(asnumpy(cells[row:row + step]), schema)
                 for row in range(0, len(cells), step)))


def write_parquet(path: Path, x: ArrayLike, /, names: Sequence[str] | None = None, *,
                  row_group_size: int | None = None, **options: Any) -> None:
    """Writes an array or a `Table`, a row group at a time. A failure leaves the old file as it was.

    Rank 0 writes it. The options, such as `compression`, are those of pyarrow's `ParquetWriter`.
    """
    import pyarrow.parquet as pq
    cells, schema = _columns_of(x, names)
    rows, cols = cells.shape
    step = max(1, GROUP_CELLS // cols) if row_group_size is None else row_group_size
    if step < 1:
        raise ArgumentError(f"write_parquet: row_group_size is {step}; it must be at least 1")
    runtime, target = _core.runtime_of(cells), os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".parquet-draft-{secrets.token_hex(8)}")
    group = np.empty((min(step, rows), cols), cells.dtype, order="F")
    writer: Any = None

    def start() -> None:
        nonlocal writer
        if os.path.exists(target) and not os.path.isfile(target):
            raise FileError(f"cannot write {path}: it is not a plain file")
        writer = pq.ParquetWriter(draft, schema, **options)

    def take(box: Box, given: Cells) -> None:
        row, stop = box[0].start, box[0].stop
        while row < stop:
            place = row % step
            count = min(step - place, stop - row)
            group[place:place + count, box[1]] = given[row - box[0].start:][:count]
            row += count
            if box[1].stop == cols and (row % step == 0 or row == rows):
                writer.write_batch(_batch_of(group[:place + count], schema), step)

    def finish() -> None:
        writer.close()
        with open(draft, "rb") as file:
            os.fsync(file.fileno())
        if os.path.exists(target):
            shutil.copymode(target, draft)
        os.replace(draft, target)

    try:
        on_writers(runtime, start)
        _streams.to_boxes(cells, take)
        on_writers(runtime, finish)
    finally:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            os.unlink(draft)
