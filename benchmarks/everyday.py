#!/usr/bin/env python3
"""Times the everyday programs in Spillway and in PyTorch, and prints a Markdown table.

A ratio is the faster of eager and compiled PyTorch's time over Spillway's. "First run" is what
Spillway's takes beyond a later one, from an empty kernel cache. "Difference" estimates the relative
distance between the sides' results. The status is 0 only if everything ran and the results agree.
Progress goes to standard error.

In the set "solvers", the peer of svds, eigsh and cg is CuPy, or SciPy on the CPU. With --python,
the only peer is Spillway's Python package, on those programs that have been written as NumPy.
"""

import argparse
import json
import math
import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from driver.markdown import milliseconds, publish, table
from driver.ratios import Row
from driver.sides import FLASHLIB, OURS, PEERS_FOLDER, Record
from driver.worker import Worker

PEER_FLAGS: dict[str, list[str]] = {"torch": [], "torch-compile": ["--compile"],
                                    "cupy": [], "scipy": [], "python": [],
                                    **{side: ["--flashlib"] for side in FLASHLIB}}
FLASHLIB_PROGRAMS = ("knn", "kmeans1024")
NUMPY_PROGRAMS = ("mlogreg10", "glm_irls", "black_scholes", "jacobi2d", "softmax_1k", "layer_norm",
                  "attention", "rbf_matvec", "sort_cols", "quantiles", "cumsum_cols", "sgd_epoch")
SCIPY_PROGRAMS = ("svds_sparse", "svds_dense", "eigsh_sparse", "eigsh_dense", "cg_sparse")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("programs", nargs="*", help="the whole set by default")
    parser.add_argument("--set", choices=["tuned", "varied", "solvers", "arrays"], default="tuned",
                        help="the programs that Spillway was tuned on, variations on them, "
                             "solvers beside other libraries', or arrays of more axes and narrow "
                             "cells; default: %(default)s")
    parser.add_argument("--bench", type=Path, default="build/bin/spillway-bench",
                        help="default: %(default)s")
    parser.add_argument("--device", "--devices", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of cells")
    parser.add_argument("--runs", type=int, default=5, help="default: %(default)s")
    parser.add_argument("--no-compile", action="store_true", help="leave torch.compile out")
    parser.add_argument("--python", action="store_true",
                        help="compare C++ with the Python package, which must be importable")
    parser.add_argument("--flashlib", action="store_true",
                        help=f"also time {' and '.join(FLASHLIB_PROGRAMS)} in FlashLib, on a GPU")
    parser.add_argument("--reuse", type=Path, metavar="JSON",
                        help="take what PyTorch has measured from the --json of an earlier run")
    parser.add_argument("--timeout", type=float, default=120,
                        help="seconds that each program may take; default: %(default)s")
    parser.add_argument("--json", type=Path, help="keep every measurement here as it comes")
    parser.add_argument("--markdown", type=Path, help="also write the report to this file")
    arguments = parser.parse_intermixed_args()
    if arguments.flashlib and arguments.device != "cuda":
        parser.error("--flashlib needs a GPU")
    if arguments.python and not arguments.programs:
        arguments.programs = list(NUMPY_PROGRAMS)
    return arguments


def command_of(side: str, names: list[str], arguments: argparse.Namespace) -> list[str]:
    options = [*names, "--scale", str(arguments.scale), "--runs", str(arguments.runs)]
    if side == OURS:
        return [str(arguments.bench), "everyday", *options, "--set", arguments.set,
                "--devices", "cuda:0" if arguments.device == "cuda" else "cpu"]
    script = "numpy_everyday.py" if side == "python" else "torch_everyday.py"
    return [sys.executable, str(PEERS_FOLDER / script), *options, "--device", arguments.device,
            *PEER_FLAGS[side]]


def list_programs(arguments: argparse.Namespace) -> list[str]:
    """spillway-bench checks the names and the options."""
    try:
        return subprocess.run([*command_of(OURS, arguments.programs, arguments), "--dry-run"],
                              stdout=subprocess.PIPE, text=True, check=True).stdout.split()
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))


def earlier_sides(arguments: argparse.Namespace) -> Record:
    if not arguments.reuse:
        return {}
    run = json.loads(arguments.reuse.read_text())
    if (run["device"], run["scale"]) != (arguments.device, arguments.scale):
        sys.exit(f"{arguments.reuse} is of a run on {run['device']} at a scale of {run['scale']}")
    return {name: side for name, side in run["sides"].items() if name != OURS}


def measure(names: list[str], arguments: argparse.Namespace, folder: Path) -> Record:
    """For each side, its devices and its results by name."""
    earlier = earlier_sides(arguments)
    sides: Record = {}
    run = {"device": arguments.device, "scale": arguments.scale, "sides": sides}
    in_torch = [name for name in names if name not in SCIPY_PROGRAMS]
    work = {OURS: names, "torch": in_torch,
            "cupy" if arguments.device == "cuda" else "scipy":
                [name for name in names if name in SCIPY_PROGRAMS],
            "torch-compile":
                [] if arguments.no_compile else [name for name in in_torch if name != "solve20k"]}
    if arguments.python:
        work = {OURS: names, "python": names}
    if arguments.flashlib:
        work |= {side: [name for name in names if name in FLASHLIB_PROGRAMS] for side in FLASHLIB}
    for side in filter(work.get, work):
        known = earlier.get(side, {"devices": [], "results": {}})
        results = {name: each for name, each in known["results"].items() if "seconds" in each}
        sides[side] = {"devices": known["devices"], "results": results, "reused": bool(results)}
        worker = Worker(
            lambda cases, _plan: command_of(side, [case["name"] for case in cases], arguments),
            [{"name": name} for name in work[side] if name not in results], folder / side,
            takes_turns=False, is_quiet=True,
            variables={"SPILLWAY_CACHE_DIR": str(folder / "kernels"), **FLASHLIB.get(side, {})})
        try:
            for case, result in worker.results(lambda _: None, arguments.timeout, math.inf):
                results[case["name"]] = result
                sides[side]["devices"] = worker.report.get("devices", [])
                print(f"{case['name']}, {side}: {milliseconds(result)}", file=sys.stderr)
                if arguments.json:
                    arguments.json.write_text(json.dumps(run, indent=2) + "\n")
        finally:
            worker.stop()
    return sides


