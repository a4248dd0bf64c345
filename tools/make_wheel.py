"""Builds a wheel that needs no system package, for `./dev wheel`.

auditwheel copies the system's libraries into it. NVIDIA's stay out, and become dependencies on
their own wheels. MPI stays out too: it must be the one whose launcher starts the program.

usage: make_wheel.py BUILD_DIR OUTPUT_DIR [-DNAME=VALUE...]
"""

import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NOT_BUNDLED = ("libcuda.so*", "libcudart.so*", "libcublas*", "libcusolver*", "libcusparse*",
               "libnvrtc*", "libnvJitLink*", "libcudnn*", "libnccl*", "libmpi*")


@dataclass
class NvidiaWheels:
    requirements: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)  # of their libraries, under site-packages


def run(*command: str | Path) -> None:
    subprocess.run(command, stdout=sys.stderr, check=True)


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def only(folder: Path, pattern: str) -> Path:
    (path,) = folder.glob(pattern)
    return path


def version_in(text: str, *patterns: str) -> list[int]:
    return [int(re.findall(pattern, text)[0]) for pattern in patterns]


def nvidia_wheels(library: Path, build_dir: Path) -> NvidiaWheels:
    """Those that the library needs: of the major versions that it was built with, and no older."""
    needed = output_of("patchelf", "--print-needed", library)
    if "libcudart" not in needed:
        return NvidiaWheels()
    cache = (build_dir / "CMakeCache.txt").read_text()
    setting = dict(re.findall(r"(?m)^(\w+):\w+=(.*)$", cache))
    cuda, minor = version_in(output_of(setting["CMAKE_CUDA_COMPILER"], "--version"),
                             r"release (\d+)", r"release \d+\.(\d+)")
    extras = "cublas,cudart,cusolver,cusparse,nvjitlink,nvrtc"
    parts = [f"cu{cuda}"] if cuda >= 13 else [
        "cublas", "cuda_runtime", "cusolver", "cusparse", "nvjitlink", "cuda_nvrtc"]
    requirements = [f"cuda-toolkit[{extras}]>={cuda}.{minor},<{cuda + 1}"]
    for name, header in ("cudnn", "cudnn_version.h"), ("nccl", "nccl.h"):
        if f"lib{name}" in needed:
            text = Path(setting[f"SPILLWAY_{name}_INCLUDE_DIR"], header).read_text()
            major, minor = version_in(text, *(rf"#define {name.upper()}_{part} +(\d+)"
                                              for part in ("MAJOR", "MINOR")))
            requirements.append(f"nvidia-{name}-cu{cuda}>={major}.{minor},<{major + 1}")
            parts.append(name)
    return NvidiaWheels(requirements, [f"nvidia/{part}/lib" for part in parts])


def depend_on_nvidia(tree: Path, build_dir: Path) -> None:
    library = only(tree, "spillway/libspillway.so*")
    wheels = nvidia_wheels(library, build_dir)
    path = ":".join(f"$ORIGIN/../{folder}" for folder in ["spillway.libs", *wheels.folders])
    # Unlike a RUNPATH, an RPATH also serves what those libraries load, such as NVRTC's builtins.
    run("patchelf", "--force-rpath", "--set-rpath", path, library)
    metadata = only(tree, "*.dist-info/METADATA")
    lines = "".join(f"Requires-Dist: {requirement}\n" for requirement in wheels.requirements)
    text = metadata.read_text(encoding="utf-8")
    metadata.write_text(text.replace("Requires-Dist:", lines + "Requires-Dist:", 1), "utf-8")


def main() -> None:
    build_dir, output = Path(sys.argv[1]), Path(sys.argv[2])
    defines = dict(option.removeprefix("-D").partition("=")[::2] for option in sys.argv[3:])
    options = [f"--config-settings=cmake.define.{name}={value}" for name, value in defines.items()]
    python = (sys.executable, "-m")
    with tempfile.TemporaryDirectory() as folder:
        built, repaired, unpacked, packed = (Path(folder, str(step)) for step in range(4))
        run(*python, "pip", "wheel", "--verbose", "--no-deps", "--no-build-isolation",
            f"--config-settings=build-dir={build_dir}", *options, "--wheel-dir", built, ROOT)
        run(*python, "auditwheel", "repair", *(f"--exclude={name}" for name in NOT_BUNDLED),
            "--wheel-dir", repaired, only(built, "*.whl"))
        run(*python, "wheel", "unpack", "--dest", unpacked, only(repaired, "*.whl"))
        depend_on_nvidia(only(unpacked, "*"), build_dir)
        packed.mkdir()
        run(*python, "wheel", "pack", "--dest-dir", packed, only(unpacked, "*"))
        wheel = only(packed, "*.whl")
        output.mkdir(parents=True, exist_ok=True)
        (output / wheel.name).write_bytes(wheel.read_bytes())
    print(output / wheel.name)


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as failure:
        sys.exit(f"make_wheel: {' '.join(map(str, failure.cmd))} failed")
