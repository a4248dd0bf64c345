"""Functions of cells, with NumPy's broadcasting and promotion."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from . import _core, _reductions, _statistics
from ._arguments import ArrayLike, Axes
from ._conversion import array_of, arrays_of, asarray, check_target, operands_of, stored
from ._dtypes import BOOL, as_dtype, finfo, is_number, is_real, result_type

if TYPE_CHECKING:
    from ._array import ndarray


class ufunc:
    """A function of cells. Like NumPy's, it takes `out`, `where` and `dtype`."""

    __module__ = "spillway"

    def __init__(self, name: str, function: Callable[..., ndarray], doc: str) -> None:
        self.__name__ = name
        self.__doc__ = doc
        self._function = function

    def _with_options(self, operands: Any, out: Any, where: ArrayLike, dtype: Any) -> ndarray:
        result = self._function(*operands)
        if dtype is not None and not (result.dtype == as_dtype(dtype) == BOOL):
            result = self._function(*(asarray(operand, dtype) for operand in arrays_of(operands)))
        if where is not True:
            kept = out[0] if isinstance(out, tuple) else out
            result = _core.where(arrays_of((result, where))[1], result,
                                 False if kept is None else kept)
        return stored(result, out, broadcasts=True)

    def __repr__(self) -> str:
        return f"<spillway.ufunc {self.__name__}>"


class Unary(ufunc):
    def __call__(self, x: ArrayLike, /, out: Any = None, *, where: ArrayLike = True,
                 dtype: Any = None) -> ndarray:
        if out is None and where is True and dtype is None:
            return self._function(array_of(x))
        return self._with_options([array_of(x)], out, where, dtype)


class Binary(ufunc):
    def __init__(self, name: str, function: Callable[..., ndarray], doc: str,
                 reduce: Callable[..., ndarray] | None = None,
                 accumulate: Callable[..., ndarray] | None = None) -> None:
        super().__init__(name, function, doc)
        self._reduce, self._accumulate = reduce, accumulate

    def __call__(self, x1: ArrayLike, x2: ArrayLike, /, out: Any = None, *,
                 where: ArrayLike = True, dtype: Any = None) -> ndarray:
        return self._with_options(operands_of(x1, x2), out, where, dtype)

    def outer(self, x1: ArrayLike, x2: ArrayLike, /) -> ndarray:
        """Of each cell of `x1` with each of `x2`."""
        first, second = arrays_of((x1, x2))
        return self(first[(..., *[None] * second.ndim)], second)

    def reduce(self, x: ArrayLike, /, axis: Axes = 0, **options: Any) -> ndarray:
        """Of all the cells along some axes."""
        return self._method("reduce", self._reduce)(x, axis, **options)

    def accumulate(self, x: ArrayLike, /, axis: int = 0, **options: Any) -> ndarray:
        """Of each cell with those before it."""
        return self._method("accumulate", self._accumulate)(x, axis, **options)

    def at(self, x: ndarray, indices: Any, values: ArrayLike, /) -> None:
        """In place, once for each time that a position is named. Only `add` and `subtract` can."""
        if self not in (add, subtract):
            raise TypeError(f"spillway has no {self.__name__}.at")
        check_target(x)
        self(x, _statistics.sums_at(x, indices, values), out=x)

    def _method(self, name: str, found: Callable[..., ndarray] | None) -> Callable[..., ndarray]:
        if found is None:
            raise TypeError(f"spillway has no {self.__name__}.{name}")
        return found


def _passing_nan(function: Callable[..., ndarray]) -> Callable[..., ndarray]:
    def choose(a: Any, b: Any) -> ndarray:
        first, second = (_core.where(asarray(x != x, device=_device_of(a, b)), y, x)
                         for x, y in ((a, b), (b, a)))
        return function(first, second).astype(result_type(a, b), copy=False)
    return choose


def _as_real(x: ndarray) -> ndarray:
    return x if is_real(x.dtype) else x.astype(result_type(x, "float16"))


def _device_of(a: Any, b: Any) -> Any:
    return (b if is_number(a) else a).device


