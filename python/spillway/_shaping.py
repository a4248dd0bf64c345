"""The same cells in another shape. As in NumPy, the results are views where they can be."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any

from . import _core
from ._arguments import (ArrayLike, Axes, ShapeLike, check_choice, checked_axes, checked_axis,
                         integers_in, is_count, on_axis)
from ._conversion import array_of, arrays_of, asarray
from ._errors import ShapeError

if TYPE_CHECKING:
    from ._array import ndarray


def shape(x: ArrayLike, /) -> tuple[int, ...]:
    """The extent of each axis."""
    return array_of(x).shape


def ndim(x: ArrayLike, /) -> int:
    """The number of axes."""
    return array_of(x).ndim


def size(x: ArrayLike, /, axis: int | None = None) -> int:
    """The number of cells, or of those along one axis."""
    return array_of(x).size if axis is None else array_of(x).shape[axis]


def reshape(x: ArrayLike, /, shape: ShapeLike, order: str = "C", *,
            copy: bool | None = None) -> ndarray:
    """The same cells in row-major order, or with `order="F"` column-major. One extent may be -1."""
    check_choice("reshape", "order", order, "C", "F")
    cells, extents = asarray(x), integers_in(shape)
    if order == "F":
        return transpose(reshape(transpose(cells), extents[::-1], copy=copy))
    view = None if copy else _core.reshaped(cells, extents)
    if view is None and copy is False:
        raise ValueError(f"reshape: this {cells.shape} view cannot become {shape} without a copy")
    return _core.reshape(cells, extents) if view is None else view


def ravel(x: ArrayLike, /, order: str = "C") -> ndarray:
    """The cells along one axis. Unlike `reshape`, it copies any view that has gaps."""
    check_choice("ravel", "order", order, "C", "F")
    cells = transpose(x) if order == "F" else array_of(x)
    return reshape(cells, -1, copy=None if cells._is_contiguous else True)


def permute_dims(x: ArrayLike, /, axes: Axes = None) -> ndarray:
    """Axis i of the result is axis `axes[i]` of `x`. By default they are reversed."""
    cells = array_of(x)
    return _core.permuted(cells, range(cells.ndim)[::-1] if axes is None else integers_in(axes))


transpose = permute_dims


def swapaxes(x: ArrayLike, /, axis1: int, axis2: int) -> ndarray:
    """With two axes in each other's place."""
    cells = array_of(x)
    order = list(range(cells.ndim))
    first, second = (checked_axis("swapaxes", axis, cells.ndim) for axis in (axis1, axis2))
    order[first], order[second] = second, first
    return _core.permuted(cells, order)


def matrix_transpose(x: ArrayLike, /) -> ndarray:
    """With the last two axes in each other's place."""
    return swapaxes(x, -2, -1)


def moveaxis(x: ArrayLike, /, source: Axes, destination: Axes) -> ndarray:
    """With some axes in new places. The others keep their order."""
    cells = array_of(x)
    moved, places = (checked_axes("moveaxis", axes, cells.ndim) for axes in (source, destination))
    if len(moved) != len(places):
        raise ShapeError(f"moveaxis: the axes {source} cannot go to the places {destination}")
    order = [axis for axis in range(cells.ndim) if axis not in moved]
    for place, axis in sorted(zip(places, moved)):
        order.insert(place, axis)
    return _core.permuted(cells, order)


def expand_dims(x: ArrayLike, /, axis: int | tuple[int, ...] = 0) -> ndarray:
    """With axes of one cell at those places of the result."""
    cells = array_of(x)
    count = cells.ndim + len(integers_in(axis))
    added = checked_axes("expand_dims", axis, count)
    return cells[(*(None if place in added else slice(None) for place in range(count)), ...)]


def squeeze(x: ArrayLike, /, axis: Axes = None) -> ndarray:
    """Without those axes, which have one cell; by default, without all such."""
    cells = array_of(x)
    ones = [place for place, extent in enumerate(cells.shape) if extent == 1]
    dropped = ones if axis is None else checked_axes("squeeze", axis, cells.ndim)
    if not set(dropped) <= set(ones):
        raise ShapeError(f"squeeze: in the shape {cells.shape}, axis {axis} has not one cell")
    return cells[(*(0 if place in dropped else slice(None) for place in range(cells.ndim)), ...)]


