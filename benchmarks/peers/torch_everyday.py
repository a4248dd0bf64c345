"""Times the everyday programs in PyTorch, and reports as `spillway-bench everyday` does."""

import gc
import importlib
import os
import warnings

import torch

import everyday_side
from everyday_side import Record
from torch_families import algorithms, arrays, distances, layers, models, solvers, sparse
from torch_families import varied_arrays, varied_models, volumes
from torch_families.inputs import Inputs, f64
from workloads import Array

PROGRAMS = {program.__name__: program for program in [
    models.mlogreg10, models.glm_irls, models.sgd_epoch,
    distances.knn, distances.rbf_matvec, distances.kmeans1024,
    layers.softmax_1k, layers.layer_norm, layers.attention, layers.mlp,
    sparse.als_cg, sparse.gcn_layer, sparse.spgemm,
    solvers.cg_dense, solvers.cholesky16k, solvers.solve8k, solvers.qr_tall,
    arrays.black_scholes, arrays.jacobi2d, arrays.sort_cols, arrays.quantiles, arrays.cumsum_cols,
    arrays.cumsum_vector, arrays.group_sums, arrays.transpose_flat,
    varied_models.mlogreg100, varied_models.line_search, varied_models.sparse_ridge,
    varied_models.poisson_nmf, varied_models.gaussian_mixture, varied_models.kmeans_one_hot,
    varied_models.lstsq_tall,
    varied_arrays.causal_attention, varied_arrays.wide_rows, varied_arrays.cosine_knn,
    varied_arrays.nbody, varied_arrays.covariance, varied_arrays.transposed,
    varied_arrays.stencil9,
    solvers.solve20k, algorithms.svds_sparse, algorithms.svds_dense, algorithms.eigsh_sparse,
    algorithms.eigsh_dense, algorithms.cg_sparse, algorithms.kmeans_lloyd,
    volumes.stencil7, volumes.attention16, volumes.permute4, volumes.solves16,
    volumes.gemm_bfloat16, volumes.ridge_float, volumes.ridge_float16, volumes.ridge_uint8]}


def sketch_weights(make: Inputs, count: int, seed: int) -> Array:
    return everyday_side.sketch_weights(make.arange(count, torch.int64), seed, torch.Tensor.double)


def sketch_of(make: Inputs, result: Array) -> Record:
    """As in everyday/timing.cpp. A vector counts as a column."""
    R = (result if result.dim() == 2 else result.reshape(-1, 1)).detach().to(f64)
    rows, cols = R.shape
    across = sketch_weights(make, cols, 1_000_000_007)
    of_rows = R @ across if cols > 1 else R[:, 0] * across
    cells = R if R.layout == torch.strided else R.values()
    return {"rows": rows, "cols": cols, "norm": cells.square().sum().sqrt().item(),
            "projection": (of_rows * sketch_weights(make, rows, 1)).sum().item()}


def measure(name: str, make: Inputs, runs: int) -> Record:
    def sketch(results: tuple[Array, ...]) -> list[Record]:
        if name == "qr_tall":
            results = solvers.with_positive_diagonal(*results)
        return [sketch_of(make, result) for result in results]

    wait = torch.cuda.synchronize if make.device == "cuda" else lambda: None
    return everyday_side.measure(PROGRAMS[name](make), wait, sketch, runs)


def main() -> None:
    parser = everyday_side.parser_for(__doc__, PROGRAMS)
    parser.add_argument("--compile", action="store_true", help="use torch.compile")
    parser.add_argument("--flashlib", action="store_true", help="use it for knn and kmeans1024")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", message=".*(Sparse|TensorFloat32).*")
    torch.set_float32_matmul_precision("highest")  # No TF32. Nothing here uses cuDNN.
    # A pool of compiler processes would start while programs are being timed.
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
    on_gpu = arguments.device == "cuda"
    make = Inputs(arguments.device, arguments.scale, arguments.compile,
                  importlib.import_module("flashlib") if arguments.flashlib else None)

    def tidy() -> None:
        if arguments.compile:
            torch.compiler.reset()
        gc.collect()
        torch.cuda.empty_cache()

    everyday_side.report(arguments, f"PyTorch {torch.__version__}",
                         [torch.cuda.get_device_name() if on_gpu else "cpu"],
                         lambda name: measure(name, make, arguments.runs), tidy)


if __name__ == "__main__":
    main()
