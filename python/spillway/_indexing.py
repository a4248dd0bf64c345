"""Choosing cells by their positions, and finding positions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, overload

from . import _core
from ._arguments import ArrayLike, checked_axis, on_axis
from ._conversion import array_of, arrays_of, asarray, check_target, on_runtime
from ._creation import arange, eye, ones, zeros
from ._dtypes import INT64, is_number, result_type
from ._errors import ShapeError
from ._shaping import moveaxis, ravel

if TYPE_CHECKING:
    from ._array import ndarray


def take(x: ArrayLike, /, indices: ArrayLike, axis: int | None = None) -> ndarray:
    """Those positions of an axis. With none, `x` is flattened."""
    cells = ravel(x) if axis is None else array_of(x)
    along = checked_axis("take", axis or 0, cells.ndim)
    return cells[on_axis(along, asarray(indices, _as_positions(indices), device=cells.device))]


def _as_positions(indices: ArrayLike) -> Any:
    """The type to give those that would otherwise pass for a mask, or have no type."""
    is_empty_list = isinstance(indices, (list, tuple)) and not indices
    return INT64 if is_empty_list or getattr(indices, "dtype", None) == bool else None


def take_along_axis(x: ArrayLike, /, indices: ArrayLike, axis: int | None = -1) -> ndarray:
    """For each line along an axis its own positions, as `argsort` gives them."""
    cells, positions = arrays_of((x, indices))
    return _core.take_along_axis(ravel(cells) if axis is None else cells, positions, axis or 0)


def put_along_axis(x: ndarray, /, indices: ArrayLike, values: ArrayLike, axis: int) -> None:
    """Assigns to the cells that `take_along_axis` would give."""
    check_target(x)
    along = checked_axis("put_along_axis", axis, x.ndim)
    x[tuple(indices if place == along else
            arange(extent, device=x.device)[(..., *[None] * (x.ndim - 1 - place))]
            for place, extent in enumerate(x.shape))] = values


def nonzero(x: ArrayLike, /) -> tuple[ndarray, ...]:
    """For each axis, the positions of the cells that are not zero. It waits for their number."""
    return tuple(_core.nonzero(array_of(x)))


def flatnonzero(x: ArrayLike, /) -> ndarray:
    """The row-major positions of the cells that are not zero."""
    return nonzero(ravel(x))[0]


def argwhere(x: ArrayLike, /) -> ndarray:
    """A row with the position of each cell that is not zero."""
    return _core.stack(nonzero(x), 1)


@overload
def where(condition: ArrayLike, /) -> tuple[ndarray, ...]: ...
@overload
def where(condition: ArrayLike, x1: ArrayLike, x2: ArrayLike, /) -> ndarray: ...


def where(condition: ArrayLike, x1: Any = None, x2: Any = None, /) -> Any:
    """`x1` where the condition holds, and elsewhere `x2`. Without those, it is `nonzero`."""
    if x1 is None and x2 is None:
        return nonzero(condition)
    mask, *arrays = arrays_of([condition, *(x for x in (x1, x2) if not is_number(x))])
    return _core.where(mask, *(x if is_number(x) else arrays.pop(0) for x in (x1, x2)))


def select(condlist: Sequence[ArrayLike], choicelist: Sequence[ArrayLike],
           default: ArrayLike = 0) -> ndarray:
    """For each cell, the choice that goes with the first condition that holds."""
    if len(condlist) != len(choicelist) or not len(condlist):
        raise ValueError(f"select: {len(condlist)} conditions have {len(choicelist)} choices")
    masks = arrays_of(condlist)
    choices = [each if is_number(each) else arrays_of((masks[0], each))[1]
               for each in (*choicelist, default)]
    own, runtime = result_type(*choices), _core.runtime_of(masks[0])
    *choices, result = (on_runtime(runtime, each, own) for each in choices)
    for mask, choice in zip(masks[::-1], choices[::-1]):
        result = _core.where(mask, choice, result)
    return result


def delete(x: ArrayLike, /, obj: Any, axis: int | None = None) -> ndarray:
    """Without those positions of an axis. With none, `x` is flattened."""
    cells = ravel(x) if axis is None else array_of(x)
    along = checked_axis("delete", axis or 0, cells.ndim)
    kept = ones(cells.shape[along], bool, device=cells.device)
    kept[obj if isinstance(obj, slice) else (obj,)] = False
    return cells[on_axis(along, kept)]


def diagonal(x: ArrayLike, /, offset: int = 0, axis1: int = 0, axis2: int = 1) -> ndarray:
    """A copy of a diagonal of two axes, which a last one replaces."""
    return _core.diagonal(moveaxis(x, (axis1, axis2), (-2, -1)), offset)


def diag(x: ArrayLike, /, k: int = 0) -> ndarray:
    """Diagonal `k` of a matrix, or the matrix that has a vector there."""
    cells = array_of(x)
    if cells.ndim == 2:
        return diagonal(cells, k)
    if cells.ndim != 1:
        raise ShapeError(f"diag: the shape {cells.shape} is neither a vector's nor a matrix's")
    line = _core.concat([cells, zeros(abs(k), cells.dtype, device=cells.device)], 0)
    return _core.where(eye(len(line), None, k, bool, device=cells.device),
                       line if k <= 0 else line[:, None], False)


def fill_diagonal(x: ndarray, /, val: ArrayLike) -> None:
    """Assigns a number, or a vector, to the main diagonal of a matrix."""
    check_target(x)
    if x.ndim != 2:
        raise ShapeError(f"fill_diagonal: the shape {x.shape} is not a matrix's")
    side = min(x.shape)
    square = x[:side, :side]
    square[...] = _core.where(eye(side, dtype=bool, device=x.device),
                              on_runtime(_core.runtime_of(x), val, x.dtype), square)
