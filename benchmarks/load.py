#!/usr/bin/env python3
"""Times the reading of CSV and Matrix Market files, beside pandas, pyarrow and SciPy.

Each file is written at a size and at ten times it, and read from the page cache by one reader at a
time, on the same cores. Every result is checked by its shape and its sum. A ratio is the fastest
peer's time over Spillway's. The status is 1 if a ratio is below 1.
"""

import argparse
import importlib
import json
import math
import random
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

WIDTH = 16  # Numbers in a row.
DISTINCT_ROWS = 4096
RUNS = 5


@dataclass(frozen=True)
class Contents:
    rows: int
    cols: int
    total: float


@dataclass(frozen=True)
class Peer:
    module: str
    function: str
    total: Callable[[Any], float]


def random_rows() -> list[list[float]]:
    return [[round(random.uniform(0, 1000), 6) for _ in range(WIDTH)] for _ in range(DISTINCT_ROWS)]


def write_csv(path: Path, repeats: int) -> Contents:
    rows = random_rows()
    text = "".join(",".join(map(str, row)) + "\n" for row in rows)
    with path.open("w") as file:
        file.write(",".join(f"c{j}" for j in range(WIDTH)) + "\n")
        file.writelines(text for _ in range(repeats))
    return Contents(repeats * len(rows), WIDTH, repeats * sum(sum(row) for row in rows))


def write_matrix_market(path: Path, repeats: int) -> Contents:
    rows = random_rows()
    side = repeats * len(rows)
    # Joining one of these by a row's number gives that row's lines.
    tails = [["", *map(" {} {}\n".format, random.sample(range(1, side + 1), WIDTH), row)]
             for row in rows]
    with path.open("w") as file:
        file.write(f"%%MatrixMarket matrix coordinate real general\n{side} {side} {side * WIDTH}\n")
        file.writelines(str(i + 1).join(tails[i % len(rows)]) for i in range(side))
    return Contents(side, side, repeats * sum(sum(row) for row in rows))


def arrow_total(table: Any) -> float:
    compute = importlib.import_module("pyarrow.compute")
    return float(sum(compute.sum(column).as_py() for column in table.columns))


# A suffix, its writer, about the bytes that a number takes, and its peers.
FORMATS = [
    ("csv", write_csv, 11, [Peer("pandas", "read_csv", lambda frame: float(frame.sum().sum())),
                            Peer("pyarrow.csv", "read_csv", arrow_total)]),
    ("mtx", write_matrix_market, 24, [Peer("scipy.io", "mmread", lambda S: float(S.sum()))]),
]


def check(reader: str, got: Contents, expected: Contents) -> None:
    if (got.rows, got.cols) != (expected.rows, expected.cols) or not math.isclose(
            got.total, expected.total, rel_tol=1e-9):
        sys.exit(f"load.py: {reader} read {got}, not {expected}")


def time_spillway(arguments: argparse.Namespace, path: Path, expected: Contents) -> float:
    output = path.with_suffix(".json")
    command = [arguments.bench, "--read", str(path), "--devices", arguments.devices]
    if subprocess.run([*command, "--json", str(output)], stdout=sys.stderr).returncode != 0:
        sys.exit(f"load.py: {arguments.bench} failed on {path.name}")
    report = json.loads(output.read_text())
    check("Spillway", Contents(report["rows"], report["cols"], report["sum"]), expected)
    return float(report["seconds"])


def time_peer(peer: Peer, path: Path, expected: Contents) -> float | None:
    """None if it is not installed."""
    try:
        read = getattr(importlib.import_module(peer.module), peer.function)
    except ImportError:
        return None
    result = read(str(path))
    check(peer.module, Contents(result.shape[0], result.shape[1], peer.total(result)), expected)
    del result
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        result = read(str(path))
        times.append(time.perf_counter() - start)
        del result  # Off the clock.
    return statistics.median(times)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bench", default="build/bin/spillway-bench", help="default: %(default)s")
    parser.add_argument("--devices", default="auto", help="Spillway's; default: %(default)s")
    parser.add_argument("--megabytes", type=float, default=50,
                        help="about the size of the smaller files; default: %(default)s")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", DeprecationWarning)  # SciPy's, of its result's type
    random.seed(1)
    ratios = []
    print("| File | Spillway | Times the smaller file's | Peers | Ratio |")
    print("|---|---:|---:|---|---:|")
    for suffix, write, number_bytes, peers in FORMATS:
        repeats = max(1, round(1e6 * arguments.megabytes / (DISTINCT_ROWS * WIDTH * number_bytes)))
        ours = []
        for factor in (1, 10):
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, f"data.{suffix}")
                expected = write(path, factor * repeats)
                size_bytes = path.stat().st_size
                ours.append(time_spillway(arguments, path, expected))
                theirs = {peer.module: time_peer(peer, path, expected) for peer in peers}
            cells = [f"{name} {1e3 * seconds:.1f} ms" if seconds
                     else f"{name} SKIPPED (not installed)" for name, seconds in theirs.items()]
            ratio = min((each / ours[-1] for each in theirs.values() if each), default=None)
            ratios.append(ratio)
            print(f"| {suffix}, {size_bytes / 1e6:.0f} MB | {1e3 * ours[-1]:.1f} ms | "
                  f"{ours[-1] / ours[0]:.1f} | {', '.join(cells)} | "
                  f"{'-' if ratio is None else f'{ratio:.2f}'} |", flush=True)
    return int(any(ratio is not None and ratio < 1 for ratio in ratios))


if __name__ == "__main__":
    sys.exit(main())
