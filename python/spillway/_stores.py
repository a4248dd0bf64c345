"""Arrays into other libraries' stores."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from . import _core, _ranks, _streams
from ._arguments import ArrayLike
from ._conversion import array_of
from ._errors import RemoteError


def on_writers(runtime: _core.Runtime, work: Callable[[], object],
               every_rank: bool = False) -> None:
    """Does some work on rank 0, or on all. Every rank waits for it, and raises if it does."""
    try:
        if every_rank or runtime.rank() == 0:
            work()
    except Exception as error:
        _ranks.from_every_rank(runtime, f"{type(error).__name__}: {error}")
        raise
    for rank, failure in enumerate(_ranks.from_every_rank(runtime, None)):
        if failure is not None:
            raise RemoteError(f"rank {rank} raised {failure}")


def store(x: ArrayLike, target: Any, /, *, every_rank: bool = False) -> None:
    """Assigns an array, a part at a time, to an HDF5, Zarr or NumPy array or the like of its shape.

    Pending work is done in parts too, and its result is not kept. Under `mpirun` all ranks call
    this, and rank 0 writes every cell, so the others may pass None. With `every_rank`, each writes
    its own cells to its own target, which must have no chunks.
    """
    cells = array_of(x)
    runtime = _core.runtime_of(cells)
    on_writers(runtime, lambda: _streams.check_target(cells, target, every_rank), every_rank)
    _streams.write(cells, target if every_rank or runtime.rank() == 0 else None, every_rank)
