#!/usr/bin/env python3
"""Times small operations and scikit-learn's LogisticRegression on Spillway's arrays and PyTorch's.

With --beyond, it instead fits LogisticRegression and PCA to an HDF5 file of three times the device
budget, which it first writes if that is missing, and prints a digest of their bits. That may run
under mpirun.
"""

import argparse
import hashlib
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from driver.markdown import table

os.environ["SCIPY_ARRAY_API"] = "1"  # Before SciPy is imported.

FEATURES = 256
BUDGET_BYTES = 2 ** 31


def seconds_of(work: Callable[[], object], runs: int = 5) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    once()
    return statistics.median(once() for _ in range(runs))


def problem(sw: Any, rows: int) -> tuple[Any, Any]:
    generator = sw.random.default_rng(1)
    x = generator.standard_normal((rows, FEATURES), sw.float32)
    return x, (x @ sw.linspace(-0.1, 0.1, FEATURES) > generator.normal(size=rows)).astype(int)


def beside_torch(device: str, scale: float) -> None:
    import torch  # First, since a build folder's Spillway would load the system's NCCL.
    from sklearn.linear_model import LogisticRegression

    import spillway as sw

    def additions(x: Any) -> float:
        for _ in range(2000):
            x = x + 1
        return float(x[0, 0])

    sw.set_runtime(sw.Runtime("cuda:0" if device == "cuda" else "cpu"))
    ours = [part.eval() for part in (*problem(sw, int(2_000_000 * scale)), sw.ones((32, 32)))]
    theirs = [torch.asarray(sw.asnumpy(part), device=device) for part in ours]
    works: dict[str, Callable[[list[Any]], object]] = {
        "2000 times `x = x + 1` on 32 x 32": lambda own: additions(own[2]),
        f"`LogisticRegression` on {len(ours[0])} x {FEATURES}":
            lambda own: float(LogisticRegression().fit(own[0], own[1]).coef_[0, 0])}
    lines = []
    for name, work in works.items():
        mine, peer = (seconds_of(lambda: work(own)) for own in (ours, theirs))
        lines.append([name, f"{1e3 * mine:.3g}", f"{1e3 * peer:.3g}", f"{peer / mine:.2f}"])
    print(table(["Work", "Spillway, ms", "PyTorch, ms", "Ratio"], lines, text_columns=1))


def beyond_the_budget(device: str, scale: float, path: Path) -> None:
    import h5py
    from sklearn.decomposition import PCA
    from sklearn.linear_model import LogisticRegression

    import spillway as sw

    budget = int(BUDGET_BYTES * scale)
    runtime = sw.set_runtime(sw.Runtime(device, device_memory=budget))
    if not path.exists():
        if runtime.ranks > 1:
            raise SystemExit(f"{path} is missing; one process alone writes it")
        with h5py.File(path, "w") as file:
            for name, cells in zip("xy", problem(sw, 3 * budget // (4 * FEATURES))):
                sw.store(cells, file.create_dataset(name, cells.shape, cells.dtype))
    with h5py.File(path) as file:
        x, y = sw.asarray(file["x"]), sw.asarray(file["y"])
    for model, result in ((LogisticRegression(), "coef_"), (PCA(8), "components_")):
        start = time.perf_counter()
        cells = sw.asnumpy(getattr(model.fit(x, y), result))
        if runtime.rank == 0:
            print(f"{model} on {runtime.ranks} ranks: {time.perf_counter() - start:.2f} s, bits "
                  + hashlib.sha256(cells.tobytes()).hexdigest()[:16])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of cells")
    parser.add_argument("--beyond", type=Path, metavar="FILE")
    arguments = parser.parse_args()
    import sklearn

    sklearn.set_config(array_api_dispatch=True)
    if arguments.beyond:
        beyond_the_budget(arguments.device, arguments.scale, arguments.beyond)
    else:
        beside_torch(arguments.device, arguments.scale)


if __name__ == "__main__":
    main()
