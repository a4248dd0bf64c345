"""New arrays that are put together from others."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core
from ._arguments import ArrayLike, Axes, ShapeLike, axes_in, check_choice, integers_in, on_axis
from ._conversion import array_of, arrays_of, asarray
from ._creation import arange, full
from ._dtypes import is_number, result_type
from ._shaping import atleast_1d, atleast_2d, atleast_3d

if TYPE_CHECKING:
    from ._array import ndarray


def concat(arrays: Sequence[ArrayLike], /, axis: int | None = 0, *, dtype: Any = None) -> ndarray:
    """Joined along an axis, in their promoted type. With `axis=None` they are flattened first."""
    parts = arrays_of(list(arrays))
    return _core.concat(parts if dtype is None else [asarray(part, dtype) for part in parts], axis)


concatenate = concat


def stack(arrays: Sequence[ArrayLike], /, axis: int = 0) -> ndarray:
    """Arrays of one shape, joined along a new axis."""
    return _core.stack(arrays_of(list(arrays)), axis)


def vstack(arrays: Sequence[ArrayLike], /) -> ndarray:
    """One above the other. A vector is a row."""
    return concat([atleast_2d(part) for part in arrays_of(list(arrays))])


def hstack(arrays: Sequence[ArrayLike], /) -> ndarray:
    """Side by side. Vectors are joined end to end."""
    parts = [atleast_1d(part) for part in arrays_of(list(arrays))]
    return concat(parts, 0 if parts and parts[0].ndim == 1 else 1)


def dstack(arrays: Sequence[ArrayLike], /) -> ndarray:
    """One behind the other, along a third axis."""
    return concat([atleast_3d(part) for part in arrays_of(list(arrays))], 2)


def column_stack(arrays: Sequence[ArrayLike], /) -> ndarray:
    """Side by side. A vector is a column."""
    return concat([part if part.ndim > 1 else _core.reshape(part, (-1, 1))
                   for part in arrays_of(list(arrays))], 1)


class _Joiner:
    """Joins the arrays and numbers between its brackets."""

    def __init__(self, join: Callable[[Sequence[ArrayLike]], ndarray]) -> None:
        self._join = join

    def __getitem__(self, key: Any) -> ndarray:
        parts = key if isinstance(key, tuple) else (key,)
        if any(isinstance(part, (slice, str)) for part in parts):
            raise TypeError("r_ and c_ take arrays and numbers; for a slice, pass arange")
        arrays = arrays_of(parts)
        own = result_type(*(part if is_number(part) else its for part, its in zip(parts, arrays)))
        return self._join([atleast_1d(asarray(part, own, device=arrays[0].device))
                           for part in parts])


r_, c_ = _Joiner(concat), _Joiner(column_stack)


def append(x: ArrayLike, values: ArrayLike, axis: int | None = None) -> ndarray:
    """`concat` of two."""
    return concat((x, values), axis)


def roll(x: ArrayLike, /, shift: ShapeLike, axis: Axes = None) -> ndarray:
    """Moves cells towards the end of each axis, and those that leave it to its start."""
    return _core.roll(array_of(x), integers_in(shift), axes_in(axis))


def tile(x: ArrayLike, /, reps: ShapeLike) -> ndarray:
    """All of `x`, so many times along each of the last axes."""
    return _core.tile(array_of(x), integers_in(reps))


def repeat(x: ArrayLike, /, repeats: ArrayLike, axis: int | None = None) -> ndarray:
    """Each position of an axis, or with none each cell, so many times in a row."""
    cells = array_of(x)
    return _core.repeat(cells, repeats if is_number(repeats) else arrays_of((cells, repeats))[1],
                        axis)


def pad(x: ArrayLike, /, pad_width: Any, mode: str = "constant", *,
        constant_values: Any = 0) -> ndarray:
    """With more cells before and after each axis: a constant, or the array's own."""
    check_choice("pad", "mode", mode, "constant", "edge", "wrap", "reflect", "symmetric")
    cells = array_of(x).copy()
    widths = np.broadcast_to(pad_width, (cells.ndim, 2)).tolist()
    values = np.broadcast_to(constant_values, (cells.ndim, 2))
    for axis, (before, after) in enumerate(widths):
        extent = cells.shape[axis]
        if min(before, after) < 0 or (extent == 0 and mode != "constant" and before + after > 0):
            raise ValueError(f"pad: axis {axis} of {cells.shape} cannot take {before} and {after}")
        sides = []
        for start, count, value in ((-before, before, values[axis, 0]),
                                    (extent, after, values[axis, 1])):
            if mode == "constant" or count == 0:
                shape = (*cells.shape[:axis], count, *cells.shape[axis + 1:])
                sides.append(full(shape, value, cells.dtype, device=cells.device))
            else:
                outside = arange(start, start + count, device=cells.device)
                sides.append(cells[on_axis(axis, _folded(outside, extent, mode))])
        cells = concat((sides[0], cells, sides[1]), axis)
    return cells


def _folded(positions: ndarray, extent: int, mode: str) -> ndarray:
    if mode == "edge" or extent == 1:
        return _core.minimum(_core.maximum(positions, 0), extent - 1)
    if mode == "wrap":
        return positions % extent
    period = 2 * extent - (2 if mode == "reflect" else 0)
    turned = positions % period
    return _core.minimum(turned, period - turned - (mode == "symmetric"))
