"""Arrays to and from other libraries by DLPack. Both ways copy, on the device of the cells."""

from __future__ import annotations

import enum
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core
from ._errors import ArgumentError
from ._runtime import Runtime, handle_of

if TYPE_CHECKING:
    from ._array import ndarray


class DeviceType(enum.IntEnum):
    """Those of DLPack that a runtime can reach."""

    CPU = 1
    CUDA = 2
    CPU_PINNED = 3
    CUDA_MANAGED = 13


_HOST = (DeviceType.CPU, 0)
_LEGACY_STREAM, _NO_STREAM = 1, -1


def device_of(x: ndarray) -> tuple[DeviceType, int]:
    kind, number = _core.dlpack_device(_core.runtime_of(x))
    return DeviceType(kind), number


def _stream_for(kind: int, stream: Any) -> int | None:
    """None makes the export wait for the cells."""
    if kind == DeviceType.CPU:
        if stream is not None:
            raise ArgumentError(f"__dlpack__: stream is {stream!r}; the host takes only None")
        return None
    number = _LEGACY_STREAM if stream is None else operator.index(stream)
    if number == 0 or number < _NO_STREAM:
        raise ArgumentError(f"__dlpack__: stream is {number}; CUDA takes None, -1, 1 for the "
                            "legacy default stream, 2 for the thread's own, or a stream's address")
    return None if number == _NO_STREAM else number


def export(x: ndarray, stream: Any, max_version: tuple[int, int] | None,
           dl_device: tuple[Any, int] | None, copy: bool | None) -> Any:
    if copy is not None and not copy:
        raise BufferError("a spillway array lies in blocks, and is exported only as a copy")
    kind, number = device_of(x) if dl_device is None else dl_device
    device = (operator.index(getattr(kind, "value", kind)), operator.index(number))
    if device[0] not in (DeviceType.CPU, DeviceType.CUDA) or not _reaches(x.device._handle, device):
        raise BufferError(f"__dlpack__: the device {device} is neither the host nor a GPU of "
                          f"{x.device}")
    is_versioned = max_version is not None and max_version[0] >= 1
    return _core.to_dlpack(x, device, _stream_for(device[0], stream), is_versioned)


def _reaches(runtime: _core.Runtime, device: tuple[int, int]) -> bool:
    try:
        _core.dlpack_stream(runtime, device)
    except ArgumentError:
        return False
    return True


def _device_in(x: Any) -> tuple[int, int]:
    kind, number = x.__dlpack_device__()
    return operator.index(getattr(kind, "value", kind)), operator.index(number or 0)


def is_foreign(obj: Any) -> bool:
    """Whether it is another library's array, of which NumPy does not know the device or type."""
    if isinstance(obj, np.ndarray) or not hasattr(obj, "__dlpack_device__"):
        return False
    return hasattr(obj, "dtype") and (not isinstance(obj.dtype, np.dtype)
                                      or _device_in(obj)[0] != DeviceType.CPU)


def imported(runtime: _core.Runtime, x: Any, *, may_leave_gpu: bool = False) -> ndarray:
    source = _device_in(x)
    if _reaches(runtime, source):
        stream = _core.dlpack_stream(runtime, source)
        try:
            capsule = x.__dlpack__(stream=stream, max_version=(1, 0))
        except TypeError:  # It is older than DLPack 1.0.
            capsule = x.__dlpack__(stream=stream)
    elif may_leave_gpu and not runtime.on_gpu():
        capsule = x.__dlpack__(max_version=(1, 0), dl_device=_HOST)
    else:
        raise BufferError(f"{Runtime._of(runtime)} lacks the array's DLPack device {source}. "
                          "Give from_dlpack a runtime with that GPU, or one on the CPU")
    try:
        return _core.from_dlpack(runtime, capsule)
    except ArgumentError as error:
        raise BufferError(str(error)) from None


def from_dlpack(x: Any, /, *, device: Runtime | None = None, copy: bool | None = None) -> ndarray:
    """An array with the cells of anything that has `__dlpack__`, such as a PyTorch tensor.

    Another library's cells are always copied, so `copy=False` is a `BufferError`. Those on a GPU
    stay on it, unless `device` is a runtime on the CPU. Under `mpirun` all ranks pass the same.
    """
    own: Any = x
    if isinstance(x, _core.ArrayBase) and (device is None or device == own.device):
        return _core.cast(own, own.dtype) if copy or own._is_scalar else own[...]
    if not hasattr(x, "__dlpack__"):
        raise AttributeError(f"from_dlpack: a {type(x).__name__} has no __dlpack__")
    if copy is not None and not copy:
        raise BufferError("from_dlpack: these cells cannot be had without a copy")
    return imported(handle_of(device), x, may_leave_gpu=device is not None)
