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
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Record = dict[str, Any]


@dataclass(frozen=True)
class Peer:
    command: tuple[str, ...]
    workloads: tuple[str, ...]  # Those that it has a form for.
    devices: tuple[str, ...] = ("cuda", "cpu")


OURS = "spillway"
RESIDENT = ("ridge", "logistic", "moments", "fused", "gram", "gemm", "pagerank",
            "pagerank-skewed", "parfor", "tiny")
PEERS = {
    "torch": Peer(("torch_peer.py",), RESIDENT),
    "torch-compile": Peer(("torch_peer.py", "--compile"), RESIDENT),
    "jax": Peer(("jax_peer.py",), RESIDENT),
    "cupy": Peer(("cupy_peer.py",), RESIDENT),
    "baselines": Peer(("baseline_peer.py",), ("spill-ridge", "spill-gemm", "transfer"), ("cuda",)),
}

# For each workload's standard shape, type and budget. None means that it is only reported.
REQUIRED: dict[str, float | None] = {
    "ridge": 1.7,
    "logistic": 1.7,
    "moments": 0.95,
    "fused": 0.95,
    "gram": 1.15,
    "gemm": 0.95,
    "pagerank": 1.7,
    "pagerank-skewed": 0.9,
    "parfor": 4.0,
    "tiny": 3.0,
    "spill-ridge": 3.5,
    "spill-gemm": 1.2,
    "transfer": None,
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
    parser.add_argument("workloads", nargs="*",
                        help="what to run; by default, all that the peers have a form for")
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
    results = {name: result_of(report, case["name"]) for name, report in reports.items()
               if name == OURS or case["name"] in PEERS[name].workloads}
    times = {name: result["seconds"] for name, result in results.items() if "seconds" in result}
    ours = times.pop(OURS, None)
    ratio = min(times.values()) / ours if ours and times else None
    required = REQUIRED[case["name"]]
    if required is not None and not case["standard"]:
        required = REQUIRED_FOR_OTHER_SHAPES
    # A form that failed might have been the fastest.
    complete = not any(
        "failure" in part and part.get("ranked", True)
        for result in results.values()
        for part in [result, *result.get("forms", [])]
    )
    if required is None:
        met = "-" if complete else "unknown"
    elif ratio is not None and ratio < required:
        met = "no"
    else:
        met = "yes" if complete and ratio is not None else "unknown"
    return {**case, "results": results, "ratio": ratio, "required": required, "met": met}


def milliseconds(result: Record) -> str:
    if "seconds" in result:
        return f"{1e3 * result['seconds']:.3f} ms"
    return "failed" if "failure" in result else "-"


def notes_on(row: Record, titles: dict[str, str]) -> list[str]:
    notes = []
    if list(row["results"]) == [OURS]:
        notes.append(f"- `{row['name']}`: no chosen peer has a form for it on this device")
    for name, result in row["results"].items():
        start = f"- `{row['name']}`, {titles[name]}"
        if "failure" in result:
            notes.append(f"{start}: {result['failure']}")
        if result.get("evictions"):
            notes.append(f"{start}: each run moves {result['bytes_to_device'] / 2**20:.1f} MiB to "
                         f"the device and {result['bytes_to_host'] / 2**20:.1f} MiB to the host")
        for stage in result.get("stages", []):
            notes.append(f"{start}, {stage['name']}: {stage['rate']:.1f} {stage['unit']}")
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
            *(milliseconds(row["results"].get(name, {})) for name in titles),
            "-" if row["ratio"] is None else f"{row['ratio']:.3f}",
            "-" if row["required"] is None else f"{row['required']:g}",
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
    peers = {name: PEERS[name] for name in arguments.peers
             if arguments.device in PEERS[name].devices}
    workloads = arguments.workloads or [each for peer in peers.values() for each in peer.workloads]
    if not workloads:
        sys.exit(f"compare.py: none of the chosen peers runs on {arguments.device}")
    bench = [arguments.bench, *dict.fromkeys(workloads)]
    bench += ["--devices", "cuda:0" if arguments.device == "cuda" else "cpu"]
    for option in BENCH_OPTIONS:
        if (value := getattr(arguments, option)) is not None:
            bench += [f"--{option}", value]

    with tempfile.TemporaryDirectory() as folder:
        plan = run_process([*bench, "--dry-run"], Path(folder, "plan.json"), arguments.timeout)
        if "failure" in plan:
            sys.exit(f"compare.py: {arguments.bench}: {plan['failure']}")
        commands = {OURS: bench}
        for name, peer in peers.items():
            cases = [case for case in plan["workloads"] if case["name"] in peer.workloads]
            if not cases:
                continue
            plan_path = Path(folder, f"{name}.plan.json")
            plan_path.write_text(json.dumps({"workloads": cases}))
            script, *flags = peer.command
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
    return 0 if ended_well and all(row["met"] in ("yes", "-") for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
