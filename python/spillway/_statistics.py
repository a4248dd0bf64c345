"""Quantiles, covariances and counts."""

from __future__ import annotations

import math
import operator
from types import EllipsisType
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core
from ._arguments import ArrayLike, Axes, axes_in, check_choice, checked_axis, is_count
from ._conversion import array_of, arrays_of, asarray, asnumpy, is_array
from ._creation import arange, linspace, ones_like
from ._dtypes import FLOAT64, INT64, is_number, is_real, result_type
from ._errors import ShapeError
from ._shaping import atleast_2d, broadcast_to, squeeze

if TYPE_CHECKING:
    from ._array import ndarray


def _quantiles(x: ArrayLike, q: ArrayLike, whole: int, axis: Axes, method: str, keepdims: bool,
               skips_nan: bool) -> ndarray:
    check_choice("quantile", "method", method, "linear")
    shares = np.true_divide(asnumpy(q), whole, dtype=np.float64)
    cells = array_of(x)
    if cells.size == 0:  # Such as a group without members. Its mean is NaN too.
        nothing = cells.mean(axis, keepdims=keepdims)
        return broadcast_to(nothing, shares.shape + nothing.shape).copy()[()]
    found = _core.quantiles(cells, shares.ravel().tolist(), axes_in(axis), bool(keepdims),
                            skips_nan)
    return _core.reshape(found, shares.shape + found.shape[1:])[()]


def quantile(x: ArrayLike, /, q: ArrayLike, axis: Axes = None, *, method: str = "linear",
             keepdims: bool = False) -> ndarray:
    """The values below which the shares `q` of the cells lie. The axes of `q` come first."""
    return _quantiles(x, q, 1, axis, method, keepdims, False)


def percentile(x: ArrayLike, /, q: ArrayLike, axis: Axes = None, *, method: str = "linear",
               keepdims: bool = False) -> ndarray:
    """`quantile`, with shares from 0 to 100."""
    return _quantiles(x, q, 100, axis, method, keepdims, False)


