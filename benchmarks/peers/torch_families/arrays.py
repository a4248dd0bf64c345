"""Cell-wise work, sorts, scans and moves."""

import torch

from torch_families.inputs import Inputs, Run, f32, f64
from workloads import Array


def black_scholes(make: Inputs) -> Run:
    n = make.tall(64_000_000)
    S, K = make.vector(f64, n, 1, 5, 30), make.vector(f64, n, 2, 1, 100)
    T = make.vector(f64, n, 3, 0.25, 10)

    @make.fused
    def run() -> tuple[Array, ...]:
        r, v = 0.02, 0.3
        spread = v * T.sqrt()
        d1 = ((S / K).log() + (r + 0.5 * v * v) * T) / spread
        n1, n2 = torch.special.ndtr(d1), torch.special.ndtr(d1 - spread)
        present = K * (-r * T).exp()
        return S * n1 - present * n2, present * (1 - n2) - S * (1 - n1)

    return run


def jacobi2d(make: Inputs) -> Run:
    """Each run goes on from the last."""
    n = make.side(8192)
    A = make.uniform(f64, n, n, 1, 0, 1)
    B = A.clone()

    @make.fused
    def sweep(old: Array, new: Array) -> None:
        new[1:-1, 1:-1] = 0.2 * (old[1:-1, 1:-1] + old[1:-1, :-2] + old[1:-1, 2:]
                                 + old[:-2, 1:-1] + old[2:, 1:-1])

    def run() -> Array:
        for _ in range(5):
            sweep(A, B)
            sweep(B, A)
        return A

    return run


def sort_cols(make: Inputs) -> Run:
    X = make.uniform(f32, make.tall(1_000_000), 64, 1)
    return lambda: X.sort(dim=0).values


def quantiles(make: Inputs) -> Run:
    X = make.uniform(f64, make.tall(1_000_000), 32, 1, 0, 1)
    shares = X.new_tensor([0.05, 0.25, 0.5, 0.75, 0.95])
    return lambda: torch.quantile(X, shares, dim=0)


def cumsum_cols(make: Inputs) -> Run:
    X = make.uniform(f64, make.side(32768), make.side(8192), 1, 0, 1)
    return make.fused(lambda: X.cumsum(0))


def cumsum_vector(make: Inputs) -> Run:
    x = make.vector(f64, make.tall(256_000_000), 1, 0, 1)
    return make.fused(lambda: x.cumsum(0))


def group_sums(make: Inputs) -> Run:
    n, count = make.tall(32_000_000), make.tall(1_000_000)
    X, groups = make.uniform(f64, n, 8, 1), make.integers(n, count, 2)
    return make.fused(lambda: X.new_zeros(count, 8).index_add_(0, groups, X))


def transpose_flat(make: Inputs) -> Run:
    X = make.uniform(f32, make.side(24000), make.side(16000), 1)
    return make.fused(lambda: X.T.contiguous().view(-1))
