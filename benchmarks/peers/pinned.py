"""Large pinned matrices for PyTorch, made several times faster than by cudaHostAlloc."""

import ctypes
import mmap
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

import torch

from workloads import Array

BLOCK_BYTES = 128 << 20


def check_status(call: str, status: Any) -> None:
    if int(status) != 0:
        raise RuntimeError(f"{call} failed with status {int(status)}")


def touch(address: int, size_bytes: int) -> None:
    """Faults the pages in on several threads; ctypes lets go of the interpreter's lock."""

    def clear(offset: int) -> None:
        ctypes.memset(address + offset, 0, min(BLOCK_BYTES, size_bytes - offset))

    with ThreadPoolExecutor() as pool:
        list(pool.map(clear, range(0, size_bytes, BLOCK_BYTES)))


@contextmanager
def pinned_zeros(rows: int, cols: int, dtype: Any) -> Iterator[Array]:
    """A matrix that is pinned until the context ends."""
    size_bytes = rows * cols * dtype.itemsize
    pages = mmap.mmap(-1, size_bytes, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    with suppress(OSError):  # Without huge pages, setting up is only slower.
        pages.madvise(mmap.MADV_HUGEPAGE)
    matrix = torch.frombuffer(pages, dtype=dtype).view(rows, cols)  # It keeps `pages` alive.
    touch(matrix.data_ptr(), size_bytes)

    cudart = torch.cuda.cudart()
    check_status("cudaHostRegister", cudart.cudaHostRegister(matrix.data_ptr(), size_bytes, 0))
    try:
        yield matrix
    finally:
        torch.cuda.synchronize()
        check_status("cudaHostUnregister", cudart.cudaHostUnregister(matrix.data_ptr()))


def row_blocks(matrix: Array) -> list[Array]:
    row_bytes = matrix.shape[1] * matrix.element_size()
    return list(matrix.split(max(1, BLOCK_BYTES // row_bytes)))


@contextmanager
def pinned_normal(rows: int, cols: int, dtype: Any) -> Iterator[Array]:
    """Like `pinned_zeros`, with standard normal cells drawn on the GPU."""
    with pinned_zeros(rows, cols, dtype) as matrix:
        for block in row_blocks(matrix):
            block.copy_(torch.randn(block.shape, dtype=dtype, device="cuda"))
        yield matrix