def flip(x: ArrayLike, /, axis: Axes = None) -> ndarray:
    """Backwards along those axes; by default along all."""
    cells = array_of(x)
    flipped = checked_axes("flip", axis, cells.ndim)
    return cells[(*(slice(None, None, -1 if place in flipped else 1)
                    for place in range(cells.ndim)), ...)]


def flipud(x: ArrayLike, /) -> ndarray:
    """Backwards along the first axis."""
    return flip(x, 0)


def fliplr(x: ArrayLike, /) -> ndarray:
    """Backwards along the second axis."""
    return flip(x, 1)


def rot90(x: ArrayLike, /, k: int = 1, axes: tuple[int, int] = (0, 1)) -> ndarray:
    """Turned `k` quarters from the first of two axes towards the second."""
    cells = array_of(x)
    first, second = checked_axes("rot90", axes, cells.ndim)
    flipped = flip(cells, [[], [second], [first, second], [first]][k % 4])
    return swapaxes(flipped, first, second) if k % 2 else flipped


def broadcast_shapes(*shapes: ShapeLike) -> tuple[int, ...]:
    """The shape of arithmetic on arrays of these."""
    return tuple(_core.broadcast_shapes([integers_in(each) for each in shapes]))


def broadcast_to(x: ArrayLike, /, shape: ShapeLike) -> ndarray:
    """A read-only view that repeats the cells."""
    return _core.broadcast(array_of(x), integers_in(shape))


def broadcast_arrays(*arrays: ArrayLike) -> tuple[ndarray, ...]:
    """Each of them in their common shape."""
    every = arrays_of(arrays)
    common = broadcast_shapes(*(each.shape for each in every))
    return tuple(each if each.shape == common else broadcast_to(each, common) for each in every)


def atleast_1d(x: ArrayLike, /) -> ndarray:
    """With an axis, if it has none."""
    cells = asarray(x)
    return cells[None] if cells.ndim == 0 else cells


def atleast_2d(x: ArrayLike, /) -> ndarray:
    """As a row, if it has under two axes."""
    cells = atleast_1d(x)
    return cells[None] if cells.ndim == 1 else cells


def atleast_3d(x: ArrayLike, /) -> ndarray:
    """As `atleast_2d`, and then with a last axis if it has only two."""
    cells = atleast_2d(x)
    return cells[..., None] if cells.ndim == 2 else cells


def unstack(x: ArrayLike, /, *, axis: int = 0) -> tuple[ndarray, ...]:
    """An array for each position along an axis."""
    return tuple(moveaxis(x, axis, 0))


def array_split(x: ArrayLike, /, indices_or_sections: Any, axis: int = 0) -> list[ndarray]:
    """Cut at those positions of an axis, or into so many parts that are nearly equal."""
    cells = array_of(x)
    along = checked_axis("array_split", axis, cells.ndim)
    cuts = integers_in(indices_or_sections)
    if is_count(indices_or_sections):
        if cuts[0] < 1:
            raise ValueError(f"array_split: an array cannot be cut into {cuts[0]} parts")
        length, longer = divmod(cells.shape[along], cuts[0])
        cuts = [part * length + min(part, longer) for part in range(1, cuts[0])]
    return [cells[on_axis(along, slice(start, stop))]
            for start, stop in itertools.pairwise([0, *cuts, cells.shape[along]])]


def split(x: ArrayLike, /, indices_or_sections: Any, axis: int = 0) -> list[ndarray]:
    """As `array_split`, but so many parts must be equal."""
    parts = array_split(x, indices_or_sections, axis)
    if is_count(indices_or_sections) and parts[0].shape != parts[-1].shape:
        raise ShapeError(f"split: axis {axis} of {shape(x)} has no {len(parts)} equal parts")
    return parts


def vsplit(x: ArrayLike, /, indices_or_sections: Any) -> list[ndarray]:
    """`split` along the first axis."""
    return split(x, indices_or_sections, 0)


def hsplit(x: ArrayLike, /, indices_or_sections: Any) -> list[ndarray]:
    """`split` along the second axis, or the only one."""
    return split(x, indices_or_sections, 1 if ndim(x) > 1 else 0)


def may_share_memory(first: ArrayLike, second: ArrayLike, /) -> bool:
    """Whether both are views of one array, whether or not they have a cell in common."""
    return _core.share_cells(*arrays_of((first, second)))
