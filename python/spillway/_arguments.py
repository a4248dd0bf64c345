"""From the many ways to spell an argument to the one that the library takes."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex

from ._errors import ShapeError

#: An array, or anything that `asarray` takes.
ArrayLike = Any
ShapeLike = SupportsIndex | Sequence[SupportsIndex]
Axes = int | Sequence[int] | None


def integers_in(numbers: Any) -> list[int]:
    """One whole number, or several."""
    if isinstance(numbers, Iterable) and getattr(numbers, "ndim", 1) > 0:
        return [operator.index(number) for number in numbers]
    return [operator.index(numbers)]


def is_count(value: Any) -> bool:
    """Whether it is one whole number, where several could stand."""
    return hasattr(value, "__index__") and getattr(value, "ndim", 0) == 0


def axes_in(axis: Axes) -> list[int] | None:
    return None if axis is None else integers_in(axis)


def checked_axes(name: str, axis: Axes, ndim: int) -> list[int]:
    """Counted from the start. With none named, they are all."""
    given = list(range(ndim)) if axis is None else integers_in(axis)
    for each in given:
        if not -ndim <= each < ndim:
            raise ShapeError(f"{name}: there is no axis {each} among {ndim}")
    axes = [each % ndim for each in given]
    if len(set(axes)) < len(axes):
        raise ShapeError(f"{name}: an axis is named twice in {axis}")
    return axes


def checked_axis(name: str, axis: int, ndim: int) -> int:
    return checked_axes(name, operator.index(axis), ndim)[0]


def on_axis(axis: int, subscript: Any) -> tuple[Any, ...]:
    """Subscripts that leave the axes before that one whole."""
    return (*[slice(None)] * axis, subscript)


def check_choice(name: str, option: str, value: object, *valid: object) -> None:
    if value not in valid:
        raise ValueError(f"{name}: {option} is {value!r}; spillway takes "
                         + " or ".join(map(repr, valid)))
