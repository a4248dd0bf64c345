#!/usr/bin/env python3
"""Times whole programs against the same in PyTorch, from a cold kernel cache and a warm one.

cg solves least squares by conjugate gradients on ridge's shape, kmeans takes up to 30 Lloyd steps
on its workload's shape, and classify is examples/classify. Each figure is from one process.

"Whole" is Spillway's process from its start to its exit, and PyTorch's from the end of its imports
to its answer. "Solve" leaves out starting the device and making or loading the data. All sides
work on the same cells, and the status is 0 only if they all ran and their answers agree.
"""

import argparse
import json
import math
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from driver.markdown import publish, table
from driver.sides import PEERS_FOLDER, Record
from driver.worker import Worker, describe_status, read_report

SHAPES = {"cg": (4 << 20, 256), "kmeans": (16 << 20, 64)}
# How far the answers may differ: a solution's length, the variance explained, a test's accuracy.
AGREEMENT = {"cg": 1e-7, "kmeans": 2e-3, "classify": 3e-4}
OURS = ("Spillway, cold", "Spillway, warm")
EAGER = "PyTorch"
COMPILED = ("PyTorch compiled, cold", "PyTorch compiled, warm")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("programs", nargs="*", help=f"of {', '.join(AGREEMENT)}; all by default")
    parser.add_argument("--bench", type=Path, default="build/bin/spillway-bench",
                        help="default: %(default)s")
    parser.add_argument("--classify", type=Path, help="by default, beside spillway-bench")
    parser.add_argument("--data", default=os.environ.get("SPILLWAY_FASHION_MNIST",
                                                         "/usr/share/datasets/fashion-mnist"),
                        help="classify's folder of idx files; default: %(default)s")
    parser.add_argument("--device", "--devices", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--scale", type=float, default=1, help="multiplies cg's and kmeans's rows")
    parser.add_argument("--no-compile", action="store_true", help="leave torch.compile out")
    parser.add_argument("--timeout", type=float, default=60,
                        help="seconds that each process may take; default: %(default)s")
    parser.add_argument("--json", type=Path, help="keep every measurement here as it comes")
    parser.add_argument("--markdown", type=Path, help="also write the report to this file")
    arguments = parser.parse_intermixed_args()
    if not set(arguments.programs) <= set(AGREEMENT) or not 0 < arguments.scale < 1e6:
        parser.error(f"choose from {', '.join(AGREEMENT)}, with a scale above 0")
    return arguments


def shape_options(program: str, scale: float) -> list[str]:
    rows, cols = SHAPES[program]
    return ["--rows", str(max(1, round(rows * scale))), "--cols", str(cols)]


def cache_variables(folder: Path) -> dict[str, str]:
    """Every cache of compiled kernels, the driver's too, in a folder that starts empty."""
    folder.mkdir(mode=0o700, exist_ok=True)
    names = ["SPILLWAY_CACHE_DIR", "CUDA_CACHE_PATH", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"]
    return {name: str(folder / name.lower()) for name in names}


def parse_classify(output: str) -> Record:
    match = re.search(r"devices: (.*?)\n.*test accuracy: (\S+).* (\S+) s to train", output, re.S)
    if match is None:
        return {"failure": "its output lacks the accuracy or the time"}
    return {"devices": [match[1]], "answer": float(match[2]), "solve_seconds": float(match[3])}


def run_ours(program: str, arguments: argparse.Namespace, folder: Path) -> Record:
    report = folder / "report.json"
    if program == "classify":
        command = [arguments.classify or arguments.bench.with_name("classify"), arguments.data]
    else:
        command = [arguments.bench, "--program", program, "--json", report,
                   *shape_options(program, arguments.scale)]
    variables = cache_variables(folder / f"spillway-{program}")
    variables["SPILLWAY_DEVICES"] = "cuda:0" if arguments.device == "cuda" else "cpu"
    start = time.perf_counter()
    try:
        process = subprocess.run(command, stdout=subprocess.PIPE, text=True,
                                 env=os.environ | variables, timeout=arguments.timeout)
    except (OSError, subprocess.TimeoutExpired) as error:
        return {"failure": str(error)}
    seconds = time.perf_counter() - start
    if process.returncode != 0:
        return {"failure": describe_status(process.returncode)}
    result = parse_classify(process.stdout) if program == "classify" else read_report(report)
    return (result or {"failure": "it wrote no report"}) | {"whole_seconds": seconds}


def fill_page_cache(arguments: argparse.Namespace, folder: Path) -> None:
    """So that a cold run pays for its kernels, and not for libraries and data on a cold disk."""
    run_ours("cg", argparse.Namespace(**vars(arguments) | {"scale": 0.001}), folder)
    for path in Path(arguments.data).glob("*-ubyte*"):
        path.read_bytes()


def torch_workers(program: str, arguments: argparse.Namespace, folder: Path) -> dict[str, Worker]:
    """Eager PyTorch has no kernels to compile. classify has nothing for a compiler to fuse."""
    command = [sys.executable, str(PEERS_FOLDER / "torch_programs.py"), program,
               "--device", arguments.device]
    if program == "classify":
        commands = {EAGER: [*command, "--data", arguments.data]}
    else:
        command += shape_options(program, arguments.scale)
        commands = {EAGER: command}
        if program == "kmeans":
            commands[f"{EAGER}, index_add"] = [*command, "--kmeans-form", "index_add"]
        if not arguments.no_compile:
            commands |= dict.fromkeys(COMPILED, [*command, "--compile"])
    variables = cache_variables(folder / f"torch-{program}")

    def worker(side: str) -> Worker:
        return Worker(lambda _cases, _plan: commands[side], [{}], folder / f"{program} {side}",
                      takes_turns=True, variables=variables)

    return {side: worker(side) for side in commands}


def check_answer(program: str, result: Record, earlier: dict[str, Record]) -> Record:
    for side, other in earlier.items():
        if "failure" not in result and "answer" in other and not math.isclose(
                result["answer"], other["answer"], rel_tol=AGREEMENT[program]):
            return {"failure": f"its answer is {result['answer']}, and {side}'s {other['answer']}"}
    return result


def measure(arguments: argparse.Namespace, folder: Path) -> dict[str, dict[str, Record]]:
    results: dict[str, dict[str, Record]] = {name: {} for name in arguments.programs or AGREEMENT}

    def keep(program: str, side: str, result: Record) -> None:
        results[program][side] = check_answer(program, result, results[program])
        print(f"{program}, {side}: {results[program][side]}", file=sys.stderr, flush=True)
        if arguments.json:
            arguments.json.write_text(json.dumps(results, indent=2) + "\n")

    peers = {program: torch_workers(program, arguments, folder) for program in results}
    workers = [worker for group in peers.values() for worker in group.values()]
    with ExitStack() as stack:
        for worker in workers:  # They import at once, before anything is timed.
            stack.callback(worker.stop)
            worker.start()
        fill_page_cache(arguments, Path(tempfile.mkdtemp(dir=folder)))
        for worker in workers:
            worker.await_ready(math.inf)
        for program in results:
            for side in OURS:
                keep(program, side, run_ours(program, arguments, folder))
            for side, worker in peers[program].items():
                for _, result in worker.results(lambda _: None, arguments.timeout, math.inf):
                    keep(program, side, result)
    return results


def cells(side: str, results: dict[str, Record]) -> list[str]:
    """A peer's ratios are to Spillway's cold run if it is cold itself, else to the warm one."""
    result = results[side]
    if "failure" in result:
        return ["failed", "-", "-", "-", "-"]
    ours = results[OURS[0 if side.endswith("cold") else 1]]
    times = ("whole_seconds", "solve_seconds")
    return [*(f"{result[key]:.2f} s" for key in times), str(result.get("steps", "-")),
            *(f"{result[key] / ours[key]:.2f}" if side not in OURS and ours.get(key) else "-"
              for key in times)]


def main() -> int:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory() as folder:
        results = measure(arguments, Path(folder))
    everything = [(name, side, result) for name, sides in results.items()
                  for side, result in sides.items()]
    devices = sorted({device for *_, result in everything for device in result.get("devices", [])})
    failures = [f"- `{name}`, {side}: {result['failure']}"
                for name, side, result in everything if "failure" in result]
    report = "\n\n".join([
        f"On {', '.join(devices) or 'no device'}. A ratio is the row's time over Spillway's, cold "
        "against cold and otherwise against warm. PyTorch's imports are not counted.",
        f"```sh\npython3 {shlex.join(sys.argv)}\n```",
        table(["Program", "In", "Whole", "Solve", "Steps", "Ratio, whole", "Ratio, solve"],
              [[f"`{name}`", side, *cells(side, results[name])] for name, side, _ in everything],
              text_columns=2),
        "\n".join(failures)]).rstrip() + "\n"
    publish(report, arguments.markdown)
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
