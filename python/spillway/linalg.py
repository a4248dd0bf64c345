"""Linear algebra on the matrices in an array's last two axes, as in `numpy.linalg`.

A matrix that is singular to within rounding, or holds NaN or infinity, is a `LinAlgError`. That is
raised where the result is read.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from . import _core
from ._arguments import ArrayLike, Axes, axes_in, check_choice, checked_axes
from ._conversion import array_of, arrays_of
from ._dtypes import finfo, is_number, result_type
from ._errors import NumericError as LinAlgError
from ._errors import ShapeError
from ._products import cross, matmul, outer, tensordot, vecdot
from ._shaping import expand_dims, matrix_transpose, moveaxis

if TYPE_CHECKING:
    from ._array import ndarray

__all__ = [
    "LinAlgError", "cholesky", "cond", "cross", "det", "diagonal", "eigh", "eigvalsh", "inv",
    "lstsq", "matmul", "matrix_norm", "matrix_power", "matrix_rank", "matrix_transpose", "norm",
    "outer", "pinv", "qr", "slogdet", "solve", "svd", "svdvals", "tensordot", "trace", "vecdot",
    "vector_norm",
]

Order = float | Literal["fro", "nuc"] | None


class EighResult(NamedTuple):
    eigenvalues: ndarray
    eigenvectors: ndarray


class QRResult(NamedTuple):
    Q: ndarray
    R: ndarray


class SlogdetResult(NamedTuple):
    sign: ndarray
    logabsdet: ndarray


class SVDResult(NamedTuple):
    U: ndarray
    S: ndarray
    Vh: ndarray


def solve(x1: ArrayLike, x2: ArrayLike, /) -> ndarray:
    """The x with `x1 @ x` equal to `x2`, by LU with pivoting, at any size."""
    return _core.solve(*arrays_of((x1, x2)))


def inv(x: ArrayLike, /) -> ndarray:
    """The inverse. To apply one, `solve` is quicker and more accurate."""
    return _core.inverse(array_of(x))


def cholesky(x: ArrayLike, /, *, upper: bool = False) -> ndarray:
    """The lower factor, from the lower triangle; or the upper, from the upper."""
    return _core.cholesky(matrix_transpose(x)).mT if upper else _core.cholesky(array_of(x))


def det(x: ArrayLike, /) -> ndarray:
    """The determinant."""
    return _core.det(array_of(x))


def slogdet(x: ArrayLike, /) -> SlogdetResult:
    """The determinant's sign, and the logarithm of its size."""
    return SlogdetResult(*_core.log_det(array_of(x)))


def qr(x: ArrayLike, /, mode: Literal["reduced", "complete", "r"] = "reduced") -> Any:
    """Orthonormal columns, and an upper triangle whose diagonal is never negative."""
    check_choice("qr", "mode", mode, "reduced", "complete", "r")
    factors = QRResult(*_core.qr(array_of(x), mode == "complete"))
    return factors.R if mode == "r" else factors


def eigh(x: ArrayLike, /, UPLO: Literal["L", "U"] = "L") -> EighResult:
    """The ascending eigenvalues of a symmetric matrix, and a vector in each column."""
    check_choice("eigh", "UPLO", UPLO, "L", "U")
    return EighResult(*_core.eigh(matrix_transpose(x) if UPLO == "U" else array_of(x)))


def eigvalsh(x: ArrayLike, /, UPLO: Literal["L", "U"] = "L") -> ndarray:
    """The ascending eigenvalues of a symmetric matrix."""
    return eigh(x, UPLO).eigenvalues


