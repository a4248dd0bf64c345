"""Runtimes: the devices, their budgets, and the ranks that share arrays."""

from __future__ import annotations

import contextlib
import contextvars
import os
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal, Self

from . import _core, _ranks
from ._errors import ArgumentError

if TYPE_CHECKING:
    from ._array import ndarray

Size = int | str
Path = str | os.PathLike[str]


def choice_of(kind: Any, setting: str, name: str) -> Any:
    if name not in kind.__members__:
        raise ArgumentError(f"{setting} is {name!r}; valid values are "
                            + ", ".join(kind.__members__))
    return kind[name]


class Runtime:
    """The devices, their memory and the scheduler. It is also what `device=` takes.

    A setting that is left out comes from the variable `SPILLWAY_<NAME>`, or else has its default.
    Sizes are bytes, or text such as "8GiB". `comm` is an mpi4py communicator; under `mpirun` a
    runtime otherwise spans all the ranks. Within a `with` statement it is the default.
    """

    __slots__ = ("_handle",)
    __module__ = "spillway"

    def __init__(
        self, devices: str | None = None, *, comm: Any = None, split: int | None = None,
        device_memory: Size | None = None, host_memory: Size | None = None,
        lend_memory: Size | None = None, disk_space: Size | None = None,
        spill_dir: Path | None = None, block_size: Size | None = None,
        eviction: Literal["planned", "lru", "mru", "lfu", "min_evict"] | None = None,
        stats: bool | None = None, trace: Path | None = None, cache_dir: Path | None = None,
        fusion: bool | None = None, transport: Literal["auto", "nccl", "mpi"] | None = None,
        standalone: bool | None = None, peer_access: bool | None = None,
    ) -> None:
        sizes = {"device_memory": device_memory, "host_memory": host_memory,
                 "lend_memory": lend_memory, "disk_space": disk_space, "block_size": block_size}
        settings = {
            "devices": devices, "split": split, "spill_dir": spill_dir, "stats": stats,
            "trace": trace, "cache_dir": cache_dir, "fusion": fusion, "standalone": standalone,
            "peer_access": peer_access,
            "eviction": eviction and choice_of(_core.Eviction, "eviction", eviction),
            "transport": transport and choice_of(_core.Transport, "transport", transport),
            **{name: _core.parse_bytes(str(size))
               for name, size in sizes.items() if size is not None},
        }
        options = _core.Options()
        for name, value in settings.items():
            try:
                if value is not None:
                    setattr(options, name, value)
            except TypeError:
                raise ArgumentError(f"the setting {name} cannot be {value!r}") from None
        self._handle = _ranks.start(options, comm)

    @classmethod
    def _of(cls, handle: _core.Runtime) -> Self:
        runtime = cls.__new__(cls)
        runtime._handle = handle
        return runtime

    @property
    def rank(self) -> int:
        """This process's place among those that share the runtime's arrays."""
        return self._handle.rank()

    @property
    def ranks(self) -> int:
        """The number of those processes."""
        return self._handle.ranks()

    @property
    def on_gpu(self) -> bool:
        """Whether its devices are GPUs."""
        return self._handle.on_gpu()

    @property
    def device_names(self) -> list[str]:
        """A name for each of this process's logical devices."""
        return self._handle.device_names()

    def describe(self) -> str:
        """What a bug report needs: versions, devices, budgets and links."""
        return self._handle.describe()

    def stats(self) -> dict[str, Any]:
        """This process's counts of tasks and bytes. Work counts once it reaches a device."""
        return self._handle.stats()

    def reset_stats(self) -> None:
        """Starts the counts again."""
        self._handle.reset_stats()

    def wait(self) -> None:
        """Returns when all work that has started is done, on every rank."""
        self._handle.wait()

    def release_cached_memory(self) -> None:
        """Gives unused memory and disk space back to the system."""
        self._handle.release_cached_memory()

    @contextlib.contextmanager
    def label(self, text: str) -> Iterator[None]:
        """Names the work that starts within a `with` statement, in traces and in `explain`."""
        label = _core.Label(self._handle, text)
        try:
            yield
        finally:
            label.end()

    def __enter__(self) -> Self:
        entered.set((*entered.get(), self))
        return self

    def __exit__(self, *failure: object) -> None:
        entered.set(entered.get()[:-1])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Runtime) and self._handle.is_same(other._handle)

    def __hash__(self) -> int:
        return hash(self.ranks)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __repr__(self) -> str:
        return f"<spillway.Runtime on {', '.join(self.device_names)}, rank {self.rank}>"


entered: contextvars.ContextVar[tuple[Runtime, ...]] = contextvars.ContextVar("entered", default=())
_default: Runtime | None = None
_default_lock = threading.Lock()


def get_runtime() -> Runtime:
    """The runtime of new arrays: that of the innermost `with`, or else one made on first use."""
    global _default
    if within := entered.get():
        return within[-1]
    if _default is None:
        with _default_lock:
            _default = _default or Runtime()
    return _default


def set_runtime(runtime: Runtime) -> Runtime:
    """Makes a runtime the default on every thread, and returns it. Older arrays keep theirs."""
    global _default
    _default = Runtime._of(handle_of(runtime))
    return runtime


def handle_of(device: Runtime | None) -> _core.Runtime:
    """For a `device=` argument."""
    if device is None:
        return get_runtime()._handle
    if not isinstance(device, Runtime):
        raise ArgumentError(f"a device is a spillway.Runtime, not {device!r}")
    return device._handle


def eval(*arrays: ndarray) -> None:
    """Starts the pending work of these arrays together, and keeps the results. It does not wait."""
    _core.eval(arrays)


def explain(x: ndarray, /) -> str:
    """How an array would be evaluated now: its operations, what is stored, and the kernels."""
    return _core.explain(x)
