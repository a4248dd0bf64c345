"""Arrays from other objects, and back to the host. Both ways copy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np

from . import _core, _dlpack, _streams
from ._arguments import ArrayLike, check_choice
from ._dtypes import DType, as_dtype, is_number, optional_dtype, result_type
from ._errors import ShapeError
from ._runtime import Runtime, handle_of

if TYPE_CHECKING:
    from ._array import ndarray

HostArray = np.ndarray[Any, np.dtype[Any]]


def is_array(value: object) -> TypeGuard[ndarray]:
    return isinstance(value, _core.ArrayBase)


def asnumpy(x: ArrayLike, /) -> HostArray:
    """Waits for an array, and gives a NumPy array with its cells. Every rank gets them all."""
    if not is_array(x):
        return np.asarray(x)
    cells = np.empty(x.shape, x.dtype)
    _core.copy_bytes_to(x, cells.reshape(-1).view(np.uint8))
    return cells


def _first_array(items: object) -> ndarray | None:
    """Within nested lists."""
    if is_array(items):
        return items
    if isinstance(items, (list, tuple)) and not {int, float, bool}.issuperset(map(type, items)):
        for item in items:
            if (found := _first_array(item)) is not None:
                return found
    return None


def _upload(runtime: _core.Runtime, obj: Any, dtype: DType | None) -> ndarray:
    if _first_array(obj) is not None:
        return _core.stack([on_runtime(runtime, item, dtype) for item in obj], 0)
    if isinstance(obj, np.ma.MaskedArray):
        raise TypeError("spillway has no masked arrays; pass obj.filled(np.nan) or obj.data")
    if hasattr(type(obj), "nnz"):
        raise TypeError("a sparse array is made dense only by its toarray(); see spillway.sparse")
    if _dlpack.is_foreign(obj):
        return on_runtime(runtime, _dlpack.imported(runtime, obj), dtype)
    if _streams.wants_streaming(obj, dtype):
        return _streams.read(runtime, obj, dtype)
    cells = np.asarray(obj, dtype)
    own = as_dtype(cells.dtype)
    if cells.ndim == 0:
        return _core.full(runtime, (), cells.item(), own)
    flat = np.ascontiguousarray(cells, own).reshape(-1)
    return _core.from_bytes(runtime, cells.shape, own, flat.view(np.uint8))


def on_runtime(runtime: _core.Runtime, obj: Any, dtype: DType | None = None) -> ndarray:
    """An array is left on its own runtime."""
    if not is_array(obj):
        return _upload(runtime, obj, dtype)
    return obj if dtype is None or dtype == obj.dtype else _core.cast(obj, dtype)


def coerce(obj: object, runtime: _core.Runtime, listed_type: DType | None) -> ndarray | None:
    """An operand of an operator, or None to let the other side try."""
    if isinstance(obj, (list, tuple, range)):
        return _upload(runtime, obj, listed_type)
    if isinstance(obj, (np.ndarray, np.generic, int, float)):
        return _upload(runtime, obj, None)
    return None


def array_of(obj: ArrayLike) -> ndarray:
    """As `asarray`, with nothing to choose."""
    return obj if is_array(obj) else asarray(obj)


def arrays_of(objects: Sequence[ArrayLike]) -> list[ndarray]:
    """Those that are not arrays join the runtime of one that is."""
    if all(map(is_array, objects)):
        return list(objects)
    leader = _first_array(list(objects))
    runtime = handle_of(None) if leader is None else _core.runtime_of(leader)
    return [on_runtime(runtime, obj) for obj in objects]


def operands_of(first: ArrayLike, second: ArrayLike) -> Sequence[Any]:
    """The same for two, of which one may stay a number."""
    if is_number(second) and not is_number(first):
        return array_of(first), second
    if is_number(first) and not is_number(second):
        return first, array_of(second)
    return arrays_of((first, second))


def asarray(obj: ArrayLike, /, dtype: Any = None, order: str | None = None, *,
            device: Runtime | None = None, copy: bool | None = None) -> ndarray:
    """An array with the cells of a number, of nested lists, or of anything that NumPy takes.

    An array of ours that has the type and the runtime already is returned as it is, unless `copy`
    is set. Anything else is copied, which is a `ValueError` if `copy` is False. Under `mpirun`
    every rank passes the same cells. `order` changes no result, and is ignored.

    What can be sliced, such as an HDF5 or Zarr array, is read in parts, and need not fit RAM.
    Another library's array on a GPU is copied on that GPU.
    """
    check_choice("asarray", "order", order, None, "C", "F", "A", "K")
    own = optional_dtype(dtype)
    stays = is_array(obj) and (device is None or device == obj.device)
    fits = stays and (own is None or own == obj.dtype)
    if fits and not copy and not obj._is_scalar:
        return obj  # type: ignore[no-any-return]
    if copy is False and not fits:
        raise ValueError("asarray: these cells cannot be had without a copy")
    if stays:
        return _core.cast(obj, own or obj.dtype)
    leader = _first_array(obj) if device is None else None
    runtime = handle_of(device) if leader is None else _core.runtime_of(leader)
    return _upload(runtime, asnumpy(obj) if is_array(obj) else obj, own)


def array(obj: ArrayLike, /, dtype: Any = None, *, copy: bool | None = True,
          order: str | None = None, ndmin: int = 0, device: Runtime | None = None) -> ndarray:
    """As `asarray`, but it copies by default, and gives at least `ndmin` axes."""
    x = asarray(obj, dtype, order, device=device, copy=copy)
    return x if x.ndim >= ndmin else x[(None,) * (ndmin - x.ndim)]


def ascontiguousarray(obj: ArrayLike, /, dtype: Any = None) -> ndarray:
    """As `asarray`, with at least one axis. Where NumPy would copy a view, so does this."""
    x = array(obj, dtype, copy=None, ndmin=1)
    return x if x._is_contiguous else x.copy()


def isscalar(x: object, /) -> bool:
    """Whether it is a number, or an array that stands for one of NumPy's scalars."""
    return x._is_scalar if is_array(x) else np.isscalar(x)


