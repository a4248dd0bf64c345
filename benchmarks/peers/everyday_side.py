"""What the Python sides of everyday.py share: their options, their timing and their report."""

import argparse
import json
import math
import os
import statistics
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NoReturn

Record = dict[str, Any]

PRIME = 2_147_483_647


def parser_for(description: str | None, programs: Iterable[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("programs", nargs="+", choices=list(programs))
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--json", type=Path, required=True)
    return parser


def sketch_weights(positions: Any, seed: int, as_double: Callable[[Any], Any]) -> Any:
    """As in everyday/timing.cpp."""
    state = (positions + seed) % PRIME
    for _ in range(3):
        state = (state + 1_234_567_891) * state % PRIME
    return (as_double(state) / PRIME - 0.5) * math.sqrt(12)


def measure(run: Callable[[], Any], wait: Callable[[], object],
            sketch: Callable[[tuple[Any, ...]], list[Record]], runs: int) -> Record:
    def timed() -> tuple[float, tuple[Any, ...]]:
        wait()
        start = time.perf_counter()
        results = run()
        wait()
        return time.perf_counter() - start, results if isinstance(results, tuple) else (results,)

    first_seconds, results = timed()
    sketches = sketch(results)
    del results
    _warm_up, *times = (timed()[0] for _ in range(1 + runs))
    return {"seconds": statistics.median(times), "first_seconds": first_seconds,
            "sketches": sketches}


def report(arguments: argparse.Namespace, library: str, devices: list[str],
           result_of: Callable[[str], Record], tidy: Callable[[], None]) -> NoReturn:
    """Writes each program's result as it comes, and ends the process."""
    results: list[Record] = []
    whole = {"library": library, "devices": devices, "workloads": results}
    arguments.json.write_text(json.dumps(whole))
    for name in arguments.programs:
        try:
            result = result_of(name)
        except Exception as error:
            result = {"failure": f"{type(error).__name__}: {' '.join(str(error).split())[:400]}"}
        results.append({"name": name, **result})
        arguments.json.write_text(json.dumps(whole))
        if "failure" in result:
            os._exit(1)  # It may have broken the device. The driver starts anew for the rest.
        tidy()
    os._exit(0)  # Tearing down takes seconds.
