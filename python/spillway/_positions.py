"""Arrays of positions, to use as subscripts."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from . import _core
from ._arguments import ArrayLike, ShapeLike, integers_in
from ._conversion import array_of, arrays_of
from ._creation import arange, linspace, meshgrid, tri
from ._dtypes import BOOL, FLOAT64, INT64, is_real
from ._errors import ShapeError
from ._indexing import nonzero

if TYPE_CHECKING:
    from ._array import ndarray


def _within(name: str, positions: ndarray, count: int) -> ndarray:
    if is_real(positions.dtype) and positions.size:
        raise TypeError(f"{name}: positions are integers, not {positions.dtype}")
    wide = positions.astype(INT64)
    if ((wide < 0) | (wide >= count)).any():
        raise ShapeError(f"{name}: a position is not from 0 up to {count}")
    return wide


def unravel_index(indices: ArrayLike, shape: ShapeLike) -> tuple[ndarray, ...]:
    """For each axis of a shape, where those row-major positions lie along it."""
    extents = integers_in(shape)
    positions = _within("unravel_index", array_of(indices), math.prod(extents))
    return tuple(positions // math.prod(extents[axis + 1:]) % extent
                 for axis, extent in enumerate(extents))


def ravel_multi_index(multi_index: Sequence[ArrayLike], dims: ShapeLike) -> ndarray:
    """The reverse of `unravel_index`."""
    parts, extents = arrays_of(list(multi_index)), integers_in(dims)
    if not parts or len(parts) != len(extents) or math.prod(extents) >= 2 ** 63:
        raise ShapeError(f"ravel_multi_index: {len(parts)} arrays do not fit the shape {dims}")
    positions, *others = (_within("ravel_multi_index", *pair) for pair in zip(parts, extents))
    for part, extent in zip(others, extents[1:]):
        positions = positions * extent + part
    return positions


def diag_indices(n: int, ndim: int = 2) -> tuple[ndarray, ...]:
    """The subscripts of the main diagonal."""
    return (arange(n),) * ndim


def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[ndarray, ...]:
    """The subscripts of the cells on and below diagonal `k`, of `n` rows and `m` columns."""
    return nonzero(tri(n, m, k, BOOL))


def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[ndarray, ...]:
    """The subscripts of the cells on and above diagonal `k`, of `n` rows and `m` columns."""
    return nonzero(~tri(n, m, k - 1, BOOL))


def ix_(*vectors: ArrayLike) -> tuple[ndarray, ...]:
    """Subscripts for every combination of those positions, or of those that masks choose."""
    lines = arrays_of(vectors)
    if any(line.ndim != 1 for line in lines):
        raise ShapeError("ix_: each argument must be a vector")
    return meshgrid(*(nonzero(line)[0] if line.dtype == BOOL else
                      line if line.size else line.astype(INT64) for line in lines),
                    indexing="ij", sparse=True)


def indices(dimensions: ShapeLike, dtype: Any = INT64, sparse: bool = False) -> Any:
    """For each axis of a shape, every cell's position along it."""
    grids = meshgrid(*(arange(extent, dtype=dtype) for extent in integers_in(dimensions)),
                     indexing="ij", sparse=sparse)
    return grids if sparse else _core.stack(grids, 0)


class _Grid:
    """`meshgrid` of the slices between its brackets. A step such as `5j` is a count of points."""

    def __init__(self, sparse: bool) -> None:
        self._sparse = sparse

    def __getitem__(self, key: slice | tuple[slice, ...]) -> Any:
        if isinstance(key, slice):
            if isinstance(key.step, complex):
                return linspace(key.start or 0, key.stop, int(abs(key.step)))
            return arange(key.start or 0, key.stop, 1 if key.step is None else key.step)
        lines = [self[part] for part in key]
        own = FLOAT64 if any(is_real(line.dtype) for line in lines) else INT64
        grids = meshgrid(*(line.astype(own) for line in lines), indexing="ij", sparse=self._sparse)
        return grids if self._sparse else _core.stack(grids, 0)


mgrid, ogrid = _Grid(sparse=False), _Grid(sparse=True)
