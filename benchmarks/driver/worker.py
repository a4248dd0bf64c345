"""A process that measures a list of cases, and is replaced if one of them kills it or hangs."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from driver.sides import Record

POLL_SECONDS = 0.25
START_UP_SECONDS = 300
MOST_BARREN_STARTS = 4


def describe_status(status: int) -> str:
    return f"exit status {status}" if status >= 0 else f"killed: {signal.strsignal(-status)}"


def read_report(path: Path) -> Record | None:
    with suppress(OSError, ValueError):  # It may be missing or half written.
        return dict(json.loads(path.read_text()))
    return None


class Worker:
    """`command` writes a plan for some cases to the given path, and returns what runs them.

    The process writes a report when it is ready, and again with each further result in order. One
    that `takes_turns` waits in between for a line of input.
    """

    def __init__(self, command: Callable[[list[Record], Path], list[str]], cases: list[Record],
                 stem: Path, takes_turns: bool, is_quiet: bool = False,
                 variables: dict[str, str] | None = None) -> None:
        self.command = command
        self.cases = list(cases)  # Those that have no result yet.
        self.plan_path = stem.with_suffix(".plan")
        self.report_path = stem.with_suffix(".report")
        self.takes_turns = takes_turns
        self.output = subprocess.DEVNULL if is_quiet else sys.stderr.fileno()
        self.environment = os.environ | {"NVIDIA_TF32_OVERRIDE": "0"} | (variables or {})
        self.process: subprocess.Popen[str] | None = None
        self.report: Record = {}

    def start(self) -> "subprocess.Popen[str]":
        """Unless it has started."""
        if self.process is None:
            self.report_path.unlink(missing_ok=True)
            command = [*self.command(self.cases, self.plan_path), "--json", str(self.report_path)]
            self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=self.output,
                                            text=True, env=self.environment)
        return self.process

    def stop(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.wait()
            self.process = None

    def await_ready(self, deadline: float) -> bool:
        """One that is not ready in time is ended, since it would disturb the others' timing."""
        process = self.start()
        deadline = min(deadline, time.monotonic() + START_UP_SECONDS)
        while True:
            has_ended = process.poll() is not None
            if read_report(self.report_path) is not None:
                return True
            if has_ended:
                return False
            if time.monotonic() > deadline:
                process.kill()
            time.sleep(POLL_SECONDS / 5)

    def follow(self, patience: float, deadline: float) -> Iterator[Record]:
        """The process's results as they come, until it ends or has taken too long."""
        process = self.start()
        seen = 0
        last_news = time.monotonic()
        while True:
            with suppress(subprocess.TimeoutExpired):
                process.wait(POLL_SECONDS)
            has_ended = process.returncode is not None
            if report := read_report(self.report_path):
                self.report = report
                for result in report["workloads"][seen:]:
                    seen += 1
                    last_news = time.monotonic()
                    yield result
            if has_ended or time.monotonic() > min(last_news + patience, deadline):
                return

    def results(self, rival: Callable[[Record], float | None], patience: float,
                deadline: float) -> Iterator[tuple[Record, Record]]:
        """Each case with its result. Those not reached by the deadline are left out."""
        barren_starts = 0
        while self.cases and time.monotonic() < deadline:
            process = self.start()
            if not self.await_ready(deadline) or barren_starts == MOST_BARREN_STARTS:
                self.stop()
                reason = "keeps failing" if barren_starts else describe_status(process.returncode)
                while self.cases:
                    yield self.cases.pop(0), {"failure": f"its process did not start ({reason})"}
                return
            if self.takes_turns and process.stdin:
                with suppress(BrokenPipeError), process.stdin as line:
                    print(json.dumps([rival(case) for case in self.cases]), file=line)
            last: Record = {}
            for last in self.follow(patience, deadline):
                yield self.cases.pop(0), last
            status = process.returncode
            self.stop()
            barren_starts = 0 if last else barren_starts + 1
            # A case that breaks the device reports its failure before the process gives up.
            explained = status == 1 and any("failure" in part
                                            for part in [last, *last.get("forms", [])])
            if self.cases and not explained and time.monotonic() < deadline:
                hung = f"no result within {patience:g} s"
                yield self.cases.pop(0), {"failure": describe_status(status) if status else hung}
