"""Everyday programs give NumPy's results, with its functions on our arrays and with ours."""

import copy
import pickle

import numpy
import pytest
from strategies import assert_same

import spillway as sw

DRAWS = numpy.random.default_rng(5)
DATA = {"X": DRAWS.normal(size=(60, 4)), "labels": DRAWS.integers(0, 3, 60),
        "image": DRAWS.integers(0, 256, (12, 14)).astype("uint8")}
PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


@program
def regression(np, X, labels, image):
    design = np.column_stack([np.ones_like(labels), X])
    gram = design.T @ design
    gram.flat[::len(gram) + 1] += 0.5
    w = np.linalg.solve(gram, design.T @ labels)
    return w, 1 - np.sum((design @ w - labels) ** 2) / np.var(labels), np.polyval(w, X)


@program
def k_means(np, X, labels, image):
    centres = X[:3].copy()
    for _ in range(3):
        nearest = np.linalg.norm(X[:, None] - centres, axis=-1).argmin(1)
        centres[:] = 0
        np.add.at(centres, nearest, X)
        centres /= np.bincount(nearest)[:, None]
    confusion = np.zeros_like(labels, shape=(3, 3))
    np.add.at(confusion, (labels, nearest), 1)
    return centres, confusion


@program
def elimination_with_pivots(np, X, labels, image):
    A = X[:4]
    for k in range(3):
        pivot = k + np.argmax(np.abs(A[k:, k]))
        kept = A[pivot].copy()
        A[pivot][:] = A[k]
        A[k] = kept
        A[k + 1:] -= np.outer(A[k + 1:, k] / A[k, k], A[k])
    return X


@program
def conjugate_gradients(np, X, labels, image):
    A, r = X.T @ X, X[0].copy()
    x, p, old = np.zeros_like(r), r.copy(), r @ r
    while old > 1e-26:
        step = old / (p @ A @ p)
        x += step * p
        r -= step * (A @ p)
        p, old = r + (r @ r) / old * p, r @ r
    return x


@program
def image_filters(np, X, labels, image):
    padded = np.pad(image, 1, mode="edge")
    windows = np.stack([padded[i:i + 12, j:j + 14] for i in range(3) for j in range(3)])
    counts, _ = np.histogram(image.ravel(), 256, (0, 256))
    table = np.round(counts.cumsum() * 255 / image.size).astype(np.uint8)
    return (np.median(windows, 0), windows.sum(0) // 9, table[image], np.hypot(*np.gradient(image)),
            np.rot90(image), np.dstack([image, 255 - image]), np.kron(image, image[:2, :2] > 99))


@program
def life(np, X, labels, image):
    alive = image > 128
    for _ in range(3):
        near = sum(np.roll(alive, (i, j), (0, 1)) for i in (-1, 0, 1) for j in (-1, 0, 1)) - alive
        alive = (near == 3) | alive & (near == 2)
    return alive


@program
def bodies(np, X, labels, image):
    places, mass = X[:, :3], labels + 1
    speeds = np.zeros_like(places)
    for _ in range(2):
        gaps = places[None] - places[:, None]
        squares = np.einsum("ijk,ijk->ij", gaps, gaps) + 0.1
        np.fill_diagonal(squares, np.inf)
        speeds += 0.01 * np.einsum("ijk,ij,j->ik", gaps, squares ** -1.5, mass)
        places += 0.01 * speeds
    return X, np.cross(places, speeds).sum(0), squares[np.triu_indices(60, 1)].min()


@program
def network(np, X, labels, image):
    X = X.astype(np.float32)
    weights = [X[:4] * 0.1, X[4:8, :3] * 0.1]
    for _ in range(3):
        hidden = np.maximum(X @ weights[0], 0)
        slope = np.exp(hidden @ weights[1])
        slope /= slope.sum(1, keepdims=True)
        slope[np.arange(60), labels] -= 1
        steps = X.T @ (slope @ weights[1].T * (hidden > 0)), hidden.T @ slope
        for w, step in zip(weights, steps):
            w -= 0.01 * step
    return weights


