"""The sparse array class."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core, _creation, _indexing
from ._arguments import checked_axis, integers_in
from ._conversion import asarray, is_array, on_runtime
from ._dtypes import BOOL, FLOAT32, FLOAT64, INT64, DType, as_dtype, is_number, is_real, result_type
from ._errors import ArgumentError, ShapeError
from ._runtime import Runtime, handle_of

if TYPE_CHECKING:
    from ._array import ndarray

# NumPy's functions by the library's names for them, where those differ.
_RENAMED = {
    "negative": "negate", "absolute": "abs", "fabs": "abs", "rint": "round", "arcsin": "asin",
    "arctan": "atan", "arcsinh": "asinh", "arctanh": "atanh", "isnan": "is_nan", "power": "pow",
    "arctan2": "atan2", "remainder": "mod", "floor_divide": "floor_div"}
# Those of one operand give 0 for 0.
_ON_REALS = {"sqrt", "expm1", "log1p", "sin", "tan", "asin", "atan", "sinh", "tanh", "asinh",
             "atanh", "erf", "is_nan", "divide", "atan2", "hypot", "copysign"}
_ROUNDINGS = {"round", "floor", "ceil", "trunc"}
_COMPARISONS = {"less", "less_equal", "greater", "greater_equal", "equal", "not_equal"}
_ON_ALL = {"negate", "abs", "sign", "add", "subtract", "multiply", "pow", "mod", "floor_div",
           "minimum", "maximum"}
_FUNCTIONS = _ON_REALS | _ROUNDINGS | _COMPARISONS | _ON_ALL


def widened(dtype: DType) -> DType:
    """The nearest type that a sparse array can have."""
    if dtype in (BOOL, FLOAT64):
        return dtype
    return FLOAT32 if is_real(dtype) else FLOAT64 if dtype == np.uint64 else INT64


def checked_dtype(dtype: Any) -> DType:
    own = as_dtype(dtype)
    if own != widened(own):
        raise ArgumentError(f"a sparse array has bool, int64, float32 or float64, not {own}")
    return own


def stored_as(dtype: DType) -> DType:
    return INT64 if dtype == BOOL else dtype


def is_scipys(obj: object) -> bool:
    scipy = sys.modules.get("scipy.sparse")
    return scipy is not None and bool(scipy.issparse(obj))


def _from_scipy(runtime: _core.Runtime, theirs: Any) -> csr_array:
    if theirs.ndim != 2:
        raise ShapeError(f"a sparse array has two axes, not the shape {theirs.shape}")
    csr = theirs.tocsr()
    return _from_csr(runtime, csr.shape, csr.indptr, csr.indices[:csr.nnz], csr.data[:csr.nnz])


def _from_csr(runtime: _core.Runtime, shape: Any, offsets: Any, columns: Any,
              values: Any) -> csr_array:
    dtype = widened(as_dtype(values.dtype))
    if values.dtype.kind in "iu" and values.size > 0:
        _check_exact(int(values.min()), int(values.max()))
    positions = [np.ascontiguousarray(part) for part in (offsets, columns)]
    if any(part.size > 0 and part.dtype.kind not in "iu" for part in positions):
        raise ArgumentError("csr_array: indices and indptr must be integers")
    rows, cols = shape
    matrix = _core.from_csr(runtime, rows, cols, np.asarray(positions[0], INT64),
                            np.asarray(positions[1], INT64),
                            np.ascontiguousarray(values, dtype if is_real(dtype) else FLOAT64))
    return csr_array._of(matrix, runtime).astype(dtype)


def _check_exact(lowest: int, highest: int) -> None:
    if max(-lowest, highest) > 1 << 53:
        raise ArgumentError("a sparse array is made of integers of up to 2**53; cast larger ones "
                            "to float64")


def _from_coo(runtime: _core.Runtime, shape: Any, row: Any, col: Any, data: Any) -> csr_array:
    rows, cols, values = (on_runtime(runtime, part).reshape(-1, 1) for part in (row, col, data))
    if any(part.size > 0 and part.dtype.kind not in "iu" for part in (rows, cols)):
        raise ArgumentError("csr_array: rows and columns must be integers")
    if values.dtype.kind in "iu" and values.size > 0:
        _check_exact(int(values.min()), int(values.max()))
    own = widened(values.dtype)
    height, width = shape or (int(rows.max()) + 1, int(cols.max()) + 1)
    matrix = _core.from_coo(height, width, rows.astype(INT64), cols.astype(INT64),
                            values.astype(own if is_real(own) else FLOAT64))
    return csr_array._of(matrix, _core.runtime_of(values)).astype(own)


def _made_of(source: Any, shape: Any, device: Runtime | None) -> csr_array:
    if isinstance(source, csr_array):
        if device is None or device == source.device:
            return source
        source = source.to_scipy()
    first = source[0] if isinstance(source, tuple) and source else source
    runtime = runtime_among([first]) if device is None else handle_of(device)
    if is_scipys(source):
        return _from_scipy(runtime, source)
    if not isinstance(source, tuple):
        cells = asarray(source, device=device)
        if cells.ndim != 2:
            raise ShapeError(f"a sparse array has two axes, not the shape {cells.shape}")
        own = widened(cells.dtype)
        return csr_array._of(matrix_of(cells, own).to_sparse(), _core.runtime_of(cells), own)
    if len(source) == 3:
        values, columns, offsets = map(np.asarray, source)
        extents = shape or (len(offsets) - 1, int(columns.max(initial=-1)) + 1)
        return _from_csr(runtime, extents, offsets, columns, values)
    if len(source) != 2:
        raise ArgumentError("csr_array: a tuple is a shape, (data, (row, col)) or "
                            "(data, indices, indptr)")
    if np.isscalar(first):
        return _from_coo(runtime, source, [], [], [])
    row, col = source[1]
    return _from_coo(runtime, shape, row, col, first)


def runtime_among(objects: Iterable[Any]) -> _core.Runtime:
    """That of the first dense or sparse array of ours, or else the default."""
    ours = (its.device for its in objects if is_array(its) or isinstance(its, csr_array))
    return handle_of(next(ours, None))


def operand_on(runtime: _core.Runtime, obj: Any) -> csr_array | ndarray:
    """SciPy's sparse arrays and ours stay sparse, and anything else is dense."""
    if isinstance(obj, csr_array):
        return obj
    return _from_scipy(runtime, obj) if is_scipys(obj) else on_runtime(runtime, obj)


