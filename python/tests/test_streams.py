"""Arrays from and to things that can be sliced."""

import math

import numpy as np
import pytest

import spillway as sw
from spillway import _chunks


def cells_of(*shape):
    return np.arange(math.prod(shape), dtype=np.float64).reshape(shape)


class Store:
    """Counts how often each cell is touched, as a store that codes whole chunks would."""

    def __init__(self, cells, chunks):
        self.cells, self.chunks, self.shape, self.dtype = cells, chunks, cells.shape, cells.dtype
        self.touched = np.zeros(cells.shape, int)

    def _touch(self, box):
        self.touched[tuple(slice(span.start // side * side, -(-span.stop // side) * side)
                           for span, side in zip(box, self.chunks or [1] * len(box)))] += 1

    def __getitem__(self, box):
        self._touch(box)
        return self.cells[box]

    def __setitem__(self, box, cells):
        self._touch(box)
        self.cells[box] = cells


@pytest.mark.parametrize("memory", [1 << 28, 20_000])
@pytest.mark.parametrize("shape, chunks", [
    ((3000, 90), None), ((3000, 90), (3000, 1)), ((3000, 90), (700, 32)), ((300_000,), (70_001,)),
    ((7, 50, 800), (4, 9, 300)), ((0, 5), (1, 5))])
def test_each_chunk_is_coded_once(monkeypatch, shape, chunks, memory):
    monkeypatch.setattr(_chunks, "MEMORY_BYTES", memory)
    monkeypatch.setattr(_chunks, "PIECE_CELLS", 1000)
    source, target = Store(cells_of(*shape), chunks), Store(np.zeros(shape), chunks)
    sw.store(sw.asarray(source) + 1, target)
    np.testing.assert_array_equal(target.cells, source.cells + 1)
    assert (source.touched == 1).all() and (target.touched == 1).all()


def test_hdf5(tmp_path):
    h5py = pytest.importorskip("h5py")
    cells = cells_of(300, 20, 7)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name, options in {"plain": {}, "gzip": {"compression": "gzip"}}.items():
            sw.store(sw.asarray(cells), file.create_dataset(name, cells.shape, ">f8", **options))
            np.testing.assert_array_equal(file[name][...], cells)
            np.testing.assert_array_equal(sw.asnumpy(sw.asarray(file[name], sw.float32)),
                                          cells.astype(np.float32), strict=True)
        sw.store(sw.asarray(3.0), file.create_dataset("number", (), "f8"))
        assert sw.asarray(file["number"]).item() == 3


@pytest.mark.parametrize("shards", [None, (128, 16)])
def test_zarr(tmp_path, shards):
    zarr = pytest.importorskip("zarr")
    cells = cells_of(300, 20)
    target = zarr.create_array(tmp_path / "a", shape=cells.shape, dtype="f8", chunks=(64, 8),
                               shards=shards)
    sw.store(sw.asarray(cells), target)
    np.testing.assert_array_equal(target[...], cells)
    np.testing.assert_array_equal(sw.asnumpy(sw.asarray(target)), cells)


def test_a_memory_map_in_another_order_and_type(tmp_path):
    mapped = np.memmap(tmp_path / "a", np.float32, "w+", shape=(700, 300), order="F")
    sw.store(sw.asarray(cells_of(700, 300)), mapped, every_rank=True)
    np.testing.assert_array_equal(sw.asnumpy(sw.asarray(mapped[::-2], sw.int64)),
                                  cells_of(700, 300)[::-2])


def test_a_stores_own_error_comes_through():
    class Broken(Store):
        def _touch(self, box):
            raise KeyError("lost")

    broken = Broken(cells_of(5, 5), (2, 2))
    with pytest.raises(KeyError, match="lost"):
        sw.asarray(broken)
    with pytest.raises(KeyError, match="lost"):
        sw.store(sw.zeros((5, 5)), broken)


def test_refusals():
    short = Store(cells_of(5, 5), None)
    short.shape = (6, 5)
    with pytest.raises(sw.ShapeError, match="source gave"):
        sw.asarray(short)
    with pytest.raises(sw.ShapeError):
        sw.store(sw.zeros(3), np.zeros(4))
    with pytest.raises(TypeError, match="cast"):
        sw.store(sw.zeros(3), np.zeros(3, int))
    with pytest.raises(TypeError, match="NoneType"):
        sw.store(sw.zeros(3), None)
