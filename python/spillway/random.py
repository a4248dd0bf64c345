"""Seeded draws, spelt as in `numpy.random`.

They are made on the devices and fuse with what reads them. A seed gives the same cells on any
number of devices and ranks, though not those that NumPy gives.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core, _loops, _ranks
from ._arguments import ArrayLike, ShapeLike, check_choice, checked_axis, integers_in
from ._conversion import is_array, on_runtime
from ._dtypes import FLOAT32, FLOAT64, INT64, as_dtype, iinfo, is_number
from ._errors import ConflictError
from ._runtime import Runtime, handle_of

if TYPE_CHECKING:
    from ._array import ndarray

__all__ = ["Generator", "choice", "default_rng", "normal", "permutation", "rand", "randint",
           "randn", "random", "seed", "shuffle", "standard_normal", "uniform"]

Size = ShapeLike | None


class Generator:
    """A sequence of draws that follows from a seed.

    Its draws depend on their order, so iterations of a `parfor` each need their own: see `spawn`.
    """

    def __init__(self, seed: Any = None, *, device: Runtime | None = None) -> None:
        self._device = device
        self._user = _loops.current_iteration()
        if seed is None:
            seed = np.random.SeedSequence().entropy
            if self._user is None:
                seed = _ranks.from_every_rank(handle_of(device), seed)[0]
        self._seeds = np.random.default_rng(seed)

    def spawn(self, n_children: int) -> list[Generator]:
        """Independent generators, such as one for each iteration of a loop."""
        return [Generator(child, device=self._device) for child in self._seeds.spawn(n_children)]

    def _next_seed(self) -> int:
        if (iteration := _loops.current_iteration()) is not None:
            if self._user is not None and self._user[0] is iteration[0] and self._user != iteration:
                raise ConflictError("parfor: two iterations draw from one generator, so the draws "
                                    "would depend on timing; use default_rng([seed, i]) or spawn")
            self._user = iteration
        return int(self._seeds.bit_generator.random_raw())

    def _draw(self, draw: Callable[..., ndarray], size: Size, *settings: Any,
              parameters: tuple[ArrayLike, ...] = ()) -> ndarray:
        """`draw` gets the settings, and then the parameters as matrices."""
        runtime = handle_of(self._device)
        arrays = [on_runtime(runtime, each, FLOAT64) for each in parameters]
        shape = _shape_for(size, *arrays)
        cols = shape[-1] if len(shape) > 1 else 1
        sides = (math.prod(shape[:-1] if len(shape) > 1 else shape), cols)
        matrices = [_core.reshape(each, (1, 1)) if each.ndim == 0 else
                    _core.reshape(_core.broadcast(each, shape), sides) for each in arrays]
        cells = draw(runtime, *sides, self._next_seed(), *settings, *matrices)
        return _core.reshape(cells, shape)[()]

    def random(self, size: Size = None, dtype: Any = FLOAT64) -> ndarray:
        """Uniform from 0 up to 1."""
        check_choice("random", "dtype", as_dtype(dtype), FLOAT32, FLOAT64)
        return self._draw(_core.uniform, size, as_dtype(dtype))

    def standard_normal(self, size: Size = None, dtype: Any = FLOAT64) -> ndarray:
        """Normal, with a mean of 0 and a variance of 1."""
        check_choice("standard_normal", "dtype", as_dtype(dtype), FLOAT32, FLOAT64)
        return self._draw(_core.normal, size, as_dtype(dtype))

    def uniform(self, low: ArrayLike = 0.0, high: ArrayLike = 1.0, size: Size = None) -> ndarray:
        """Uniform from `low` up to `high`."""
        shares = self.random(_shape_for(size, low, high))
        return shares * (on_runtime(_core.runtime_of(shares), high, FLOAT64) - low) + low

    def normal(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Size = None) -> ndarray:
        """Normal, with a mean and a standard deviation."""
        _check_within("scale", scale, 0, math.inf)
        return self.standard_normal(_shape_for(size, loc, scale)) * scale + loc

    def lognormal(self, mean: ArrayLike = 0.0, sigma: ArrayLike = 1.0,
                  size: Size = None) -> ndarray:
        """The exponential of a normal draw."""
        return _core.exp(self.normal(mean, sigma, size))

    def exponential(self, scale: ArrayLike = 1.0, size: Size = None) -> ndarray:
        """Exponential, with the mean `scale`."""
        _check_within("scale", scale, 0, math.inf)
        return -_core.log1p(-self.random(_shape_for(size, scale))) * scale

    def gamma(self, shape: ArrayLike, scale: ArrayLike = 1.0, size: Size = None) -> ndarray:
        """Gamma, with the mean `shape * scale`."""
        _check_within("shape", shape, 0, math.inf)
        _check_within("scale", scale, 0, math.inf)
        return self._draw(_core.gamma, _shape_for(size, shape, scale), parameters=(shape,)) * scale

    def poisson(self, lam: ArrayLike = 1.0, size: Size = None) -> ndarray:
        """Counts with the mean `lam`."""
        _check_within("lam", lam, 0, 2.0 ** 62)
        return _core.cast(self._draw(_core.poisson, size, parameters=(lam,)), INT64)[()]

    def binomial(self, n: ArrayLike, p: ArrayLike, size: Size = None) -> ndarray:
        """The successes in `n` trials, each with the chance `p`."""
        _check_within("n", n, 0, 2.0 ** 53)
        _check_within("p", p, 0, 1)
        return _core.cast(self._draw(_core.binomial, size, parameters=(n, p)), INT64)[()]

    def integers(self, low: int, high: int | None = None, size: Size = None, dtype: Any = INT64,
                 endpoint: bool = False) -> ndarray:
        """Whole numbers from `low` up to `high`, or from 0 up to `low`."""
        first, end = map(operator.index, (0, low) if high is None else (low, high))
        own, end = as_dtype(dtype), end + bool(endpoint)
        lowest, highest = (0, 1) if own.kind == "b" else (iinfo(own).min, iinfo(own).max)
        if not lowest <= first < end <= min(highest + 1, 2 ** 63 - 1):
            raise ValueError(f"integers: spillway draws no {own} from {first} up to {end}")
        return _core.cast(self._draw(_core.integers, size, first, end), own)[()]

    def permutation(self, x: ArrayLike, axis: int = 0) -> ndarray:
        """An array in a random order along an axis, or for a number its `arange`."""
        runtime = handle_of(self._device)
        if isinstance(x, (int, np.integer)):
            return _core.reshape(_core.permutation(runtime, int(x), self._next_seed()), [-1])
        cells = on_runtime(runtime, x)
        extent = cells.shape[checked_axis("permutation", axis, cells.ndim)]
        return cells.take(self.permutation(extent), axis)

    def shuffle(self, x: ndarray, axis: int = 0) -> None:
        """Puts an array into a random order along an axis, in place."""
        x[...] = self.permutation(x, axis)

    def choice(self, a: ArrayLike, size: Size = None, replace: bool = True,
               p: ArrayLike = None) -> ndarray:
        """Entries of an array's first axis, or numbers below `a`, with chances in proportion to p."""
        runtime = handle_of(self._device)
        cells = None if isinstance(a, (int, np.integer)) else on_runtime(runtime, a)
        count, shape = int(a) if cells is None else len(cells), _shape_for(size)
        wanted = math.prod(shape)
        if not replace and wanted > count:
            raise ValueError(f"choice: {wanted} cannot be chosen from {count} without replacement")
        if p is None:
            positions = self.integers(count, None, wanted) if replace else (
                self.permutation(count)[:wanted])
        else:
            weights = on_runtime(runtime, p, FLOAT64)
            if weights.shape != (count,):
                raise ValueError(f"choice: p has the shape {weights.shape}, not ({count},)")
            positions = _core.choice(runtime, wanted, self._next_seed(), weights[:, None],
                                     bool(replace))
        positions = _core.reshape(positions, shape)[()]
        return positions if cells is None else cells[positions]


