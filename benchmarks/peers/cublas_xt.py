"""cuBLASXt's product of matrices in host memory, through ctypes."""

import ctypes
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from ctypes import byref, c_double, c_float, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from workloads import Array

LIBRARY = "libcublas.so.13"
NO_TRANSPOSE = 0


def load_library() -> ctypes.CDLL:
    # The bare name finds the copy that PyTorch has loaded, which matches its libcublasLt.
    folders = [Path(entry, "nvidia", "cu13", "lib") for entry in sys.path]
    folders.append(Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "lib64"))
    for name in [LIBRARY, *(str(folder / LIBRARY) for folder in folders)]:
        with suppress(OSError):
            return ctypes.CDLL(name)
    raise OSError(f"cannot load {LIBRARY} from PyTorch's wheels or {folders[-1]}")


@contextmanager
def multiplier(block_dimension: int) -> Iterator[Callable[[Array, Array, Array], None]]:
    """A function of (A, B, C) that sets C to A B on the first GPU, and returns when it is done.

    All three are contiguous row-major tensors on the host.
    """
    library = load_library()

    def call(name: str, *arguments: Any) -> None:
        """Every argument is a ctypes value, since a plain integer would be cut to 32 bits."""
        status = getattr(library, name)(*arguments)
        if status != 0:
            raise RuntimeError(f"{name} failed with status {status}")

    def multiply(A: Array, B: Array, C: Array) -> None:
        double = A.element_size() == 8
        real = c_double if double else c_float
        (rows, inner), cols = A.shape, B.shape[1]
        # cuBLAS is column-major, so it is asked for C' = B' A'.
        call("cublasXtDgemm" if double else "cublasXtSgemm",
             handle, c_int(NO_TRANSPOSE), c_int(NO_TRANSPOSE),
             c_size_t(cols), c_size_t(rows), c_size_t(inner),
             byref(real(1)),
             c_void_p(B.data_ptr()), c_size_t(cols),
             c_void_p(A.data_ptr()), c_size_t(inner),
             byref(real(0)),
             c_void_p(C.data_ptr()), c_size_t(cols))

    handle = c_void_p()
    call("cublasXtCreate", byref(handle))
    try:
        call("cublasXtDeviceSelect", handle, c_int(1), (c_int * 1)(0))
        call("cublasXtSetBlockDim", handle, c_int(block_dimension))
        yield multiply
    finally:
        call("cublasXtDestroy", handle)
