"""Runs clang-tidy on sources, several at a time as one translation unit.

Most of its time goes on the headers that all sources share. Sources that clash with their
neighbours form a group of their own. One with a finding is checked again alone, and only that
verdict counts.

usage: tidy.py BUILD_DIR JOBS SOURCE...
"""

import json
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TIDY = ["clang-tidy-19", "--quiet", f"--config-file={ROOT / '.clang-tidy'}"]
PARSE_ONLY = "--checks=-*,clang-diagnostic-*,misc-unused-alias-decls"
GROUP_SIZE = 14


@dataclass
class Group:
    flags: tuple[str, ...]
    sources: list[Path]


def run(command: list[str]) -> str:
    """The findings, or an empty string."""
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return "" if result.returncode == 0 else result.stdout or f"{command[0]} failed\n"


def check_together(group: Group, *options: str) -> str:
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as unit:
        unit.writelines(f'#include "{source}"  // NOLINT\n' for source in group.sources)
        unit.flush()
        return run([*TIDY, r"--header-filter=\.(cpp|hpp|cuh)$", *options, unit.name, "--",
                    *group.flags, "-ferror-limit=0"])


def suspects_in(group: Group, findings: str) -> list[Path]:
    named = {Path(path) for path in re.findall(r"^(\S+?):\d+:\d+: error", findings, re.MULTILINE)}
    return list(named) if named and named <= set(group.sources) else group.sources


def check_alone(build_dir: Path, sources: list[Path]) -> str:
    return "".join(run([*TIDY, "-p", str(build_dir), str(source)]) for source in sources)


def check(build_dir: Path, group: Group) -> str:
    if len(group.sources) <= 1:
        return check_alone(build_dir, group.sources)
    clashes = check_together(group, PARSE_ONLY)
    findings = clashes or check_together(group)
    suspects = suspects_in(group, findings) if findings else []
    rest = [source for source in group.sources if source not in suspects]
    if not clashes or not rest:
        return check_alone(build_dir, suspects)
    return "".join(check(build_dir, Group(group.flags, part)) for part in (suspects, rest))


def make_groups(build_dir: Path, sources: list[Path]) -> list[Group]:
    flags_of: dict[Path, tuple[str, ...]] = {}
    for entry in json.loads((build_dir / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        flags_of[Path(entry["file"])] = tuple(words[1:words.index("-o")])
    alike: dict[tuple[str, ...], list[Path]] = defaultdict(list)
    for source in sources:
        if source in flags_of:
            alike[flags_of[source]].append(source)
    groups = [Group(flags, paths[first:first + GROUP_SIZE])
              for flags, paths in alike.items() for first in range(0, len(paths), GROUP_SIZE)]
    groups += [Group((), [source]) for source in sources if source not in flags_of]
    return sorted(groups, key=lambda group: -len(group.sources))


def main() -> int:
    build_dir = Path(sys.argv[1])
    groups = make_groups(build_dir, [Path(source) for source in sys.argv[3:]])
    clean = True
    with ThreadPoolExecutor(int(sys.argv[2])) as pool:
        for findings in pool.map(lambda group: check(build_dir, group), groups):
            print(re.sub(r"(?m)^.* generated\.\n", "", findings), end="", flush=True)
            clean = clean and not findings
    return 0 if clean else 1


if __name__ == "__main__":
    sys.exit(main())
