"""Scripts under mpirun."""

import functools
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

LAUNCHER = Path(__file__).resolve().parents[2] / "tools" / "local-ranks"
PRELUDE = """
import gc, hashlib, sys
import numpy as np
import spillway as sw

def show(*arrays):
    digest = hashlib.sha1(b"".join(sw.asnumpy(x).tobytes() for x in arrays)).hexdigest()
    sys.stdout.write(digest + "\\n")
"""


@pytest.fixture(autouse=True)
def needs_mpi(runtime):
    if "MPI: not in this build" in runtime.describe():
        pytest.skip("built without MPI")


def launch(ranks, program, before=""):
    command = [sys.executable, "-c", before + PRELUDE + textwrap.dedent(program)]
    settings = {"SPILLWAY_BLOCK_SIZE": "16KiB", "SPILLWAY_DEVICE_MEMORY": "1MiB"}
    return subprocess.run([LAUNCHER, str(ranks), *command] if ranks > 1 else command,
                          env=os.environ | settings, capture_output=True, text=True, timeout=300)


@functools.cache
def lines_of(ranks, program, before=""):
    done = launch(ranks, program, before)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


DESCENT = """
    rank = sw.get_runtime().rank
    kept = []

    def fail(*arrays):
        raise ValueError(len(arrays))

    rng = sw.random.default_rng(1)
    x = rng.normal(size=(6000, 12))
    y = (x @ rng.normal(size=12) > 0) * 1.0
    w, losses = sw.zeros(12), []
    gc.disable()
    for step in range(40):
        scores = x @ w
        hidden = sw.tanh(x @ sw.outer(w, w))
        cycle = [scores, hidden, (hidden * 2).sum(0), x.reshape(3000, 24)]
        cycle.append(cycle)
        w = w - x.T @ (sw.sigmoid(scores) - y) / len(y) + hidden.mean(0) / 100
        losses.append((scores * scores).mean())
        if STRAYS and rank == step % 2:
            try:
                fail(w, hidden, cycle)
            except ValueError as error:
                kept.append(error)
        del scores, hidden, cycle
        if STRAYS and rank == 0 and step % 3 == 0:
            gc.collect()
        if step % 4 == 0:
            float(w[0])
    fits = sw.parfor(5, lambda i: (sw.linalg.solve(x.T @ x + i * sw.eye(12), x.T @ y), str(i)))
    assert [name for _, name in fits] == list("01234")
    show(w, sw.stack(losses), *(weights for weights, _ in fits))
"""


@pytest.mark.parametrize("strays", [False, True])
def test_ranks_have_the_bits_of_one_process_whatever_each_holds_or_collects(strays):
    alone = lines_of(1, DESCENT.replace("STRAYS", "False"))
    assert lines_of(2, DESCENT.replace("STRAYS", str(strays))) == alone * 2


def test_scikit_learn_has_the_same_bits_on_data_beyond_the_devices():
    program = """
        import sklearn
        from sklearn.decomposition import PCA
        from sklearn.linear_model import LogisticRegression
        sklearn.set_config(array_api_dispatch=True)
        rng = sw.random.default_rng(1)
        x = (rng.normal(size=(20_000, 20)) * sw.linspace(1, 2, 20)).eval()
        y = (x[:, 0] + rng.normal(size=len(x)) > 0).astype(int)
        show(LogisticRegression(tol=1e-2).fit(x, y).coef_, PCA(3).fit(x).components_)
        assert x.device.stats()["evictions"] > 0
    """
    assert lines_of(2, program) == lines_of(1, program) * 2


def test_mpi4py_gives_its_communicators():
    pytest.importorskip("mpi4py")
    lines = lines_of(3, """
        world = MPI.COMM_WORLD
        assert (sw.get_runtime().rank, sw.get_runtime().ranks) == (world.rank, 3)
        draws = world.allgather(sw.random.default_rng().random(3).tolist())
        assert draws[0] == draws[1] == draws[2]
        with sw.Runtime(comm=world.Split(world.rank // 2)) as part:
            sys.stdout.write(f"{int(sw.ones(50_000).sum()) * part.ranks}\\n")
    """, before="from mpi4py import MPI\n")
    assert sorted(lines) == ["100000", "100000", "50000"]


def test_an_uncaught_exception_on_one_rank_ends_the_job():
    done = launch(2, """
        import threading
        if sw.get_runtime().rank == 1:
            raise KeyError("only here")
        threading.Event().wait()
    """)
    assert done.returncode != 0
    assert "KeyError: 'only here'" in done.stderr


def test_a_failed_iteration_reaches_every_rank():
    lines = lines_of(2, """
        try:
            sw.parfor(4, lambda i: 1 / (i - 3))
        except (ZeroDivisionError, sw.RemoteError) as error:
            sys.stdout.write(type(error).__name__ + "\\n")
        assert sw.ones(5).sum() == 5
    """)
    assert sorted(lines) == ["RemoteError", "ZeroDivisionError"]
