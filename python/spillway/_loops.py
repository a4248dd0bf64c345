"""Loops whose iterations run side by side, over devices and ranks."""

from __future__ import annotations

import contextvars
import io
import operator
import pickle
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from . import _core, _ranks
from ._arguments import ArrayLike, is_count
from ._conversion import array_of, is_array, on_runtime
from ._errors import ShapeError
from ._runtime import Runtime, choice_of, entered, handle_of

if TYPE_CHECKING:
    from ._array import ndarray

Result = TypeVar("Result")
Iteration = tuple[object, int]
_iteration: contextvars.ContextVar[Iteration | None] = contextvars.ContextVar("at", default=None)


def current_iteration() -> Iteration | None:
    """Something that stands for the outermost loop, and the index in it. None outside any."""
    return _iteration.get()


def _taken_apart(result: Any, arrays: list[ndarray]) -> Any:
    """A result with a `_Slot` for each array in its tuples, lists and dicts."""
    return _mapped(result, lambda leaf: _Slot(arrays, leaf) if is_array(leaf) else leaf)


class _Slot:
    def __init__(self, arrays: list[ndarray], array: ndarray) -> None:
        self.place = len(arrays)
        arrays.append(array)


def _mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    if type(value) is dict:
        return {key: _mapped(item, change) for key, item in value.items()}
    if type(value) in (tuple, list):
        return type(value)(_mapped(item, change) for item in value)
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(_mapped(item, change) for item in value)
    return change(value)


class _PlainPickler(pickle.Pickler):
    def reducer_override(self, obj: object) -> Any:
        if is_array(obj):
            raise TypeError("parfor: on several ranks, a body's arrays reach the others only as "
                            "its result, or within tuples, lists and dicts")
        return NotImplemented


def _pickled(value: object) -> bytes:
    buffer = io.BytesIO()
    _PlainPickler(buffer).dump(value)
    return buffer.getvalue()


def parfor(items: Any, body: Callable[[Any], Result], /, *,
           workers: int | None = None,
           partitioner: Literal["factoring", "fixed", "even"] = "factoring",
           task_size: int | None = None, progress: bool = False,
           device: Runtime | None = None) -> list[Result]:
    """`[body(item) for item in items]`, several at a time. A number stands for its `range`.

    The iterations are spread over ranks, devices and streams, and every rank gets all the results:
    arrays, anything that can be pickled, and tuples, lists and dicts of those. A body may read any
    array from outside. To write into one from several iterations, use a `Collector`. If bodies
    raise, no more start, and the exception of the earliest leaves the call.
    """
    sequence = range(operator.index(items)) if is_count(items) else items
    runtime = handle_of(device)
    options = _core.ParforOptions()
    options.partitioner = choice_of(_core.Partitioner, "partitioner", partitioner)
    options.workers, options.task_size, options.progress = workers, task_size, progress
    is_shared = runtime.ranks() > 1 and current_iteration() is None
    context = contextvars.copy_context()
    context.run(entered.set, (Runtime._of(runtime),))
    loop = object()
    outlines: dict[int, Any] = {}

    def iterate(i: int) -> list[ndarray]:
        arrays: list[ndarray] = []
        own = context.copy()
        own.run(_iteration.set, own.get(_iteration) or (loop, i))
        outline = _taken_apart(own.run(body, sequence[i]), arrays)
        outlines[i] = _pickled(outline) if is_shared else outline
        return arrays

    results = _core.parfor(runtime, len(sequence), iterate, options)
    if is_shared:
        outlines = {i: pickle.loads(outline) for own in _ranks.from_every_rank(runtime, outlines)
                    for i, outline in own.items()}
    return [_mapped(outlines[i], lambda leaf: arrays[leaf.place] if type(leaf) is _Slot else leaf)
            for i, arrays in enumerate(results)]


class Collector:
    """Gathers what the iterations of a `parfor` produce into one array of up to two axes.

    Make it before the loop, assign to its rows, columns or rectangles or `add` to it within, and
    take its `result` after. Two iterations that assign to one cell are a `ConflictError`.
    """

    __module__ = "spillway"

    def __init__(self, initial: ArrayLike) -> None:
        cells = array_of(initial)
        if cells.ndim > 2:
            raise ShapeError(f"Collector: the shape {cells.shape} has more than two axes")
        self._shape = cells.shape
        self._runtime = _core.runtime_of(cells)
        self._collector = _core.collector(_core.reshape(cells, (*cells.shape, 1, 1)[:2]))

    def _as_matrix(self, value: ArrayLike, shape: Sequence[int], sides: Sequence[int]) -> ndarray:
        return _core.reshape(_core.broadcast(on_runtime(self._runtime, value), shape),
                             (*sides, 1, 1)[:2])

    def __setitem__(self, key: Any, value: ArrayLike) -> None:
        parts = key if isinstance(key, tuple) else (key,)
        if len(parts) > len(self._shape):
            raise ShapeError(f"Collector: too many subscripts for the shape {self._shape}")
        chosen = [range(extent)[part]
                  for extent, part in zip(self._shape, (*parts, slice(None), slice(None)))]
        spans = [span if isinstance(span, range) else range(span, span + 1) for span in chosen]
        if any(span.step != 1 for span in spans):
            raise ShapeError("Collector: its slices cannot have steps")
        cells = self._as_matrix(value, [len(span) for span in chosen if isinstance(span, range)],
                                [len(span) for span in spans])
        rows, cols = [(span.start, span.start + len(span))
                      for span in (*spans, range(1), range(1))[:2]]
        self._collector.set(rows, cols, cells)

    def add(self, value: ArrayLike) -> None:
        """Adds a value, which is broadcast. The order of the sums follows from the indices."""
        self._collector.add(self._as_matrix(value, self._shape, self._shape))

    def result(self) -> ndarray:
        """All that has been gathered. Within a body, it is the value from before the loop."""
        return _core.reshape(self._collector.result(), self._shape)[()]