def copy(x: ArrayLike, /, order: str | None = None) -> ndarray:
    """An independent array. It takes no memory until one of the two changes."""
    return asarray(x, None, order, copy=True)


def astype(x: ArrayLike, dtype: Any, /, *, copy: bool = True,
           device: Runtime | None = None) -> ndarray:
    """The cells in another type. The cast fuses into whatever reads them."""
    cells = array_of(x)
    result = asarray(cells, as_dtype(dtype), device=device, copy=copy or None)
    return result[()] if cells._is_scalar else result


def check_target(target: object) -> None:
    """For a function that changes its argument."""
    if not is_array(target):
        raise TypeError("a result cannot be stored into an array of another library, since that "
                        "would copy it to the host; use spillway.asnumpy, or make both spillway's")


def copyto(target: ndarray, value: ArrayLike, /, *, where: ArrayLike = True) -> None:
    """Assigns a value to an array, whose type must be of the same kind or a higher one."""
    check_target(target)
    source = value if is_number(value) else arrays_of((target, value))[1]
    given = result_type(target, source) if is_number(source) else source.dtype
    if _rank_of_kind(given) > _rank_of_kind(target.dtype):
        raise TypeError(f"cells of {given} cannot be stored as {target.dtype}; cast them first")
    if where is not True:
        source = _core.where(arrays_of((target, where))[1],
                             on_runtime(_core.runtime_of(target), source, target.dtype), target)
    target[...] = source


def _rank_of_kind(dtype: DType) -> int:
    return "bui".find(dtype.kind) % 4


def stored(result: ndarray, out: ndarray | tuple[ndarray] | None,
           broadcasts: bool = False) -> ndarray:
    """For an `out=` argument."""
    if out is None:
        return result
    target = out[0] if isinstance(out, tuple) else out
    check_target(target)
    if target.shape != result.shape and not broadcasts:
        raise ShapeError(f"out has the shape {target.shape}, and the result {result.shape}")
    copyto(target, result)
    return target
