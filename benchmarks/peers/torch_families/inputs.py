"""The sizes and inputs of everyday/inputs.hpp."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from workloads import Array, Function

f32, f64 = torch.float32, torch.float64

# One timed run. It returns a tensor, or a tuple of them.
Run = Callable[[], Any]


@dataclass(frozen=True)
class Inputs:
    device: str
    scale: float
    compiles: bool
    flashlib: Any = None  # The module, if the programs that it has a call for are to use it.

    def fused(self, function: Function) -> Function:
        """Marks what torch.compile gets. Sparse products, loops that read a number and lone calls
        of a library stay outside."""
        compiled: Function = torch.compile(function, dynamic=False) if self.compiles else function
        return compiled

    def tall(self, n: int, least: int = 64) -> int:
        return max(least, int(n * self.scale))

    def side(self, n: int, least: int = 64) -> int:
        return max(least, int(n * math.sqrt(self.scale)))

    def edge(self, n: int, least: int = 16) -> int:
        return max(least, round(n * math.cbrt(self.scale)))

    def arange(self, n: int, dtype: Any = f64) -> Array:
        return torch.arange(n, dtype=dtype, device=self.device)

    def uniform(self, dtype: Any, rows: int, cols: int, seed: int, low: float = -1,
                high: float = 1) -> Array:
        i, j = self.arange(rows)[:, None] + 1, self.arange(cols)[None, :]
        h = (i * (j * 0.0137 + 12.9898)).add_(j * 78.233 + seed * 37.719).sin_().mul_(43758.5453)
        return h.sub_(h.floor()).mul_(high - low).add_(low).to(dtype)

    def vector(self, dtype: Any, n: int, seed: int, low: float = -1, high: float = 1) -> Array:
        return self.uniform(dtype, n, 1, seed, low, high).view(-1)

    def integers(self, n: int, count: int, seed: int) -> Array:
        return (self.vector(f64, n, seed, 0, 1) * count).long()

    def scattered(self, dtype: Any, rows: int, cols: int, each: int, seed: int, low: float,
                  high: float) -> Array:
        n = rows * each
        places = torch.stack([self.arange(n, torch.int64) // each, self.integers(n, cols, seed)])
        values = self.vector(dtype, n, seed + 1, low, high)
        return torch.sparse_coo_tensor(places, values, (rows, cols)).coalesce().to_sparse_csr()

    def definite(self, n: int, margin: float) -> Array:
        R = self.uniform(f64, n, n, 1)
        A = ((R + R.T) / math.sqrt(8 * n / 3)).contiguous()
        A.diagonal().add_(margin)
        return A
