"""Steps of fitting linear models."""

import torch
import torch.nn.functional as nnf

from torch_families.inputs import Inputs, Run, f32, f64
from workloads import Array


def mlogreg10(make: Inputs) -> Run:
    n, d, k = make.tall(2_000_000), 256, 10
    X, B = make.uniform(f64, n, d, 1), make.uniform(f64, d, k, 2, -0.1, 0.1)
    Y = nnf.one_hot(make.integers(n, k, 3), k).to(f64)

    @make.fused
    def run() -> tuple[Array, ...]:
        P = nnf.softmax(X @ B, dim=1)
        G = X.T @ (P - Y) / n + 1e-3 * B
        V = -G
        Q = P * (X @ V)
        return G, X.T @ (Q - P * Q.sum(1, keepdim=True)) / n + 1e-3 * V

    return run


def glm_irls(make: Inputs) -> Run:
    n, d = make.tall(2_000_000, 1024), 256
    X, beta = make.uniform(f64, n, d, 1), make.vector(f64, d, 2, -0.05, 0.05)
    y = make.integers(n, 4, 3).to(f64)

    @make.fused
    def normal_equations() -> tuple[Array, ...]:
        eta = X @ beta
        mu = eta.exp()
        z = eta + (y - mu) / mu
        return X.T @ (mu[:, None] * X), X.T @ (mu * z)

    return lambda: torch.linalg.solve(*normal_equations())


def sgd_epoch(make: Inputs) -> Run:
    batch, d = 4096, 256
    n = make.tall(256, 2) * batch
    X = make.uniform(f32, n, d, 1)
    y, keys = (X @ make.vector(f32, d, 2) > 0).to(f32), make.vector(f64, n, 3)

    @make.fused
    def descend(w: Array, chosen: Array) -> Array:
        Xb = X[chosen]
        return torch.addmv(w, Xb.T, torch.sigmoid(Xb @ w) - y[chosen], alpha=-0.5 / batch)

    def run() -> Array:
        w = X.new_zeros(d)
        for chosen in keys.argsort(stable=True).split(batch):
            w = descend(w, chosen)
        return w

    return run
