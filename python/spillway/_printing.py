"""NumPy's text for an array, from only the cells that it shows."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from . import _core
from ._arguments import on_axis
from ._conversion import HostArray, asnumpy
from ._dtypes import BOOL, FLOAT64, INT64

if TYPE_CHECKING:
    from ._array import ndarray


def _edges(x: ndarray) -> HostArray | None:
    """An array that NumPy abridges to the same cells, or None if it would show them all."""
    options = np.get_printoptions()
    if x.size <= options["threshold"]:
        return None
    shown = options["edgeitems"]
    for axis, extent in enumerate(x.shape):
        if extent > 2 * shown + 1:
            x = _core.concat([x[on_axis(axis, slice(shown + 1))],
                              x[on_axis(axis, slice(extent - shown, None))]], axis)
    return asnumpy(x)


def _whole(x: ndarray) -> object:
    return asnumpy(x)[()] if x._is_scalar else asnumpy(x)


def text_of(x: ndarray) -> str:
    edges = _edges(x)
    return str(_whole(x)) if edges is None else np.array2string(edges, threshold=0)


def repr_of(x: ndarray) -> str:
    edges = _edges(x)
    if edges is None:
        return repr(_whole(x))
    prefix = "array("
    text = prefix + np.array2string(edges, separator=", ", prefix=prefix, suffix=")", threshold=0)
    facts = f"shape={x.shape}" + ("" if x.dtype in (BOOL, INT64, FLOAT64) else f", dtype={x.dtype}")
    fits = len(f"{text}, {facts})".rpartition("\n")[2]) <= np.get_printoptions()["linewidth"]
    return text + (", " if fits else ",\n" + " " * len(prefix)) + facts + ")"