def difference(row: Row) -> float | None:
    """The largest over the results and the peers. See `sketch_of` in everyday/timing.cpp."""
    def shapes(result: Record) -> list[tuple[int, int]]:
        return [(sketch["rows"], sketch["cols"]) for sketch in result["sketches"]]

    peers = [peer for peer in row.peers.values() if "sketches" in peer]
    if "sketches" not in row.ours or not peers:
        return None
    if any(shapes(peer) != shapes(row.ours) for peer in peers):
        return math.inf
    gaps = [abs(ours[key] - theirs[key]) / (theirs["norm"] or 1) for peer in peers
            for ours, theirs in zip(row.ours["sketches"], peer["sketches"])
            for key in ("norm", "projection")]
    return max(gaps) if all(map(math.isfinite, gaps)) else math.inf


def problems(row: Row) -> list[str]:
    """A single TF32 product misorders many neighbours, so its difference is only shown."""
    found = [f"- `{row.case['name']}`, {side}: {failure}" for side, failure in row.failures]
    gap = None if "flashlib-tf32" in row.peers else difference(row)
    if gap is not None and gap > row.ours["tolerance"]:
        found.append(f"- `{row.case['name']}`: the results differ by {gap:.2g}, and may by "
                     f"{row.ours['tolerance']:g}")
    return found


def first_run_extra_ms(row: Row) -> float:
    return float(1e3 * (row.ours["first_seconds"] - row.ours["seconds"]))


def cells(row: Row, peers: list[str]) -> list[str]:
    gap = difference(row)
    return [f"`{row.case['name']}`", milliseconds(row.ours),
            *(milliseconds(row.peers[peer]) if peer in row.peers else "-" for peer in peers),
            "-" if row.ratio is None else f"{row.ratio:.2f}",
            f"{first_run_extra_ms(row):+.0f} ms" if "seconds" in row.ours else "-",
            "-" if gap is None else f"{gap:.0e}"]


def flashlib_table(rows: list[Row]) -> str:
    """Each row has one peer."""
    def line(row: Row) -> list[str]:
        [(side, result)] = row.peers.items()
        ratio, gap = row.ratio_to(side), difference(row)
        return [f"`{row.case['name']}`", side, milliseconds(row.ours), milliseconds(result),
                "-" if ratio is None else f"{ratio:.2f}", "-" if gap is None else f"{gap:.0e}"]

    return table(["Program", "Peer", OURS, "FlashLib", "Ratio", "Difference"],
                 [line(row) for row in rows], text_columns=2)


def summary(rows: list[Row]) -> str:
    ratios = sorted((row.ratio, row.case["name"]) for row in rows if row.ratio is not None)
    if not ratios:
        return "No program has a ratio."
    extras = [first_run_extra_ms(row) for row in rows if "seconds" in row.ours]
    mean = statistics.geometric_mean(ratio for ratio, _ in ratios)
    return (f"The geometric mean of {len(ratios)} ratios is **{mean:.2f}**, from "
            f"{ratios[0][0]:.2f} (`{ratios[0][1]}`) to {ratios[-1][0]:.2f} (`{ratios[-1][1]}`). "
            f"A first run takes {statistics.median(extras):.0f} ms more at the median, and "
            f"{max(extras):.0f} at most.")


def main() -> int:
    arguments = parse_arguments()
    names = list_programs(arguments)
    with tempfile.TemporaryDirectory() as folder:
        sides = measure(names, arguments, Path(folder))
    peers = [side for side in sides if side != OURS and side not in FLASHLIB]
    rows = [Row({"name": name}, sides[OURS]["results"][name],
                {peer: sides[peer]["results"][name] for peer in peers
                 if name in sides[peer]["results"]}) for name in names]
    beside = [Row(row.case, row.ours, {side: sides[side]["results"][row.case["name"]]})
              for row in rows if row.case["name"] in FLASHLIB_PROGRAMS
              for side in FLASHLIB if side in sides]
    failures = dict.fromkeys(line for row in rows + beside for line in problems(row))
    report = "\n\n".join([
        "; ".join(f"{name} on {', '.join(side['devices']) or 'no device'}"
                  + (", from an earlier run" if side["reused"] else "")
                  for name, side in sides.items()) + ".",
        f"```sh\npython3 {shlex.join(sys.argv)}\n```",
        table(["Program", OURS, *peers, "Ratio", "First run", "Difference"],
              [cells(row, peers) for row in rows], text_columns=1),
        summary(rows), *([flashlib_table(beside)] if beside else []),
        "\n".join(failures)]).rstrip() + "\n"
    publish(report, arguments.markdown)
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
