"""What the Array API standard lets a library ask of this one."""

from __future__ import annotations

from typing import Any

from ._dtypes import FLOAT64, INT64, KINDS, DType, bfloat16, isdtype
from ._runtime import Runtime, get_runtime


class __array_namespace_info__:
    """Devices, types and capabilities. A device is a runtime, and all have the same types."""

    def capabilities(self) -> dict[str, Any]:
        """The optional parts of the standard that there are."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 8}

    def default_device(self) -> Runtime:
        """The runtime of new arrays."""
        return get_runtime()

    def devices(self) -> tuple[Runtime, ...]:
        """The same; others are made on request."""
        return (get_runtime(),)

    def default_dtypes(self, *, device: Runtime | None = None) -> dict[str, DType]:
        """The type of each kind that is chosen when none is named."""
        return {"real floating": FLOAT64, "integral": INT64, "indexing": INT64}

    def dtypes(self, *, device: Runtime | None = None, kind: Any = None) -> dict[str, DType]:
        """The standard's types that there are, or those of a kind, by name."""
        return {dtype.name: dtype for dtype in KINDS["bool"] + KINDS["numeric"]
                if dtype not in ("float16", bfloat16) and (kind is None or isdtype(dtype, kind))}
