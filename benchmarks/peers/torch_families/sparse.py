"""Products with sparse matrices."""

import torch

from torch_families.inputs import Inputs, Run, f32, f64
from workloads import Array


def als_cg(make: Inputs) -> Run:
    m, n, rank = make.tall(400_000), make.tall(100_000), 32
    X = make.scattered(f32, m, n, 40, 1, 1, 5)
    U0, V = make.uniform(f32, m, rank, 3, 0, 0.5), make.uniform(f32, n, rank, 4, 0, 0.5)

    @make.fused
    def advance(U: Array, R: Array, S: Array, rr: Array, product: Array) -> tuple[Array, ...]:
        HS = product + 0.1 * S
        alpha = rr / (S * HS).sum()
        U, R = U + alpha * S, R - alpha * HS
        following = (R * R).sum()
        return U, R, R + following / rr * S, following

    def run() -> tuple[Array, ...]:
        U = U0
        R = S = -(torch.sparse.sampled_addmm(X, U, V.T, beta=-1.0) @ V + 0.1 * U)
        rr = (R * R).sum()
        for _ in range(3):
            U, R, S, rr = advance(U, R, S, rr, torch.sparse.sampled_addmm(X, S, V.T, beta=0.0) @ V)
        return U, rr

    return run


def gcn_layer(make: Inputs) -> Run:
    n, d = make.tall(1_000_000), 128
    A = make.scattered(f32, n, n, 16, 1, 0.01, 0.1)
    H, W = make.uniform(f32, n, d, 3), make.uniform(f32, d, d, 4)
    return lambda: (A @ (H @ W)).relu_()


def spgemm(make: Inputs) -> Run:
    n = make.tall(250_000)
    A, B = (make.scattered(f64, n, n, 12, seed, 0.1, 1) for seed in (1, 3))
    return lambda: A @ B
