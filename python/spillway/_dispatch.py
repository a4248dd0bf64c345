"""NumPy's functions on our arrays are ours of the same name. There is no other way."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ._conversion import stored

_MODULES = {"numpy": "spillway", "numpy.linalg": "spillway.linalg"}
_signature = functools.cache(inspect.signature)


def _ours(module: str, name: str) -> Callable[..., Any]:
    home = sys.modules.get(_MODULES.get(module, ""))
    if home is None or name not in home.__all__:
        raise TypeError(f"spillway has no {module}.{name}. To call it on a copy in the host's "
                        "memory, pass spillway.asnumpy(x)")
    function: Callable[..., Any] = getattr(home, name)
    return function


@functools.cache
def _positional_names(function: Callable[..., Any]) -> tuple[str, ...] | None:
    """None if it takes any number of arguments by position."""
    try:
        parameters = _signature(function).parameters.values()
    except ValueError:
        return None
    if any(each.kind is each.VAR_POSITIONAL for each in parameters):
        return None
    return tuple(each.name for each in parameters if each.kind is not each.KEYWORD_ONLY)


def call_function(theirs: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Our parameters are in NumPy's order up to its `out`, though not all have its names."""
    ours = _ours(theirs.__module__, theirs.__name__)
    names, own = _positional_names(theirs), _positional_names(ours)
    if names is None or own is None:
        return ours(*args, **kwargs)
    given = {**dict(zip(names, args)), **kwargs}
    out = given.pop("out", None)
    leading = []
    for name in names[:len(own)]:
        if name not in given:
            break
        leading.append(given.pop(name))
    defaults = _signature(theirs).parameters
    options = {name: value for name, value in given.items()
               if name not in defaults or value is not defaults[name].default}
    return stored(ours(*leading, **options), out, broadcasts=theirs is np.clip)


def call_ufunc(theirs: np.ufunc, method: str, inputs: tuple[Any, ...],
               kwargs: dict[str, Any]) -> Any:
    ours = _ours("numpy", theirs.__name__)
    if method == "__call__":
        return ours(*inputs, **kwargs)
    if not hasattr(ours, method):
        raise TypeError(f"spillway has no numpy.{theirs.__name__}.{method}")
    out = kwargs.pop("out", None)
    options = {name: value for name, value in kwargs.items() if name == "axis" or value is not None}
    return stored(getattr(ours, method)(*inputs, **options), out)
