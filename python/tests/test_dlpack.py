"""DLPack, with NumPy and with whichever other libraries are installed."""

import numpy as np
import pytest

import spillway as sw

CELLS = np.arange(40 * 30 * 3, dtype=np.float32).reshape(40, 30, 3)


class Legacy:
    """A producer from before DLPack 1.0."""

    def __init__(self, x):
        self.x = x

    def __dlpack__(self, stream=None):
        return self.x.__dlpack__(stream=stream)

    def __dlpack_device__(self):
        return self.x.__dlpack_device__()


class OnMissingGpu:
    dtype = CELLS.dtype

    def __dlpack__(self, *, max_version, dl_device):
        return CELLS.__dlpack__(max_version=max_version, dl_device=dl_device)

    def __dlpack_device__(self):
        return 2, 99


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "float64"])
@pytest.mark.parametrize("key", [..., (0, 0, 1, ...), np.s_[:0], np.s_[::-2, 3:, 1]])
def test_numpy_both_ways(dtype, key):
    cells = CELLS.astype(dtype)
    np.testing.assert_array_equal(sw.asnumpy(sw.from_dlpack(cells[key])), cells[key], strict=True)
    np.testing.assert_array_equal(np.from_dlpack(sw.asarray(cells)[key], device="cpu"), cells[key],
                                  strict=True)


def test_both_sides_have_their_own_cells():
    cells = CELLS.copy()
    x = sw.from_dlpack(cells)
    cells[...] = 0
    np.from_dlpack(x, device="cpu")[...] = 0
    np.testing.assert_array_equal(sw.asnumpy(x), CELLS)


def test_the_capsule_follows_the_consumers_version():
    x = sw.asarray(CELLS)
    assert '"dltensor"' in repr(x.__dlpack__())
    assert '"dltensor"' in repr(x.__dlpack__(max_version=(0, 8)))
    assert '"dltensor_versioned"' in repr(x.__dlpack__(max_version=(2, 0)))
    for source in (x, CELLS):
        np.testing.assert_array_equal(sw.asnumpy(sw.from_dlpack(Legacy(source))), CELLS)
    assert sw.from_dlpack(Legacy(x.astype(sw.bfloat16))).dtype == sw.bfloat16


def test_our_own_array_is_shared_unless_a_copy_is_asked_for():
    x = sw.zeros(3)
    shared, copied = sw.from_dlpack(x, copy=False), sw.from_dlpack(x, copy=True)
    x += 1
    assert (shared.tolist(), copied.tolist()) == ([1, 1, 1], [0, 0, 0])


def test_refusals():
    x = sw.asarray(CELLS)
    for call in (lambda: x.__dlpack__(copy=False), lambda: x.__dlpack__(dl_device=(2, 99)),
                 lambda: x.__dlpack__(dl_device=(4, 0)), lambda: sw.from_dlpack(CELLS, copy=False),
                 lambda: sw.from_dlpack(np.zeros(3, complex))):
        with pytest.raises(BufferError):
            call()
    with pytest.raises(ValueError, match="stream"):
        x.__dlpack__(stream=1, dl_device=(1, 0))
    with pytest.raises(AttributeError):
        sw.from_dlpack([1, 2])


def test_cells_leave_a_gpu_only_on_request():
    for convert in (sw.asarray, sw.from_dlpack):
        with pytest.raises(BufferError, match="lacks"):
            convert(OnMissingGpu())
    x = sw.from_dlpack(OnMissingGpu(), device=sw.Runtime("cpu"))
    np.testing.assert_array_equal(sw.asnumpy(x), CELLS)


def test_torch(runtime):
    torch = pytest.importorskip("torch")
    if runtime.on_gpu and not torch.cuda.is_available():
        pytest.skip("PyTorch has no CUDA")
    with torch.cuda.stream(torch.cuda.Stream() if runtime.on_gpu else None):
        theirs = torch.from_dlpack(sw.asarray(CELLS) + 1) * 2
        assert theirs.is_cuda == runtime.on_gpu
        back = sw.asarray(theirs.permute(2, 0, 1))
    np.testing.assert_array_equal(sw.asnumpy(back), (CELLS.transpose(2, 0, 1) + 1) * 2)


def test_cupy(runtime):
    cupy = pytest.importorskip("cupy")
    if not runtime.on_gpu:
        pytest.skip("there is no GPU")
    x = sw.asarray(CELLS).eval()
    runtime.wait()
    before = runtime.stats()["bytes_to_host"]
    with cupy.cuda.Stream(non_blocking=True):
        theirs = cupy.from_dlpack(x + 1)
        back = sw.asarray((theirs * 2).T)
    assert runtime.stats()["bytes_to_host"] == before
    np.testing.assert_array_equal(sw.asnumpy(back), (CELLS.T + 1) * 2)


def test_jax(runtime, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    if runtime.on_gpu and jax.default_backend() != "gpu":
        pytest.skip("JAX has no CUDA")
    theirs = jax.numpy.from_dlpack(sw.asarray(CELLS) + 1) * 2
    np.testing.assert_array_equal(sw.asnumpy(sw.from_dlpack(theirs)), (CELLS + 1) * 2)
