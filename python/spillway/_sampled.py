"""Functions that are known at samples: slopes, areas, values between them, and filters."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from . import _core
from ._arguments import ArrayLike, Axes, check_choice, checked_axes, checked_axis
from ._conversion import array_of, arrays_of, asarray
from ._creation import zeros_like
from ._dtypes import FLOAT32, FLOAT64, is_real, result_type
from ._errors import ShapeError
from ._indexing import where
from ._shaping import atleast_1d, moveaxis

if TYPE_CHECKING:
    from ._array import ndarray


def gradient(f: ArrayLike, /, *spacings: ArrayLike, axis: Axes = None, edge_order: int = 1) -> Any:
    """The slope along each axis. A spacing is the distance of the samples, or their coordinates."""
    check_choice("gradient", "edge_order", edge_order, 1)
    cells = array_of(f)
    cells = cells if is_real(cells.dtype) else cells.astype(FLOAT64)
    axes = checked_axes("gradient", axis, cells.ndim)
    steps = [asarray(each, FLOAT64, device=cells.device) for each in spacings or (1.0,)]
    if len(steps) == 1 and steps[0].ndim == 0:
        steps *= len(axes)
    if len(steps) != len(axes):
        raise TypeError(f"gradient: {len(steps)} spacings do not fit {len(axes)} axes")
    slopes = tuple(moveaxis(_slopes(moveaxis(cells, its, -1), step), -1, its).astype(cells.dtype)
                   for its, step in zip(axes, steps))
    return slopes[0] if len(slopes) == 1 else slopes


def _slopes(lines: ndarray, spacing: ndarray) -> ndarray:
    if lines.shape[-1] < 2 or spacing.shape not in ((), lines.shape[-1:]):
        raise ShapeError(f"gradient: there is none of {lines.shape[-1]} samples with a spacing of "
                         f"the shape {spacing.shape}")
    gaps = spacing[1:] - spacing[:-1] if spacing.ndim else spacing
    chords = (lines[..., 1:] - lines[..., :-1]) / gaps
    if spacing.ndim and not (gaps == gaps[0]).all():
        inner = (chords[..., :-1] * gaps[1:] + chords[..., 1:] * gaps[:-1]) / (gaps[1:] + gaps[:-1])
    else:
        inner = (lines[..., 2:] - lines[..., :-2]) / (2 * gaps.ravel()[0])
    return _core.concat([chords[..., :1], inner, chords[..., -1:]], -1)


def trapezoid(y: ArrayLike, /, x: ArrayLike = None, dx: ArrayLike = 1.0, axis: int = -1) -> ndarray:
    """The area under straight lines between the samples, which lie at `x` or are `dx` apart."""
    cells = array_of(y)
    lines = moveaxis(cells, checked_axis("trapezoid", axis, cells.ndim), -1)
    if x is not None:
        places = arrays_of((cells, x))[1]
        dx = _core.diff(places if places.ndim == 1 else moveaxis(places, axis, -1), -1, 1)
    areas: ndarray = (lines[..., 1:] + lines[..., :-1]) * dx / 2.0
    return areas.sum(-1)


def interp(x: ArrayLike, xp: ArrayLike, fp: ArrayLike, left: ArrayLike = None,
           right: ArrayLike = None) -> ndarray:
    """Straight lines between the values `fp` at the ascending `xp`. Beyond them it is constant."""
    at, places, values = (each.astype(FLOAT64) for each in arrays_of((x, xp, fp)))
    if places.ndim != 1 or places.shape != values.shape or not places.size:
        raise ShapeError(f"interp: {places.shape} and {values.shape} are not the shapes of samples")
    after = _core.searchsorted(places, at, True)
    low, high = asarray((after - 1).clip(0)), asarray(after.clip(None, len(places) - 1))
    start, first, last = places[low], values[low], values[high]
    line = (last - first) / (places[high] - start) * (at - start) + first
    line = where((at == start) | (first == last), first, line)
    line = where(at < places[0], values[0] if left is None else left, line)
    line = where(at > places[-1], values[-1] if right is None else right, line)
    return where(_core.isnan(at), math.nan, line)


def convolve(a: ArrayLike, v: ArrayLike, mode: str = "full") -> ndarray:
    """The convolution of two vectors. It is a sum of shifted copies, so one should be short."""
    check_choice("convolve", "mode", mode, "full", "same", "valid")
    short, long = sorted(map(atleast_1d, arrays_of((a, v))), key=len)
    if short.ndim != 1 or long.ndim != 1 or not short.size:
        raise ShapeError(f"convolve: {short.shape} and {long.shape} are not the shapes of signals")
    own, reach = result_type(short, long), len(short) - 1
    wide = result_type(own, FLOAT32) if is_real(own) else own
    skipped, added = {"full": (0, reach), "same": (reach // 2, 0), "valid": (reach, -reach)}[mode]
    cells, weights = long.astype(wide), short.astype(wide)
    total = zeros_like(cells, shape=len(cells) + added)
    for shift in range(len(weights)):
        # Only where the vectors overlap: a weight that is not finite must not meet any padding.
        first = max(shift - skipped, 0)
        end = min(shift - skipped + len(cells), len(total))
        total[first:end] += weights[shift] * cells[first + skipped - shift:end + skipped - shift]
    return total.astype(own)


def polyval(p: ArrayLike, x: ArrayLike) -> ndarray:
    """The polynomial with the coefficients `p`, of which the highest comes first."""
    coefficients, at = arrays_of((p, x))
    total = zeros_like(at)
    for coefficient in coefficients:
        total = total * at + coefficient
    return total