@program
def cleaning(np, X, labels, image):
    X[X > 1.5] = np.nan
    column = X[:, 0].copy()
    gaps = np.isnan(column)
    column[gaps] = np.interp(np.flatnonzero(gaps), np.flatnonzero(~gaps), column[~gaps])
    complete = X[~np.isnan(X).any(1)]
    np.nan_to_num(X, copy=False, nan=np.nanmedian(X, axis=0))
    grade = np.select([column < -1, column > 1], [-1, 1])
    return X, column, complete, grade, X[np.lexsort((column, labels))], np.delete(X, [0, -1], 1)


@program
def time_series(np, X, labels, image):
    price = 100 * np.exp(np.cumsum(X[:, 0] * 0.01))
    return (np.convolve(price, np.ones(5) / 5, "valid"), price / np.maximum.accumulate(price),
            np.diff(np.log(price), prepend=0), np.trapezoid(price, dx=0.5))


@program
def ravel_copies_a_view_with_gaps(np, X, labels, image):
    for part in (X[:, :1], X[::2, 0], X[0, ::-1], X[1:3], X[5, None], X.T, X.reshape(-1)[::3]):
        np.ravel(part)[0] += 1
        part.reshape(-1)[1] += 10
        part.ravel("F")[2] += 100
    return X


@program
def a_scalar_subscript_gives_a_view(np, X, labels, image):
    for i in labels[:5]:
        X[i][0] += 1
        X[:, i][7:] *= 2
        np.take(X, i, axis=0)[:] = 0
        X[i[...]][:] = 0
    return X


@program
def scalars_never_change(np, X, labels, image):
    total = X.sum()
    results = [total, total.copy(), total.astype("float32"), total.round(1), copy.copy(total),
               pickle.loads(pickle.dumps(total))]
    for each in results:
        assert np is numpy or np.isscalar(each)
        each += 1
    for view in (total[None], total[...], total.reshape(1), np.ravel(total)):
        view[...] = 0
    with pytest.raises(TypeError):
        total[...] = 0
    assert [0] * labels.max() == [0, 0] and labels.max() * (1,) == (1, 1)
    return results


@program
def einsum_of_one_operand_is_a_view(np, X, labels, image):
    np.einsum("ij->ji", X)[0] = 0
    return X


@program
def sums_at_positions(np, X, labels, image):
    np.subtract.at(X, (slice(None), [0, 0, -1]), 0.5)
    np.add.at(X, X > 1, 1)
    np.add.at(X[::2].T, labels, image[0, 0])
    np.add.at(image, labels, 200)
    np.subtract.at(image, (labels, labels), image[0, 0])
    return X, image


@program
def a_loop_reshapes_its_own_views(np, X, labels, image):
    w, rest = X[:2], np.concatenate([X] * 5).flatten()
    for _ in range(300):
        w = w.ravel()[:, None]
        rest = rest[1:].reshape(-1, 1)[1:].ravel()
    w += 1
    rest[3:] = 0
    return X, rest


@pytest.mark.parametrize("np", [numpy, sw], ids=["numpy", "spillway"])
@pytest.mark.parametrize("function", PROGRAMS)
def test_program(function, np):
    expected = function(numpy, **{name: cells.copy() for name, cells in DATA.items()})
    assert_same(function(np, **{name: sw.asarray(cells) for name, cells in DATA.items()}), expected)


