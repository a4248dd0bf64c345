"""The iterative algorithms, against NumPy's direct ones."""

import numpy as np
import pytest

import spillway as sw
from spillway.algorithms import Operator, cg, eigsh, kmeans, nearest, svds

RANDOM = np.random.default_rng(0)
TALL = RANDOM.normal(size=(40, 12)) * (RANDOM.random((40, 12)) < 0.5)
GRAM = TALL.T @ TALL + np.eye(12)


def as_operator(cells):
    x = sw.asarray(cells)
    return Operator(x.shape, lambda v: x @ v, lambda v: x.T @ v, x.dtype)


ARRAYS = [sw.asarray, sw.sparse.csr_array]


def close(x, wanted, tolerance=1e-6):
    np.testing.assert_allclose(sw.asnumpy(x), wanted, atol=tolerance, strict=True)


@pytest.mark.parametrize("make", [*ARRAYS, as_operator])
def test_svds(make):
    u, s, vh = svds(make(TALL), 3, centre=True)
    centred = TALL - TALL.mean(0)
    close(s, np.linalg.svd(centred)[1][:3])
    close(u * s, centred @ sw.asnumpy(vh).T)


@pytest.mark.parametrize("make", [*ARRAYS, as_operator])
def test_eigsh(make):
    close(eigsh(make(GRAM), 2, smallest=True).eigenvalues, np.linalg.eigvalsh(GRAM)[:2])
    single = GRAM.astype(np.float32)
    close(eigsh(make(single), 2).eigenvalues, np.linalg.eigvalsh(single)[-2:], 1e-3)


@pytest.mark.parametrize("make", [*ARRAYS, as_operator, lambda cells: as_operator(cells).matmat])
def test_cg(make):
    seen = []
    found = cg(make(GRAM), TALL[0], progress=seen.append)
    close(found.x, np.linalg.solve(GRAM, TALL[0]))
    assert (seen[-1].operation, seen[-1].iterations) == ("cg", found.iterations)
    assert cg(make(GRAM), TALL[0], start=found.x, tolerance=1e-6).iterations == 0
    quick = cg(make(GRAM), TALL[:2].T, preconditioner=make(np.linalg.inv(GRAM)),
               progress=seen.append)
    close(quick.x, np.linalg.solve(GRAM, TALL[:2].T))
    assert quick.iterations <= 2 < found.iterations


@pytest.mark.parametrize("make", ARRAYS)
def test_kmeans(make):
    centres, labels, inertia = kmeans(make(TALL), 3, tolerance=0)
    squares = ((TALL[:, None] - sw.asnumpy(centres)) ** 2).sum(-1)
    close(labels, squares.argmin(1))
    assert inertia == pytest.approx(squares.min(1).sum())
    steps = []
    kmeans(make(TALL), 3, start=TALL[:3],
           after_step=lambda _, its: steps.append(its.shape) or False)
    assert steps == [(40,)]


@pytest.mark.parametrize("make", ARRAYS)
def test_nearest(make):
    distances, positions = nearest(TALL[:5], make(TALL), 4)
    wanted = np.linalg.norm(TALL[:5, None] - TALL, axis=-1)
    close(distances, np.sort(wanted)[:, :4])
    close(positions, np.argsort(wanted)[:, :4])


def test_a_callbacks_error_ends_the_run():
    def fail(_):
        raise KeyError("mine")

    for call in (lambda: cg(fail, TALL[0]), lambda: cg(GRAM, TALL[0], progress=fail)):
        with pytest.raises(KeyError, match="mine"):
            call()


def test_refusals():
    with pytest.raises(sw.NumericError):
        cg(-GRAM, TALL[0])
    for call in (lambda: cg(lambda v: v[1:], TALL[0]), lambda: cg(GRAM, TALL[:, 0]),
                 lambda: eigsh(as_operator(TALL), 1), lambda: svds(TALL, 13),
                 lambda: kmeans(TALL[0], 2)):
        with pytest.raises(sw.ShapeError):
            call()
    for call in (lambda: svds(Operator((3, 3), abs), 1), lambda: eigsh(abs, 1),
                 lambda: nearest(TALL, TALL, 1, metric="city")):
        with pytest.raises(sw.ArgumentError):
            call()
