"""Arrays in files, which may be larger than RAM. Under `mpirun` all ranks make these calls."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

from . import _core
from ._arguments import ArrayLike, check_choice
from ._conversion import array_of, arrays_of
from ._dtypes import FLOAT64, as_dtype, optional_dtype
from ._errors import ArgumentError, FileError
from ._runtime import Path, Runtime, choice_of, handle_of
from ._sparse_array import csr_array, is_scipys

if TYPE_CHECKING:
    from ._array import ndarray

Options = TypeVar("Options", _core.ReadOptions, _core.WriteOptions)


class Table(NamedTuple):
    """An array whose columns have names. A column of text holds positions among its labels."""

    cells: ndarray
    names: list[str]
    labels: list[list[str]]

    def column(self, name: str) -> ndarray:
        """A view of the one column with that name."""
        return self.cells[:, position_of(self.names, name)]

    def labels_of(self, name: str) -> list[str]:
        """That column's labels. One of numbers has none."""
        return self.labels[position_of(self.names, name)]


def position_of(names: list[str], name: str) -> int:
    if names.count(name) != 1:
        raise ArgumentError(f"{names.count(name)} columns have the name {name!r}; the names are "
                            + ", ".join(names[:50]))
    return names.index(name)


def _filled(options: Options, given: dict[str, Any]) -> Options:
    valid = [name for name in dir(options) if not name.startswith("_")]
    for name, value in given.items():
        if name not in valid:
            raise ArgumentError(f"there is no option {name}; there are {', '.join(valid)}")
        if value is None:
            continue
        own = choice_of(_core.Format, name, value) if name == "format" else value
        try:
            setattr(options, name, own)
        except TypeError:
            raise ArgumentError(f"the option {name} cannot be {value!r}") from None
    return options


def read_options(given: dict[str, Any]) -> _core.ReadOptions:
    return _filled(_core.ReadOptions(), given)


def _path_of(function: str, file: Any, extension: str = "") -> str:
    if not isinstance(file, (str, bytes, os.PathLike)):
        raise ArgumentError(f"{function}: spillway takes a path, not a {type(file).__name__}")
    path = os.fsdecode(file)
    return path if path.endswith(extension) else path + extension


def read(path: Path, /, dtype: Any = None, *, device: Runtime | None = None,
         **options: Any) -> ndarray:
    """A dense array from .npy, .npz, CSV, Matrix Market or libsvm, gzipped or not.

    It has the file's own axes and type, and text is float64. The options are `format`, `separator`,
    `header`, `skip_rows`, `columns`, `decimal_mark`, `skip_empty_rows`, `missing`, `encoding`,
    `features`, `zero_based` and `array`. `spillway.sparse.read` keeps a sparse file sparse.
    """
    return _core.read_array(handle_of(device), _path_of("read", path), read_options(options),
                            optional_dtype(dtype))


def read_table(path: Path, /, dtype: Any = FLOAT64, *, device: Runtime | None = None,
               **options: Any) -> Table:
    """A CSV file with its names and its text. It also takes `text_columns` and `max_labels`."""
    return Table(*_core.read_table(handle_of(device), _path_of("read_table", path),
                                   read_options(options), as_dtype(dtype)))


def write(path: Path, x: ArrayLike, /, *, format: str | None = None, separator: str | None = None,
          header: Sequence[str] | None = None,
          labels: Sequence[Sequence[str]] | None = None) -> None:
    """Writes a dense or sparse array or a `Table`. A failure leaves the old file as it was."""
    if isinstance(x, Table):
        header = x.names if header is None else header
        labels = x.labels if labels is None else labels
        x = x.cells
    given = {"format": format, "separator": separator, "header": header, "labels": labels}
    options = _filled(_core.WriteOptions(), given)
    target = _path_of("write", path)
    if not (isinstance(x, csr_array) or is_scipys(x)):
        _core.write_array(target, array_of(x), options)
    elif format in ("npy", "npz") or (format is None and target.lower().endswith((".npy", ".npz"))):
        raise ArgumentError("write: NumPy's formats are dense. For a sparse array, write .mtx or "
                            "call save_checkpoint; for all its cells, pass its toarray()")
    else:
        _core.write_matrix(target, csr_array(x)._matrix, options)


class NpzFile(Mapping[str, "ndarray"]):
    """The arrays of an archive by name. Each is read whenever it is asked for."""

    def __init__(self, path: str, device: Runtime | None) -> None:
        self._path, self._device = os.path.abspath(path), Runtime._of(handle_of(device))
        self.files = _core.npz_names(path)

    def __getitem__(self, name: str) -> ndarray:
        if name not in self.files:
            raise KeyError(f"{self._path} has no array {name!r}")
        return read(self._path, device=self._device, format="npz", array=name)

    def __contains__(self, name: object) -> bool:
        return name in self.files

    def __iter__(self) -> Iterator[str]:
        return iter(self.files)

    def __len__(self) -> int:
        return len(self.files)

    def close(self) -> None:
        """It keeps no file open, so this does nothing."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()


def load(file: Path, mmap_mode: str | None = None, allow_pickle: bool = False, *,
         device: Runtime | None = None) -> Any:
    """The array of a .npy file, or a mapping with those of an .npz. Pickles are never read."""
    check_choice("load", "mmap_mode", mmap_mode, None, "r", "c")
    path = _path_of("load", file)
    try:
        with open(path, "rb") as opened:
            is_archive = opened.read(2) == b"PK"
    except OSError as error:
        raise FileError(error.errno, error.strerror, path) from None
    return NpzFile(path, device) if is_archive else read(path, device=device, format="npy")


def save(file: Path, arr: ArrayLike, allow_pickle: bool = True) -> None:
    """Writes a .npy file, and gives the path that extension if it lacks it."""
    write(_path_of("save", file, ".npy"), array_of(arr))


def savez(file: Path, *args: ArrayLike, allow_pickle: bool = True, **kwds: ArrayLike) -> None:
    """Writes an .npz file. Arrays without a name get `arr_0`, `arr_1` and so on."""
    names = [*kwds, *(f"arr_{place}" for place in range(len(args)))]
    arrays = arrays_of([*kwds.values(), *args])
    _core.write_npz(_path_of("savez", file, ".npz"), list(zip(names, arrays)))
