"""Seeded draws, spelt as in `numpy.random`.

They are made on the devices and fuse with what reads them. A seed gives the same cells on any
number of devices and ranks, though not those that NumPy gives.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

import numpy as np

from . import _core, _loops, _ranks
from ._arguments import ArrayLike, ShapeLike, check_choice, checked_axis, integers_in, is_count
from ._conversion import check_target, is_array, on_runtime
from ._dtypes import FLOAT32, FLOAT64, INT64, as_dtype, iinfo, is_number
from ._elementwise import add, multiply
from ._errors import ConflictError
from ._runtime import Runtime, handle_of

if TYPE_CHECKING:
    from ._array import ndarray

__all__ = ["Generator", "beta", "binomial", "choice", "default_rng", "exponential", "gamma",
           "lognormal", "multivariate_normal", "normal", "permutation", "poisson", "rand",
           "randint", "randn", "random", "seed", "shuffle", "standard_normal", "uniform"]

Size = ShapeLike | None
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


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
        span = on_runtime(_core.runtime_of(shares), high, FLOAT64) - low
        return add(multiply(shares, span), low)

    def normal(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Size = None) -> ndarray:
        """Normal, with a mean and a standard deviation."""
        _check_within("scale", scale, 0, math.inf)
        return add(multiply(self.standard_normal(_shape_for(size, loc, scale)), scale), loc)

    def lognormal(self, mean: ArrayLike = 0.0, sigma: ArrayLike = 1.0,
                  size: Size = None) -> ndarray:
        """The exponential of a normal draw."""
        return _core.exp(self.normal(mean, sigma, size))

    def exponential(self, scale: ArrayLike = 1.0, size: Size = None) -> ndarray:
        """Exponential, with the mean `scale`."""
        _check_within("scale", scale, 0, math.inf)
        return multiply(-_core.log1p(-self.random(_shape_for(size, scale))), scale)

    def gamma(self, shape: ArrayLike, scale: ArrayLike = 1.0, size: Size = None) -> ndarray:
        """Gamma, with the mean `shape * scale`."""
        _check_within("shape", shape, 0, math.inf)
        _check_within("scale", scale, 0, math.inf)
        draws = self._draw(_core.gamma, _shape_for(size, shape, scale), parameters=(shape,))
        return multiply(draws, scale)

    def beta(self, a: ArrayLike, b: ArrayLike, size: Size = None) -> ndarray:
        """Beta, with the mean `a / (a + b)`."""
        shape = _shape_for(size, a, b)
        return _core.sigmoid(self._log_gamma("a", a, shape) - self._log_gamma("b", b, shape))

    def _log_gamma(self, name: str, k: ArrayLike, shape: list[int]) -> ndarray:
        """For a small `k`, the draw itself would often round to zero."""
        _check_within(name, k, math.ulp(0), math.inf)
        own = on_runtime(handle_of(self._device), k, FLOAT64)
        return _core.log(self.gamma(own + 1, 1.0, shape)) - self.exponential(1.0, shape) / own

    def multivariate_normal(self, mean: ArrayLike, cov: ArrayLike, size: Size = None) -> ndarray:
        """Normal vectors along a last axis. It waits to check the covariances."""
        runtime = handle_of(self._device)
        centre, spread = on_runtime(runtime, mean, FLOAT64), on_runtime(runtime, cov, FLOAT64)
        if centre.ndim != 1 or spread.shape != centre.shape * 2:
            raise ValueError(f"multivariate_normal: the shapes {centre.shape} and {spread.shape} "
                             "are not those of a mean and its covariances")
        values, vectors = _core.eigh(spread)
        slack = 1e-6 * values.max()
        if values.min() < -slack or abs(spread - spread.T).max() > slack:
            raise ValueError("multivariate_normal: cov is not symmetric and positive semidefinite")
        draws = self.standard_normal([*_shape_for(size), len(centre)])
        return draws @ (vectors * _core.sqrt(values.clip(0))).T + centre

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
        if is_count(x):
            return _core.reshape(_core.permutation(runtime, int(x), self._next_seed()), [-1])
        cells = on_runtime(runtime, x)
        extent = cells.shape[checked_axis("permutation", axis, cells.ndim)]
        return cells.take(self.permutation(extent), axis)

    def shuffle(self, x: ndarray, axis: int = 0) -> None:
        """Puts an array into a random order along an axis, in place."""
        check_target(x)
        x[...] = self.permutation(x, axis)

    def choice(self, a: ArrayLike, size: Size = None, replace: bool = True,
               p: ArrayLike = None) -> ndarray:
        """Entries of an array's first axis, or numbers below `a`, in proportion to `p`."""
        runtime = handle_of(self._device)
        cells = None if is_count(a) else on_runtime(runtime, a)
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
        positions = _core.reshape(positions, shape)
        return positions[()] if cells is None else cells[positions]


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
    """A `Generator`. It takes the seeds that NumPy's does; with none, the ranks agree on one."""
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


def _on_shared(method: Callable[Concatenate[Generator, Arguments], Result]
               ) -> Callable[Arguments, Result]:
    def draw(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return method(_generator(), *args, **kwargs)
    draw.__name__ = draw.__qualname__ = method.__name__
    draw.__doc__ = method.__doc__
    return draw


beta = _on_shared(Generator.beta)
binomial = _on_shared(Generator.binomial)
choice = _on_shared(Generator.choice)
exponential = _on_shared(Generator.exponential)
gamma = _on_shared(Generator.gamma)
lognormal = _on_shared(Generator.lognormal)
multivariate_normal = _on_shared(Generator.multivariate_normal)
normal = _on_shared(Generator.normal)
permutation = _on_shared(Generator.permutation)
poisson = _on_shared(Generator.poisson)
randint = _on_shared(Generator.integers)
random = _on_shared(Generator.random)
shuffle = _on_shared(Generator.shuffle)
standard_normal = _on_shared(Generator.standard_normal)
uniform = _on_shared(Generator.uniform)