abs = Unary("abs", _core.abs, "The size.")
acos = Unary("acos", _core.acos, "The inverse cosine.")
acosh = Unary("acosh", _core.acosh, "The inverse hyperbolic cosine.")
asin = Unary("asin", _core.asin, "The inverse sine.")
asinh = Unary("asinh", _core.asinh, "The inverse hyperbolic sine.")
atan = Unary("atan", _core.atan, "The inverse tangent.")
atanh = Unary("atanh", _core.atanh, "The inverse hyperbolic tangent.")
ceil = Unary("ceil", _core.ceil, "The nearest whole number that is not lower.")
cos = Unary("cos", _core.cos, "The cosine.")
cosh = Unary("cosh", _core.cosh, "The hyperbolic cosine.")
erf = Unary("erf", _core.erf, "The error function.")
erfc = Unary("erfc", _core.erfc, "One less the error function.")
exp = Unary("exp", _core.exp, "The exponential.")
expm1 = Unary("expm1", _core.expm1, "The exponential less 1, also near 0.")
floor = Unary("floor", _core.floor, "The nearest whole number that is not higher.")
invert = Unary("invert", _core.invert, "Every bit turned over.")
isfinite = Unary("isfinite", _core.isfinite, "Whether it is neither infinite nor NaN.")
isinf = Unary("isinf", _core.isinf, "Whether it is infinite.")
isnan = Unary("isnan", _core.isnan, "Whether it is NaN.")
lgamma = Unary("lgamma", _core.lgamma, "The logarithm of the gamma function's size.")
log = Unary("log", _core.log, "The natural logarithm.")
log10 = Unary("log10", _core.log10, "The logarithm to base 10.")
log1p = Unary("log1p", _core.log1p, "The logarithm of 1 more, also near 0.")
log2 = Unary("log2", _core.log2, "The logarithm to base 2.")
logical_not = Unary("logical_not", _core.logical_not, "Whether it is zero.")
negative = Unary("negative", _core.negative, "With the other sign.")
positive = Unary("positive", _core.positive, "A copy.")
reciprocal = Unary("reciprocal", _core.reciprocal, "1 divided by it, as a real number.")
rint = Unary("rint", lambda x: _core.rint(_as_real(x)), "The nearest whole number; halves to even.")
sigmoid = Unary("sigmoid", _core.sigmoid, "The logistic function.")
sign = Unary("sign", _core.sign, "-1, 0 or 1.")
signbit = Unary("signbit", _core.signbit, "Whether its sign is a minus, as that of -0.0 is.")
sin = Unary("sin", _core.sin, "The sine.")
sinh = Unary("sinh", _core.sinh, "The hyperbolic sine.")
sqrt = Unary("sqrt", _core.sqrt, "The square root.")
square = Unary("square", _core.square, "Times itself.")
tan = Unary("tan", _core.tan, "The tangent.")
tanh = Unary("tanh", _core.tanh, "The hyperbolic tangent.")
trunc = Unary("trunc", _core.trunc, "Without its fraction.")
exp2 = Unary("exp2", lambda x: 2.0 ** _as_real(x), "2 to that power.")
deg2rad = Unary("deg2rad", lambda x: _as_real(x) * (math.pi / 180), "Degrees as radians.")
rad2deg = Unary("rad2deg", lambda x: _as_real(x) * (180 / math.pi), "Radians as degrees.")
fabs = Unary("fabs", lambda x: _core.abs(_as_real(x)), "The size, as a real number.")
isposinf = Unary("isposinf", lambda x: x == math.inf, "Whether it is infinite and positive.")
isneginf = Unary("isneginf", lambda x: x == -math.inf, "Whether it is infinite and negative.")

add = Binary("add", _core.add, "The sum.", _reductions.sum, _reductions.cumsum)
atan2 = Binary("atan2", _core.atan2, "The angle of the point (x2, x1).")
bitwise_and = Binary("bitwise_and", _core.bitwise_and, "The bits that both have.")
bitwise_or = Binary("bitwise_or", _core.bitwise_or, "The bits that either has.")
bitwise_xor = Binary("bitwise_xor", _core.bitwise_xor, "The bits that just one has.")
copysign = Binary("copysign", _core.copysign, "The size of x1 with the sign of x2.")
divide = Binary("divide", _core.divide, "The quotient, as a real number.")
equal = Binary("equal", _core.equal, "Whether they are equal.")
floor_divide = Binary("floor_divide", _core.floor_divide, "The quotient, rounded down.")
greater = Binary("greater", _core.greater, "Whether x1 > x2.")
greater_equal = Binary("greater_equal", _core.greater_equal, "Whether x1 >= x2.")
hypot = Binary("hypot", _core.hypot, "The length of (x1, x2).")
left_shift = Binary("left_shift", _core.left_shift, "The bits of x1, moved up.")
less = Binary("less", _core.less, "Whether x1 < x2.")
less_equal = Binary("less_equal", _core.less_equal, "Whether x1 <= x2.")
logaddexp = Binary("logaddexp", _core.logaddexp, "log(exp(x1) + exp(x2)).", _reductions.logsumexp)
logical_and = Binary("logical_and", _core.logical_and, "Whether neither is zero.", _reductions.all)
logical_or = Binary("logical_or", _core.logical_or, "Whether either is not zero.", _reductions.any)
logical_xor = Binary("logical_xor", _core.logical_xor, "Whether just one is zero.")
maximum = Binary("maximum", _core.maximum, "The higher, or NaN if either is.",
                 _reductions.max, _reductions.cummax)
minimum = Binary("minimum", _core.minimum, "The lower, or NaN if either is.",
                 _reductions.min, _reductions.cummin)
