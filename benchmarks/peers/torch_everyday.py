"""Times the everyday programs in PyTorch, and reports as `spillway-bench everyday` does."""

import argparse
import gc
import importlib
import json
import math
import os
import statistics
import time
import warnings
from pathlib import Path
from typing import Any

import torch

from torch_families import algorithms, arrays, distances, layers, models, solvers, sparse
from torch_families import varied_arrays, varied_models, volumes
from torch_families.inputs import Inputs, Run, f64
from workloads import Array

Record = dict[str, Any]

PRIME = 2_147_483_647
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
    state = (make.arange(count, torch.int64) + seed) % PRIME
    for _ in range(3):
        state = (state + 1_234_567_891) * state % PRIME
    return (state.to(f64) / PRIME - 0.5) * math.sqrt(12)


def sketch_of(make: Inputs, result: Array) -> Record:
    """As in everyday/timing.cpp. A vector counts as a column."""
    R = (result if result.dim() == 2 else result.reshape(-1, 1)).detach().to(f64)
    rows, cols = R.shape
    across = sketch_weights(make, cols, 1_000_000_007)
    of_rows = R @ across if cols > 1 else R[:, 0] * across
    cells = R if R.layout == torch.strided else R.values()
    return {"rows": rows, "cols": cols, "norm": cells.square().sum().sqrt().item(),
            "projection": (of_rows * sketch_weights(make, rows, 1)).sum().item()}


def timed(run: Run, device: str) -> tuple[float, tuple[Array, ...]]:
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    wait()
    start = time.perf_counter()
    results = run()
    wait()
    return time.perf_counter() - start, results if isinstance(results, tuple) else (results,)


def measure(name: str, make: Inputs, runs: int) -> Record:
    run = PROGRAMS[name](make)
    first_seconds, results = timed(run, make.device)
    if name == "qr_tall":
        results = solvers.with_positive_diagonal(*results)
    sketches = [sketch_of(make, result) for result in results]
    del results
    _warm_up, *times = (timed(run, make.device)[0] for _ in range(1 + runs))
    return {"seconds": statistics.median(times), "first_seconds": first_seconds,
            "sketches": sketches}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="+", choices=PROGRAMS)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--compile", action="store_true", help="use torch.compile")
    parser.add_argument("--flashlib", action="store_true", help="use it for knn and kmeans1024")
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--json", type=Path, required=True)
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", message=".*(Sparse|TensorFloat32).*")
    torch.set_float32_matmul_precision("highest")  # No TF32. Nothing here uses cuDNN.
    # A pool of compiler processes would start while programs are being timed.
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
    on_gpu = arguments.device == "cuda"
    make = Inputs(arguments.device, arguments.scale, arguments.compile,
                  importlib.import_module("flashlib") if arguments.flashlib else None)

    results: list[Record] = []
    report = {"library": f"PyTorch {torch.__version__}",
              "devices": [torch.cuda.get_device_name() if on_gpu else "cpu"], "workloads": results}
    arguments.json.write_text(json.dumps(report))
    for name in arguments.programs:
        try:
            result = measure(name, make, arguments.runs)
        except Exception as error:
            result = {"failure": f"{type(error).__name__}: {' '.join(str(error).split())[:400]}"}
        results.append({"name": name, **result})
        arguments.json.write_text(json.dumps(report))
        if "failure" in result:
            os._exit(1)  # It may have broken the device. The driver starts anew for the rest.
        if arguments.compile:
            torch.compiler.reset()
        gc.collect()
        torch.cuda.empty_cache()
    os._exit(0)  # Tearing down takes seconds.


if __name__ == "__main__":
    main()
