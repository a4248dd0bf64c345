"""Arrays of more than two axes, and narrow cells."""

import math
from typing import Any

import torch
import torch.nn.functional as nnf

from torch_families.inputs import Inputs, Run, f32
from workloads import Array


def uniform_array(make: Inputs, shape: tuple[int, ...], seed: int, bound: float = 1) -> Array:
    return make.uniform(f32, math.prod(shape[:-1]), shape[-1], seed, -bound, bound).view(shape)


def stencil7(make: Inputs) -> Run:
    n = make.edge(512)
    start = uniform_array(make, (n, n, n), 1)
    inner, low, high = slice(1, -1), slice(0, -2), slice(2, None)

    @make.fused
    def step(u: Array, following: Array) -> None:
        following[inner, inner, inner] = 0.25 * u[inner, inner, inner] + 0.125 * (
            u[low, inner, inner] + u[high, inner, inner] + u[inner, low, inner]
            + u[inner, high, inner] + u[inner, inner, low] + u[inner, inner, high])

    # Both keep the boundary, so no run needs to copy it.
    buffers = start.clone(), start.clone()

    def run() -> Array:
        u = start
        for i in range(10):
            step(u, buffers[i % 2])
            u = buffers[i % 2]
        return u.view(-1, n)

    return run


def attention16(make: Inputs) -> Run:
    q, k, v = (uniform_array(make, (1, 16, make.side(4096), 64), seed, bound)
               for seed, bound in [(1, 2), (2, 2), (3, 1)])
    return lambda: nnf.scaled_dot_product_attention(q, k, v).reshape(-1, 64)


def permute4(make: Inputs) -> Run:
    images = uniform_array(make, (make.tall(256, 2), 96, 100, 100), 1)
    turn = make.fused(lambda x: x.permute(0, 2, 3, 1).contiguous())
    return lambda: turn(images).view(-1, 96)


def solves16(make: Inputs) -> Run:
    count = make.tall(100_000)
    a = uniform_array(make, (count, 16, 16), 1) + 8 * torch.eye(16, device=make.device)
    b = uniform_array(make, (count, 16), 2)
    return lambda: torch.linalg.solve(a, b[..., None])[..., 0]


def gemm_bfloat16(make: Inputs) -> Run:
    n = make.side(8192)
    A, B = (make.uniform(f32, n, n, seed).bfloat16() for seed in (1, 2))
    return lambda: A @ B


def ridge_on(make: Inputs, dtype: Any) -> Run:
    X = make.uniform(f32, make.tall(4_000_000), 256, 1, 0, 255).floor_().to(dtype)
    y, w = make.vector(f32, len(X), 2), make.vector(f32, 256, 3)

    @make.fused
    def run() -> Array:
        wide = X.float()
        return wide.T @ (wide @ w - y) + 0.1 * w

    return run


def ridge_float(make: Inputs) -> Run:
    return ridge_on(make, f32)


def ridge_float16(make: Inputs) -> Run:
    return ridge_on(make, torch.float16)


def ridge_uint8(make: Inputs) -> Run:
    return ridge_on(make, torch.uint8)
