"""Reductions over any axes, by default all, and running ones along one."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from . import _core
from ._arguments import ArrayLike, Axes, axes_in, checked_axis
from ._conversion import array_of, arrays_of
from ._dtypes import as_dtype, is_real, optional_dtype
from ._errors import ShapeError
from ._shaping import broadcast_to, moveaxis

if TYPE_CHECKING:
    from ._array import ndarray


def _in_type(dtype: Any, x: ArrayLike, reduce: Callable[[ndarray], ndarray]) -> ndarray:
    if dtype is None:
        return reduce(array_of(x))
    own = as_dtype(dtype)
    return _core.cast(reduce(_core.cast(array_of(x), own)), own)[()]


def _spread(reduce: Callable[..., ndarray], x: ArrayLike, axis: Axes, dtype: Any, correction: float,
            ddof: float, keepdims: bool) -> ndarray:
    if correction and ddof:
        raise ValueError("correction and ddof are the same option; give one of them")
    return _in_type(dtype, x, lambda cells: reduce(cells, axes_in(axis), bool(keepdims),
                                                   float(correction or ddof)))


def sum(x: ArrayLike, /, axis: Axes = None, dtype: Any = None, *,
        keepdims: bool = False) -> ndarray:
    """The sum. It runs in `float64` or in 64-bit integers, whatever the type of the result."""
    return _core.sum(array_of(x), axes_in(axis), bool(keepdims), optional_dtype(dtype))


def prod(x: ArrayLike, /, axis: Axes = None, dtype: Any = None, *,
         keepdims: bool = False) -> ndarray:
    """The product."""
    return _core.prod(array_of(x), axes_in(axis), bool(keepdims), optional_dtype(dtype))


def nansum(x: ArrayLike, /, axis: Axes = None, dtype: Any = None, *,
           keepdims: bool = False) -> ndarray:
    """The sum of the cells that are not NaN."""
    return _core.nansum(array_of(x), axes_in(axis), bool(keepdims), optional_dtype(dtype))


def min(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> ndarray:
    """The lowest cell, or NaN if there is one."""
    return _core.min(array_of(x), axes_in(axis), bool(keepdims))


def max(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> ndarray:
    """The highest cell, or NaN if there is one."""
    return _core.max(array_of(x), axes_in(axis), bool(keepdims))


def nanmin(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> ndarray:
    """The lowest cell that is not NaN."""
    return _core.nanmin(array_of(x), axes_in(axis), bool(keepdims))


def nanmax(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> ndarray:
    """The highest cell that is not NaN."""
    return _core.nanmax(array_of(x), axes_in(axis), bool(keepdims))


def any(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> ndarray:
    """Whether any cell is not zero."""
    return _core.any(array_of(x), axes_in(axis), bool(keepdims))


def all(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> ndarray:
    """Whether no cell is zero."""
    return _core.all(array_of(x), axes_in(axis), bool(keepdims))


def count_nonzero(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> ndarray:
    """The number of cells that are not zero."""
    return _core.count_nonzero(array_of(x), axes_in(axis), bool(keepdims))


def logsumexp(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> ndarray:
    """`log(sum(exp(x)))`, without overflow."""
    return _core.logsumexp(array_of(x), axes_in(axis), bool(keepdims))


def mean(x: ArrayLike, /, axis: Axes = None, dtype: Any = None, *,
         keepdims: bool = False) -> ndarray:
    """The mean. Integers give `float64`."""
    return _in_type(dtype, x, lambda cells: _core.mean(cells, axes_in(axis), bool(keepdims)))


def nanmean(x: ArrayLike, /, axis: Axes = None, dtype: Any = None, *,
            keepdims: bool = False) -> ndarray:
    """The mean of the cells that are not NaN."""
    return _in_type(dtype, x, lambda cells: _core.nanmean(cells, axes_in(axis), bool(keepdims)))


def var(x: ArrayLike, /, axis: Axes = None, dtype: Any = None, *, correction: float = 0.0,
        ddof: float = 0.0, keepdims: bool = False) -> ndarray:
    """The variance. `correction`, or `ddof`, is taken off the count in its divisor."""
    return _spread(_core.var, x, axis, dtype, correction, ddof, keepdims)


def std(x: ArrayLike, /, axis: Axes = None, dtype: Any = None, *, correction: float = 0.0,
        ddof: float = 0.0, keepdims: bool = False) -> ndarray:
    """The square root of `var`."""
    return _spread(_core.std, x, axis, dtype, correction, ddof, keepdims)


def nanvar(x: ArrayLike, /, axis: Axes = None, dtype: Any = None, *, correction: float = 0.0,
           ddof: float = 0.0, keepdims: bool = False) -> ndarray:
    """`var` of the cells that are not NaN."""
    return _spread(_core.nanvar, x, axis, dtype, correction, ddof, keepdims)


def nanstd(x: ArrayLike, /, axis: Axes = None, dtype: Any = None, *, correction: float = 0.0,
           ddof: float = 0.0, keepdims: bool = False) -> ndarray:
    """`std` of the cells that are not NaN."""
    return _spread(_core.nanstd, x, axis, dtype, correction, ddof, keepdims)


amin, amax = min, max


def nanprod(x: ArrayLike, /, axis: Axes = None, dtype: Any = None, *,
            keepdims: bool = False) -> ndarray:
    """The product of the cells that are not NaN."""
    return prod(_without_nan(x, 1), axis, dtype, keepdims=keepdims)


def ptp(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> ndarray:
    """The highest cell less the lowest."""
    cells = array_of(x)
    return max(cells, axis, keepdims=keepdims) - min(cells, axis, keepdims=keepdims)


def argmin(x: ArrayLike, /, axis: int | None = None, *, keepdims: bool = False) -> ndarray:
    """The position of the first lowest cell. With no axis, it is in row-major order."""
    return _core.extreme_position(array_of(x), axis, bool(keepdims), False)


def argmax(x: ArrayLike, /, axis: int | None = None, *, keepdims: bool = False) -> ndarray:
    """The position of the first highest cell. With no axis, it is in row-major order."""
    return _core.extreme_position(array_of(x), axis, bool(keepdims), True)


def _without_nan(x: ArrayLike, instead: float) -> ndarray:
    cells = array_of(x)
    return _core.where(_core.isnan(cells), instead, cells) if is_real(cells.dtype) else cells


def _with_numbers(name: str, x: ArrayLike, axis: int | None, instead: float) -> ndarray:
    cells = array_of(x)
    if any(all(_core.isnan(cells), axis)):
        raise ValueError(f"{name}: a line has no cell that is not NaN")
    return _without_nan(cells, instead)


def nanargmin(x: ArrayLike, /, axis: int | None = None, *, keepdims: bool = False) -> ndarray:
    """`argmin` of the cells that are not NaN. It waits to check that each line has one."""
    return argmin(_with_numbers("nanargmin", x, axis, math.inf), axis, keepdims=keepdims)


def nanargmax(x: ArrayLike, /, axis: int | None = None, *, keepdims: bool = False) -> ndarray:
    """`argmax` of the cells that are not NaN. It waits to check that each line has one."""
    return argmax(_with_numbers("nanargmax", x, axis, -math.inf), axis, keepdims=keepdims)


def softmax(x: ArrayLike, /, axis: int = -1) -> ndarray:
    """The exponentials, scaled to add up to 1 along an axis."""
    return _core.softmax(array_of(x), axis)


def cumsum(x: ArrayLike, /, axis: int | None = None, dtype: Any = None) -> ndarray:
    """The sum of each cell and those before it. With no axis, `x` is flattened."""
    return _core.scan(array_of(x), axis, False, optional_dtype(dtype), False)


def cumprod(x: ArrayLike, /, axis: int | None = None, dtype: Any = None) -> ndarray:
    """The product of each cell and those before it. With no axis, `x` is flattened."""
    return _core.scan(array_of(x), axis, False, optional_dtype(dtype), True)


def nancumsum(x: ArrayLike, /, axis: int | None = None, dtype: Any = None) -> ndarray:
    """`cumsum`, with NaN as 0."""
    return cumsum(_without_nan(x, 0), axis, dtype)


def nancumprod(x: ArrayLike, /, axis: int | None = None, dtype: Any = None) -> ndarray:
    """`cumprod`, with NaN as 1."""
    return cumprod(_without_nan(x, 1), axis, dtype)


def _with_axis(name: str, x: ArrayLike, axis: int | None) -> ndarray:
    cells = array_of(x)
    if axis is None and cells.ndim > 1:
        raise ShapeError(f"{name}: for the shape {cells.shape}, name an axis")
    return cells


def cumulative_sum(x: ArrayLike, /, *, axis: int | None = None, dtype: Any = None,
                   include_initial: bool = False) -> ndarray:
    """`cumsum`, whose lines may start with a 0."""
    return _core.scan(_with_axis("cumulative_sum", x, axis), axis, include_initial,
                      optional_dtype(dtype), False)


def cumulative_prod(x: ArrayLike, /, *, axis: int | None = None, dtype: Any = None,
                    include_initial: bool = False) -> ndarray:
    """`cumprod`, whose lines may start with a 1."""
    return _core.scan(_with_axis("cumulative_prod", x, axis), axis, include_initial,
                      optional_dtype(dtype), True)


def along_rows(x: ArrayLike, axis: int, work: Callable[[ndarray], ndarray]) -> ndarray:
    """`work` gets a matrix with a row for each line along an axis, and gives one with as many."""
    lines = moveaxis(x, axis, -1)
    rows = work(_core.reshape(lines, (math.prod(lines.shape[:-1]), lines.shape[-1])))
    return moveaxis(_core.reshape(rows, (*lines.shape[:-1], rows.shape[1])), -1, axis)


def cummin(x: ArrayLike, /, axis: int = 0) -> ndarray:
    """The lowest of each cell and those before it."""
    return along_rows(x, axis, lambda rows: _core.running_extreme_of_rows(rows, False))


def cummax(x: ArrayLike, /, axis: int = 0) -> ndarray:
    """The highest of each cell and those before it."""
    return along_rows(x, axis, lambda rows: _core.running_extreme_of_rows(rows, True))


def diff(x: ArrayLike, /, n: int = 1, axis: int = -1, prepend: ArrayLike = None,
         append: ArrayLike = None) -> ndarray:
    """Each cell less the one before it, `n` times over. `prepend` and `append` are joined first."""
    cells = array_of(x)
    along = checked_axis("diff", axis, cells.ndim)
    if n == 0:
        return cells
    edge = (*cells.shape[:along], 1, *cells.shape[along + 1:])
    parts = [part if part.ndim else broadcast_to(part, edge)
             for part in arrays_of([part for part in (prepend, cells, append) if part is not None])]
    return _core.diff(_core.concat(parts, along), along, n)
