"""Settings, errors, what a runtime shows, and how it shares a process with Python."""

import json
import signal
import subprocess
import sys
import textwrap
import threading

import numpy as np
import pytest

import spillway as sw


def run(program):
    return subprocess.run([sys.executable, "-c", "import spillway as sw\n"
                           + textwrap.dedent(program)], capture_output=True, text=True, timeout=120)


def test_a_with_statement_chooses_the_runtime_of_new_arrays(runtime):
    with sw.Runtime(split=3, device_memory=2 ** 26) as other:
        x = sw.ones(3)
        assert sw.get_runtime() == other == x.device != runtime
        assert len(other.device_names) == 3 * len(runtime.device_names) // 2
    assert sw.ones(1).device == runtime
    assert (x + [1, 2, 3]).device == sw.zeros_like(x).device == other
    with pytest.raises(sw.ArgumentError, match="runtimes"):
        x + sw.ones(3)
    assert (x.to_device(runtime) + sw.ones(3)).tolist() == [2, 2, 2]


@pytest.mark.parametrize("settings, named", [
    ({"device_memory": "lots"}, "lots"), ({"split": "two"}, "split"), ({"split": 0}, "split"),
    ({"eviction": "oldest"}, "min_evict"), ({"devices": "tpu"}, "tpu"), ({"comm": 3}, "mpi4py")])
def test_bad_settings_are_named(settings, named):
    with pytest.raises(ValueError, match=named):
        sw.Runtime(**settings)


def test_data_beyond_the_device_is_evicted_and_beyond_all_tiers_refused():
    with sw.Runtime(device_memory="2MiB", host_memory="16MiB", disk_space=0) as small:
        x = sw.random.default_rng(1).random((8000, 100)).eval()
        assert 0.49 < x.mean() < 0.51
        assert small.stats()["evictions"] > 0
        assert small.stats()["peak_device_bytes"] <= 2 * 2 ** 20
        with pytest.raises(MemoryError, match="device_memory"):
            sw.ones((8000, 8000)).eval()


def test_a_numeric_error_is_raised_at_the_read_and_harms_nothing_else():
    singular = sw.ones((3, 3))
    x = sw.linalg.solve(singular, sw.ones(3))
    with pytest.raises(np.linalg.LinAlgError, match="singular"):
        x.tolist()
    assert singular.sum() == 9


def test_shape_and_type_errors_are_raised_at_the_call():
    with pytest.raises(ValueError, match=r"\(2, 3\) and \(4,\)"):
        sw.ones((2, 3)) + sw.ones(4)
    with pytest.raises(TypeError, match="complex128"):
        sw.asarray([1j])
    with pytest.raises(ValueError, match="8 axes"):
        sw.ones(1)[(None,) * 8]


def test_explanations_and_traces_carry_labels(tmp_path):
    traced = sw.Runtime(trace=tmp_path / "trace.json")
    x = sw.arange(1000.0, device=traced).eval()
    with traced.label("my step"):
        total = sw.exp(-x).sum()
        assert "exp" in sw.explain(total)
        assert float(total) == pytest.approx(1 / (1 - np.exp(-1)))
    del x, total, traced
    assert "my step" in json.dumps(json.loads((tmp_path / "trace.json").read_text()))


def test_loops_of_in_place_steps_replay_one_schedule(runtime):
    x, w = sw.ones((200, 4)).eval(), sw.zeros(4)
    runtime.reset_stats()
    for _ in range(30):
        w -= 0.001 * (x.T @ (x @ w - 1))
        assert float(w[0]) > 0
    assert runtime.stats()["schedules_built"] < 8


def test_ctrl_c_ends_a_wait_that_would_be_long():
    done = run("""
        import os, signal, threading
        x = sw.arange(2e7 if sw.get_runtime().on_gpu else 2e6)
        total = sw.sin(x[:, None] * x).sum()
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            float(total)
        except KeyboardInterrupt:
            os._exit(7)
    """)
    assert done.returncode == 7, done.stderr


def test_a_wait_lets_other_threads_run_and_its_value_outlives_a_signal():
    # The signal comes from a Python thread, so it is sent only if the wait gives up the lock.
    with sw.Runtime(block_size="1MiB"):
        count = 4 * 10 ** 10 if sw.get_runtime().on_gpu else 10 ** 8
        total = sw.sin(sw.arange(float(count))).sum()
        waiting = threading.Event()

        def interrupt():
            waiting.wait()
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        thread = threading.Thread(target=interrupt)
        thread.start()
        interval = sys.getswitchinterval()
        handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # A job may ignore it.
        sys.setswitchinterval(1000)
        try:
            with pytest.raises(KeyboardInterrupt):
                waiting.set()
                total._item()
        finally:
            sys.setswitchinterval(interval)
            signal.signal(signal.SIGINT, handler)
        thread.join()
        exact = np.sin(count / 2) * np.sin((count - 1) / 2) / np.sin(0.5)
        assert float(total) == pytest.approx(exact, abs=1e-5)


def test_the_interpreter_exits_cleanly_with_arrays_alive_and_work_queued():
    done = run("""
        import threading
        x = sw.ones((1000, 1000))
        cycle = [(x @ x).eval(), x[1:].reshape(-1)]
        cycle.append(cycle)
        def work():
            while True:
                float((x * 2).sum())
        threading.Thread(target=work, daemon=True).start()
        print(float(x.sum()))
    """)
    assert (done.returncode, done.stdout, done.stderr) == (0, "1000000.0\n", "")


def test_a_forked_worker_gets_an_error():
    done = run("""
        import multiprocessing
        x = sw.ones(10).eval()
        def total(_):
            return float(x.sum())
        with multiprocessing.get_context("fork").Pool(1) as pool:
            try:
                pool.map(total, [0])
            except sw.ArgumentError as error:
                print(error)
        print(total(0))
    """)
    assert done.returncode == 0, done.stderr
    assert "fork" in done.stdout and done.stdout.endswith("10.0\n")


def test_every_public_name_has_a_docstring():
    for home in (sw, sw.linalg, sw.random):
        assert [name for name in home.__all__
                if callable(getattr(home, name)) and not getattr(home, name).__doc__] == []
