"""Sparse arrays, with the names of `scipy.sparse`. SciPy is needed only to exchange arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeGuard

from . import _core, _creation, _files
from ._arguments import ArrayLike
from ._conversion import array_of
from ._dtypes import FLOAT64, INT64, is_real, result_type
from ._errors import ArgumentError, ShapeError
from ._runtime import Path, Runtime, handle_of
from ._sparse_array import (
    along, checked_dtype, csr_array, matrix_of, operand_on, runtime_among, stored_as, widened)

if TYPE_CHECKING:
    from ._array import ndarray

__all__ = ["csr_array", "diags_array", "eye_array", "hstack", "issparse", "norm", "one_hot", "read",
           "vstack"]


def issparse(x: object) -> TypeGuard[csr_array]:
    """Whether it is a sparse array of ours."""
    return isinstance(x, csr_array)


def read(path: Path, /, dtype: Any = FLOAT64, *, device: Runtime | None = None,
         **options: Any) -> csr_array:
    """As `spillway.read`, but sparse. It is for Matrix Market, libsvm and SciPy's .npz."""
    runtime, own = handle_of(device), checked_dtype(dtype)
    matrix = _core.read_matrix(runtime, path, _files.read_options(options), stored_as(own))
    return csr_array._of(matrix, runtime).astype(own)


def diags_array(diagonal: ArrayLike, /, *, dtype: Any = None) -> csr_array:
    """A square array with a vector on its main diagonal."""
    cells = array_of(diagonal)
    if cells.ndim != 1:
        raise ShapeError(f"diags_array: the diagonal is a vector, not of the shape {cells.shape}")
    places = _creation.arange(cells.size, device=cells.device)
    return csr_array((cells, (places, places)), (cells.size, cells.size), dtype)


def eye_array(m: int, n: int | None = None, *, k: int = 0, dtype: Any = FLOAT64,
              device: Runtime | None = None) -> csr_array:
    """Ones on a diagonal, which is above the main one for a positive `k`."""
    cols = m if n is None else n
    rows = _creation.arange(max(-k, 0), min(m, cols - k), device=device)
    return csr_array((_creation.ones_like(rows, FLOAT64), (rows, rows + k)), (m, cols), dtype)


def one_hot(labels: ArrayLike, classes: int, /, dtype: Any = FLOAT64) -> csr_array:
    """A row for each of a vector's labels, with a 1 in that label's column."""
    given, own = array_of(labels), checked_dtype(dtype)
    if given.ndim != 1 or is_real(given.dtype):
        raise ArgumentError(f"one_hot: the labels are a vector of integers, not {given.dtype} of "
                            f"the shape {given.shape}")
    matrix = _core.one_hot(given.astype(INT64)[:, None], classes, own if is_real(own) else FLOAT64)
    return csr_array._of(matrix, _core.runtime_of(given)).astype(own)


def _stacked(blocks: Sequence[Any], vertically: bool) -> csr_array:
    if len(blocks) == 0:
        raise ArgumentError("there are no arrays to stack")
    runtime = runtime_among(blocks)
    parts = [operand_on(runtime, block) for block in blocks]
    dtype = widened(result_type(*(part.dtype for part in parts)))
    matrix = _core.stack_matrices([matrix_of(part, dtype) for part in parts], vertically)
    return csr_array._of(matrix, runtime, dtype)


def hstack(blocks: Sequence[Any]) -> csr_array:
    """Sparse or dense arrays side by side."""
    return _stacked(blocks, False)


def vstack(blocks: Sequence[Any]) -> csr_array:
    """Sparse or dense arrays, each below the last."""
    return _stacked(blocks, True)


def norm(x: Any, /, ord: float | str | None = None, axis: int | None = None) -> ndarray:
    """That of each row or column. With no axis it is Frobenius's, or that of order 1 or inf."""
    cells = csr_array(x)
    if axis is None and ord in (1, float("inf")):
        return norm(cells, 1, 0 if ord == 1 else 1).max()
    if isinstance(ord, str) if axis is not None else ord not in (None, "fro"):
        raise ArgumentError(f"norm: a sparse array has none of order {ord!r} for axis={axis}")
    order = 2.0 if ord is None or isinstance(ord, str) else ord
    return along(axis, lambda its: matrix_of(cells, cells._real_dtype()).norm(its, order))