def svd(x: ArrayLike, /, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    """The singular values, descending, and their vectors. For a tall matrix, ask for thin ones."""
    if not compute_uv:
        return svdvals(x)
    return SVDResult(*_core.svd(array_of(x), bool(full_matrices)))


def svdvals(x: ArrayLike, /) -> ndarray:
    """The singular values, descending."""
    return _core.svd(array_of(x), False)[1]


def _with_share(x: ArrayLike, share: ArrayLike) -> list[Any]:
    if share is None:
        return [array_of(x)]
    return [array_of(x), share] if is_number(share) else arrays_of((x, share))


def pinv(x: ArrayLike, /, rcond: ArrayLike = None, *, rtol: ArrayLike = None) -> ndarray:
    """The pseudo-inverse. Singular values of up to `rtol` times the largest count as 0."""
    return _core.pinv(*_with_share(x, rcond if rtol is None else rtol))


def matrix_rank(x: ArrayLike, /, tol: ArrayLike = None, *, rtol: ArrayLike = None) -> ndarray:
    """The number of singular values above `tol`, or above `rtol` times the largest."""
    if tol is None:
        return _core.matrix_rank(*_with_share(x, rtol))
    values, least = arrays_of((svdvals(x), tol))
    return (values > least[..., None]).sum(-1)


def lstsq(a: ArrayLike, b: ArrayLike,
          rcond: float | None = None) -> tuple[ndarray, ndarray, ndarray, ndarray]:
    """The shortest x that makes `a @ x - b` shortest, the residuals, the rank and singular values.

    As in NumPy, there are residuals only if `a` is tall and has full rank. It waits for that rank.
    """
    matrix, sides = arrays_of((a, b))
    values = svdvals(matrix)
    epsilon = finfo(result_type(values, "float32")).eps
    if rcond is None:  # As for `pinv`. NumPy's would lose the rank of a tall float32 matrix.
        share = max(epsilon * max(32, len(values)), finfo(float).eps * max(matrix.shape))
    else:
        share = epsilon if rcond < 0 else float(rcond)
    x = _core.lstsq(matrix, sides, share)
    rank = (values > share * values[:1]).sum()
    residuals = _core.reshape(_core.square(matrix @ x - sides).sum(0), [-1])
    is_determined = matrix.shape[0] > matrix.shape[1] == int(rank)
    return x, residuals if is_determined else residuals[:0], rank, values


def matrix_power(x: ArrayLike, n: int, /) -> ndarray:
    """Times itself, `n` factors in all. A negative power is that of the inverse."""
    return _core.matrix_power(array_of(x), n)


def diagonal(x: ArrayLike, /, *, offset: int = 0) -> ndarray:
    """A diagonal of each matrix. Positive offsets lie above the main one."""
    return _core.diagonal(array_of(x), offset)


def trace(x: ArrayLike, /, *, offset: int = 0, dtype: Any = None) -> ndarray:
    """The sum of a diagonal of each matrix."""
    return diagonal(x, offset=offset).sum(-1, dtype)


def vector_norm(x: ArrayLike, /, *, axis: Axes = None, keepdims: bool = False,
                ord: float = 2) -> ndarray:
    """The norm of any order, over any axes."""
    return _core.vector_norm(array_of(x), axes_in(axis), bool(keepdims), float(ord))


def matrix_norm(x: ArrayLike, /, *, keepdims: bool = False, ord: Order = "fro") -> ndarray:
    """The norm of each matrix: "fro", "nuc", or 1, 2 or infinity with either sign."""
    kind = _core.MatrixNorm
    kinds: dict[Order, _core.MatrixNorm] = {
        "fro": kind.frobenius, "nuc": kind.nuclear, 2: kind.highest_value, -2: kind.lowest_value,
        1: kind.highest_col, -1: kind.lowest_col, math.inf: kind.highest_row,
        -math.inf: kind.lowest_row}
    check_choice("matrix_norm", "ord", ord, *kinds)
    return _core.matrix_norm(array_of(x), kinds[ord], bool(keepdims))


def norm(x: ArrayLike, /, ord: Order = None, axis: Axes = None, keepdims: bool = False) -> ndarray:
    """`vector_norm` over one axis, or `matrix_norm` over two. By default, the length of it all."""
    cells = array_of(x)
    axes = checked_axes("norm", axis, cells.ndim)
    if ord is None or (len(axes) == 1 and not isinstance(ord, str)):
        return vector_norm(cells, axis=axes, keepdims=keepdims, ord=2 if ord is None else ord)
    if len(axes) != 2:
        raise ShapeError(f"norm: there is none of order {ord!r} over {len(axes)} axes")
    norms = matrix_norm(moveaxis(cells, axes, (-2, -1)), ord=ord)
    return expand_dims(norms, tuple(axes)) if keepdims else norms


def cond(x: ArrayLike, /, p: Order = None) -> ndarray:
    """The condition number: by default, the largest singular value over the smallest."""
    if p is not None and p != 2:
        return matrix_norm(x, ord=p) * matrix_norm(inv(x), ord=p)
    values = svdvals(x)
    return values[..., 0] / values[..., -1]
