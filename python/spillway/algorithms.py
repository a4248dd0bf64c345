"""Iterative solvers, clusters and neighbours, for dense and sparse operands of any size.

They work in float32 if the operands promote to that, and otherwise in float64. Each waits until its
result is known to be good, and raises a `NumericError` for NaN or if it does not converge.
Callbacks run on every rank, and an exception from one ends the run.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from . import _core
from ._arguments import ArrayLike
from ._conversion import is_array, on_runtime
from ._dtypes import FLOAT32, FLOAT64, DType, is_real, result_type
from ._errors import ArgumentError, ShapeError
from ._runtime import choice_of
from ._sparse_array import csr_array, matrix_of, operand_on, runtime_among

if TYPE_CHECKING:
    from ._array import ndarray

__all__ = ["CgResult", "EigshResult", "KmeansResult", "NearestResult", "Operator", "Progress",
           "SvdsResult", "cg", "eigsh", "kmeans", "nearest", "svds"]

Product = Callable[["ndarray"], ArrayLike]


class Operator(NamedTuple):
    """A matrix that is known by its products with arrays of two axes, of any width."""

    shape: tuple[int, int]
    matmat: Product
    rmatmat: Product | None = None  #: The product with its transpose, which `svds` needs.
    dtype: Any = FLOAT64


class Progress(NamedTuple):
    """How far a run has come. `nearest` counts queries, and its residual is the share left."""

    operation: str
    iterations: int
    residual: float
    tolerance: float


class SvdsResult(NamedTuple):
    U: ndarray
    S: ndarray
    Vh: ndarray


class EigshResult(NamedTuple):
    eigenvalues: ndarray
    eigenvectors: ndarray


class CgResult(NamedTuple):
    x: ndarray
    iterations: int
    residual: float  #: `|b - A x| / |b|`, of the worst column.


class KmeansResult(NamedTuple):
    centres: ndarray
    labels: ndarray
    inertia: float  #: The sum of the points' squared distances from their centres.


class NearestResult(NamedTuple):
    distances: ndarray
    positions: ndarray


Report = Callable[[Progress], object]


def _reporting(progress: Report | None) -> Callable[..., object] | None:
    return None if progress is None else lambda *fields: progress(Progress(*fields))


def _operands(*given: Any) -> tuple[_core.Runtime, DType, list[Any]]:
    """Their runtime and the type of the work. Operators, functions and None stay as they are."""
    runtime = runtime_among(given)
    operands: list[Any] = [its if its is None or callable(its) or isinstance(its, Operator)
                           else operand_on(runtime, its) for its in given]
    dtype = result_type(*[its.dtype for its in operands if hasattr(its, "dtype")] or [FLOAT64])
    return runtime, FLOAT32 if is_real(dtype) and dtype != FLOAT64 else FLOAT64, operands


def _matrix(name: str, x: Any, dtype: DType) -> _core.Matrix:
    if not (is_array(x) or isinstance(x, csr_array)):
        raise ArgumentError(f"{name} must be an array, not a {type(x).__name__}")
    if x.ndim != 2:
        raise ShapeError(f"{name} must have two axes, not the shape {x.shape}")
    return matrix_of(x, dtype)


def _checked(name: str, product: Callable[[ndarray], Any], rows: int) -> Product:
    def apply(x: ndarray) -> ndarray:
        given = product(x)
        if given is None:
            raise ArgumentError(f"{name} returned None")
        result = on_runtime(_core.runtime_of(x), given, x.dtype)
        if result.shape != (rows, x.shape[1]):
            raise ShapeError(f"{name} gave the shape {result.shape} for {x.shape}, and must give "
                             f"{rows, x.shape[1]}")
        return result
    return apply


def _linear_map(name: str, runtime: _core.Runtime, a: Any, dtype: DType) -> _core.LinearMap:
    if not isinstance(a, Operator):
        matrix = _matrix(f"{name}: a", a, dtype)
        return _core.LinearMap(runtime, dtype, *matrix.shape, matrix, None, None)
    rows, cols = a.shape
    if name != "svds" and rows != cols:
        raise ShapeError(f"{name}: the operator must be square, not of the shape {a.shape}")
    if name == "svds" and a.rmatmat is None:
        raise ArgumentError("svds: the operator needs rmatmat")
    return _core.LinearMap(runtime, dtype, rows, cols, None,
                           _checked(f"{name}: the operator", a.matmat, rows),
                           a.rmatmat and _checked(f"{name}: rmatmat", a.rmatmat, cols))


def svds(a: ArrayLike | Operator, k: int, /, *, centre: bool = False,
         tolerance: float | None = None, max_iterations: int | None = None, seed: int = 0,
         progress: Report | None = None) -> SvdsResult:
    """The k largest singular values, descending, and their vectors.

    `centre` takes each column's mean from its cells, without making them dense.
    """
    runtime, dtype, (own,) = _operands(a)
    u, s, vh = _core.svds(_linear_map("svds", runtime, own, dtype), k, centre, tolerance,
                          max_iterations, seed, _reporting(progress))
    return SvdsResult(u, s.ravel(), vh)


def eigsh(a: ArrayLike | Operator, k: int, /, *, smallest: bool = False,
          tolerance: float | None = None, max_iterations: int | None = None, seed: int = 0,
          progress: Report | None = None) -> EigshResult:
    """The k highest or lowest eigenvalues of a symmetric matrix, ascending, and their vectors."""
    runtime, dtype, (own,) = _operands(a)
    values, vectors = _core.eigsh(_linear_map("eigsh", runtime, own, dtype), k, smallest, tolerance,
                                  max_iterations, seed, _reporting(progress))
    return EigshResult(values.ravel(), vectors)


def cg(a: ArrayLike | Operator | Product, b: ArrayLike, /, *, start: ArrayLike = None,
       preconditioner: ArrayLike | Operator | Product = None, tolerance: float | None = None,
       max_iterations: int | None = None, progress: Report | None = None) -> CgResult:
    """The x with `a @ x` equal to `b`, for a positive definite `a`, by conjugate gradients.

    `b` is a vector, or has a system in each column. `preconditioner` is near the inverse of `a`.
    Both may be functions, which get and give arrays of two axes.
    """
    runtime, dtype, (own, right, first, inverse) = _operands(a, b, start, preconditioner)
    is_vector = getattr(right, "ndim", 2) == 1
    columns = _matrix("cg: b", right[:, None] if is_vector else right, dtype)
    side = columns.shape[0]
    if first is not None and first.shape != right.shape:
        raise ShapeError(f"cg: start has the shape {first.shape}, and b {right.shape}")
    if callable(own):
        own = Operator((side, side), own)
    if own.shape[:1] != (side,):
        raise ShapeError(f"cg: a has the shape {own.shape}, and b {right.shape}")
    if inverse is not None:
        product = (inverse if callable(inverse) else inverse.matmat
                   if isinstance(inverse, Operator) else inverse.__matmul__)
        inverse = _checked("cg: the preconditioner", product, side)
    guess = None if first is None else matrix_of(first[:, None] if is_vector else first, dtype)
    x, iterations, residual = _core.cg(_linear_map("cg", runtime, own, dtype), columns, guess,
                                       inverse, tolerance, max_iterations, _reporting(progress))
    return CgResult(x[:, 0] if is_vector else x, iterations, residual)


def kmeans(points: ArrayLike, k: int, /, *, seed: int = 0, tolerance: float = 1e-6,
           max_iterations: int = 10_000, start: ArrayLike = None, refill_empty: bool = True,
           progress: Report | None = None,
           after_step: Callable[[ndarray, ndarray], object] | None = None) -> KmeansResult:
    """k clusters of the rows, by Lloyd's steps from `start` or from k-means++.

    `after_step` sees each step's centres and labels, and ends the run by returning False.
    """
    runtime, dtype, (own,) = _operands(points)
    first = None if start is None else _matrix("kmeans: start", operand_on(runtime, start), dtype)

    def goes_on(centres: ndarray, labels: ndarray) -> bool:
        answer = None if after_step is None else after_step(centres, labels.ravel())
        return answer is None or bool(answer)

    centres, labels, inertia = _core.kmeans(
        _matrix("kmeans: points", own, dtype), k, seed, tolerance, max_iterations, first,
        refill_empty, _reporting(progress), None if after_step is None else goes_on)
    return KmeansResult(centres, labels.ravel(), inertia)


def nearest(queries: ArrayLike, points: ArrayLike, k: int, /, *,
            metric: Literal["euclidean", "cosine"] = "euclidean",
            progress: Report | None = None) -> NearestResult:
    """For each row of `queries`, the k nearest rows of `points`, the nearest first."""
    _, dtype, (asked, known) = _operands(queries, points)
    return NearestResult(*_core.nearest(
        _matrix("nearest: queries", asked, dtype), _matrix("nearest: points", known, dtype), k,
        choice_of(_core.Metric, "metric", metric), _reporting(progress)))
