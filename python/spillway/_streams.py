"""Arrays from and to anything that can be sliced, a box at a time."""

from __future__ import annotations

import collections
import contextlib
import math
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core
from ._chunks import Box, Cells, Pieces, Place, chunks_of, shape_of
from ._dtypes import DType, as_dtype
from ._errors import ArgumentError, ShapeError

if TYPE_CHECKING:
    from ._array import ndarray

#: NumPy's smaller arrays are converted whole.
_FEWEST_STREAMED_CELLS = 1 << 16


def _box_at(start: Sequence[int], extent: Sequence[int]) -> Box:
    return tuple(slice(first, first + length) for first, length in zip(start, extent))


def from_boxes(runtime: _core.Runtime, shape: Sequence[int], dtype: DType,
               read: Callable[[Box], Any]) -> ndarray:
    """Each rank asks for the boxes of its own blocks."""
    def bytes_in(start: list[int], extent: list[int]) -> Cells:
        return np.ascontiguousarray(read(_box_at(start, extent)), dtype).reshape(-1).view(np.uint8)
    return _core.from_boxes(runtime, shape, dtype, bytes_in)


def to_boxes(x: ndarray, write: Callable[[Box, Cells], None], every_rank: bool = False) -> None:
    """Rank 0 gets all the boxes in row-major order, unless every rank gets its own."""
    def take(start: list[int], extent: list[int], cells: bytes) -> None:
        write(_box_at(start, extent), np.frombuffer(cells, x.dtype).reshape(extent))
    _core.to_boxes(x, take, every_rank)


def wants_streaming(obj: Any, dtype: DType | None) -> bool:
    """Whether it can be sliced, and its cells do not lie in memory just as they are wanted."""
    if isinstance(obj, np.ndarray):
        return obj.size >= _FEWEST_STREAMED_CELLS and not (
            obj.flags.c_contiguous and obj.dtype.isnative and (dtype is None or dtype == obj.dtype))
    # The subscripts of pandas are labels.
    return (isinstance(getattr(obj, "dtype", None), np.dtype) and hasattr(obj, "__getitem__")
            and bool(getattr(obj, "shape", None)) and not hasattr(obj, "iloc"))


def read(runtime: _core.Runtime, source: Any, dtype: DType | None) -> ndarray:
    shape = [operator.index(extent) for extent in source.shape]
    own = as_dtype(source.dtype) if dtype is None else dtype

    def fetch(box: Box) -> Cells:
        given = source[box]
        if np.ma.is_masked(given):
            raise TypeError("spillway has no masked arrays, and the source has masked cells")
        cells = np.asarray(given, own)
        if cells.shape != shape_of(box):
            raise ShapeError(f"the source gave the shape {cells.shape} for the slices {box}")
        return cells

    chunks = chunks_of(source, "chunks")
    if chunks is None:
        return from_boxes(runtime, shape, own, fetch)
    pieces = Pieces(runtime, shape, chunks, own)

    def gather(box: Box) -> Cells:
        # Boxes mostly ascend, so the pieces that end before this one are the ones to lose.
        first = [side.start for side in box]
        for place in list(pieces.held) if pieces.is_crowded(1 / 8) else ():
            if [side.stop - 1 for side in pieces.box_of(place)] < first:
                pieces.drop(place)
        cells = np.empty(shape_of(box), own)
        for place, in_piece, in_box in pieces.parts_of(box):
            if place not in pieces.held:
                piece = fetch(pieces.box_of(place))
                if piece.shape == shape_of(in_piece):
                    cells[in_box] = piece
                    continue
                pieces.hold(place, piece)
            cells[in_box] = pieces.held[place][in_piece]
        return cells

    with contextlib.closing(pieces):
        return from_boxes(runtime, shape, own, gather)


def check_target(x: ndarray, target: Any, every_rank: bool) -> None:
    if not hasattr(target, "__setitem__") or not hasattr(target, "shape"):
        raise ArgumentError(f"store: a {type(target).__name__} has no cells to assign to")
    if isinstance(target, _core.ArrayBase):
        raise ArgumentError("store: the target is a spillway array; assign to target[...]")
    if tuple(target.shape) != x.shape:
        raise ShapeError(f"store: the array has the shape {x.shape}, and the target {target.shape}")
    wanted = getattr(target, "dtype", None)
    if isinstance(wanted, np.dtype) and not np.can_cast(x.dtype, wanted, "same_kind"):
        raise ArgumentError(f"store: cells of {x.dtype} cannot be stored as {wanted}; cast them")
    if every_rank and x.device.ranks > 1 and chunks_of(target, "chunks") is not None:
        raise ArgumentError("store: ranks that write parts of one chunk would lose cells, so a "
                            "target with chunks does not take every_rank")


def write(x: ndarray, target: Any, every_rank: bool) -> None:
    chunks = chunks_of(target, "shards", "chunks")
    if chunks is None:
        return to_boxes(x, lambda box, cells: operator.setitem(target, box, cells), every_rank)
    pieces = Pieces(_core.runtime_of(x), x.shape, chunks, x.dtype)
    filled: collections.Counter[Place] = collections.Counter()

    def scatter(box: Box, cells: Cells) -> None:
        for place, in_piece, in_box in pieces.parts_of(box):
            if place not in pieces.held:
                pieces.hold(place)
            pieces.held[place][in_piece] = cells[in_box]
            filled[place] += math.prod(shape_of(in_box))
            if filled[place] == pieces.held[place].size:
                target[pieces.box_of(place)] = pieces.held[place]
                pieces.drop(place)
                del filled[place]

    with contextlib.closing(pieces):
        to_boxes(x, scatter, every_rank)
