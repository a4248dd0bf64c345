"""NumPy's arrays on any number of GPUs and ranks, for data that may be larger than all of them.

This module is a namespace of the Python Array API standard, with the NumPy names that programs
use beyond it. NumPy's own functions dispatch to it.
"""

from numpy import (
    bool, bool_, double, dtype, e, errstate, float16, float32, float64, floating, generic,
    get_printoptions, inexact, inf, int16, int32, int64, int8, int_, integer, intp, issubdtype, nan,
    newaxis, number, pi, printoptions, set_printoptions, seterr, signedinteger, single, uint16,
    uint32, uint64, uint8, unsignedinteger)

from . import _core, algorithms, linalg, random, sparse
from ._array import API_VERSIONS, ndarray
from ._arrow import from_arrow, read_parquet, to_arrow, write_parquet
from ._checkpoints import Checkpoint, save_checkpoint
from ._conversion import array, asarray, ascontiguousarray, asnumpy, astype, copy, copyto, isscalar
from ._creation import (
    arange, empty, empty_like, eye, full, full_like, identity, linspace, logspace, meshgrid, ones,
    ones_like, tri, tril, triu, zeros, zeros_like)
from ._dlpack import from_dlpack
from ._dtypes import bfloat16, can_cast, finfo, iinfo, isdtype, promote_types, result_type
from ._einsum import einsum
from ._elementwise import (
    abs, absolute, acos, acosh, add, allclose, arccos, arccosh, arcsin, arcsinh, arctan, arctan2,
    arctanh, around, array_equal, asin, asinh, atan, atan2, atanh, bitwise_and, bitwise_invert,
    bitwise_left_shift, bitwise_not, bitwise_or, bitwise_right_shift, bitwise_xor, ceil, clip, conj,
    conjugate, copysign, cos, cosh, deg2rad, degrees, divide, equal, erf, erfc, exp, exp2, expit,
    expm1, fabs, floor, floor_divide, fmax, fmin, gammaln, greater, greater_equal, hypot, imag,
    invert, isclose, isfinite, isinf, isnan, isneginf, isposinf, left_shift, less, less_equal,
    lgamma, log, log10, log1p, log2, logaddexp, logical_and, logical_not, logical_or, logical_xor,
    maximum, minimum, mod, multiply, nan_to_num, negative, nextafter, not_equal, positive, pow,
    power, rad2deg, radians, real, reciprocal, remainder, right_shift, rint, round, sigmoid, sign,
    signbit, sin, sinh, sqrt, square, subtract, tan, tanh, true_divide, trunc, ufunc)
from ._errors import (
    ArgumentError, ConflictError, DeviceError, Error, FileError, NumericError, OutOfMemory,
    RemoteError, ShapeError)
from ._files import Table, load, read, read_table, save, savez, write
from ._indexing import (
    argwhere, delete, diag, diagonal, fill_diagonal, flatnonzero, nonzero, put_along_axis, select,
    take, take_along_axis, where)
from ._info import __array_namespace_info__
from ._joining import (
    append, c_, column_stack, concat, concatenate, dstack, hstack, pad, r_, repeat, roll, stack,
    tile, vstack)
from ._loops import Collector, parfor
from ._positions import (
    diag_indices, indices, ix_, mgrid, ogrid, ravel_multi_index, tril_indices, triu_indices,
    unravel_index)
from ._products import cross, dot, inner, kron, matmul, outer, tensordot, trace, vdot, vecdot
from ._reductions import (
    all, amax, amin, any, argmax, argmin, count_nonzero, cummax, cummin, cumprod, cumsum,
    cumulative_prod, cumulative_sum, diff, logsumexp, max, mean, min, nanargmax, nanargmin,
    nancumprod, nancumsum, nanmax, nanmean, nanmin, nanprod, nanstd, nansum, nanvar, prod, ptp,
    softmax, std, sum, var)
from ._runtime import Runtime, eval, explain, get_runtime, set_runtime
from ._sampled import convolve, gradient, interp, polyval, trapezoid
from ._shaping import (
    array_split, atleast_1d, atleast_2d, atleast_3d, broadcast_arrays, broadcast_shapes,
    broadcast_to, expand_dims, flip, fliplr, flipud, hsplit, matrix_transpose, may_share_memory,
    moveaxis, ndim, permute_dims, ravel, reshape, rot90, shape, size, split, squeeze, swapaxes,
    transpose, unstack, vsplit)
from ._sorting import (
    argpartition, argsort, digitize, intersect1d, isin, largest, lexsort, partition, searchsorted,
    setdiff1d, smallest, sort, union1d, unique, unique_all, unique_counts, unique_inverse,
    unique_values)
from ._statistics import (
    average, bincount, corrcoef, cov, histogram, median, nanmedian, nanpercentile, nanquantile,
    percentile, quantile, sum_by_group)
from ._stores import store

