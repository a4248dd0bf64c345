"""Files and checkpoints."""

import io

import numpy as np
import pytest
import scipy.io
import scipy.sparse

import spillway as sw

CELLS = np.arange(600, dtype=np.int16).reshape(10, 20, 3)
SPARSE = scipy.sparse.random_array((40, 30), density=0.1, format="csr", rng=0)


def same(x, cells):
    np.testing.assert_array_equal(sw.asnumpy(x), cells, strict=True)


def test_numpys_save_is_ours(tmp_path):
    np.save(tmp_path / "a", sw.asarray(CELLS))
    same(np.load(tmp_path / "a.npy"), CELLS)
    same(sw.load(tmp_path / "a.npy"), CELLS)
    same(sw.read(tmp_path / "a.npy", sw.float32), CELLS.astype(np.float32))


def test_archives(tmp_path):
    np.savez(tmp_path / "a", sw.asarray(CELLS), flags=CELLS > 5)
    with np.load(tmp_path / "a.npz") as theirs, sw.load(tmp_path / "a.npz") as ours:
        assert list(ours) == theirs.files == ["flags", "arr_0"]
        same(theirs["arr_0"], CELLS)
        same(ours["flags"], CELLS > 5)
        assert ours.get("other") is None


def test_csv_with_options(tmp_path):
    sw.write(tmp_path / "a.txt", [[1, 2], [3, -999]], format="csv", separator=";",
             header=["a", "b"])
    assert (tmp_path / "a.txt").read_text() == "a;b\n1;2\n3;-999\n"
    same(sw.read(tmp_path / "a.txt", columns=["b", 0], missing=["-999"], separator=";"),
         np.array([[2, 1], [np.nan, 3]]))


def test_a_table_keeps_its_text(tmp_path):
    (tmp_path / "a.csv").write_text("name,age\nZoe,30\nAda,36\n")
    sw.write(tmp_path / "b.csv", sw.read_table(tmp_path / "a.csv"))
    table = sw.read_table(tmp_path / "b.csv", sw.int32)
    assert (table.names, table.labels_of("name")) == (["name", "age"], ["Ada", "Zoe"])
    same(table.column("name"), np.array([1, 0], np.int32))


@pytest.mark.parametrize("name", ["a.mtx", "a.svm"])
def test_sparse_text(tmp_path, name):
    sw.write(tmp_path / name, sw.sparse.csr_array(SPARSE))
    same(sw.sparse.read(tmp_path / name).toarray(), SPARSE.toarray())


def test_scipys_files(tmp_path):
    scipy.sparse.save_npz(tmp_path / "a.npz", SPARSE)
    sw.write(tmp_path / "a.mtx", sw.sparse.read(tmp_path / "a.npz"))
    same(scipy.io.mmread(tmp_path / "a.mtx").toarray(), SPARSE.toarray())


def test_a_checkpoint(tmp_path):
    path = tmp_path / "a.ckpt"
    sw.save_checkpoint(path, {"x": sw.asarray(CELLS), "s": SPARSE.T, "step": 7})
    saved = sw.Checkpoint(path)
    sw.save_checkpoint(path, {"step": 8})
    assert list(saved) == ["x", "s", "step"] and "y" not in saved
    assert saved.entry("s") == (np.float64, (30, 40), True)
    same(saved["x"], CELLS)
    same(saved["s"].toarray(), SPARSE.T.toarray())
    assert (int(saved["step"]), int(sw.Checkpoint(path)["step"])) == (7, 8)
    with pytest.raises(KeyError):
        saved["y"]


def test_refusals(tmp_path):
    path = tmp_path / "a.npy"
    for read in (sw.load, sw.read, sw.read_table, sw.sparse.read, sw.Checkpoint):
        with pytest.raises(sw.FileError, match="a.npy"):
            read(path)
    for call in (lambda: sw.read(path, colums=[1]), lambda: sw.read(path, separator="ab"),
                 lambda: sw.read(path, columns="ab"), lambda: sw.read(path, format="xls"),
                 lambda: sw.save(io.BytesIO(), CELLS), lambda: sw.write(path, SPARSE),
                 lambda: sw.savez(path, CELLS, arr_0=CELLS), lambda: sw.save_checkpoint(path, {})):
        with pytest.raises(sw.ArgumentError):
            call()
    assert list(tmp_path.iterdir()) == []
