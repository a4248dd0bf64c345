"""Times a peer library on the cases that spillway-bench lists, in the way that it times its own.

    spillway-bench --dry-run --json plan.json
    python3 torch_peer.py plan.json --json torch.json

A peer offers several forms of each workload. All are timed, and the fastest one counts.
"""

import argparse
import gc
import json
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import graphs
from workloads import Array, Case, Forms, make_inputs

Record = dict[str, Any]

FEWEST_RUNS = 5
SECONDS_PER_FORM = 0.5  # A slow form stops at FEWEST_RUNS once it has taken this long.
SAMPLE_CELLS = 16384
TOLERANCE = {"float": 2e-3, "double": 1e-9}


@dataclass(frozen=True)
class Peer:
    library: str
    device: str
    xp: Any  # The module with the NumPy-like functions.
    normal: Callable[[tuple[int, ...], str], Array]  # Takes a shape and "float32" or "float64".
    wait: Callable[[Any], object]  # Returns once the given result is complete.
    release: Callable[[], object]  # Gives cached device memory back.
    forms: Callable[[Case], Forms]
    graph: Callable[[Case], tuple[Array, Array]]  # The inputs of a PageRank workload.


def make_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("plan", type=Path, help="a JSON file written by spillway-bench")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--json", type=Path, help="the file to write; standard output by default")
    return parser


def describe(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"


def sample(result: Any) -> list[float]:
    """The first cells of an array, or of a sequence of arrays laid end to end."""
    cells: list[float] = []
    for part in result if isinstance(result, (tuple, list)) else [result]:
        if len(cells) < SAMPLE_CELLS:
            cells += part.reshape(-1)[:SAMPLE_CELLS - len(cells)].tolist()
    return cells


def check_agreement(
    got: list[float], expected: list[float], tolerance: float, floor: float
) -> None:
    limit = tolerance * max(floor, max(abs(cell) for cell in expected))
    if not all(abs(a - b) <= limit for a, b in zip(got, expected, strict=True)):
        raise ArithmeticError("its result differs from that of the first form")


def median_seconds(work: Callable[[], Any], wait: Callable[[Any], object], case: Case) -> float:
    def time_once() -> float:
        start = time.perf_counter()
        result = work()
        wait(result)
        return time.perf_counter() - start

    spent = 0.0
    while spent < case.warm_up_seconds:
        spent += time_once()
    times: list[float] = []
    while len(times) < case.runs and (len(times) < FEWEST_RUNS or sum(times) < SECONDS_PER_FORM):
        times.append(time_once())
    return statistics.median(times)


def measure(peer: Peer, case: Case) -> Record:
    is_graph = case.name in graphs.NAMES
    inputs = peer.graph(case) if is_graph else make_inputs(case, peer.xp, peer.normal)
    peer.wait(inputs)
    expected: list[float] = []
    records: list[Record] = []
    for form in peer.forms(case)[case.name]:
        record: Record = {"name": form.name, "ranked": form.ranked}
        try:
            cells = sample(form.run(*inputs))  # This first call also compiles.
            if expected:
                check_agreement(cells, expected, TOLERANCE[case.type], 0 if is_graph else 1)
            else:
                expected = cells
            record["seconds"] = median_seconds(partial(form.run, *inputs), peer.wait, case)
        except Exception as error:
            record["failure"] = describe(error)
        outcome = record.get("failure") or f"{1e3 * record['seconds']:.3f} ms"
        print(f"{peer.library}, {case.name}, {form.name}: {outcome}", file=sys.stderr, flush=True)
        records.append(record)

    timed = [record for record in records if record["ranked"] and "seconds" in record]
    if not timed:
        return {"failure": "every form failed", "forms": records}
    best = min(timed, key=lambda record: float(record["seconds"]))
    return {"seconds": best["seconds"], "form": best["name"], "forms": records}


def run(peer: Peer, arguments: argparse.Namespace) -> int:
    return run_plan(peer.library, peer.device, partial(measure, peer), peer.release, arguments)


def run_plan(
    library: str,
    device: str,
    measure_case: Callable[[Case], Record],
    release: Callable[[], object],
    arguments: argparse.Namespace,
) -> int:
    """Measures every case of the plan, and returns the status to exit with."""
    results: list[Record] = []
    report = {"library": library, "devices": [device], "workloads": results}
    for entry in json.loads(arguments.plan.read_text())["workloads"]:
        case = Case.from_json(entry)
        try:
            results.append({"name": case.name, **measure_case(case)})
        except Exception as error:
            results.append({"name": case.name, "failure": describe(error)})
        if arguments.json:  # After each case, so that a crash loses only the rest.
            arguments.json.write_text(json.dumps(report, indent=2) + "\n")
        gc.collect()
        release()
    if not arguments.json:
        print(json.dumps(report, indent=2))
    return int(any("failure" in result for result in results))
