"""Between the runtime's boxes and a store's chunks, so that each chunk is coded only once."""

from __future__ import annotations

import itertools
import math
import os
import tempfile
from collections.abc import Iterator, Sequence
from typing import IO, Any

import numpy as np

from . import _core
from ._dtypes import DType

Cells = np.ndarray[Any, np.dtype[Any]]
Box = tuple[slice, ...]
Place = tuple[int, ...]

#: Pieces that wait beyond this go to a scratch file.
MEMORY_BYTES = 256 << 20
#: Smaller chunks go together, since each call to a store has its cost.
PIECE_CELLS = 1 << 19


def scratch_folder(runtime: _core.Runtime) -> str:
    """The runtime's `spill_dir`."""
    settings = dict(line.partition(":")[::2] for line in runtime.describe().splitlines())
    return settings["spill_dir"].strip()


def shape_of(box: Box) -> tuple[int, ...]:
    return tuple(side.stop - side.start for side in box)


def chunks_of(store: Any, *names: str) -> Sequence[int] | None:
    """The first of those attributes that is the shape of a chunk."""
    for name in names:
        chunks = getattr(store, name, None)
        if (isinstance(chunks, (tuple, list)) and 0 < len(chunks) == len(store.shape)
                and all(isinstance(side, (int, np.integer)) and side > 0 for side in chunks)):
            return chunks
    return None


class Pieces:
    """A grid of pieces, each of whole chunks, and room for the cells of some of them."""

    def __init__(self, runtime: _core.Runtime, shape: Sequence[int], chunks: Sequence[int],
                 dtype: DType) -> None:
        self._runtime, self._shape, self._dtype = runtime, shape, dtype
        self._sides = [max(1, min(int(side), extent)) for side, extent in zip(chunks, shape)]
        for axis in reversed(range(len(shape))):
            wanted = self._sides[axis] * max(1, PIECE_CELLS // math.prod(self._sides))
            self._sides[axis] = max(1, min(wanted, shape[axis]))
        self._piece_bytes = math.prod(self._sides) * dtype.itemsize
        self.held: dict[Place, Cells] = {}
        self._slots: dict[Place, int] = {}
        self._free_slots: list[int] = []
        self._scratch: tuple[IO[bytes], Cells] | None = None

    def box_of(self, place: Place) -> Box:
        return tuple(slice(i * side, min((i + 1) * side, extent))
                     for i, side, extent in zip(place, self._sides, self._shape))

    def parts_of(self, box: Box) -> Iterator[tuple[Place, Box, Box]]:
        """Each piece that a box meets, and where their common cells lie in it and in the box."""
        along_axes = []
        for span, side in zip(box, self._sides):
            parts = []
            for i in range(span.start // side, (span.stop - 1) // side + 1):
                low, high = max(span.start, i * side), min(span.stop, (i + 1) * side)
                parts.append((i, slice(low - i * side, high - i * side),
                              slice(low - span.start, high - span.start)))
            along_axes.append(parts)
        for part in itertools.product(*along_axes):
            place, in_piece, in_box = zip(*part)
            yield place, in_piece, in_box

    def is_crowded(self, share: float) -> bool:
        """Whether one more piece would pass that share of the memory."""
        return (len(self.held) - len(self._slots) + 1) * self._piece_bytes > share * MEMORY_BYTES

    def hold(self, place: Place, cells: Cells | None = None) -> None:
        """Makes room for a piece, and puts the cells there if there are any."""
        shape = shape_of(self.box_of(place))
        if self.is_crowded(1):
            room = self._slot_for(place)[:math.prod(shape)].reshape(shape)
            if cells is not None:
                room[...] = cells
        else:
            room = np.empty(shape, self._dtype) if cells is None else cells
        self.held[place] = room

    def drop(self, place: Place) -> None:
        del self.held[place]
        if place in self._slots:
            self._free_slots.append(self._slots.pop(place))

    def close(self) -> None:
        self.held.clear()
        if self._scratch is not None:
            self._scratch[0].close()
            self._scratch = None

    def _slot_for(self, place: Place) -> Cells:
        if self._scratch is None:
            count = math.prod(-(-extent // side) for extent, side in zip(self._shape, self._sides))
            file: IO[bytes] = tempfile.TemporaryFile(dir=scratch_folder(self._runtime))
            self._scratch = file, np.memmap(file, np.uint8, "w+", 0, (count, self._piece_bytes))
        file, slots = self._scratch
        slot = self._free_slots.pop() if self._free_slots else len(self._slots)
        # A full disk is thus an error, and no signal at the first write.
        os.posix_fallocate(file.fileno(), slot * self._piece_bytes, self._piece_bytes)
        self._slots[place] = slot
        return np.asarray(slots[slot]).view(self._dtype)