multiply = Binary("multiply", _core.multiply, "The product.", _reductions.prod, _reductions.cumprod)
nextafter = Binary("nextafter", _core.nextafter, "The neighbour of x1 on the side of x2.")
not_equal = Binary("not_equal", _core.not_equal, "Whether they differ.")
pow = Binary("pow", _core.pow, "x1 to the power of x2.")
remainder = Binary("remainder", _core.remainder, "What floor_divide leaves, with the sign of x2.")
right_shift = Binary("right_shift", _core.right_shift, "The bits of x1, moved down.")
subtract = Binary("subtract", _core.subtract, "The difference.")
fmax = Binary("fmax", _passing_nan(_core.maximum), "The higher of those that are not NaN.",
              _reductions.nanmax)
fmin = Binary("fmin", _passing_nan(_core.minimum), "The lower of those that are not NaN.",
              _reductions.nanmin)

absolute = abs
arccos, arcsin, arctan, arctan2 = acos, asin, atan, atan2
arccosh, arcsinh, arctanh = acosh, asinh, atanh
bitwise_invert = bitwise_not = invert
bitwise_left_shift, bitwise_right_shift = left_shift, right_shift
conj = conjugate = Unary("conj", lambda x: x.copy()[()], "A copy: no number here is complex.")
expit, gammaln = sigmoid, lgamma
mod, power, true_divide = remainder, pow, divide
radians, degrees = deg2rad, rad2deg


def round(x: ArrayLike, /, decimals: int = 0) -> ndarray:
    """To so many decimal places. Halves go to the even neighbour."""
    cells = array_of(x)
    if decimals == 0 or (decimals > 0 and not is_real(cells.dtype)):
        return _core.rint(cells)
    scale: float = 10.0 ** math.fabs(decimals)
    if decimals > 0:
        return _core.rint(cells * scale) / scale
    return (_core.rint(cells / scale) * scale).astype(cells.dtype, copy=False)


around = round


def clip(x: ArrayLike, /, min: ArrayLike = None, max: ArrayLike = None, *,
         a_min: ArrayLike = None, a_max: ArrayLike = None, out: Any = None) -> ndarray:
    """No lower than `min` and no higher than `max`. Either may be None."""
    cells = array_of(x)
    low, high = (bound if bound is None or is_number(bound) else arrays_of((cells, bound))[1]
                 for bound in (a_min if min is None else min, a_max if max is None else max))
    return stored(_core.clip(cells, low, high), out, broadcasts=True)


def real(x: ArrayLike, /) -> ndarray:
    """The array itself, since there are no complex numbers."""
    return array_of(x)


def imag(x: ArrayLike, /) -> ndarray:
    """Zeros, since there are no complex numbers."""
    cells = array_of(x)
    return _core.full(_core.runtime_of(cells), cells.shape, False, cells.dtype)


def nan_to_num(x: ArrayLike, /, copy: bool = True, nan: ArrayLike = 0.0, posinf: ArrayLike = None,
               neginf: ArrayLike = None) -> ndarray:
    """With numbers in place of NaN and the infinities; for those, by default the type's limits."""
    cells = array_of(x)
    result = cells.copy()
    if is_real(cells.dtype):
        highest = finfo(cells).max
        for found, instead in ((isposinf(cells), highest if posinf is None else posinf),
                               (isneginf(cells), -highest if neginf is None else neginf),
                               (isnan(cells), nan)):
            result = _core.where(found, asarray(instead, cells.dtype, device=cells.device), result)
    return result[()] if copy or cells._is_scalar else stored(result, cells)


def isclose(a: ArrayLike, b: ArrayLike, rtol: float = 1e-5, atol: float = 1e-8,
            equal_nan: bool = False) -> ndarray:
    """Whether each cell of `a` is within `atol + rtol * abs(b)` of that of `b`."""
    first, second = operands_of(a, b)
    second = second * 1.0
    size = math.fabs(second) if is_number(second) else _core.abs(second)
    near: ndarray = (_core.abs(first - second) <= atol + rtol * size) & (size < math.inf)
    near = near | (first == second)
    return logical_or(near, (first != first) & (second != second)) if equal_nan else near


def allclose(a: ArrayLike, b: ArrayLike, rtol: float = 1e-5, atol: float = 1e-8,
             equal_nan: bool = False) -> bool:
    """Whether `isclose` holds for all cells. It waits for them."""
    return bool(_reductions.all(isclose(a, b, rtol, atol, equal_nan)))


def array_equal(a: ArrayLike, b: ArrayLike, equal_nan: bool = False) -> bool:
    """Whether both have the same shape and the same cells. It waits for them."""
    first, second = arrays_of((a, b))
    if first.shape != second.shape:
        return False
    same = first == second
    return bool(_reductions.all(same | (isnan(first) & isnan(second)) if equal_nan else same))
