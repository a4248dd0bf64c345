"""The array class. Its operators and subscripts are in the binding."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, Literal

import numpy as np

from . import (_conversion, _core, _dispatch, _dlpack, _elementwise, _flat, _indexing,
               _joining, _printing, _products, _reductions, _shaping, _sorting)
from ._arguments import ArrayLike, Axes, check_choice
from ._conversion import HostArray
from ._runtime import Runtime
from ._sparse_array import csr_array

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")


class ndarray(_core.ArrayBase):
    """An array of 0 to 8 axes, which is sharded over a runtime's devices and may exceed them.

    It behaves as NumPy's does. Work is put off until a value is read, so that it can be fused.
    """

    __slots__ = ()
    __module__ = "spillway"
    __array_priority__ = 100.0

    @property
    def size(self) -> int:
        """The number of cells."""
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        """The bytes of one cell."""
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        """The bytes of all cells, once they are stored."""
        return self.size * self.itemsize

    @property
    def device(self) -> Runtime:
        """Its runtime."""
        return Runtime._of(_core.runtime_of(self))

    @property
    def T(self) -> ndarray:
        """A view with the axes reversed."""
        return _shaping.transpose(self)

    @property
    def mT(self) -> ndarray:
        """A view with the last two axes in each other's place."""
        return _shaping.matrix_transpose(self)

    @property
    def flat(self) -> _flat.Flat:
        """The cells in row-major order, to read or to assign to."""
        return _flat.Flat(self)

    @property
    def real(self) -> ndarray:
        """The array itself."""
        return self

    @property
    def imag(self) -> ndarray:
        """Zeros."""
        return _elementwise.imag(self)

    def sum(self, axis: Axes = None, dtype: Any = None, *, keepdims: bool = False) -> ndarray:
        """As `spillway.sum`."""
        return _reductions.sum(self, axis, dtype, keepdims=keepdims)

    def prod(self, axis: Axes = None, dtype: Any = None, *, keepdims: bool = False) -> ndarray:
        """As `spillway.prod`."""
        return _reductions.prod(self, axis, dtype, keepdims=keepdims)

    def mean(self, axis: Axes = None, dtype: Any = None, *, keepdims: bool = False) -> ndarray:
        """As `spillway.mean`."""
        return _reductions.mean(self, axis, dtype, keepdims=keepdims)

    def var(self, axis: Axes = None, dtype: Any = None, *, ddof: float = 0,
            keepdims: bool = False) -> ndarray:
        """As `spillway.var`."""
        return _reductions.var(self, axis, dtype, ddof=ddof, keepdims=keepdims)

    def std(self, axis: Axes = None, dtype: Any = None, *, ddof: float = 0,
            keepdims: bool = False) -> ndarray:
        """As `spillway.std`."""
        return _reductions.std(self, axis, dtype, ddof=ddof, keepdims=keepdims)

    def min(self, axis: Axes = None, *, keepdims: bool = False) -> ndarray:
        """As `spillway.min`."""
        return _reductions.min(self, axis, keepdims=keepdims)

    def max(self, axis: Axes = None, *, keepdims: bool = False) -> ndarray:
        """As `spillway.max`."""
        return _reductions.max(self, axis, keepdims=keepdims)

    def any(self, axis: Axes = None, *, keepdims: bool = False) -> ndarray:
        """As `spillway.any`."""
        return _reductions.any(self, axis, keepdims=keepdims)

    def all(self, axis: Axes = None, *, keepdims: bool = False) -> ndarray:
        """As `spillway.all`."""
        return _reductions.all(self, axis, keepdims=keepdims)

    def argmin(self, axis: int | None = None, *, keepdims: bool = False) -> ndarray:
        """As `spillway.argmin`."""
        return _reductions.argmin(self, axis, keepdims=keepdims)

    def argmax(self, axis: int | None = None, *, keepdims: bool = False) -> ndarray:
        """As `spillway.argmax`."""
        return _reductions.argmax(self, axis, keepdims=keepdims)

    def cumsum(self, axis: int | None = None, dtype: Any = None) -> ndarray:
        """As `spillway.cumsum`."""
        return _reductions.cumsum(self, axis, dtype)

    def cumprod(self, axis: int | None = None, dtype: Any = None) -> ndarray:
        """As `spillway.cumprod`."""
        return _reductions.cumprod(self, axis, dtype)

    def argsort(self, axis: int | None = -1, kind: str | None = None) -> ndarray:
        """As `spillway.argsort`."""
        return _sorting.argsort(self, axis, kind)

    def searchsorted(self, v: ArrayLike, side: Literal["left", "right"] = "left") -> ndarray:
        """As `spillway.searchsorted`."""
        return _sorting.searchsorted(self, v, side)

    def ravel(self, order: str = "C") -> ndarray:
        """As `spillway.ravel`."""
        return _shaping.ravel(self, order)

    def squeeze(self, axis: Axes = None) -> ndarray:
        """As `spillway.squeeze`."""
        return _shaping.squeeze(self, axis)

    def swapaxes(self, axis1: int, axis2: int) -> ndarray:
        """As `spillway.swapaxes`."""
        return _shaping.swapaxes(self, axis1, axis2)

    def repeat(self, repeats: ArrayLike, axis: int | None = None) -> ndarray:
        """As `spillway.repeat`."""
        return _joining.repeat(self, repeats, axis)

    def take(self, indices: ArrayLike, axis: int | None = None) -> ndarray:
        """As `spillway.take`."""
        return _indexing.take(self, indices, axis)

    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> ndarray:
        """As `spillway.diagonal`."""
        return _indexing.diagonal(self, offset, axis1, axis2)

    def trace(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> ndarray:
        """As `spillway.trace`."""
        return _products.trace(self, offset, axis1, axis2)

    def dot(self, b: ArrayLike) -> ndarray:
        """As `spillway.dot`."""
        return _products.dot(self, b)

    def round(self, decimals: int = 0) -> ndarray:
        """As `spillway.round`."""
        return _elementwise.round(self, decimals)

    def clip(self, min: ArrayLike = None, max: ArrayLike = None) -> ndarray:
        """As `spillway.clip`."""
        return _elementwise.clip(self, min, max)

    def conj(self) -> ndarray:
        """As `spillway.conj`."""
        return _elementwise.conj(self)

    def copy(self, order: str | None = None) -> ndarray:
        """As `spillway.copy`."""
        return self[()] if self._is_scalar else _conversion.copy(self, order)

    def nonzero(self) -> tuple[ndarray, ...]:
        """As `spillway.nonzero`."""
        return _indexing.nonzero(self)

    def reshape(self, *shape: Any, order: str = "C", copy: bool | None = None) -> ndarray:
        """As `spillway.reshape`. The extents may be separate arguments."""
        return _shaping.reshape(self, shape[0] if len(shape) == 1 else shape, order, copy=copy)

    def transpose(self, *axes: Any) -> ndarray:
        """As `spillway.transpose`. The axes may be separate arguments."""
        return _shaping.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def flatten(self, order: str = "C") -> ndarray:
        """A copy along one axis."""
        return _shaping.reshape(self, -1, order, copy=True)

    def astype(self, dtype: Any, *, copy: bool = True) -> ndarray:
        """As `spillway.astype`."""
        return _conversion.astype(self, dtype, copy=copy)

    def to_device(self, device: Runtime, /, *, stream: None = None) -> ndarray:
        """The array on another runtime, to which it goes through the host's memory."""
        check_choice("to_device", "stream", stream, None)
        return _conversion.asarray(self, device=device)

    def fill(self, value: ArrayLike) -> None:
        """Assigns a number to every cell."""
        self[...] = value

    def sort(self, axis: int = -1, kind: str | None = None) -> None:
        """Sorts each line along an axis, in place."""
        self[...] = _sorting.sort(self, operator.index(axis), kind)

    def eval(self) -> ndarray:
        """Starts its pending work, keeps the result, and returns the array. It does not wait."""
        _core.eval([self])
        return self

    def item(self, *position: Any) -> Any:
        """Waits for the only cell, or the one at a position, and gives it as a Python number."""
        if len(position) == 1 and not isinstance(position[0], tuple):
            return self.flat[position[0]]._item()
        cell = self[position[0] if len(position) == 1 else position] if position else self
        return cell._item()

    def tolist(self) -> Any:
        """Waits for the cells, and gives them as nested lists."""
        return _conversion.asnumpy(self).tolist()

    def _number(self, kind: str) -> Any:
        if self.ndim > 0:
            raise TypeError(f"only an array of no axes is a Python {kind}, not {self.shape}")
        return self._item()

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError(f"an array of the shape {self.shape} is neither true nor false; "
                             "use any() or all()")
        return bool(self._item())

    def __int__(self) -> int:
        return int(self._number("int"))

    def __float__(self) -> float:
        return float(self._number("float"))

    def __complex__(self) -> complex:
        return complex(self._number("complex"))

    def __index__(self) -> int:
        if self.dtype.kind not in "iu":
            raise TypeError(f"an array of {self.dtype} is no index")
        return operator.index(self._number("index"))

    def __round__(self, ndigits: int | None = None) -> Any:
        return round(self._number("number")) if ndigits is None else self.round(ndigits)

    def __hash__(self) -> int:
        if not self._is_scalar:
            raise TypeError("unhashable type: 'spillway.ndarray'")
        return hash(self._item())

    def __divmod__(self, other: object) -> tuple[ndarray, ndarray]:
        return self // other, self % other

    def __rdivmod__(self, other: object) -> tuple[ndarray, ndarray]:
        return self.__rfloordiv__(other), self.__rmod__(other)

    def __len__(self) -> int:
        if self.ndim == 0:
            raise TypeError("an array of no axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[ndarray]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: object) -> bool:
        return bool((self == value).any())

    def __repr__(self) -> str:
        return _printing.repr_of(self)

    def __str__(self) -> str:
        return _printing.text_of(self)

    def __format__(self, spec: str) -> str:
        return format(self._number("number"), spec) if spec else str(self)

    def __copy__(self) -> ndarray:
        return self.copy()

    def __deepcopy__(self, memo: object) -> ndarray:
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        if self._is_scalar:
            return operator.getitem, (self[...], ())
        return sys.modules["spillway"].asarray, (_conversion.asnumpy(self),)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> HostArray:
        if copy is False:
            raise ValueError("NumPy cannot have a spillway array's cells without a copy")
        return np.asarray(_conversion.asnumpy(self), dtype)

    def __dlpack__(self, /, *, stream: Any = None, max_version: tuple[int, int] | None = None,
                   dl_device: tuple[Any, int] | None = None, copy: bool | None = None) -> Any:
        return _dlpack.export(self, stream, max_version, dl_device, copy)

    def __dlpack_device__(self, /) -> tuple[_dlpack.DeviceType, int]:
        return _dlpack.device_of(self)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        check_choice("__array_namespace__", "api_version", api_version, None, *API_VERSIONS)
        return sys.modules["spillway"]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
        if any(isinstance(each, csr_array) for each in inputs):
            return NotImplemented
        return _dispatch.call_ufunc(ufunc, method, inputs, kwargs)

    def __array_function__(self, function: Callable[..., Any], types: object, args: tuple[Any, ...],
                           kwargs: dict[str, Any]) -> Any:
        if any(isinstance(each, csr_array) for each in args):
            return NotImplemented
        return _dispatch.call_function(function, args, kwargs)


_core.register_array_class(ndarray, _conversion.coerce)
