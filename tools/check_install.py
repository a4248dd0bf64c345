"""Checks the installed package, for tools/check-install.

With --self-contained, each library that it loads must be in the environment, or on any Linux.
"""

import ctypes
import importlib.metadata
import re
import sys
from pathlib import Path

import numpy as np

ON_ANY_LINUX = re.compile(r"(ld-linux|lib(c|m|mvec|dl|rt|pthread|util|z|gcc_s|stdc\+\+|cuda)\.so)")


def loaded_libraries() -> set[Path]:
    paths = re.findall(r"(?m) (/.*\.so[.\d]*)$", Path("/proc/self/maps").read_text())
    return set(map(Path, paths))


def is_stray(library: Path) -> bool:
    # The bundled TBB allocator asks for itself by its original name, and needs no answer.
    if library.name.startswith("libtbbmalloc.so"):
        return False
    return not (library.is_relative_to(Path(sys.prefix).resolve())
                or library.parent.name == "lib-dynload" or ON_ANY_LINUX.match(library.name))


def use_package() -> None:
    import spillway as sw

    assert sw.__version__ == importlib.metadata.version("spillway")
    for name in "py.typed", "_core.pyi":
        assert Path(sw.__file__).with_name(name).is_file(), f"{name} is not installed"
    matrix = np.random.default_rng(0).normal(size=(300, 20))
    ours = sw.asarray(matrix)
    got = sw.linalg.solve(ours.T @ ours, sw.exp(ours).sum(axis=0))
    wanted = np.linalg.solve(matrix.T @ matrix, np.exp(matrix).sum(axis=0))
    np.testing.assert_allclose(sw.asnumpy(got), wanted, rtol=1e-9)


def use_nvrtc(library: Path) -> None:
    """It loads a library of its own when it first compiles, which needs no GPU."""
    nvrtc = ctypes.CDLL(str(library))
    program = ctypes.c_void_p()
    source = b"__global__ void halve(float* x) { *x = expf(*x) / 2; }"
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, None, 0, None, None) == 0
    assert nvrtc.nvrtcCompileProgram(program, 0, None) == 0, "NVRTC cannot compile"


def main() -> None:
    importlib.import_module("numpy.random")  # It loads OpenSSL, through the interpreter.
    importlib.import_module("numpy.testing")
    before = loaded_libraries()
    use_package()
    for library in loaded_libraries():
        if library.name.startswith("libnvrtc.so"):
            use_nvrtc(library)
    if "--self-contained" in sys.argv:
        strays = [str(path) for path in loaded_libraries() - before if is_stray(path)]
        assert not strays, f"loaded from outside the environment: {sorted(strays)}"
    print("check-install: passed")


if __name__ == "__main__":
    main()
