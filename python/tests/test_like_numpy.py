"""NumPy's own functions and operators give the same on our arrays as on its."""

import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from strategies import INTEGERS, REALS, arrays, assert_same, check, shapes

import spillway as sw

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
WIDE = [np.dtype(name) for name in ("int32", "uint8", "float32", "float64")]


def named(names, home=np):
    return pytest.mark.parametrize("function", [getattr(home, name) for name in names.split()],
                                   ids=names.split())


@st.composite
def pairs(draw, types=INTEGERS + REALS):
    first, second = draw(hnp.mutually_broadcastable_shapes(num_shapes=2, min_side=0)).input_shapes
    other = draw(arrays(second, types, gaps=True) | st.sampled_from([2, 1.5, np.float32(3)]))
    return draw(st.permutations([draw(arrays(first, types, gaps=True)), other]))


@named("add sub mul truediv floordiv mod eq lt ge and_ xor lshift", operator)
@given(pairs())
def test_operators(function, operands):
    check(function, *operands)


@named("maximum fmin hypot arctan2 logaddexp logical_or copysign isclose")
@given(pairs())
def test_functions_of_two_cells(function, operands):
    check(function, *operands)


@named("abs sign sqrt exp2 log1p tanh floor round isnan square invert nan_to_num deg2rad")
@given(arrays(types=INTEGERS + REALS, gaps=True))
def test_functions_of_one_cell(function, x):
    check(function, x)


@named("iadd imul itruediv ior", operator)
@given(arrays(shapes(1)), st.data())
def test_in_place_operators_keep_the_shape_and_the_type(function, x, data):
    other = data.draw(arrays(hnp.broadcastable_shapes(x.shape, min_side=0))
                      | st.sampled_from([True, 2, 0.5]))
    check(lambda a, b: function(a.copy(), b), x, other)


@named("sum prod min max any all mean var std count_nonzero ptp nansum nanmean nanmax nanstd "
       "median nanmedian")
@given(arrays(shapes(min_side=1), WIDE, gaps=True), st.booleans(), st.data())
def test_reductions(function, x, keepdims, data):
    axis = data.draw(st.none() | hnp.valid_tuple_axes(x.ndim, min_size=min(x.ndim, 1)))
    if function is np.prod:
        x = np.array(np.sign(x))
    check(lambda a: function(a, axis=axis, keepdims=keepdims), x)


@named("argmin argmax cumsum nancumsum sort flip diff nanargmax")
@given(arrays(shapes(1, 1), WIDE, gaps=True), st.data())
def test_along_an_axis(function, x, data):
    axis = data.draw(st.integers(-x.ndim, x.ndim - 1))
    check(lambda a: function(a, axis=axis), x)


@given(arrays(), st.data())
def test_reading_and_assigning_by_subscripts(x, data):
    kinds = [hnp.basic_indices(x.shape, allow_newaxis=True)]
    if x.size and x.ndim:
        leading = x.shape[:data.draw(st.integers(1, x.ndim))]
        kinds += [hnp.arrays(bool, leading), hnp.integer_array_indices(leading)]
    key = data.draw(st.one_of(kinds))
    check(lambda a: a[key], x)
    value = data.draw(arrays(x[key].shape, [np.dtype("uint8")]) | st.sampled_from([1, 2.75]))

    def assigned(a, b):
        a = a.copy()
        a[key] = b
        return a
    check(assigned, x, value)


@given(st.data())
def test_products(data):
    drawn = data.draw(hnp.mutually_broadcastable_shapes(signature=np.matmul.signature, max_dims=2))
    a, b = (data.draw(arrays(shape)) for shape in drawn.input_shapes)
    check(operator.matmul, a, b)
    check(np.dot, a, b)


@pytest.mark.parametrize("subscripts, extents", [
    ("ij,jk", "34 45"), ("ij,ij->i", "34 34"), ("bij,bkj->bki", "234 254"), ("ii", "33"),
    ("iji->j", "343"), ("...ij,j->...i", "2134 4"), ("i,j", "3 4"), ("ba", "23"),
    ("ij,jk,kl->li", "23 34 45"), ("ij,ij->ij", "14 31"), ("i...,i...->...", "321 34")])
def test_einsum(subscripts, extents):
    generator = np.random.default_rng(1)
    operands = [generator.integers(-9, 9, list(map(int, word))) for word in extents.split()]
    check(lambda *cells: np.einsum(subscripts, *cells), *operands)


