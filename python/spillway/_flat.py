"""An array's `flat`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ._arguments import ArrayLike
from ._conversion import HostArray

if TYPE_CHECKING:
    from ._array import ndarray


class Flat:
    """The cells of an array as one row. Reading copies them, and assigning changes the array."""

    def __init__(self, base: ndarray) -> None:
        self.base = base

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> Iterator[ndarray]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, key: Any) -> ndarray:
        return self.base.reshape(-1)[key].copy()

    def __setitem__(self, key: Any, value: ArrayLike) -> None:
        cells = self.base.flatten()
        cells[key] = value
        self.base[...] = cells.reshape(self.base.shape)

    def __eq__(self, other: object) -> Any:
        return self[:] == other

    def __ne__(self, other: object) -> Any:
        return self[:] != other

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> HostArray:
        return self[:].__array__(dtype, copy)
