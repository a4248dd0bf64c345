"""Sorting, and what rests on it. Every sort is stable, and NaN is above any number."""

from __future__ import annotations

import itertools
import math
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from . import _core
from ._arguments import ArrayLike, check_choice, checked_axis
from ._conversion import array_of, arrays_of, operands_of
from ._dtypes import result_type
from ._errors import ShapeError
from ._shaping import moveaxis, ravel

if TYPE_CHECKING:
    from ._array import ndarray


def _lines(x: ArrayLike, axis: int | None) -> tuple[ndarray, int]:
    return (ravel(x), 0) if axis is None else (array_of(x), axis)


def sort(x: ArrayLike, /, axis: int | None = -1, kind: str | None = None, *,
         descending: bool = False, stable: bool | None = True) -> ndarray:
    """Each line along an axis in order. With `axis=None`, `x` is flattened."""
    return _core.sort(*_lines(x, axis), descending)


def argsort(x: ArrayLike, /, axis: int | None = -1, kind: str | None = None, *,
            descending: bool = False, stable: bool | None = True) -> ndarray:
    """Where each cell of the sorted lines comes from."""
    return _core.argsort(*_lines(x, axis), descending)


def lexsort(keys: ArrayLike, /, axis: int = -1) -> ndarray:
    """The order by the last key, among equals by the one before it, and so on."""
    if not len(keys):
        raise ValueError("lexsort: there is no key")
    first, *others = arrays_of(list(keys))
    if any(key.shape != first.shape for key in others):
        raise ShapeError("lexsort: the keys have different shapes")
    order = argsort(first, axis)
    for key in others:
        order = _core.take_along_axis(
            order, argsort(_core.take_along_axis(key, order, axis), axis), axis)
    return order


def partition(x: ArrayLike, /, kth: Any, axis: int | None = -1) -> ndarray:
    """The same as `sort`, which meets NumPy's promise for any `kth`. `smallest` is quicker."""
    return sort(x, axis)


def argpartition(x: ArrayLike, /, kth: Any, axis: int | None = -1) -> ndarray:
    """The same as `argsort`, which meets NumPy's promise for any `kth`. `smallest` is quicker."""
    return argsort(x, axis)


class TopK(NamedTuple):
    values: ndarray
    positions: ndarray


def _top(x: ArrayLike, k: int, axis: int, highest: bool) -> TopK:
    lines = moveaxis(x, axis, -1)
    rows = _core.reshape(lines, (math.prod(lines.shape[:-1]), lines.shape[-1]))
    return TopK(*(moveaxis(_core.reshape(part, (*lines.shape[:-1], k)), -1, axis)
                  for part in _core.top_of_rows(rows, k, highest)))


def largest(x: ArrayLike, /, k: int, axis: int = -1) -> TopK:
    """The k largest cells of each line, the largest first, and where they are."""
    return _top(x, k, axis, True)


def smallest(x: ArrayLike, /, k: int, axis: int = -1) -> TopK:
    """The k smallest cells of each line, the smallest first, and where they are."""
    return _top(x, k, axis, False)


def searchsorted(x1: ArrayLike, x2: ArrayLike, /, side: Literal["left", "right"] = "left",
                 sorter: ArrayLike = None) -> ndarray:
    """Where each cell of `x2` would go in the sorted vector `x1`. It waits to check that order."""
    check_choice("searchsorted", "side", side, "left", "right")
    ordered, cells = operands_of(x1, x2)
    return _core.searchsorted(ordered if sorter is None else ordered[sorter], cells,
                              side == "right")


def digitize(x: ArrayLike, /, bins: ArrayLike, right: bool = False) -> ndarray:
    """The bin of each cell, between ascending edges."""
    edges, cells = arrays_of((bins, x))
    return searchsorted(edges, cells, "left" if right else "right")


def isin(x1: ArrayLike, x2: ArrayLike, /, assume_unique: bool = False,
         invert: bool = False) -> ndarray:
    """Whether each cell of `x1` equals any of `x2`."""
    found = _core.isin(*operands_of(x1, x2))
    return ~found if invert else found


class UniqueAll(NamedTuple):
    values: ndarray
    indices: ndarray
    inverse_indices: ndarray
    counts: ndarray


class UniqueCounts(NamedTuple):
    values: ndarray
    counts: ndarray


class UniqueInverse(NamedTuple):
    values: ndarray
    inverse_indices: ndarray


def unique(x: ArrayLike, /, return_index: bool = False, return_inverse: bool = False,
           return_counts: bool = False, axis: int | None = None, *, equal_nan: bool = True,
           sorted: bool = True) -> Any:
    """The distinct cells in order, and what else is asked for. It waits for their number.

    With an axis, they are the distinct slices along it, such as rows.
    """
    cells = array_of(x)
    if axis is None or checked_axis("unique", axis, cells.ndim) == cells.ndim - 1 == 0:
        values, counts, inverse, indices = _core.unique(cells, equal_nan, bool(return_index))
    else:
        _, counts, inverse, indices = _core.unique(_ranks_of(moveaxis(cells, axis, 0)), True, True)
        values = cells.take(indices, axis)
    asked = list(itertools.compress((indices, inverse, counts),
                                    (return_index, return_inverse, return_counts)))
    return (values, *asked) if asked else values


def _ranks_of(slices: ndarray) -> ndarray:
    """For each entry of the first axis, how many distinct ones come before it in order."""
    rows = _core.reshape(slices, (len(slices), math.prod(slices.shape[1:])))
    order = lexsort(rows.T[::-1])
    ordered = rows[order]
    ranks = order * 0
    ranks[order[1:]] = (ordered[1:] != ordered[:-1]).any(1).cumsum()
    return ranks


def unique_all(x: ArrayLike, /) -> UniqueAll:
    """The distinct cells, where each first is, which each cell is, and how many there are."""
    return UniqueAll(*unique(x, True, True, True, equal_nan=False))


def unique_counts(x: ArrayLike, /) -> UniqueCounts:
    """The distinct cells, and how many there are of each."""
    return UniqueCounts(*unique(x, return_counts=True, equal_nan=False))


def unique_inverse(x: ArrayLike, /) -> UniqueInverse:
    """The distinct cells, and which of them each cell is."""
    return UniqueInverse(*unique(x, return_inverse=True, equal_nan=False))


def unique_values(x: ArrayLike, /) -> ndarray:
    """The distinct cells. Each NaN is one of its own."""
    return _core.unique(array_of(x), False, False)[0]


def union1d(x1: ArrayLike, x2: ArrayLike, /) -> ndarray:
    """The distinct cells of both, in order."""
    return _core.unique(_core.concat(arrays_of((x1, x2)), None), True, False)[0]


def intersect1d(x1: ArrayLike, x2: ArrayLike, /, assume_unique: bool = False) -> ndarray:
    """The distinct cells that both have, in order."""
    first, second = arrays_of((x1, x2))
    values = unique_values(first).astype(result_type(first, second))
    return values[isin(values, second)]


def setdiff1d(x1: ArrayLike, x2: ArrayLike, /, assume_unique: bool = False) -> ndarray:
    """The distinct cells of `x1` that `x2` lacks. They are sorted unless `assume_unique` is set."""
    first, second = arrays_of((x1, x2))
    values: ndarray = ravel(first) if assume_unique else unique(first)
    return values[isin(values, second, invert=True)]