A = np.random.default_rng(2).normal(size=(40, 6))
LABELS = np.random.default_rng(3).integers(0, 5, 40)
PROGRAMS = """
np.percentile(A, [[10, 50], [75, 100]], axis=0)
np.nanquantile(np.where(A > 1, np.nan, A), 0.3, axis=1, keepdims=True)
np.average(A, axis=0, weights=LABELS)
np.cov(A, rowvar=False), np.cov(A[:, 0], A[:, 1]), np.corrcoef(A.T)
np.histogram(A, 7), np.histogram(LABELS, [0, 1, 4], density=True)
np.bincount(LABELS, minlength=7), np.bincount(LABELS, A[:, 0])
np.unique(LABELS, return_index=True, return_inverse=True, return_counts=True)
np.argsort(LABELS, kind="stable"), np.searchsorted(np.sort(A[:, 0]), A), np.isin(LABELS, [1, 3])
np.diag(A), np.diag(A[0], 2), np.diag(A[0], -1), np.trace(A, 1), np.triu(A, -2)
np.outer(A[0], LABELS), np.inner(A, A[:3]), np.tensordot(A, A, ([0], [0])), np.vdot(A, A)
np.vstack([A, A[0]]), np.hstack([A, LABELS[:, None]]), np.column_stack([LABELS, A])
np.concatenate([A, A], axis=None), np.stack([A, A], -1), np.append(LABELS, 3)
np.pad(A, ((1, 0), (2, 3)), constant_values=4), np.pad(A, 8, "reflect"), np.pad(A, 7, "symmetric")
np.pad(A, 8, "wrap"), np.pad(A, 2, mode="edge")
np.roll(A, (1, -2), (0, 1)), np.tile(LABELS, (2, 2)), np.repeat(A, LABELS, axis=0)
np.split(A, 2, axis=1), np.array_split(LABELS, 7), np.split(LABELS, [3, 10])
np.where(A > 0), np.argwhere(A > 1), np.where(A > 0, 1, 0.5), np.flatnonzero(LABELS)
np.take(A, LABELS, axis=1), np.take_along_axis(A, np.argsort(A, 0), 0), A.take([1, -1])
np.clip(A, -1, None), np.clip(LABELS, a_min=1, a_max=3), A.round(2), np.round(LABELS * 7, -1)
np.reshape(A, (8, -1), order="F"), np.moveaxis(A[None], 0, -1), A.T.ravel(), A.flatten()
np.maximum.accumulate(A), np.add.reduce(A, axis=1), np.subtract.outer(A[0], A[1])
np.unravel_index(np.argmax(A), A.shape), np.digitize(A, [-1, 0, 1]), np.meshgrid(A[0], LABELS)
np.zeros_like(A, dtype=int), np.full_like(LABELS, 2.5), np.ones_like(A, shape=3)
np.sum(A, 0, None, None, True), np.std(a=A, ddof=1), np.var(A, 1, np.float32)
np.divide(1, LABELS, out=np.zeros_like(A[:, 0]), where=LABELS > 0), divmod(LABELS, 3)
np.linalg.lstsq(A, LABELS)[:2], np.linalg.lstsq(A.T, A[:6, :2])[:2], np.linalg.pinv(A)
np.linalg.solve(A[:6], A[7]), np.linalg.inv(A[:36].reshape(6, 6, 6)), np.linalg.det(A[:6])
np.linalg.norm(A), np.linalg.norm(A, 1), np.linalg.norm(A, 3, 0), np.linalg.norm(A, "nuc")
np.linalg.eigvalsh(A.T @ A), np.linalg.cholesky(A.T @ A, upper=True), np.linalg.cond(A)
np.linalg.svd(A, compute_uv=False), np.linalg.matrix_rank(A), np.linalg.matrix_power(A[:6], -2)
A + np.arange(6), np.arange(6) - A, A * [[2]], A[LABELS.tolist()], A[[]], A[np.int32(3), True]
""".strip().splitlines()


@pytest.mark.parametrize("program", PROGRAMS)
def test_programs(program):
    expected = eval(program, {"np": np, "A": A, "LABELS": LABELS})
    assert_same(eval(program, {"np": np, "A": sw.asarray(A), "LABELS": sw.asarray(LABELS)}),
                expected)


@pytest.mark.parametrize("call, name", [
    (np.fft.fft, "numpy.fft.fft"), (np.linalg.eig, "numpy.linalg.eig"), (np.cbrt, "numpy.cbrt"),
    (np.subtract.reduce, "subtract.reduce"), (lambda x: np.maximum.at(x, [0], 1), "maximum.at"),
    (lambda x: np.sum(x, initial=3), "initial")])
def test_what_we_lack_is_refused_by_name(call, name):
    with pytest.raises(TypeError, match=name):
        call(sw.eye(2))


def test_a_result_is_never_stored_into_a_host_array():
    host = np.zeros(3)
    with pytest.raises(TypeError, match="asnumpy"):
        host += sw.ones(3)
    assert not host.any()


@pytest.mark.parametrize("shape", [(), (0, 3), (4, 5), (2000,), (30, 7, 30), (3, 999)])
@pytest.mark.parametrize("dtype", ["float64", "float32", "int8", "bool"])
def test_text_is_numpys(shape, dtype):
    x = np.array(np.random.default_rng(4).normal(size=shape) * 20).astype(dtype)
    assert (repr(sw.asarray(x)), str(sw.asarray(x))) == (repr(x), str(x))


def test_text_reads_only_what_it_shows(runtime):
    huge = sw.arange(10 ** 6)[:, None] * 10 ** 6 + sw.arange(10 ** 6)
    runtime.wait()
    runtime.reset_stats()
    assert "999999999998, 999999999999]]" in " ".join(repr(huge).split())
    assert runtime.stats()["bytes_written"] < 10_000
