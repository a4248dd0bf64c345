"""The whole programs of programs.cpp and examples/classify in PyTorch, each run once.

It imports, writes an empty report, and waits for a line of input. Its clock starts then.
"""

import argparse
import importlib
import json
import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

import kmeans
import torch_classify
import torch_kmeans
from workloads import CENTRES, Array, Function

Record = dict[str, Any]

PRIME = 2_147_483_647
CELLS_PER_PART = 1 << 26


def scrambled(rows: int, cols: int, dtype: Any, device: str) -> Array:
    cells = torch.empty(rows * cols, dtype=dtype, device=device)
    for first in range(0, len(cells), CELLS_PER_PART):
        part = cells[first:first + CELLS_PER_PART]
        state = torch.arange(first, first + len(part), device=device) % PRIME
        for _ in range(3):
            state = (state + 1_234_567_891) * state % PRIME
        part.copy_(state.double() / PRIME - 0.5)
    return cells.view(rows, cols)


def cg_step(X: Array, w: Array, residual: Array, direction: Array, norm: Array) -> list[Array]:
    q = X.T @ (X @ direction)
    alpha = norm / (direction @ q)
    residual = residual - alpha * q
    following = residual @ residual
    return [w + alpha * direction, residual, residual + (following / norm) * direction, following]


def conjugate_gradients(X: Array, y: Array, planted: Array, prepare: Function) -> Record:
    step = prepare(cg_step)
    w, residual = torch.zeros_like(planted), X.T @ y
    direction, norm = residual.clone(), residual @ residual
    goal = 1e-20 * norm.item()
    steps = 0
    while norm.item() > goal and steps < 1000:
        w, residual, direction, norm = step(X, w, residual, direction, norm)
        steps += 1
    if not (w - planted).abs().max() <= 1e-6 * planted.max():
        raise ArithmeticError("the planted weights are missed")
    return {"steps": steps, "answer": w.norm().item()}


def full_kmeans(X: Array, totals: Function) -> Record:
    centres = X[:CENTRES].clone()
    steps, moved = 0, True
    while moved and steps < 30:
        sums, counts = totals(X, centres)
        before, centres = centres, kmeans.new_centres(torch, sums, counts, centres)
        moved = (centres - before).abs().max().item() > 1e-6
        steps += 1
    return {"steps": steps, "answer": (counts[:, None] * centres**2).sum().item() / len(X)}


def make_data(arguments: argparse.Namespace) -> Callable[[], Record]:
    """Returns the rest of the program."""
    rows, cols, device = arguments.rows, arguments.cols, arguments.device

    def prepare(function: Function) -> Function:
        result: Function = torch.compile(function, dynamic=False) if arguments.compile else function
        return result

    if arguments.program == "classify":
        parts = torch_classify.load(arguments.data, device)
        return lambda: {"answer": torch_classify.train_and_test(parts)}
    if arguments.program == "kmeans":
        ways = torch_kmeans.totals(arguments.compile, prepare, device == "cuda")
        return partial(full_kmeans, scrambled(rows, cols, torch.float32, device),
                       ways[arguments.kmeans_form])
    position = torch.arange(cols, dtype=torch.float64, device=device) / cols
    X = scrambled(rows, cols, torch.float64, device).mul_(1 - 0.9 * position)
    return partial(conjugate_gradients, X, X @ (1 + position), 1 + position, prepare)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", choices=["cg", "kmeans", "classify"])
    parser.add_argument("--rows", type=int)
    parser.add_argument("--cols", type=int)
    parser.add_argument("--data", type=Path, help="classify's folder")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--compile", action="store_true", help="use torch.compile")
    parser.add_argument("--kmeans-form", default="one-hot product")
    parser.add_argument("--json", type=Path, required=True)
    arguments = parser.parse_args()
    on_gpu = arguments.device == "cuda"
    torch.set_float32_matmul_precision("highest")  # No TF32.
    torch.set_grad_enabled(False)
    if arguments.compile:
        os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
        importlib.import_module("torch._inductor.compile_fx")

    arguments.json.write_text(json.dumps({"workloads": []}))
    input()
    start = time.perf_counter()
    solve = make_data(arguments)
    if on_gpu:
        torch.cuda.synchronize()
    made = time.perf_counter()
    result = solve()
    end = time.perf_counter()
    result |= {"whole_seconds": end - start, "solve_seconds": end - made}
    arguments.json.write_text(json.dumps({"library": f"PyTorch {torch.__version__}",
                                          "workloads": [result]}))
    os._exit(0)  # Tearing down takes seconds.


if __name__ == "__main__":
    main()