def matrix_of(x: csr_array | ndarray, dtype: DType) -> _core.Matrix:
    """With fewer than two axes, it is a row."""
    if isinstance(x, csr_array):
        own = x._matrix
        return own if own.dtype == stored_as(dtype) else own.cast(stored_as(dtype))
    if x.ndim > 2:
        raise ShapeError(f"an operand has up to two axes here, not the shape {x.shape}")
    return _core.matrix_of(x[(None,) * (2 - x.ndim) + (...,)].astype(stored_as(dtype), copy=False))


def _is_operand(obj: object) -> bool:
    return (isinstance(obj, (csr_array, np.ndarray, np.generic, list, tuple)) or is_array(obj)
            or is_number(obj) or is_scipys(obj))


def _result(matrix: _core.Matrix, like: csr_array, dtype: DType) -> Any:
    if matrix.is_sparse:
        return csr_array._of(matrix, like._runtime).astype(dtype)
    return matrix.to_array().astype(dtype, copy=False)


def _stays_sparse(name: str) -> ArgumentError:
    return ArgumentError(f"{name} is not supported on a sparse array, or would make its zeros "
                         "something else. For a dense result, call toarray() first")


def cellwise(function: str, *given: Any) -> Any:
    """NumPy's function of that name. Its result is dense only if an operand is."""
    name = _RENAMED.get(function, function)
    if name not in _FUNCTIONS:
        raise _stays_sparse(function)
    if not all(map(_is_operand, given)):
        return NotImplemented
    leader = next(each for each in given if isinstance(each, csr_array))
    operands: list[Any] = [each if is_number(each) or isinstance(each, np.generic)
                           else operand_on(leader._runtime, each) for each in given]
    dtype = widened(result_type(*(each if is_number(each) else each.dtype for each in operands)))
    if not is_real(dtype) and name in _ROUNDINGS:
        return leader.copy()
    if not is_real(dtype) and name in _ON_REALS:
        dtype = FLOAT64
    if dtype == BOOL and name in ("negate", "subtract"):
        raise ArgumentError(f"{function} does not take bool; cast it first")
    # A number decides which cells stay zero, so one in an array of no axes is read.
    taken: list[Any] = [each if is_number(each) else each.item() if each.ndim == 0
                        else matrix_of(each, dtype) for each in operands]
    first, *rest = taken
    operation = _core.Operation[name]
    if not rest:
        matrix = first.unary(operation)
    elif is_number(first) or is_number(rest[0]):
        own, number = (rest[0], first) if is_number(first) else (first, rest[0])
        number = float(number) if is_real(dtype) else int(np.int64(number))
        matrix = own.with_number(operation, number, is_number(first))
    else:
        matrix = first.binary(operation, rest[0])
    if not matrix.is_sparse and not any(is_array(each) and each.ndim > 0 for each in operands):
        raise _stays_sparse(function)
    if name in _COMPARISONS or name == "is_nan":
        dtype = BOOL
    return _result(matrix, leader, dtype)


