"""Pieces of the reports."""

from pathlib import Path

from driver.sides import OURS, PEERS, Record


def table(heading: list[str], rows: list[list[str]], text_columns: int) -> str:
    """The first `text_columns` are aligned left. Cells are padded, to be read in a terminal too."""
    widths = [max(4, *map(len, column)) for column in zip(heading, *rows)]
    rule = ["-" * (width - 1) + ("-" if i < text_columns else ":")
            for i, width in enumerate(widths)]

    def line(cells: list[str]) -> str:
        padded = [cell.ljust(width) if i < text_columns else cell.rjust(width)
                  for i, (cell, width) in enumerate(zip(cells, widths))]
        return f"| {' | '.join(padded)} |"

    return "\n".join(map(line, [heading, rule, *rows]))


def milliseconds(result: Record) -> str:
    if "seconds" in result:
        value = 1e3 * result["seconds"]
        return f"{value:.3f} ms" if value < 100 else f"{value:.0f} ms"
    return "failed" if "failure" in result else "-"


def provenance(run: Record) -> str:
    """The hardware and the command."""
    peers = {name: side for name, side in run["sides"].items() if name in PEERS}
    devices = sorted({device for side in peers.values() for device in side["devices"]})
    text = (f"Spillway on {', '.join(run['sides'][OURS]['devices']) or 'no device'}; "
            f"peers on {', '.join(devices) or 'no device'}.")
    if reused := [name for name, side in peers.items() if side.get("reused")]:
        text += f" From an earlier run: {', '.join(reused)}."
    return f"{text}\n\n```sh\npython3 {run['command']}\n```"


def publish(report: str, path: Path | None) -> None:
    """Prints a report, and also writes it to the path, if there is one."""
    print(report, end="", flush=True)
    if path:
        path.write_text(report)
