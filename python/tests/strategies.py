"""Arrays for Hypothesis, and how results are compared with NumPy's."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import spillway as sw

INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
REALS = [np.dtype(name) for name in ("float16", "float32", "float64")]
TYPES = [np.dtype(bool), *INTEGERS, *REALS]


def shapes(min_dims=0, min_side=0):
    return hnp.array_shapes(min_dims=min_dims, max_dims=4, min_side=min_side, max_side=7)


@st.composite
def arrays(draw, shape=shapes(), types=TYPES, gaps=False):
    """Small numbers with many ties, so that sums are exact in every type."""
    extents = shape if isinstance(shape, tuple) else draw(shape)
    dtype = draw(st.sampled_from(types))
    generator = np.random.default_rng(draw(st.integers(0, 999)))
    cells = generator.integers(0 if dtype.kind in "bu" else -4, 2 if dtype == bool else 5, extents)
    if dtype.kind == "f":
        cells = np.where(gaps & (generator.random(extents) < 0.2), np.nan, cells / 2)
    return np.array(cells, dtype)


def assert_same(got, expected):
    """The shape and the type exactly, and real cells to within their rounding."""
    if isinstance(expected, (tuple, list)):
        assert len(got) == len(expected)
        for part, its in zip(got, expected):
            assert_same(part, its)
        return
    assert isinstance(got, sw.ndarray)
    expected = np.asarray(expected)
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.kind != "f":
        np.testing.assert_array_equal(sw.asnumpy(got), expected)
        return
    tolerance = {2: 1e-2, 4: 2e-5, 8: 1e-11}[expected.dtype.itemsize]
    np.testing.assert_allclose(sw.asnumpy(got), expected, rtol=tolerance, atol=tolerance)


def check(function, *operands):
    """One function of NumPy's arrays and of ours: both give the same, or both refuse."""
    ours = [sw.asarray(x) if isinstance(x, np.ndarray) else x for x in operands]
    try:
        with np.errstate(all="ignore"):
            expected = function(*operands)
    except (TypeError, ValueError, IndexError, OverflowError) as error:
        try:
            result = function(*ours)
        except (TypeError, ValueError, IndexError, OverflowError):
            return
        raise AssertionError(f"NumPy refuses with {error!r}, and we give {result!r}") from None
    assert_same(function(*ours), expected)
