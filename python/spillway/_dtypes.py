"""Element types, which are NumPy's own, and how they combine."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from . import _core

DType = np.dtype[Any]

bfloat16 = ml_dtypes.bfloat16
KINDS: dict[str, tuple[DType, ...]] = {
    "bool": (np.dtype(np.bool_),),
    "signed integer": tuple(np.dtype(f"i{size}") for size in (1, 2, 4, 8)),
    "unsigned integer": tuple(np.dtype(f"u{size}") for size in (1, 2, 4, 8)),
    "real floating": tuple(map(np.dtype, (np.float16, bfloat16, np.float32, np.float64))),
    "complex floating": (),
}
KINDS["integral"] = KINDS["signed integer"] + KINDS["unsigned integer"]
KINDS["numeric"] = KINDS["integral"] + KINDS["real floating"]
_OWN = {dtype: dtype for dtype in KINDS["bool"] + KINDS["numeric"]}

BOOL, INT64, FLOAT32, FLOAT64 = map(np.dtype, (np.bool_, np.int64, np.float32, np.float64))


def as_dtype(dtype: Any) -> DType:
    """The one object for a type, however it is spelt and whatever its byte order."""
    found = dtype.dtype if isinstance(dtype, _core.ArrayBase) else np.dtype(dtype)
    own = _OWN.get(found if found.isnative else found.newbyteorder("="))
    if own is None:
        raise TypeError(f"spillway has no cells of type {found}; its types are bool, integers of "
                        "8 to 64 bits, float16, bfloat16, float32 and float64")
    return own


def optional_dtype(dtype: Any) -> DType | None:
    return None if dtype is None else as_dtype(dtype)


def is_real(dtype: DType) -> bool:
    return dtype in KINDS["real floating"]


def is_number(value: object) -> bool:
    """Whether it is one of Python's own, which take the type of the array beside them."""
    return type(value) in (bool, int, float)


def result_type(*arrays_and_dtypes: Any) -> DType:
    """The type of arithmetic on all of these arrays, types and numbers."""
    numbers = [item for item in arrays_and_dtypes if is_number(item)]
    types = [as_dtype(item.dtype if isinstance(item, (np.ndarray, np.generic)) else item)
             for item in arrays_and_dtypes if not is_number(item)]
    if not types:
        return as_dtype(np.result_type(*numbers))
    # With reals first, two small integers do not widen each other before they meet one.
    types.sort(key=is_real, reverse=True)
    found = functools.reduce(_core.result_type, types)
    for number in numbers:
        found = _core.result_type(found, type(number)())
    return found


def promote_types(first: Any, second: Any, /) -> DType:
    """The type of arithmetic on two types."""
    return _core.result_type(as_dtype(first), as_dtype(second))


def can_cast(from_: Any, to: Any, /) -> bool:
    """Whether the first type, or that of an array, promotes to the second."""
    return promote_types(from_, to) == as_dtype(to)


def isdtype(dtype: Any, kind: Any) -> bool:
    """Whether a type is of a kind, such as "real floating", or is that type, or any of a tuple."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if not isinstance(kind, str):
        return bool(np.dtype(dtype) == np.dtype(kind))
    if kind not in KINDS:
        raise ValueError(f"isdtype: {kind!r} is no kind of type; they are {', '.join(KINDS)}")
    return np.dtype(dtype) in KINDS[kind]


class RealLimits(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    tiny: float
    resolution: float
    dtype: DType


class IntegerLimits(NamedTuple):
    bits: int
    max: int
    min: int
    dtype: DType


def finfo(type: Any, /) -> RealLimits:
    """The limits of a real type, or of an array's."""
    dtype = as_dtype(type)
    limits = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    return RealLimits(limits.bits, float(limits.eps), float(limits.max), float(limits.min),
                      float(limits.tiny), float(limits.tiny), float(limits.resolution), dtype)


def iinfo(type: Any, /) -> IntegerLimits:
    """The limits of an integer type, or of an array's."""
    dtype = as_dtype(type)
    limits = np.iinfo(dtype)
    return IntegerLimits(limits.bits, limits.max, limits.min, dtype)
