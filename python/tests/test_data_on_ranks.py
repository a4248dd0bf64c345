"""Streams, tables, sparse arrays and checkpoints on two ranks, each of which runs this file."""

import gc
import pathlib
import subprocess
import sys

import numpy as np
import pytest

import spillway as sw

CELLS = np.random.default_rng(0).random((4000, 6))


class Counted:
    shape, dtype, count = CELLS.shape, CELLS.dtype, 0

    def __getitem__(self, box):
        self.count += CELLS[box].size
        return CELLS[box]


def same(x, cells):
    np.testing.assert_array_equal(sw.asnumpy(x), cells)


def stream(runtime, folder):
    source = Counted()
    x = sw.asarray(source)
    assert 0 < source.count < CELLS.size
    target = np.zeros(CELLS.shape)
    sw.store(x, target if runtime.rank == 0 else None)
    same(target, CELLS * (runtime.rank == 0))
    own = np.zeros(CELLS.shape)
    sw.store(x, own, every_rank=True)
    assert np.count_nonzero(own) == source.count
    with pytest.raises(sw.RemoteError if runtime.rank else sw.ShapeError):
        sw.store(x, np.zeros(3))
    same(np.from_dlpack(sw.from_dlpack(CELLS), device="cpu"), CELLS)

    sw.write_parquet(folder / "a.parquet", x, row_group_size=300)
    same(sw.read_parquet(folder / "a.parquet").cells, CELLS)
    with pytest.raises(sw.RemoteError if runtime.rank else OSError):
        sw.write_parquet(folder / "missing" / "a.parquet", x)


def keep_garbage_on_one_rank(runtime, folder):
    gc.disable()
    x = sw.sparse.csr_array(CELLS * (CELLS > 0.8))
    sw.save_checkpoint(folder / "a.ckpt", {"x": x})
    saved = sw.Checkpoint(folder / "a.ckpt")
    cycle = [saved, saved["x"] * 2]
    cycle.append(cycle)
    doubled = abs(cycle[1])
    del cycle, saved
    if runtime.rank == 0:
        gc.collect()
    same(doubled.toarray(), 2 * CELLS * (CELLS > 0.8))
    found = sw.algorithms.cg(lambda v: x.T @ (x @ v), np.ones(6))
    np.testing.assert_allclose(sw.asnumpy(x.T @ (x @ found.x)), 1, rtol=1e-6)


def test_on_two_ranks(tmp_path, runtime):
    pytest.importorskip("pyarrow")
    if "MPI: not in this build" in runtime.describe():
        pytest.skip("built without MPI")
    launcher = pathlib.Path(__file__).parents[2] / "tools" / "local-ranks"
    run = subprocess.run([launcher, "2", sys.executable, __file__, tmp_path], text=True,
                         capture_output=True, timeout=300)
    assert run.returncode == 0, run.stderr
    assert run.stdout.count("one of 2") == 2


if __name__ == "__main__":
    with sw.Runtime(block_size="4KiB", device_memory="256MiB") as shared:
        stream(shared, pathlib.Path(sys.argv[1]))
        keep_garbage_on_one_rank(shared, pathlib.Path(sys.argv[1]))
        print(f"one of {shared.ranks}")