def _shape_for(size: Size, *parameters: ArrayLike) -> list[int]:
    shapes = [each.shape if is_array(each) else np.shape(each) for each in parameters]
    if size is None:
        return _core.broadcast_shapes(shapes)
    shape = integers_in(size)
    if _core.broadcast_shapes([shape, *shapes]) != shape:
        raise ValueError(f"parameters of the shapes {shapes} do not fit the size {size}")
    return shape


def _check_within(name: str, value: ArrayLike, low: float, high: float) -> None:
    cells = value if is_array(value) or is_number(value) else np.asarray(value)
    within = (cells >= low) & (cells <= high)
    if not (within if isinstance(within, bool) else within.all()):
        raise ValueError(f"{name} must be from {low} to {high}")


def default_rng(seed: Any = None, *, device: Runtime | None = None) -> Generator:
    """A `Generator`. The seed is anything that NumPy's takes; without one, the ranks agree on one."""
    return seed if isinstance(seed, Generator) else Generator(seed, device=device)


_shared: Generator | None = None


def seed(seed: Any = None) -> None:
    """Starts again the generator that this module's functions share."""
    global _shared
    _shared = Generator(seed)


def _generator() -> Generator:
    global _shared
    if _loops.current_iteration() is not None:
        raise ConflictError("parfor: draws from the shared generator would depend on "
                            "timing; use spillway.random.default_rng([seed, i])")
    _shared = _shared or Generator()
    return _shared


def rand(*shape: int) -> ndarray:
    """Uniform from 0 up to 1."""
    return _generator().random(shape)


def randn(*shape: int) -> ndarray:
    """Standard normal."""
    return _generator().standard_normal(shape)


def random(size: Size = None) -> ndarray:
    """As `Generator.random`."""
    return _generator().random(size)


def standard_normal(size: Size = None) -> ndarray:
    """As `Generator.standard_normal`."""
    return _generator().standard_normal(size)


def uniform(low: ArrayLike = 0.0, high: ArrayLike = 1.0, size: Size = None) -> ndarray:
    """As `Generator.uniform`."""
    return _generator().uniform(low, high, size)


def normal(loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Size = None) -> ndarray:
    """As `Generator.normal`."""
    return _generator().normal(loc, scale, size)


def randint(low: int, high: int | None = None, size: Size = None, dtype: Any = INT64) -> ndarray:
    """As `Generator.integers`."""
    return _generator().integers(low, high, size, dtype)


def permutation(x: ArrayLike) -> ndarray:
    """As `Generator.permutation`."""
    return _generator().permutation(x)


def shuffle(x: ndarray) -> None:
    """As `Generator.shuffle`."""
    _generator().shuffle(x)


def choice(a: ArrayLike, size: Size = None, replace: bool = True, p: ArrayLike = None) -> ndarray:
    """As `Generator.choice`."""
    return _generator().choice(a, size, replace, p)
