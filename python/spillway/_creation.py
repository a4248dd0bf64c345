"""New arrays. They take no memory until they are evaluated. `order` is ignored."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from . import _core
from ._arguments import ArrayLike, ShapeLike, check_choice, integers_in
from ._conversion import array_of, arrays_of, asarray, copy, is_array
from ._dtypes import FLOAT64, as_dtype, is_real, optional_dtype, result_type
from ._runtime import Runtime, handle_of

if TYPE_CHECKING:
    from ._array import ndarray


def _number(value: Any) -> Any:
    return value.item() if is_array(value) or isinstance(value, (np.generic, np.ndarray)) else value


def full(shape: ShapeLike, fill_value: ArrayLike, dtype: Any = None, order: str = "C", *,
         device: Runtime | None = None) -> ndarray:
    """An array of a shape, over which a number or an array is broadcast."""
    value = asarray(fill_value, dtype, order, device=device)
    if value.ndim > 0 or is_array(fill_value):
        return copy(_core.broadcast(value, integers_in(shape)))
    number = np.asarray(fill_value, value.dtype).item()
    return _core.full(handle_of(device), integers_in(shape), number, value.dtype)


def zeros(shape: ShapeLike, dtype: Any = None, order: str = "C", *,
          device: Runtime | None = None) -> ndarray:
    """An array of zeros, by default in `float64`."""
    return _core.full(handle_of(device), integers_in(shape), False, as_dtype(dtype))


def ones(shape: ShapeLike, dtype: Any = None, order: str = "C", *,
         device: Runtime | None = None) -> ndarray:
    """An array of ones, by default in `float64`."""
    return _core.full(handle_of(device), integers_in(shape), True, as_dtype(dtype))


def empty(shape: ShapeLike, dtype: Any = None, order: str = "C", *,
          device: Runtime | None = None) -> ndarray:
    """The same as `zeros`, which cost nothing."""
    return zeros(shape, dtype, device=device)


def full_like(x: ArrayLike, /, fill_value: ArrayLike, dtype: Any = None, order: str = "K", *,
              shape: ShapeLike | None = None, device: Runtime | None = None) -> ndarray:
    """As `full`, with the shape, the type and the runtime of `x` unless others are named."""
    model = array_of(x)
    return full(model.shape if shape is None else shape, fill_value,
                model.dtype if dtype is None else dtype, device=device or model.device)


def zeros_like(x: ArrayLike, /, dtype: Any = None, order: str = "K", *,
               shape: ShapeLike | None = None, device: Runtime | None = None) -> ndarray:
    """Zeros, as `full_like` would give them."""
    return full_like(x, 0, dtype, shape=shape, device=device)


def ones_like(x: ArrayLike, /, dtype: Any = None, order: str = "K", *,
              shape: ShapeLike | None = None, device: Runtime | None = None) -> ndarray:
    """Ones, as `full_like` would give them."""
    return full_like(x, 1, dtype, shape=shape, device=device)


def empty_like(x: ArrayLike, /, dtype: Any = None, order: str = "K", *,
               shape: ShapeLike | None = None, device: Runtime | None = None) -> ndarray:
    """The same as `zeros_like`."""
    return full_like(x, 0, dtype, shape=shape, device=device)


def arange(start: Any = None, stop: Any = None, step: Any = 1, dtype: Any = None, *,
           device: Runtime | None = None) -> ndarray:
    """`start`, `start + step` and so on, short of `stop`. With one number, they start at 0."""
    first, end = (0, start) if stop is None else (0 if start is None else start, stop)
    return _core.arange(handle_of(device), _number(first), _number(end), _number(step),
                        optional_dtype(dtype))


@overload
def linspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True, *, dtype: Any = None,
             device: Runtime | None = None) -> ndarray: ...


@overload
def linspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True, retstep: bool = False,
             dtype: Any = None, *, device: Runtime | None = None) -> Any: ...


def linspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True, retstep: bool = False,
             dtype: Any = None, *, device: Runtime | None = None) -> Any:
    """`num` evenly spaced numbers, of which the last is `stop` if `endpoint` is set.

    With `retstep`, their distance comes with them.
    """
    if device is None and (ends := [end for end in (start, stop) if is_array(end)]):
        device = ends[0].device
    cells = _core.linspace(handle_of(device), float(start), float(stop), operator.index(num),
                           bool(endpoint))
    own = as_dtype(dtype)
    if dtype is None and is_real(promoted := result_type(start, stop)):
        own = promoted
    cells = _core.cast(cells if is_real(own) else _core.floor(cells), own)
    gaps = len(cells) - bool(endpoint)
    step = (float(stop) - float(start)) / gaps if gaps > 0 else math.nan
    return (cells, step) if retstep else cells


def logspace(start: Any, stop: Any, /, num: int = 50, endpoint: bool = True, base: float = 10.0, *,
             dtype: Any = None, device: Runtime | None = None) -> ndarray:
    """`base` to the powers that `linspace` gives."""
    return _core.cast(base ** linspace(start, stop, num, endpoint, device=device), as_dtype(dtype))


def eye(n_rows: int, n_cols: int | None = None, /, k: int = 0, dtype: Any = None, *,
        device: Runtime | None = None) -> ndarray:
    """Ones on diagonal `k`, where positive ones lie above the main one."""
    cols = n_rows if n_cols is None else n_cols
    return _core.eye(handle_of(device), n_rows, cols, max(-n_rows, min(k, cols)), as_dtype(dtype))


def identity(n: int, dtype: Any = FLOAT64, *, device: Runtime | None = None) -> ndarray:
    """A square with ones on its diagonal."""
    return eye(n, dtype=dtype, device=device)


def tri(n_rows: int, n_cols: int | None = None, /, k: int = 0, dtype: Any = None, *,
        device: Runtime | None = None) -> ndarray:
    """Ones on and below diagonal `k`."""
    return tril(ones((n_rows, n_rows if n_cols is None else n_cols), dtype, device=device), k)


def tril(x: ArrayLike, /, k: int = 0) -> ndarray:
    """With zeros above diagonal `k` of the last two axes."""
    return _core.tril(array_of(x), k)


def triu(x: ArrayLike, /, k: int = 0) -> ndarray:
    """With zeros below diagonal `k` of the last two axes."""
    return _core.triu(array_of(x), k)


def meshgrid(*arrays: ArrayLike, indexing: Literal["xy", "ij"] = "xy",
             sparse: bool = False) -> tuple[ndarray, ...]:
    """Each vector along an axis of its own, and unless `sparse` is set, repeated along the rest."""
    check_choice("meshgrid", "indexing", indexing, "xy", "ij")
    places = list(range(len(arrays)))
    if indexing == "xy":
        places[:2] = places[1::-1]
    lines = [_core.reshape(vector, [-1 if axis == place else 1 for axis in range(len(places))])
             for vector, place in zip(arrays_of(arrays), places)]
    shape = _core.broadcast_shapes([line.shape for line in lines])
    return tuple(line if sparse else copy(_core.broadcast(line, shape)) for line in lines)
