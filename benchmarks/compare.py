#!/usr/bin/env python3
"""Runs spillway-bench and its peers on one device, and prints a Markdown table of the ratios.

A ratio is the fastest peer's time over Spillway's. The status is 0 only if everything ran and
every required ratio is met. Progress goes to standard error.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

Record = dict[str, Any]

OURS = "spillway"
PEERS = {
    "torch": ["torch_peer.py"],
    "torch-compile": ["torch_peer.py", "--compile"],
    "jax": ["jax_peer.py"],
    "cupy": ["cupy_peer.py"],
}

# For each workload's standard shape and type.
REQUIRED = {
    "ridge": 1.7,
    "logistic": 1.7,
    "moments": 0.95,
    "fused": 0.95,
    "gram": 1.15,
    "gemm": 0.95,
    "parfor": 4.0,
    "tiny": 3.0,
}
REQUIRED_FOR_OTHER_SHAPES = 0.9

BENCH_OPTIONS = ["rows", "cols", "scale", "type", "runs", "split", "device-memory", "block-size"]


def peer_list(text: str) -> list[str]:
    names = text.split(",")
    if not set(names) <= set(PEERS):
        raise argparse.ArgumentTypeError(f"choose from {','.join(PEERS)}")
    return list(dict.fromkeys(names))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help="what to run; all by default")
    parser.add_argument("--bench", default="build/bin/spillway-bench", help="default: %(default)s")
    parser.add_argument("--peers", type=peer_list, default=",".join(PEERS),
                        help="default: %(default)s")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--timeout", type=float, default=300,
                        help="seconds that each process may take; default: %(default)s")
    parser.add_argument("--json", type=Path, help="also write every measurement to this file")
    for option in BENCH_OPTIONS:
        parser.add_argument(f"--{option}", dest=option, help="as for spillway-bench")
    return parser.parse_intermixed_args()


def run_process(command: list[str], output: Path, timeout: float) -> Record:
    """The report that the command wrote, even in part, with a "failure" if it did not end well."""
    print("+", shlex.join(command), file=sys.stderr, flush=True)
    failure = None
    try:
        status = subprocess.run(
            [*command, "--json", str(output)],
            stdout=sys.stderr,
            env={**os.environ, "NVIDIA_TF32_OVERRIDE": "0"},
            timeout=timeout,
        ).returncode
        if status != 0:
            failure = f"exit status {status}" if status > 0 else f"killed by signal {-status}"
    except (OSError, subprocess.TimeoutExpired) as error:
        failure = str(error) if isinstance(error, OSError) else f"stopped after {timeout:g} s"
    try:
        report: Record = json.loads(output.read_text())
    except (OSError, ValueError):
        report = {"devices": [], "workloads": []}
    if failure:
        report["failure"] = failure
    return report


def result_of(report: Record, workload: str) -> Record:
    results: list[Record] = [each for each in report["workloads"] if each["name"] == workload]
    return results[0] if results else {"failure": f"no result ({report.get('failure')})"}


def make_row(case: Record, reports: dict[str, Record]) -> Record:
    results = {name: result_of(report, case["name"]) for name, report in reports.items()}
    times = {name: result["seconds"] for name, result in results.items() if "seconds" in result}
    ours = times.pop(OURS, None)
    ratio = min(times.values()) / ours if ours and times else None
    required = REQUIRED[case["name"]] if case["standard"] else REQUIRED_FOR_OTHER_SHAPES
    # A form that failed might have been the fastest.
    complete = not any(
        "failure" in part and part.get("ranked", True)
        for result in results.values()
        for part in [result, *result.get("forms", [])]
    )
    if ratio is not None and ratio < required:
        met = "no"
    else:
        met = "yes" if complete else "unknown"
    return {**case, "results": results, "ratio": ratio, "required": required, "met": met}


def milliseconds(result: Record) -> str:
    return f"{1e3 * result['seconds']:.3f} ms" if "seconds" in result else "failed"


def notes_on(row: Record, titles: dict[str, str]) -> list[str]:
    notes = []
    for name, result in row["results"].items():
        start = f"- `{row['name']}`, {titles[name]}"
        if "failure" in result:
            notes.append(f"{start}: {result['failure']}")
        for form in result.get("forms", []):
            if "failure" in form:
                notes.append(f"{start}, {form['name']}: {form['failure']}")
            elif not form["ranked"]:
                notes.append(f"{start}, {form['name']}: {milliseconds(form)} (no host loop, so "
                             "not in the ratio)")
    return notes


def markdown(rows: list[Record], reports: dict[str, Record]) -> str:
    titles = {name: report.get("library", name) for name, report in reports.items()}
    titles[OURS] = "Spillway"
    table = [["Workload", "Shape", *titles.values(), "Ratio", "Required", "Met"]]
    table.append(["---", "---", *["---:"] * (len(titles) + 2), "---"])
    for row in rows:
        loop = f", {row['count']} times" if row["count"] > 1 else ""
        table.append([
            f"`{row['name']}`",
            f"{row['rows']} x {row['cols']} {row['type']}{loop}",
            *map(milliseconds, row["results"].values()),
            "-" if row["ratio"] is None else f"{row['ratio']:.3f}",
            f"{row['required']:g}",
            row["met"],
        ])

    peer_devices = {each for name in reports if name != OURS for each in reports[name]["devices"]}
    heading = (f"Spillway on {', '.join(reports[OURS]['devices']) or 'no device'}; "
               f"peers on {', '.join(sorted(peer_devices)) or 'no device'}.")
    notes = [note for row in rows for note in notes_on(row, titles)]
    notes += [f"- {titles[name]}: {report['failure']}"
              for name, report in reports.items() if "failure" in report]
    lines = [f"| {' | '.join(cells)} |" for cells in table]
    return "\n".join([heading, "", *lines, "", *notes]).rstrip()


def main() -> int:
    arguments = parse_arguments()
    bench = [arguments.bench, *dict.fromkeys(arguments.workloads)]
    bench += ["--devices", "cuda:0" if arguments.device == "cuda" else "cpu"]
    for option in BENCH_OPTIONS:
        if (value := getattr(arguments, option)) is not None:
            bench += [f"--{option}", value]

    with tempfile.TemporaryDirectory() as folder:
        plan_path = Path(folder, "plan.json")
        plan = run_process([*bench, "--dry-run"], plan_path, arguments.timeout)
        if "failure" in plan:
            sys.exit(f"compare.py: {arguments.bench}: {plan['failure']}")
        commands = {OURS: bench}
        for name in arguments.peers:
            script, *flags = PEERS[name]
            path = Path(__file__).resolve().parent / "peers" / script
            commands[name] = [sys.executable, str(path), str(plan_path), *flags,
                              "--device", arguments.device]
        reports = {name: run_process(command, Path(folder, f"{name}.json"), arguments.timeout)
                   for name, command in commands.items()}

    rows = [make_row(case, reports) for case in plan["workloads"]]
    print(markdown(rows, reports), flush=True)
    if arguments.json:
        programs = {name: {key: value for key, value in report.items() if key != "workloads"}
                    for name, report in reports.items()}
        everything = {"command": shlex.join(sys.argv), "programs": programs, "workloads": rows}
        arguments.json.write_text(json.dumps(everything, indent=2) + "\n")
    ended_well = not any("failure" in report for report in reports.values())
    return 0 if ended_well and all(row["met"] == "yes" for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
