"""A program's arrays in one file, from which it resumes on any number of ranks and devices."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from . import _core
from ._dtypes import DType
from ._runtime import Path, Runtime, handle_of
from ._sparse_array import csr_array, operand_on, runtime_among


def save_checkpoint(path: Path, arrays: Mapping[str, Any], /) -> None:
    """Stores dense and sparse arrays and numbers by name. Each rank writes its own blocks.

    An earlier checkpoint is replaced only once the new one is whole and flushed.
    """
    runtime = runtime_among(arrays.values())
    own = {name: operand_on(runtime, value) for name, value in arrays.items()}
    _core.save_checkpoint(path, [(name, its._matrix if isinstance(its, csr_array) else its)
                                 for name, its in own.items()])


class CheckpointEntry(NamedTuple):
    dtype: DType
    shape: tuple[int, ...]
    is_sparse: bool


class Checkpoint(Mapping[str, Any]):
    """The arrays of a checkpoint by name. Each is read, and checked, whenever it is asked for.

    It keeps the file open, so a later save to the same path does not change what it gives.
    """

    __module__ = "spillway"

    def __init__(self, path: Path, /, *, device: Runtime | None = None) -> None:
        self._runtime = handle_of(device)
        self._file = _core.open_checkpoint(self._runtime, path)
        self._names = dict.fromkeys(self._file.names())

    def entry(self, name: str) -> CheckpointEntry:
        """An array's type and shape and whether it is sparse, without reading it."""
        if name not in self:
            raise KeyError(f"the checkpoint has no array {name!r}")
        dtype, shape, is_sparse = self._file.entry(name)
        return CheckpointEntry(dtype, tuple(shape), is_sparse)

    def __getitem__(self, name: str) -> Any:
        if self.entry(name).is_sparse:
            return csr_array._of(self._file.load_sparse(name), self._runtime)
        return self._file.load_array(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
