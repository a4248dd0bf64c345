"""Times some of the everyday programs as plain NumPy on Spillway's arrays."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import everyday_side
import spillway as sw
from everyday_side import Record

Run = Callable[[], Any]
f32, f64 = np.float32, np.float64


@dataclass(frozen=True)
class Inputs:
    """Those of everyday/inputs.hpp."""

    scale: float

    def tall(self, n: int, least: int = 64) -> int:
        return max(least, int(n * self.scale))

    def side(self, n: int) -> int:
        return max(64, int(n * math.sqrt(self.scale)))

    def uniform(self, dtype: Any, shape: tuple[int, ...], seed: int, low: float = -1,
                high: float = 1) -> Any:
        i, j = sw.arange(1.0, shape[0] + 1)[:, None], sw.arange(float(math.prod(shape[1:])))
        h = sw.sin(i * (j * 0.0137 + 12.9898).eval() + (j * 78.233 + seed * 37.719).eval())
        h = h * 43758.5453
        return ((h - sw.floor(h)) * (high - low) + low).astype(dtype).reshape(shape).copy().eval()

    def integers(self, n: int, count: int, seed: int) -> Any:
        return (self.uniform(f64, (n,), seed, 0, 1) * count).astype(int).eval()


def softmax(x: Any) -> Any:
    powers = np.exp(x - x.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def mlogreg10(make: Inputs) -> Run:
    n = make.tall(2_000_000)
    X, B = make.uniform(f64, (n, 256), 1), make.uniform(f64, (256, 10), 2, -0.1, 0.1)
    Y = (make.integers(n, 10, 3)[:, None] == sw.arange(10)).astype(f64).eval()

    def run() -> Any:
        P = softmax(X @ B)
        G = X.T @ (P - Y) / n + 1e-3 * B
        Q = P * (X @ -G)
        return G, X.T @ (Q - P * Q.sum(axis=1, keepdims=True)) / n - 1e-3 * G
    return run


def glm_irls(make: Inputs) -> Run:
    n = make.tall(2_000_000, 1024)
    X, beta = make.uniform(f64, (n, 256), 1), make.uniform(f64, (256,), 2, -0.05, 0.05)
    y = make.integers(n, 4, 3).astype(f64).eval()

    def run() -> Any:
        eta = X @ beta
        mu = np.exp(eta)
        z = eta + (y - mu) / mu
        return np.linalg.solve(X.T @ (mu[:, None] * X), X.T @ (mu * z))
    return run


def black_scholes(make: Inputs) -> Run:
    n = (make.tall(64_000_000),)
    S, K = make.uniform(f64, n, 1, 5, 30), make.uniform(f64, n, 2, 1, 100)
    T, r, v = make.uniform(f64, n, 3, 0.25, 10), 0.02, 0.3

    def run() -> Any:
        spread = v * np.sqrt(T)
        d1 = (np.log(S / K) + (r + 0.5 * v * v) * T) / spread
        n1, n2 = (0.5 * (1 + sw.erf(d * math.sqrt(0.5))) for d in (d1, d1 - spread))
        present = K * np.exp(-r * T)
        return S * n1 - present * n2, present * (1 - n2) - S * (1 - n1)
    return run


def jacobi2d(make: Inputs) -> Run:
    A = make.uniform(f64, (make.side(8192),) * 2, 1, 0, 1)

    def run() -> Any:
        for _ in range(10):
            A[1:-1, 1:-1] = 0.2 * (A[1:-1, 1:-1] + A[1:-1, :-2] + A[1:-1, 2:] + A[:-2, 1:-1]
                                   + A[2:, 1:-1])
        return A
    return run


def softmax_1k(make: Inputs) -> Run:
    X = make.uniform(f32, (make.tall(500_000), 1000), 1, -4, 4)
    return lambda: softmax(X)


def layer_norm(make: Inputs) -> Run:
    X = make.uniform(f32, (make.tall(800_000), 768), 1, -1, 3)
    gain, bias = make.uniform(f32, (1, 768), 2, 0.5, 1.5), make.uniform(f32, (1, 768), 3)
    return lambda: ((X - X.mean(axis=1, keepdims=True))
                    / np.sqrt(X.var(axis=1, keepdims=True) + 1e-5) * gain + bias)


def attention(make: Inputs) -> Run:
    shape = (make.side(16384), 128)
    Q, K = make.uniform(f32, shape, 1, -2, 2), make.uniform(f32, shape, 2, -2, 2)
    V = make.uniform(f32, shape, 3)
    return lambda: softmax(Q @ K.T * (1 / math.sqrt(128))) @ V


def rbf_matvec(make: Inputs) -> Run:
    n = make.side(65536)
    X, v = make.uniform(f32, (n, 32), 1), make.uniform(f32, (n,), 2)

    def run() -> Any:
        squares = (X * X).sum(axis=1)
        return np.exp(-0.1 * (squares[:, None] + squares - 2 * (X @ X.T))) @ v
    return run


def sort_cols(make: Inputs) -> Run:
    X = make.uniform(f32, (make.tall(1_000_000), 64), 1)
    return lambda: np.sort(X, axis=0)


def quantiles(make: Inputs) -> Run:
    X = make.uniform(f64, (make.tall(1_000_000), 32), 1, 0, 1)
    return lambda: np.quantile(X, [0.05, 0.25, 0.5, 0.75, 0.95], axis=0)


def cumsum_cols(make: Inputs) -> Run:
    X = make.uniform(f64, (make.side(32768), make.side(8192)), 1, 0, 1)
    return lambda: np.cumsum(X, axis=0)


def sgd_epoch(make: Inputs) -> Run:
    batch = 4096
    n = make.tall(256, 2) * batch
    X, keys = make.uniform(f32, (n, 256), 1), make.uniform(f64, (n,), 3)
    y = (X @ make.uniform(f32, (256,), 2) > 0).astype(f32).eval()

    def run() -> Any:
        order = np.argsort(keys)
        w = np.zeros_like(X[0])
        for first in range(0, n, batch):
            chosen = order[first:first + batch]
            examples = X[chosen]
            w -= 0.5 / batch * (examples.T @ (1 / (1 + np.exp(-(examples @ w))) - y[chosen]))
        return w
    return run


PROGRAMS = {program.__name__: program for program in [
    mlogreg10, glm_irls, black_scholes, jacobi2d, softmax_1k, layer_norm, attention, rbf_matvec,
    sort_cols, quantiles, cumsum_cols, sgd_epoch]}


def sketch_of(result: Any) -> Record:
    cells = result.reshape(len(result), -1).astype(f64)
    down, across = (everyday_side.sketch_weights(sw.arange(count), seed, lambda x: x.astype(f64))
                    for count, seed in zip(cells.shape, (1, 1_000_000_007)))
    return {"rows": cells.shape[0], "cols": cells.shape[1], "norm": float(np.linalg.norm(cells)),
            "projection": float((cells * down[:, None] * across).sum())}


def main() -> None:
    arguments = everyday_side.parser_for(__doc__, PROGRAMS).parse_args()
    runtime = sw.set_runtime(sw.Runtime("cuda:0" if arguments.device == "cuda" else "cpu"))

    def result_of(name: str) -> Record:
        run = PROGRAMS[name](Inputs(arguments.scale))

        def stored() -> Any:
            results = run()
            sw.eval(*results if isinstance(results, tuple) else (results,))
            return results

        return everyday_side.measure(stored, runtime.wait, lambda each: list(map(sketch_of, each)),
                                     arguments.runs)

    everyday_side.report(arguments, f"Spillway {sw.__version__}", runtime.device_names, result_of,
                         runtime.release_cached_memory)


if __name__ == "__main__":
    main()
