"""The workloads in CuPy. With --device cpu, the same code runs in NumPy and SciPy."""

import importlib
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import graphs
import harness
import kmeans
from workloads import Array, Case, Form, Forms, Function
from workloads import batched_fits, common_forms, each_slice, make_inputs, repeat


def kmeans_forms(xp: Any) -> list[Form]:
    def nearest(X: Array, C: Array) -> Array:
        distances = X @ (-2 * C.T)
        distances += (C * C).sum(1)
        return distances.argmin(1)

    def by_one_hot(X: Array, labels: Array, C: Array) -> Array:
        return xp.eye(len(C), dtype=X.dtype).take(labels, axis=0).T @ X

    def by_add_at(X: Array, labels: Array, C: Array) -> Array:
        sums = xp.zeros_like(C)
        xp.add.at(sums, labels, X)
        return sums

    def by_sparse_product(X: Array, labels: Array, C: Array) -> Array:
        cells = (xp.ones(len(X), X.dtype), labels, xp.arange(len(X) + 1))
        return importlib.import_module("scipy.sparse").csc_array(cells, (len(C), len(X))) @ X

    def totals(add_up: Function, X: Array, C: Array) -> tuple[Array, Array]:
        labels = nearest(X, C)
        return add_up(X, labels, C), xp.bincount(labels, minlength=len(C)).astype(X.dtype)

    on_gpu = xp.__name__ == "cupy"
    ways = {"one-hot product": by_one_hot}
    ways |= {"add.at": by_add_at} if on_gpu else {"sparse product": by_sparse_product}
    chunk_rows = kmeans.GPU_CHUNK_ROWS if on_gpu else kmeans.CPU_CHUNK_ROWS
    return [Form(name, kmeans.lloyd_step(xp, kmeans.in_chunks(partial(totals, way), chunk_rows)))
            for name, way in ways.items()]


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
    forms["kmeans"] = kmeans_forms(xp)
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


def normal_on_host(np: Any, source: Any, shape: tuple[int, ...], dtype: str) -> Array:
    """On every core, since one would take longer over this than over all the timed runs."""
    array = np.empty(shape, dtype)
    parts = np.array_split(array.reshape(-1), os.cpu_count() or 1)

    def fill(generator: Any, part: Array) -> None:
        generator.standard_normal(dtype=dtype, out=part)

    with ThreadPoolExecutor() as pool:
        list(pool.map(fill, source.spawn(len(parts)), parts))
    return array


def main() -> None:
    arguments = harness.make_parser(__doc__).parse_args()
    on_gpu = arguments.device == "cuda"
    os.environ["CUPY_TF32"] = "0"
    xp: Any = importlib.import_module("cupy" if on_gpu else "numpy")
    generator = xp.random.RandomState(1)
    normal = generator.standard_normal
    if not on_gpu:
        normal = partial(normal_on_host, xp, xp.random.default_rng(1))
        xp.seterr(invalid="ignore")  # The mean of an empty cluster is not used.

    peer = harness.Peer(
        library=f"{'CuPy' if on_gpu else 'NumPy'} {xp.__version__}",
        device=xp.cuda.runtime.getDeviceProperties(0)["name"].decode() if on_gpu else "cpu",
        inputs=lambda case: (make_graph(case, xp, generator) if case.name in graphs.NAMES
                             else make_inputs(case, xp, normal)),
        wait=lambda _: xp.cuda.runtime.deviceSynchronize() if on_gpu else None,
        release=lambda: xp.get_default_memory_pool().free_all_blocks() if on_gpu else None,
        forms=lambda case: make_forms(case, xp),
        rehearse=harness.rehearse_small,
    )
    harness.run(peer, arguments)


if __name__ == "__main__":
    main()
