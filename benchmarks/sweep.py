#!/usr/bin/env python3
"""Times Spillway against its peers over widths, types and sizes, and prints a grid of the ratios.

A size is a percentage of the bytes of the workload's standard shape. A ratio is the fastest peer's
time over Spillway's. The status is 0 only if everything ran and no ratio is under 0.9.

Unless --thorough is given, it saves time in these ways:
- Spillway's result is checked on the first rows of a large case (--check-size).
- A figure is the median of 3 runs.
- The compilers get one spelling of ridge, logistic and moments, torch.compile leaves gram to eager
  PyTorch, and XLA does not tune its kernels.
- A peer's form that is far behind another is timed once, or skipped on more rows.
"""

import argparse
import itertools
import sys
from collections.abc import Callable
from pathlib import Path

from driver import session
from driver.markdown import milliseconds, provenance, publish, table
from driver.ratios import Row, make_rows
from driver.sides import Record, key_of

STANDARD_BYTES = {"ridge": 8 << 30, "logistic": 8 << 30, "moments": 8 << 30, "gram": 8 << 30,
                  "kmeans": 4 << 30}
CELL_BYTES = {"float": 4, "double": 8}
REQUIRED = 0.9
MOST_LISTED = 12


def names_from(known: list[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        if not set(text.split(",")) <= set(known):
            raise argparse.ArgumentTypeError(f"choose from {','.join(known)}")
        return list(dict.fromkeys(text.split(",")))

    return parse


def positive(kind: Callable[[str], float]) -> Callable[[str], list[float]]:
    def numbers(text: str) -> list[float]:
        values = sorted({kind(word) for word in text.split(",")})
        if not all(0 < value < 1e9 for value in values):
            raise argparse.ArgumentTypeError("each must be above 0 and below 1e9")
        return values

    return numbers


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    for option, kind, default in [
        ("--workloads", names_from(list(STANDARD_BYTES)), ",".join(STANDARD_BYTES)),
        ("--types", names_from(list(CELL_BYTES)), "float,double"),
        ("--widths", positive(int), "3,17,100,784,1001,4096"),
        ("--sizes", positive(float), "1,10,100"),
    ]:
        parser.add_argument(option, type=kind, default=default, help="default: %(default)s")
    session.add_options(parser)
    parser.set_defaults(timeout=30)
    parser.add_argument("--check-size", default="300MiB",
                        help="as for spillway-bench; default: %(default)s")
    parser.add_argument("--thorough", action="store_true", help="measure as compare.py does")
    parser.add_argument("--markdown", type=Path, help="also write the report to this file")
    return parser.parse_args()


def rows_for(name: str, cell_type: str, width: int, percent: float) -> int:
    return max(1, int(STANDARD_BYTES[name] * percent / 100 / (width * CELL_BYTES[cell_type])))


def make_job(arguments: argparse.Namespace) -> session.Job:
    # Small sizes come first, so that a side knows its hopeless forms before they are costly.
    requests: list[Record] = [
        {"name": name, "type": cell_type, "cols": width, "label": percent,
         "rows": rows_for(name, cell_type, width, percent)}
        for percent, name, cell_type, width in itertools.product(
            arguments.sizes, arguments.workloads, arguments.types, arguments.widths)]
    options = ["--no-ceilings", "--keep-runtime"]
    if arguments.thorough:
        return session.Job(requests, options)
    options += ["--runs", "3", "--warm-up", "0.01", "--check-size", arguments.check_size]
    return session.Job(requests, options, is_brief=True, left_out={"torch-compile": ("gram",)})


def cell(row: Row) -> str:
    if "seconds" not in row.ours:
        return "fail"
    if row.ratio is None:
        return milliseconds(row.ours).replace(" ", "")
    return f"{row.ratio:.2f}{'!' if row.ratio < REQUIRED else ''}{'?' if row.failures else ''}"


def grid(rows: list[Row]) -> str:
    widths = list(dict.fromkeys(row.case["cols"] for row in rows))
    sizes = " ".join(dict.fromkeys(f"{row.case['request']['label']:g}%" for row in rows))
    cells: dict[tuple[str, str], dict[int, list[str]]] = {}
    for row in rows:
        line = cells.setdefault((row.case["name"], row.case["type"]), {})
        line.setdefault(row.case["cols"], []).append(cell(row))
    lines = [[f"`{name}`", cell_type, *(" ".join(line[width]) for width in widths)]
             for (name, cell_type), line in cells.items()]
    return (f"Each cell has the ratios at {sizes} of the size. `!` marks one under {REQUIRED}, and "
            "`?` one that lacks a peer's form.\n\n"
            + table(["Workload", "Type", *map(str, widths)], lines, text_columns=2))


def summary(rows: list[Row]) -> str:
    ranked = sorted((row for row in rows if row.ratio), key=lambda row: row.ratio or 0)
    short = [row for row in ranked if row.verdict(REQUIRED) == "no"]
    lines = [f"{len(ranked)} of {len(rows)} cases have a ratio, and {len(short)} are under "
             f"{REQUIRED}." + (" The worst:" if ranked else ""), ""]
    for row in short[:MOST_LISTED] or ranked[:1]:
        case, peer = row.case, row.peers[row.fastest or ""]
        lines.append(f"- {row.ratio:.2f}: `{case['name']}`, {case['rows']} x {case['cols']} "
                     f"{case['type']}, {milliseconds(row.ours)} against {milliseconds(peer)} "
                     f"({row.fastest}, {peer['form']})")
    failures: dict[str, list[str]] = {}
    for row in rows:
        for who, failure in row.failures:
            failures.setdefault(f"{who}: {failure[:120]}", []).append(key_of(row.case))
    lines += [f"- Failed on {len(keys)}, first on {keys[0]}. {what}"
              for what, keys in list(failures.items())[:MOST_LISTED]]
    return "\n".join(lines).rstrip()


def main() -> int:
    arguments = parse_arguments()
    run = session.run_job(make_job(arguments), arguments)
    rows = make_rows(run)
    report = "\n\n".join([provenance(run), grid(rows), summary(rows)]) + "\n"
    publish(report, arguments.markdown)
    return 0 if all(row.verdict(REQUIRED) == "yes" for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