def median(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> ndarray:
    """The middle cell, or the mean of the two."""
    return _quantiles(x, 1, 2, axis, "linear", keepdims, False)


def nanquantile(x: ArrayLike, /, q: ArrayLike, axis: Axes = None, *, method: str = "linear",
                keepdims: bool = False) -> ndarray:
    """`quantile` of the cells that are not NaN."""
    return _quantiles(x, q, 1, axis, method, keepdims, True)


def nanpercentile(x: ArrayLike, /, q: ArrayLike, axis: Axes = None, *, method: str = "linear",
                  keepdims: bool = False) -> ndarray:
    """`percentile` of the cells that are not NaN."""
    return _quantiles(x, q, 100, axis, method, keepdims, True)


def nanmedian(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> ndarray:
    """`median` of the cells that are not NaN."""
    return _quantiles(x, 1, 2, axis, "linear", keepdims, True)


def average(x: ArrayLike, /, axis: Axes = None, weights: ArrayLike = None, *,
            keepdims: bool = False) -> ndarray:
    """The weighted mean. The weights have the shape of `x`, or are a vector along the axis."""
    if weights is None:
        return array_of(x).mean(axis, keepdims=keepdims)
    cells, each = arrays_of((x, weights))
    if each.shape != cells.shape:
        along = checked_axis("average", axis, cells.ndim) if isinstance(axis, int) else None
        if along is None or each.shape != (cells.shape[along],):
            raise ShapeError(f"average: weights of the shape {each.shape} do not fit "
                             f"{cells.shape} with the axis {axis}")
        each = each[(..., *[None] * (cells.ndim - 1 - along))]
    each = each.astype(result_type(cells, each) if is_real(cells.dtype) else FLOAT64)
    total = broadcast_to(each, cells.shape).sum(axis, keepdims=keepdims)
    return (cells * each).sum(axis, keepdims=keepdims) / total


def _observations(m: ArrayLike, y: ArrayLike, rowvar: bool) -> ndarray:
    """With a column for each variable."""
    tables = [(atleast_2d(part).T if rowvar or part.ndim < 2 else part).astype(FLOAT64)
              for part in arrays_of((m,) if y is None else (m, y))]
    return _core.concat(tables, 1)


def cov(m: ArrayLike, /, y: ArrayLike = None, rowvar: bool = True, bias: bool = False,
        ddof: int | None = None) -> ndarray:
    """The covariances of the rows, or with `rowvar=False` of the columns."""
    return squeeze(_core.cov(_observations(m, y, rowvar), int(not bias) if ddof is None else ddof))


def corrcoef(x: ArrayLike, /, y: ArrayLike = None, rowvar: bool = True) -> ndarray:
    """Pearson's correlations of the rows, or with `rowvar=False` of the columns."""
    return squeeze(_core.corrcoef(_observations(x, y, rowvar)))[()]


def sum_by_group(x: ArrayLike, groups: ArrayLike, count: int) -> ndarray:
    """For each group from 0 up to `count`, the sum of the entries of `x`'s first axis in it."""
    cells, labels = arrays_of((x, groups))
    if is_real(labels.dtype) or cells.ndim == 0 or labels.shape != cells.shape[:1]:
        raise ShapeError(f"sum_by_group: the shape {cells.shape} needs a vector of as many "
                         f"integers as it has rows, not {labels.shape} {labels.dtype}")
    own = cells.dtype if is_real(cells.dtype) else INT64
    rows = _core.reshape(_core.cast(cells, own), (len(cells), int(np.prod(cells.shape[1:]))))
    sums = _core.sum_by_group(rows, _core.cast(labels, INT64)[:, None], operator.index(count))
    return _core.reshape(sums, (len(sums), *cells.shape[1:]))


def sums_at(x: ndarray, key: Any, values: ArrayLike) -> ndarray:
    """For each cell of `x`, the sum of the values that `x[key] = values` would assign to it."""
    terms = arrays_of((x, values))[1]
    if is_real(x.dtype):
        terms = terms.astype(result_type(x, values if is_number(values) else terms))
    parts = [part if part is None or isinstance(part, (slice, EllipsisType))
             else arrays_of((x, part))[1] for part in (key if isinstance(key, tuple) else (key,))]
    names_rows = all(is_array(part) and part.dtype.kind in "iu" for part in parts)
    named = x.shape[:len(parts)] if names_rows else x.shape
    rest, count = x.shape[len(named):], math.prod(named)
    groups = _core.reshape(arange(count, device=x.device), named)[key]
    rows = _core.reshape(broadcast_to(terms, groups.shape + rest), (groups.size, *rest))
    sums = _core.reshape(sum_by_group(rows, groups.ravel(), count), x.shape)
    return sums if is_real(terms.dtype) else sums.astype(x.dtype)


def bincount(x: ArrayLike, /, weights: ArrayLike = None, minlength: int = 0) -> ndarray:
    """How often each whole number from 0 up occurs, or the sum of its weights. It waits."""
    labels = array_of(x)
    terms = ones_like(labels, INT64) if weights is None else asarray(weights, FLOAT64,
                                                                     device=labels.device)
    return sum_by_group(terms, labels, max(int(labels.max()) + 1 if labels.size else 0, minlength))


def histogram(x: ArrayLike, /, bins: Any = 10, range: tuple[float, float] | None = None,
              density: bool | None = None, weights: ArrayLike = None) -> tuple[ndarray, ndarray]:
    """The count of cells in each bin, and the edges. `bins` is those edges, or their number."""
    cells = array_of(x)
    if isinstance(bins, str):
        raise ValueError(f"histogram: spillway has no rule {bins!r}; pass a number or the edges")
    if is_count(bins):
        bins = operator.index(bins)
        if range is None:
            range = (float(cells.min()), float(cells.max())) if cells.size else (0, 1)
        low, high = map(float, range)
        if bins < 1 or not (np.isfinite([low, high]).all() and low <= high):
            raise ValueError(f"histogram: there are no {bins} bins from {low} to {high}")
        margin = 0.5 if low == high else 0
        edges = linspace(low - margin, high + margin, bins + 1, device=cells.device,
                         dtype=cells.dtype if is_real(cells.dtype) else FLOAT64)
    else:
        edges = arrays_of((cells, bins))[1]
    rows = _core.reshape(cells, (-1, cells.shape[-1] if cells.size and cells.ndim > 1 else 1))
    counts = _core.histogram(rows.astype(FLOAT64), edges.astype(FLOAT64)[:, None])[:, 0]
    if weights is not None:
        counts = _weights_in_bins(*arrays_of((cells, weights, edges)))
    return (counts / (edges[1:] - edges[:-1]) / counts.sum() if density else counts), edges


def _weights_in_bins(cells: ndarray, weights: ndarray, edges: ndarray) -> ndarray:
    if weights.shape != cells.shape:
        raise ShapeError(f"histogram: weights of {weights.shape} do not fit {cells.shape}")
    places = _core.searchsorted(edges, cells, True) - (cells == edges[-1])
    sums = sum_by_group(weights.ravel(), places.ravel(), len(edges) + 1)
    return sums[1:-1].astype(weights.dtype)
