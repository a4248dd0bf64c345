"""Parquet files and Arrow tables."""

import decimal

import numpy as np
import pytest

import spillway as sw
from spillway import _arrow

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")

TABLE = pa.table({"id": [1, 2, 1 << 60], "gap": [1, None, 3], "flag": [True, False, True],
                  "price": [decimal.Decimal("1.5"), None, decimal.Decimal(2)], "text": list("abc")})


def same(x, cells):
    np.testing.assert_array_equal(sw.asnumpy(x), cells, strict=True)


@pytest.fixture(params=["parquet", "table", "stream"])
def read(request, tmp_path):
    pq.write_table(TABLE, tmp_path / "a.parquet", row_group_size=2)
    return {"parquet": lambda *args: sw.read_parquet(tmp_path / "a.parquet", *args),
            "table": lambda *args: sw.from_arrow(TABLE, *args),
            "stream": lambda *args: sw.from_arrow(TABLE.to_reader(2), *args)}[request.param]


def test_columns_types_and_nulls(read):
    table = read(["flag", 0, "id"])
    assert table.names == ["flag", "id", "id"]
    same(table.cells, np.array([[1, 1, 1], [0, 2, 2], [1, 1 << 60, 1 << 60]]))
    same(read(["gap", "price"]).cells, np.array([[1, 1.5], [np.nan, np.nan], [3, 2]]))
    for arguments, word in [((), "'text'"), ((["gap"],), "nulls"), ((["id"], "int8"), "fit"),
                            ((["other"],), "'other'"), (([9],), "no column 9"), (("id",), "list")]:
        with pytest.raises(sw.ArgumentError, match=word):
            read(*arguments)


@pytest.mark.parametrize("shape, group", [((90_000, 3), 7001), ((150, 1100), 64), ((0, 2), 5)])
def test_there_and_back(tmp_path, monkeypatch, shape, group):
    monkeypatch.setattr(_arrow, "BATCH_CELLS", 30_000)
    cells = np.random.default_rng(0).random(shape)
    sw.write_parquet(tmp_path / "a.parquet", sw.asarray(cells), row_group_size=group)
    file = pq.ParquetFile(tmp_path / "a.parquet")
    assert file.num_row_groups == -(-shape[0] // group)
    same(np.column_stack(file.read().columns), cells)
    same(sw.read_parquet(tmp_path / "a.parquet").cells, cells)
    assert sw.to_arrow(cells).read_all() == file.read()


def test_a_folder(tmp_path):
    for part in range(3):
        sw.write_parquet(tmp_path / f"{part}.parquet", sw.arange(part * 4, part * 4 + 4), ["n"])
    same(sw.read_parquet(tmp_path).column("n"), np.arange(12))
    sw.write_parquet(tmp_path / "3.parquet", sw.zeros(1), ["n"])
    with pytest.raises(sw.FileError, match="3.parquet"):
        sw.read_parquet(tmp_path)


def test_a_failure_keeps_the_old_file(tmp_path):
    path = tmp_path / "a.parquet"
    path.write_text("old")
    with pytest.raises(sw.NumericError):
        sw.write_parquet(path, sw.linalg.cholesky(-sw.eye(3)))
    with pytest.raises(sw.ArgumentError, match="names"):
        sw.write_parquet(path, sw.eye(2), ["a", "a"])
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]
    for bad in (path, tmp_path / "missing"):
        with pytest.raises(sw.FileError):
            sw.read_parquet(bad)