__version__: str = _core.version
__array_api_version__ = API_VERSIONS[-1]
__all__ = [
    "ArgumentError", "Checkpoint", "Collector", "ConflictError", "DeviceError", "Error",
    "FileError", "NumericError", "OutOfMemory", "RemoteError", "Runtime", "ShapeError", "Table",
    "__array_namespace_info__", "abs", "absolute", "acos", "acosh", "add", "algorithms", "all",
    "allclose", "amax", "amin", "any", "append", "arange", "arccos", "arccosh", "arcsin", "arcsinh",
    "arctan", "arctan2", "arctanh", "argmax", "argmin", "argpartition", "argsort", "argwhere",
    "around", "array", "array_equal", "array_split", "asarray", "ascontiguousarray", "asin",
    "asinh", "asnumpy", "astype", "atan", "atan2", "atanh", "atleast_1d", "atleast_2d",
    "atleast_3d", "average", "bfloat16", "bincount", "bitwise_and", "bitwise_invert",
    "bitwise_left_shift", "bitwise_not", "bitwise_or", "bitwise_right_shift", "bitwise_xor", "bool",
    "bool_", "broadcast_arrays", "broadcast_shapes", "broadcast_to", "c_", "can_cast", "ceil",
    "clip", "column_stack", "concat", "concatenate", "conj", "conjugate", "convolve", "copy",
    "copysign", "copyto", "corrcoef", "cos", "cosh", "count_nonzero", "cov", "cross", "cummax",
    "cummin", "cumprod", "cumsum", "cumulative_prod", "cumulative_sum", "deg2rad", "degrees",
    "delete", "diag", "diag_indices", "diagonal", "diff", "digitize", "divide", "dot", "double",
    "dstack", "dtype", "e", "einsum", "empty", "empty_like", "equal", "erf", "erfc", "errstate",
    "eval", "exp", "exp2", "expand_dims", "expit", "explain", "expm1", "eye", "fabs",
    "fill_diagonal", "finfo", "flatnonzero", "flip", "fliplr", "flipud", "float16", "float32",
    "float64", "floating", "floor", "floor_divide", "fmax", "fmin", "from_arrow", "from_dlpack",
    "full", "full_like", "gammaln", "generic", "get_printoptions", "get_runtime", "gradient",
    "greater", "greater_equal", "histogram", "hsplit", "hstack", "hypot", "identity", "iinfo",
    "imag", "indices", "inexact", "inf", "inner", "int16", "int32", "int64", "int8", "int_",
    "integer", "interp", "intersect1d", "intp", "invert", "isclose", "isdtype", "isfinite", "isin",
    "isinf", "isnan", "isneginf", "isposinf", "isscalar", "issubdtype", "ix_", "kron", "largest",
    "left_shift", "less", "less_equal", "lexsort", "lgamma", "linalg", "linspace", "load", "log",
    "log10", "log1p", "log2", "logaddexp", "logical_and", "logical_not", "logical_or",
    "logical_xor", "logspace", "logsumexp", "matmul", "matrix_transpose", "max", "maximum",
    "may_share_memory", "mean", "median", "meshgrid", "mgrid", "min", "minimum", "mod", "moveaxis",
    "multiply", "nan", "nan_to_num", "nanargmax", "nanargmin", "nancumprod", "nancumsum", "nanmax",
    "nanmean", "nanmedian", "nanmin", "nanpercentile", "nanprod", "nanquantile", "nanstd", "nansum",
    "nanvar", "ndarray", "ndim", "negative", "newaxis", "nextafter", "nonzero", "not_equal",
    "number", "ogrid", "ones", "ones_like", "outer", "pad", "parfor", "partition", "percentile",
    "permute_dims", "pi", "polyval", "positive", "pow", "power", "printoptions", "prod",
    "promote_types", "ptp", "put_along_axis", "quantile", "r_", "rad2deg", "radians", "random",
    "ravel", "ravel_multi_index", "read", "read_parquet", "read_table", "real", "reciprocal",
    "remainder", "repeat", "reshape", "result_type", "right_shift", "rint", "roll", "rot90",
    "round", "save", "save_checkpoint", "savez", "searchsorted", "select", "set_printoptions",
    "set_runtime", "setdiff1d", "seterr", "shape", "sigmoid", "sign", "signbit", "signedinteger",
    "sin", "single", "sinh", "size", "smallest", "softmax", "sort", "sparse", "split", "sqrt",
    "square", "squeeze", "stack", "std", "store", "subtract", "sum", "sum_by_group", "swapaxes",
    "take", "take_along_axis", "tan", "tanh", "tensordot", "tile", "to_arrow", "trace", "transpose",
    "trapezoid", "tri", "tril", "tril_indices", "triu", "triu_indices", "true_divide", "trunc",
    "ufunc", "uint16", "uint32", "uint64", "uint8", "union1d", "unique", "unique_all",
    "unique_counts", "unique_inverse", "unique_values", "unravel_index", "unsignedinteger",
    "unstack", "var", "vdot", "vecdot", "vsplit", "vstack", "where", "write", "write_parquet",
    "zeros", "zeros_like",
]