def matmul(left: Any, right: Any) -> Any:
    if not (_is_operand(left) and _is_operand(right)):
        return NotImplemented
    leader = left if isinstance(left, csr_array) else right
    a, b = (operand_on(leader._runtime, each) for each in (left, right))
    if a.ndim == 0 or b.ndim == 0:
        raise ShapeError("matmul: a number has no axis; use *")
    dtype = widened(result_type(a.dtype, b.dtype))
    second = matrix_of(b[:, None] if b.ndim == 1 else b, dtype)
    product = _result(matrix_of(a, dtype).matmul(second), leader, dtype)
    return product[0] if a.ndim == 1 else product[:, 0] if b.ndim == 1 else product


def _operator(function: str, is_reflected: bool = False) -> Callable[[Any, Any], Any]:
    def method(self: csr_array, other: Any) -> Any:
        return cellwise(function, other, self) if is_reflected else cellwise(function, self, other)
    method.__doc__ = f"NumPy's `{function}`, cell by cell."
    return method


def _function(function: str) -> Callable[[Any], csr_array]:
    def method(self: csr_array) -> csr_array:
        result: csr_array = cellwise(function, self)
        return result
    method.__doc__ = f"NumPy's `{function}` of each cell."
    return method


class csr_array:
    """A sparse array of two axes, which is sharded as a dense one is. It never changes.

    It is made, as SciPy's is, of a sparse or dense array, `(data, (row, col))`,
    `(data, indices, indptr)` or a shape. Duplicates add up. Its cells are bool, int64, float32 or
    float64, and other types are widened to those.
    """

    __slots__ = ("_matrix", "_runtime", "_dtype")
    __module__ = "spillway.sparse"
    __array_priority__ = 101.0
    ndim = 2

    _matrix: _core.Matrix
    _runtime: _core.Runtime
    _dtype: DType

    def __init__(self, source: Any, /, shape: tuple[int, int] | None = None, dtype: Any = None, *,
                 device: Runtime | None = None) -> None:
        made = _made_of(source, shape, device)
        if shape is not None and tuple(shape) != made.shape:
            raise ShapeError(f"csr_array: the source has the shape {made.shape}, not {shape}")
        made = made if dtype is None else made.astype(dtype)
        self._matrix, self._runtime, self._dtype = made._matrix, made._runtime, made._dtype

    @staticmethod
    def _of(matrix: _core.Matrix, runtime: _core.Runtime, dtype: DType | None = None) -> csr_array:
        made = object.__new__(csr_array)
        made._matrix = matrix if matrix.is_sparse else matrix.to_sparse()
        made._runtime, made._dtype = runtime, matrix.dtype if dtype is None else dtype
        return made

    def _with(self, matrix: _core.Matrix) -> csr_array:
        return csr_array._of(matrix, self._runtime, self.dtype)

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and the columns."""
        return self._matrix.shape

    @property
    def dtype(self) -> DType:
        """The type of the cells."""
        return self._dtype

    @property
    def device(self) -> Runtime:
        """Its runtime."""
        return Runtime._of(self._runtime)

    @property
    def nnz(self) -> int:
        """Waits for the number of cells that are not zero."""
        return self._matrix.nnz()

    @property
    def T(self) -> csr_array:
        """The transpose, which costs nothing until a product needs it."""
        return self._with(self._matrix.transpose())

    def transpose(self) -> csr_array:
        """As `T`."""
        return self.T

    def toarray(self) -> ndarray:
        """A dense array, whose cells are made a block at a time wherever they are used."""
        return self._matrix.to_array().astype(self.dtype, copy=False)

    def to_scipy(self) -> Any:
        """Waits for the cells, and gives a `scipy.sparse.csr_array`. Every rank gets them all."""
        import scipy.sparse
        offsets, columns, values = self._matrix.to_csr()
        data = np.frombuffer(values, self._matrix.dtype).astype(self.dtype, copy=False)
        return scipy.sparse.csr_array(
            (data, np.frombuffer(columns, INT64), np.frombuffer(offsets, INT64)), self.shape)

    def astype(self, dtype: Any, *, copy: bool = True) -> csr_array:
        """With cells of bool, int64, float32 or float64. `copy` changes nothing."""
        own = checked_dtype(dtype)
        if own == BOOL and self.dtype != BOOL:
            flags = self._matrix.with_number(_core.Operation.not_equal, 0, False)
            return csr_array._of(flags.cast(INT64), self._runtime, own)
        return csr_array._of(matrix_of(self, own), self._runtime, own)

    def copy(self) -> csr_array:
        """An equal array, which takes no memory."""
        return self._with(self._matrix)

    def eval(self) -> csr_array:
        """Starts its pending work, keeps the result, and returns the array. It does not wait."""
        self._matrix.eval()
        return self

    def reshape(self, *shape: Any) -> csr_array:
        """The cells in row-major order, in two other extents, of which one may be -1."""
        extents, size = integers_in(shape[0] if len(shape) == 1 else shape), math.prod(self.shape)
        if len(extents) != 2:
            raise ShapeError(f"a sparse array has two axes, not the shape {tuple(extents)}")
        if -1 in extents and max(extents) > 0:
            extents[extents.index(-1)] = size // max(extents)
        return self._with(self._matrix.reshape(*extents))

    def diagonal(self, k: int = 0) -> ndarray:
        """The cells of a diagonal, which is above the main one for a positive `k`."""
        part = self[max(-k, 0):, max(k, 0):]
        side = min(part.shape)
        if side <= 1:
            return part[:side, :side].toarray().ravel()  # type: ignore[no-any-return]
        cells: ndarray = part[:side, :side]._matrix.diag().to_array()
        return cells.ravel().astype(self.dtype, copy=False)

    def trace(self, offset: int = 0) -> ndarray:
        """The sum of a diagonal."""
        return self.diagonal(offset).sum()

    def _reduced(self, name: str, axis: int | None, dtype: DType, ddof: int = 0) -> ndarray:
        return along(axis, lambda its: matrix_of(self, dtype).reduce(_core.Reduction[name], its,
                                                                     ddof))

    def _real_dtype(self) -> DType:
        return self.dtype if is_real(self.dtype) else FLOAT64

    def sum(self, axis: int | None = None) -> ndarray:
        """Of all cells, or along an axis. Like the other reductions, it gives a dense array."""
        return self._reduced("sum", axis, self.dtype)

    def mean(self, axis: int | None = None) -> ndarray:
        """The mean, zeros included."""
        return self._reduced("mean", axis, self._real_dtype())

    def var(self, axis: int | None = None, *, ddof: int = 0) -> ndarray:
        """The variance, zeros included."""
        return self._reduced("var", axis, self._real_dtype(), ddof)

    def std(self, axis: int | None = None, *, ddof: int = 0) -> ndarray:
        """The standard deviation, zeros included."""
        return _core.sqrt(self.var(axis, ddof=ddof))

    def min(self, axis: int | None = None) -> ndarray:
        """The lowest cell, zeros included."""
        return self._reduced("min", axis, self.dtype).astype(self.dtype, copy=False)

    def max(self, axis: int | None = None) -> ndarray:
        """The highest cell, zeros included."""
        return self._reduced("max", axis, self.dtype).astype(self.dtype, copy=False)

    def argmin(self, axis: int | None = None) -> ndarray:
        """The position of the first lowest cell."""
        return self._reduced("argmin", axis, self.dtype)

    def argmax(self, axis: int | None = None) -> ndarray:
        """The position of the first highest cell."""
        return self._reduced("argmax", axis, self.dtype)

    def count_nonzero(self, axis: int | None = None) -> ndarray:
        """The number of cells that are not zero."""
        return self.astype(BOOL).sum(axis)

    def _chosen(self, axis: int, subscript: Any) -> csr_array:
        extent = self.shape[axis]
        if isinstance(subscript, slice):
            span = range(extent)[subscript]
            if span.step == 1:
                bounds = [(0, self.shape[0]), (0, self.shape[1])]
                bounds[axis] = (span.start, span.start + len(span))
                return self if len(span) == extent else self._with(self._matrix.slice(*bounds))
            subscript = _creation.arange(span.start, span.stop, span.step, device=self.device)
        return self._with(self._matrix.take(subscript.reshape(-1, 1), axis))

    def _positions(self, axis: int, subscript: Any) -> ndarray:
        extent = self.shape[axis]
        given = None if subscript is None else on_runtime(self._runtime, subscript)
        if given is None or given.ndim > 1 or (is_real(given.dtype) and given.size > 0):
            raise IndexError("a sparse array's subscripts are integers, slices, and vectors of "
                             "integers or booleans")
        if given.dtype == BOOL:
            if given.shape != (extent,):
                raise ShapeError(f"a mask of the shape {given.shape} does not fit {extent} cells")
            return _indexing.flatnonzero(given)
        whole = given.astype(INT64)
        if ((whole < (0 if given.dtype.kind == "u" else -extent)) | (whole >= extent)).any():
            raise ShapeError(f"a position is outside the {extent} of axis {axis}")
        return _core.where(whole < 0, whole + extent, whole)

    def __getitem__(self, key: Any) -> Any:
        parts = list(key) if isinstance(key, tuple) else [key]
        for place, part in enumerate(parts):
            if part is Ellipsis:
                parts[place:place + 1] = [slice(None)] * (3 - len(parts))
                break
        if len(parts) > 2:
            raise ShapeError(f"a sparse array has two axes, and there are {len(parts)} subscripts")
        parts += [slice(None)] * (2 - len(parts))
        shapes: list[Any] = [getattr(part, "shape", ()) for part in parts]
        if list(map(len, shapes)) == [2, 2] and shapes[0][1] == shapes[1][0] == 1:  # `np.ix_`
            return self[parts[0].ravel()][:, parts[1].ravel()]
        numbers = [isinstance(part, (int, np.integer)) and not isinstance(part, bool)
                   for part in parts]
        are_lists = [not isinstance(part, slice) and not is_one
                     for part, is_one in zip(parts, numbers)]
        for axis, extent in enumerate(self.shape):
            if numbers[axis]:
                if not -extent <= (position := operator.index(parts[axis])) < extent:
                    raise ShapeError(f"{position} is outside the {extent} of axis {axis}")
                parts[axis] = slice(position % extent, position % extent + 1)
            elif are_lists[axis]:
                parts[axis] = self._positions(axis, parts[axis])
        if all(are_lists):
            return self._cells_at(*parts)
        chosen = self._chosen(0, parts[0])._chosen(1, parts[1])
        return chosen.toarray()[0, 0] if all(numbers) else chosen

    def _cells_at(self, rows: ndarray, cols: ndarray) -> ndarray:
        shape = np.broadcast_shapes(rows.shape, cols.shape)
        zero = _creation.zeros(shape, INT64, device=self.device)
        chosen = self._chosen(0, rows + zero)
        marks = _core.one_hot((cols + zero).reshape(-1, 1), self.shape[1], FLOAT32)
        cells: ndarray = (chosen * csr_array._of(marks, self._runtime).astype(self.dtype)).sum(1)
        return cells.astype(self.dtype, copy=False).reshape(shape)

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __floordiv__, __mod__ = _operator("floor_divide"), _operator("remainder")
    __pow__ = power = _operator("power")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")
    multiply, minimum, maximum = _operator("multiply"), _operator("minimum"), _operator("maximum")
    __neg__, __abs__, sign = _function("negative"), _function("absolute"), _function("sign")
    sqrt, expm1, log1p = _function("sqrt"), _function("expm1"), _function("log1p")
    sin, tan, sinh, tanh = _function("sin"), _function("tan"), _function("sinh"), _function("tanh")
    arcsin, arctan = _function("arcsin"), _function("arctan")
    arcsinh, arctanh = _function("arcsinh"), _function("arctanh")
    rint, floor, ceil = _function("rint"), _function("floor"), _function("ceil")
    trunc, erf = _function("trunc"), _function("erf")

    def dot(self, other: Any) -> Any:
        """As `@`: sparse if both are, and otherwise dense."""
        return self @ other

    def __matmul__(self, other: Any) -> Any:
        return matmul(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return matmul(other, self)

    def __bool__(self) -> bool:
        raise ValueError("a sparse array is neither true nor false; use nnz")

    def __repr__(self) -> str:
        return f"<spillway.sparse.csr_array of the shape {self.shape} and {self.dtype}>"

    def __copy__(self) -> csr_array:
        return self.copy()

    def __deepcopy__(self, memo: object) -> csr_array:
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return csr_array, (self.to_scipy(),)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        raise TypeError("a sparse array is made dense only by its toarray()")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
        if method != "__call__" or kwargs:
            raise TypeError(f"numpy.{ufunc.__name__} takes a sparse array only in a plain call")
        if ufunc is np.square:
            return self * self
        return matmul(*inputs) if ufunc is np.matmul else cellwise(ufunc.__name__, *inputs)

    def __array_function__(self, function: Callable[..., Any], types: object, args: tuple[Any, ...],
                           kwargs: dict[str, Any]) -> Any:
        name = function.__name__
        if name == "dot" and not kwargs:
            return matmul(*args)
        if function.__module__ != "numpy" or not (args and args[0] is self and hasattr(self, name)):
            raise _stays_sparse(f"numpy.{name}")
        found = getattr(self, name)
        return found(*args[1:], **kwargs) if callable(found) else found


def along(axis: int | None, reduce: Callable[[_core.Axis], ndarray]) -> ndarray:
    """A reduction of a matrix as an array of one axis, or of none."""
    if axis is None:
        return reduce(_core.Axis.whole)[0, 0]
    down = checked_axis("a reduction", axis, 2) == 0
    return reduce(_core.Axis.per_col if down else _core.Axis.per_row).ravel()
