"""The workloads in CuPy. With --device cpu, the same code runs in NumPy and SciPy."""

import importlib
import os
import sys
from typing import Any

import graphs
import harness
from workloads import Array, Case, Form, Forms
from workloads import batched_fits, common_forms, each_slice, repeat


def make_forms(case: Case, xp: Any) -> Forms:
    # NumPy has neither of these.
    fuse = getattr(xp, "fuse", lambda function: function)
    read = getattr(xp, "asnumpy", xp.asarray)

    def sigmoid(z: Array) -> Array:
        return 1 / (1 + xp.exp(-z))

    def cells(A: Array, B: Array, C: Array) -> Array:
        return xp.exp(-A * A) * B + C

    def squared_deviation(X: Array, mean: Array) -> Array:
        return (X - mean) * (X - mean)

    fused_cells = fuse(cells)
    fused_deviation = fuse(squared_deviation)

    def moments_by_products(X: Array) -> tuple[Array, Array]:
        """CuPy's own reductions are slow down the columns of a tall array, and cuBLAS is not."""
        weights = xp.full(len(X), 1 / len(X), dtype=X.dtype)
        mean = weights @ X
        return mean, weights @ fused_deviation(X, mean)

    def fit(X: Array, y: Array, penalty: Array) -> Array:
        return xp.linalg.solve(X.T @ X + penalty, X.T @ y)

    forms = common_forms(xp, fuse(sigmoid), lambda function: function)
    forms["moments"] = [
        Form("mean, var", lambda X: (X.mean(axis=0), X.var(axis=0))),
        Form("products", moments_by_products),
    ]
    # The sum stays outside `fuse`, where CUB does it.
    forms["fused"].append(Form("fuse, then sum", lambda A, B, C: fused_cells(A, B, C).sum()))
    forms["parfor"] = [
        Form("loop", each_slice(fit)),
        Form("batched by hand", batched_fits(xp), ranked=False),
    ]
    forms["tiny"] = [Form("loop", repeat(lambda x: x + 1, case.count, read))]
    return forms | graphs.make_forms(case, fuse)


def make_graph(case: Case, xp: Any, generator: Any) -> tuple[Array, Array]:
    sparse = importlib.import_module("cupyx.scipy.sparse" if xp.__name__ == "cupy"
                                     else "scipy.sparse")
    return graphs.make_inputs(
        case, xp,
        uniform=generator.random_sample,
        cast=lambda array, dtype: array.astype(dtype),
        csr=lambda values, columns, offsets, n: sparse.csr_matrix(
            (values, columns, offsets), shape=(n, n)),
    )


def main() -> int:
    arguments = harness.make_parser(__doc__).parse_args()
    on_gpu = arguments.device == "cuda"
    os.environ["CUPY_TF32"] = "0"
    xp: Any = importlib.import_module("cupy" if on_gpu else "numpy")
    generator = xp.random.RandomState(1)

    peer = harness.Peer(
        library=f"{'CuPy' if on_gpu else 'NumPy'} {xp.__version__}",
        device=xp.cuda.runtime.getDeviceProperties(0)["name"].decode() if on_gpu else "cpu",
        xp=xp,
        normal=lambda shape, dtype: generator.standard_normal(shape).astype(dtype, copy=False),
        wait=lambda _: xp.cuda.runtime.deviceSynchronize() if on_gpu else None,
        release=lambda: xp.get_default_memory_pool().free_all_blocks() if on_gpu else None,
        forms=lambda case: make_forms(case, xp),
        graph=lambda case: make_graph(case, xp, generator),
    )
    return harness.run(peer, arguments)


if __name__ == "__main__":
    sys.exit(main())
