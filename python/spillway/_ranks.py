"""Starting and ending among other ranks, with or without mpi4py."""

from __future__ import annotations

import atexit
import io
import os
import pickle
import sys
from types import TracebackType
from typing import Any

from . import _core
from ._errors import ArgumentError

_rank_process: int | None = None


def _running_mpi() -> Any:
    """mpi4py's module, if the program has imported it and MPI runs."""
    mpi = sys.modules.get("mpi4py.MPI")
    return mpi if mpi is not None and mpi.Is_initialized() and not mpi.Is_finalized() else None


def _stands_alone(options: _core.Options) -> bool:
    if options.standalone is not None:
        return options.standalone
    return os.environ.get("SPILLWAY_STANDALONE", "").lower() in ("1", "true", "on", "yes")


def start(options: _core.Options, comm: Any) -> _core.Runtime:
    global _rank_process
    mpi = _running_mpi()
    if comm is not None and (mpi is None or not isinstance(comm, mpi.Comm)):
        raise ArgumentError(f"comm is {comm!r}; it must be mpi4py's communicator, while MPI runs")
    if comm is None and mpi is not None and mpi.COMM_WORLD.size > 1 and not _stands_alone(options):
        comm = mpi.COMM_WORLD
    if comm is None:
        runtime = _core.start(options)
    else:
        runtime = _core.start_on(options, mpi._addressof(comm))
        atexit.register(_leave, os.getpid())  # Before mpi4py finalises MPI.
    if runtime.ranks() > 1:
        _rank_process = os.getpid()
    return runtime


def _leave(process: int) -> None:
    if process == os.getpid() and _running_mpi() is not None:
        _core.leave_mpi()


def from_every_rank(runtime: _core.Runtime, own: Any) -> list[Any]:
    """Each rank's object, on all of them."""
    if runtime.ranks() == 1:
        return [own]
    joined = io.BytesIO(runtime.joined_bytes(pickle.dumps(own)))
    return [pickle.load(joined) for _ in range(runtime.ranks())]


def _end_job(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    """Other ranks may be waiting for this one, and an orderly exit would wait for them."""
    _earlier_hook(kind, error, trace)
    mpi = _running_mpi()
    if _rank_process == os.getpid() or (mpi is not None and mpi.COMM_WORLD.size > 1):
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(1)


_earlier_hook, sys.excepthook = sys.excepthook, _end_job
