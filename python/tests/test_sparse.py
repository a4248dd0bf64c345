"""Sparse arrays, against NumPy on their dense cells."""

import pickle

import numpy as np
import pytest
import scipy.sparse

import spillway as sw
from spillway.sparse import csr_array

RANDOM = np.random.default_rng(0)
A, B = (RANDOM.integers(-9, 9, (60, 45)) * (RANDOM.random((60, 45)) < 0.15) for _ in range(2))
D = RANDOM.integers(1, 9, A.shape).astype(float)
TYPES = [np.float32, np.float64, np.int64]


def check(got, wanted, is_sparse=True):
    assert isinstance(got, csr_array if is_sparse else sw.ndarray)
    cells = got.to_scipy().toarray() if is_sparse else sw.asnumpy(got)
    assert (cells.shape, cells.dtype) == (wanted.shape, wanted.dtype)
    np.testing.assert_allclose(cells, wanted, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"])
def test_every_format_of_scipy(form):
    for kind in (scipy.sparse.csr_array, scipy.sparse.csr_matrix):
        check(csr_array(kind(A[:20] * 1.0).asformat(form)), A[:20] * 1.0)


@pytest.mark.parametrize("given, kept", [
    ("bool", "bool"), ("int8", "int64"), ("int64", "int64"), ("float32", "float32")])
def test_types(given, kept):
    for source in (A.astype(given), scipy.sparse.coo_array(A.astype(given))):
        x = csr_array(source)
        check(x, A.astype(kept))
        check(x.toarray(), A.astype(kept), False)
        check(x.astype(float), A.astype(given).astype(float))
        assert x.nnz == np.count_nonzero(A)


def test_making():
    wanted = np.array([[0, 3.0, 0], [0, 0, 4]])
    check(csr_array(([1.0, 2, 4], ([0, 0, 1], sw.asarray([1, 1, 2])))), wanted)
    check(csr_array(([3.0, 4], [1, 2], [0, 1, 2]), (2, 3)), wanted)
    check(csr_array((2, 3)), wanted * 0)
    check(csr_array((0, 3), dtype=int), np.zeros((0, 3), int))
    check(sw.sparse.eye_array(4, 6, k=-1), np.eye(4, 6, -1))
    check(sw.sparse.diags_array([1, 2]), np.diag([1, 2]))
    check(sw.sparse.one_hot([2, 0], 3), np.eye(3)[[2, 0]])
    check(sw.sparse.hstack([csr_array(A), D]), np.hstack([A, D]))
    check(sw.sparse.vstack([scipy.sparse.csr_array(A), csr_array(B)]), np.vstack([A, B]))
    check(pickle.loads(pickle.dumps(csr_array(A))), A)


SPARSE_RESULTS = [
    "a + b", "a - b", "a * b", "-a", "abs(a)", "2 * a", "a * 0.5", "a / 4", "a // 2", "a % 3",
    "a ** 2", "a * d", "d * a", "D * a", "a / d", "a * d[0]", "a * d[:, :1]", "a * d[0, 0]",
    "np.float64(2) * a", "a > 0", "a != b", "a < b", "np.maximum(a, 0)", "np.minimum(a, b)",
    "np.tanh(a)", "np.sqrt(abs(a))", "np.floor(a)", "np.square(a)", "np.multiply(d, a)",
    "(a > 0) + (b > 0)", "(a > 0) * d", "a.T", "a @ b.T", "(a != 0) @ (b != 0).T",
    "a.reshape(-1, 90)", "a[5:40]", "a[..., 3:-2]", "a[::-3, 1::2]", "a[7:2]", "a[[3, -1, 3]]",
    "a[:, [44, 0]]", "a[d[:, 0] > 4]", "a[2:9, D[0] > 4]", "a[[]]", "a.T[4:, [1, 2]]",
    "a[np.ix_([5, 2], [3, 4, 0])]"]
DENSE_RESULTS = [
    "a + d", "D - a", "a @ d.T", "d @ a.T", "D @ a.T", "a @ d[0]", "d[:, 0] @ a", "np.dot(d, a.T)",
    "a.dot(D[0])", "a.sum()", "a.sum(0)", "np.sum(a, axis=-1)", "a.mean(1)", "a.var(0, ddof=1)",
    "a.std()", "a.min(0)", "a.max()", "a.argmax(1)", "a.argmin()", "(a > 0).sum(0)",
    "(a > 0).max(1)",
    "np.count_nonzero(a, axis=1)", "a.diagonal()", "a.diagonal(-20)", "a.diagonal(44)",
    "a.diagonal(50)", "a.trace()", "a[3, -4]", "a[np.arange(40), np.arange(40)[::-1]]"]


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("text", SPARSE_RESULTS + DENSE_RESULTS)
def test_as_numpy(text, dtype):
    a, b = A.astype(dtype), B.astype(dtype)
    wanted = eval(text, globals(), {"a": a, "b": b, "d": D})
    got = eval(text, globals(), {"a": csr_array(a), "b": csr_array(b), "d": sw.asarray(D)})
    check(got, np.asarray(wanted), text in SPARSE_RESULTS)


def test_a_row_keeps_two_axes_and_scipys_arrays_are_operands():
    check(csr_array(A)[-1], A[-1:])
    check(csr_array(A) + scipy.sparse.csr_array(B), A + B)


@pytest.mark.parametrize("order, axis", [(None, None), (1, None), (np.inf, None), (2, 0), (1, 1)])
def test_norm(order, axis):
    check(sw.sparse.norm(csr_array(A), order, axis), np.linalg.norm(A, order, axis), False)


def test_a_dense_array_is_not_replaced_in_place_of_being_changed():
    dense = sw.asarray(D)
    with pytest.raises(TypeError, match="in place"):
        dense += csr_array(A)


def test_a_shape_that_could_never_be_dense():
    side = 1 << 20
    x = csr_array(([2.0, 3.0], ([0, side - 1], [side - 1, 5])), (side, side))
    assert ((x * x + x.T).sum().item(), (x @ x)[0, 5].item(), (x > 2).nnz) == (18, 6, 1)


@pytest.mark.parametrize("text", [
    "a + 1", "a == 0", "a <= a", "np.exp(a)", "a ** 0", "1 / a", "np.asarray(a)", "sw.asarray(a)",
    "sw.exp(a)", "np.sort(a)", "sw.asarray(a.to_scipy())"])
def test_it_is_never_silently_dense(text):
    with pytest.raises(TypeError, match="toarray"):
        eval(text, globals(), {"a": csr_array(A)})


@pytest.mark.parametrize("text, error", [
    ("a[60]", IndexError), ("a[[-61]]", IndexError), ("a[0, 0, 0]", IndexError),
    ("a[[0.5]]", IndexError), ("a[[True]]", IndexError), ("a @ a", ValueError),
    ("a + a.T", ValueError), ("a.sum(2)", ValueError), ("a.astype('int8')", TypeError),
    ("a * 'x'", TypeError), ("csr_array(D[0])", ValueError), ("csr_array(a, (1, 1))", ValueError),
    ("csr_array(([1.0], ([5], [0])), (2, 2))", ValueError),
    ("csr_array(([2 ** 53 + 1], [0], [0, 1]))", ValueError)])
def test_refusals(text, error):
    with pytest.raises(error):
        eval(text, globals(), {"a": csr_array(A)})