EXPRESSIONS = """
np.convolve(X[:, 0], X[0], "same"), np.convolve(X[0, :3], X[:, 1]), np.convolve(image[0], image[1])
np.convolve(X[:5, 0], X[:9, 1], "same"), np.convolve(X[0], np.where(X[1, :2] > 9, 0, np.inf))
np.gradient(X, 2, np.cumsum(abs(X[0]))), np.gradient(X[:2].astype("float32"), 0.1, axis=0)
np.interp(X, [-1, 0, 0, 1], X[0], 7), np.interp(2, [0], [1]), np.interp(np.nan, [0, 1], [2, 3])
np.trapezoid(X, X[:, 0], axis=0), np.trapezoid(X, X), np.polyval([1, 2, 3], labels)
np.unique(image[:, :3] // 128, True, True, True, axis=0), np.unique(image[:2] > 99, axis=-1)
np.union1d(labels, X[0]), np.intersect1d(image, labels), np.setdiff1d(image[0], image[1:])
np.lexsort(image[:3] // 64), np.delete(X, slice(2, 9), 0), np.delete(labels, labels > 1)
np.delete(labels, 3), np.delete(labels, []), np.kron(X[0], X[:2]), np.kron(2, X)
np.histogram(X, 4, (-1, 1), weights=X), np.histogram(labels, labels.max(), weights=labels)
np.average(X.astype("float32"), 0, labels > 0), np.unravel_index(image, (2, 300))
np.ravel_multi_index((labels, labels), (3, 4)), X[np.ix_(labels > 0, [1, 3])], np.tri(3, 4, -1)
np.tril_indices(4, 1, 3), np.triu_indices(3), np.indices((2, 3)), np.indices((2, 3), sparse=True)
np.mgrid[:3, 0:1:4j], np.ogrid[-2:2, :1:0.25], np.mgrid[1:7:2], np.r_[image[0], 1], np.c_[X, labels]
[np.rot90(X, k) for k in range(-1, 4)], np.hsplit(X, 2), np.vsplit(X, [7]), np.atleast_3d(labels)
np.fabs(labels), np.rint(labels), np.rad2deg(image), np.isposinf(X / 0), np.isneginf(X / 0)
np.fmax.reduce(np.sqrt(X)), np.less(X, 0.5, dtype=bool), np.add(image, image, dtype="int16")
np.isclose(X.astype("float32") * 0 + 0.1, 0.1, 0, 0), np.isclose(1, X, 0.5), np.isclose(image, -1)
np.linspace(X.min(), 1, 5, retstep=True)[0], np.linspace(0, X.astype("float32").max(), 3)
np.median(X[labels > 5]), np.nanmedian(X[:0], 0), np.median(image[:0], 1)
np.arange(start=2, stop=9, step=3), np.ascontiguousarray(X.T), X.T.flat[3:9], X.flat[7]
""".strip().splitlines()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("text", EXPRESSIONS)
def test_expression(text):
    ours = {name: sw.asarray(cells) for name, cells in DATA.items()}
    assert_same(eval(text, {"np": sw, **ours}), eval(text, {"np": numpy, **DATA}))


def test_a_diagonal_from_einsum_refuses_what_it_could_not_pass_on():
    with pytest.raises(ValueError, match="read-only"):
        numpy.einsum("ii->i", sw.eye(3))[:] += 1


def test_views_of_views_have_a_limit():
    rest = sw.zeros((300, 2))
    with pytest.raises(sw.ShapeError, match="reshape a copy"):
        while True:
            rest = rest[1:].ravel().reshape(-1, 2)


@pytest.mark.parametrize("change, error", [
    (lambda x: x.__setitem__(0, [300, 1]), OverflowError),
    (lambda x: numpy.max(x, 0, out=x), ValueError), (lambda x: sw.add.at(x, [2], 1), IndexError),
    (lambda x: numpy.add.at(numpy.zeros(3), x, 1), TypeError)])
def test_what_does_not_fit_changes_nothing(change, error):
    x = sw.eye(2, dtype="uint8")
    with pytest.raises(error):
        change(x)
    assert x.tolist() == [[1, 0], [0, 1]]


def test_draws_have_their_moments():
    sw.random.seed(1)
    cov = [[2, 1], [1, 1]]
    points = sw.random.multivariate_normal([1, -1], cov, 20_000)
    assert sw.allclose(sw.cov(points.T), cov, atol=0.1)
    assert sw.allclose(points.mean(0), [1, -1], atol=0.05)
    assert sw.allclose(sw.random.beta([2, 1e-3], [6, 1e-3], (20_000, 2)).mean(0), [0.25, 0.5],
                       atol=0.02)
    with pytest.raises(ValueError, match="semidefinite"):
        sw.random.multivariate_normal([0, 0], [[1, 2], [2, 1]])


def test_the_names_are_sorted_and_exist():
    for module in (sw, sw.linalg, sw.random, sw.sparse, sw.algorithms):
        assert module.__all__ == sorted(module.__all__)
        assert all(hasattr(module, name) for name in module.__all__)
