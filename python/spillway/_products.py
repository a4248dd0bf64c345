"""Products of vectors, matrices and tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from . import _core
from ._arguments import ArrayLike, integers_in
from ._conversion import arrays_of, stored
from ._errors import ShapeError
from ._indexing import diagonal

if TYPE_CHECKING:
    from ._array import ndarray


def matmul(x1: ArrayLike, x2: ArrayLike, /, out: Any = None) -> ndarray:
    """Of the matrices in the last two axes. The axes before those are broadcast."""
    return stored(_core.matmul(*arrays_of((x1, x2))), out)


def tensordot(x1: ArrayLike, x2: ArrayLike, /, axes: int | Sequence[Any] = 2) -> ndarray:
    """Sums over the last `axes` of `x1` and the first of `x2`, or over two lists of axes."""
    first, second = arrays_of((x1, x2))
    if isinstance(axes, Sequence):
        left, right = axes
        return _core.tensordot(first, second, integers_in(left), integers_in(right))
    if axes < 0:
        raise ShapeError(f"tensordot: there are no {axes} axes to sum over")
    return _core.tensordot(first, second, range(-axes, 0), range(axes))


def dot(a: ArrayLike, b: ArrayLike, out: Any = None) -> ndarray:
    """Sums over the last axis of `a` and the last but one of `b`, or its only one."""
    first, second = arrays_of((a, b))
    if first.ndim == 0 or second.ndim == 0:
        return stored(first * second, out)
    if second.ndim <= 2:
        return stored(_core.matmul(first, second), out)
    return stored(_core.tensordot(first, second, [-1], [-2]), out)


def inner(a: ArrayLike, b: ArrayLike, /) -> ndarray:
    """Sums over the last axis of both."""
    first, second = arrays_of((a, b))
    if first.ndim == 0 or second.ndim == 0:
        return first * second
    return _core.tensordot(first, second, [-1], [-1])


def vdot(a: ArrayLike, b: ArrayLike, /) -> ndarray:
    """The sum of the products of all their cells."""
    return vecdot(*(_core.reshape(x, [-1]) for x in arrays_of((a, b))))


def vecdot(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> ndarray:
    """Of the vectors along an axis. The other axes are broadcast."""
    first, second = arrays_of((x1, x2))
    return _core.vecdot(first, second, axis)


def cross(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> ndarray:
    """Of the vectors of three cells along an axis. The other axes are broadcast."""
    first, second = arrays_of((x1, x2))
    return _core.cross(first, second, axis)


def outer(x1: ArrayLike, x2: ArrayLike, /) -> ndarray:
    """Each cell of `x1` times each of `x2`, as a matrix."""
    return _core.outer(*arrays_of((x1, x2)))


def kron(a: ArrayLike, b: ArrayLike, /) -> ndarray:
    """A block for each cell of `a`, which is that cell times `b`."""
    first, second = arrays_of((a, b))
    count = max(first.ndim, second.ndim)
    left, right = ((1,) * (count - x.ndim) + x.shape for x in (first, second))
    blocks = (_core.reshape(first, [side for extent in left for side in (extent, 1)])
              * _core.reshape(second, [side for extent in right for side in (1, extent)]))
    return _core.reshape(blocks, [one * other for one, other in zip(left, right)])


def trace(x: ArrayLike, /, offset: int = 0, axis1: int = 0, axis2: int = 1,
          dtype: Any = None) -> ndarray:
    """The sum of a diagonal."""
    return diagonal(x, offset, axis1, axis2).sum(-1, dtype)
