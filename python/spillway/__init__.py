"""NumPy's arrays on any number of GPUs and ranks, for data that may be larger than all of them.

This module is a namespace of the Python Array API standard, with the NumPy names that programs
use beyond it. NumPy's own functions dispatch to it.
"""

from numpy import (
    bool, bool_, dtype, e, float16, float32, float64, inf, int8, int16, int32, int64, intp, nan,
    newaxis, pi, uint8, uint16, uint32, uint64)

from . import _core, algorithms, linalg, random, sparse
from ._array import API_VERSIONS, ndarray
from ._arrow import from_arrow, read_parquet, to_arrow, write_parquet
from ._checkpoints import Checkpoint, save_checkpoint
from ._conversion import array, asarray, asnumpy, astype, copy, copyto
from ._creation import (
    arange, empty, empty_like, eye, full, full_like, identity, linspace, logspace, meshgrid, ones,
    ones_like, tril, triu, zeros, zeros_like)
from ._dlpack import from_dlpack
from ._dtypes import bfloat16, can_cast, finfo, iinfo, isdtype, promote_types, result_type
from ._einsum import einsum
from ._elementwise import (
    abs, absolute, acos, acosh, add, allclose, arccos, arccosh, arcsin, arcsinh, arctan, arctan2,
    arctanh, around, array_equal, asin, asinh, atan, atan2, atanh, bitwise_and, bitwise_invert,
    bitwise_left_shift, bitwise_not, bitwise_or, bitwise_right_shift, bitwise_xor, ceil, clip, conj,
    conjugate, copysign, cos, cosh, deg2rad, degrees, divide, equal, erf, erfc, exp, exp2, expit,
    expm1, fabs, floor, floor_divide, fmax, fmin, gammaln, greater, greater_equal, hypot, imag,
    invert, isclose, isfinite, isinf, isnan, left_shift, less, less_equal, lgamma, log, log10,
    log1p, log2, logaddexp, logical_and, logical_not, logical_or, logical_xor, maximum, minimum,
    mod, multiply, nan_to_num, negative, nextafter, not_equal, positive, pow, power, rad2deg,
    radians, real, reciprocal, remainder, right_shift, rint, round, sigmoid, sign, signbit, sin,
    sinh, sqrt, square, subtract, tan, tanh, true_divide, trunc, ufunc)
from ._errors import (
    ArgumentError, ConflictError, DeviceError, Error, FileError, NumericError, OutOfMemory,
    RemoteError, ShapeError)
from ._files import Table, load, read, read_table, save, savez, write
from ._indexing import (
    argwhere, diag, diag_indices, diagonal, fill_diagonal, flatnonzero, nonzero, put_along_axis,
    take, take_along_axis, unravel_index, where)
from ._info import __array_namespace_info__
from ._joining import (
    append, column_stack, concat, concatenate, hstack, pad, repeat, roll, stack, tile, vstack)
from ._loops import Collector, parfor
from ._products import cross, dot, inner, matmul, outer, tensordot, trace, vdot, vecdot
from ._reductions import (
    all, amax, amin, any, argmax, argmin, count_nonzero, cummax, cummin, cumprod, cumsum,
    cumulative_prod, cumulative_sum, diff, logsumexp, max, mean, min, nanargmax, nanargmin,
    nancumprod, nancumsum, nanmax, nanmean, nanmin, nanprod, nanstd, nansum, nanvar, prod, ptp,
    softmax, std, sum, var)
from ._runtime import Runtime, eval, explain, get_runtime, set_runtime
from ._shaping import (
    array_split, atleast_1d, atleast_2d, broadcast_arrays, broadcast_shapes, broadcast_to,
    expand_dims, flip, fliplr, flipud, matrix_transpose, may_share_memory, moveaxis, ndim,
    permute_dims, ravel, reshape, shape, size, split, squeeze, swapaxes, transpose, unstack)
from ._sorting import (
    argpartition, argsort, digitize, isin, largest, partition, searchsorted, smallest, sort, unique,
    unique_all, unique_counts, unique_inverse, unique_values)
from ._stores import store
from ._statistics import (
    average, bincount, corrcoef, cov, histogram, median, nanmedian, nanpercentile, nanquantile,
    percentile, quantile, sum_by_group)

__version__: str = _core.version
__array_api_version__ = API_VERSIONS[-1]
__all__ = [
    "ArgumentError", "Collector", "ConflictError", "DeviceError", "Error", "FileError",
    "NumericError", "OutOfMemory", "RemoteError", "Runtime", "ShapeError",
    "__array_namespace_info__", "abs", "absolute", "acos", "acosh", "add", "all", "allclose",
    "amax", "amin", "any", "append", "arange", "arccos", "arccosh", "arcsin", "arcsinh", "arctan",
    "arctan2", "arctanh", "argmax", "argmin", "argpartition", "argsort", "argwhere", "around",
    "array", "array_equal", "array_split", "asarray", "asin", "asinh", "asnumpy", "astype", "atan",
    "atan2", "atanh", "atleast_1d", "atleast_2d", "average", "bfloat16", "bincount", "bitwise_and",
    "bitwise_invert", "bitwise_left_shift", "bitwise_not", "bitwise_or", "bitwise_right_shift",
    "bitwise_xor", "bool", "bool_", "broadcast_arrays", "broadcast_shapes", "broadcast_to",
    "can_cast", "ceil", "clip", "column_stack", "concat", "concatenate", "conj", "conjugate",
    "copy", "copysign", "copyto", "corrcoef", "cos", "cosh", "count_nonzero", "cov", "cross",
    "cummax", "cummin", "cumprod", "cumsum", "cumulative_prod", "cumulative_sum", "deg2rad",
    "degrees", "diag", "diag_indices", "diagonal", "diff", "digitize", "divide", "dot", "dtype",
    "e", "einsum", "empty", "empty_like", "equal", "erf", "erfc", "eval", "exp", "exp2",
    "expand_dims", "expit", "explain", "expm1", "eye", "fabs", "fill_diagonal", "finfo",
    "flatnonzero", "flip", "fliplr", "flipud", "float16", "float32", "float64", "floor",
    "floor_divide", "fmax", "fmin", "full", "full_like", "gammaln", "get_runtime", "greater",
    "greater_equal", "histogram", "hstack", "hypot", "identity", "iinfo", "imag", "inf", "inner",
    "int16", "int32", "int64", "int8", "intp", "invert", "isclose", "isdtype", "isfinite", "isin",
    "isinf", "isnan", "largest", "left_shift", "less", "less_equal", "lgamma", "linalg", "linspace",
    "log", "log10", "log1p", "log2", "logaddexp", "logical_and", "logical_not", "logical_or",
    "logical_xor", "logspace", "logsumexp", "matmul", "matrix_transpose", "max", "maximum",
    "may_share_memory", "mean", "median", "meshgrid", "min", "minimum", "mod", "moveaxis",
    "multiply", "nan", "nan_to_num", "nanargmax", "nanargmin", "nancumprod", "nancumsum", "nanmax",
    "nanmean", "nanmedian", "nanmin", "nanpercentile", "nanprod", "nanquantile", "nanstd", "nansum",
    "nanvar", "ndarray", "ndim", "negative", "newaxis", "nextafter", "nonzero", "not_equal", "ones",
    "ones_like", "outer", "pad", "parfor", "partition", "percentile", "permute_dims", "pi",
    "positive", "pow", "power", "prod", "promote_types", "ptp", "put_along_axis", "quantile",
    "rad2deg", "radians", "random", "ravel", "real", "reciprocal", "remainder", "repeat", "reshape",
    "result_type", "right_shift", "rint", "roll", "round", "searchsorted", "set_runtime", "shape",
    "sigmoid", "sign", "signbit", "sin", "sinh", "size", "smallest", "softmax", "sort", "split",
    "sqrt", "square", "squeeze", "stack", "std", "subtract", "sum", "sum_by_group", "swapaxes",
    "take", "take_along_axis", "tan", "tanh", "tensordot", "tile", "trace", "transpose", "tril",
    "triu", "true_divide", "trunc", "ufunc", "uint16", "uint32", "uint64", "uint8", "unique",
    "unique_all", "unique_counts", "unique_inverse", "unique_values", "unravel_index", "unstack",
    "var", "vdot", "vecdot", "vstack", "where", "zeros", "zeros_like",
    "Checkpoint", "Table", "algorithms", "from_arrow", "from_dlpack", "load", "read",
    "read_parquet", "read_table", "save", "save_checkpoint", "savez", "sparse", "store", "to_arrow",
    "write", "write_parquet",
]
