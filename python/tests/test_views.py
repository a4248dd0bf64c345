"""Views share their cells as NumPy's do, and nothing else does."""

import copy
import pickle
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from strategies import assert_same

import spillway as sw


def view_makers(shape):
    size = int(np.prod(shape))
    extents = [(size,), (1, size), *((n, -1) for n in (2, 3, 4) if size and size % n == 0)]
    return st.one_of(
        hnp.basic_indices(shape, allow_newaxis=True, min_dims=1, max_dims=4).map(
            lambda key: lambda x: x[key]),
        st.permutations(range(len(shape))).map(lambda order: lambda x: x.transpose(order)),
        st.sampled_from(extents).map(lambda new: lambda x: x.reshape(new)),
        st.just(np.flip))


@settings(max_examples=5 * settings.default.max_examples)
@given(st.data())
def test_writes_through_any_chain_of_views_reach_the_same_cells(data):
    pairs = [(np.arange(120.0).reshape(4, 5, 6).copy(), sw.arange(120.0).reshape(4, 5, 6).copy())]
    earlier = []
    for step in range(8):
        theirs, ours = data.draw(st.sampled_from(pairs[::-1]))
        action = data.draw(st.sampled_from(["view", "view", "assign", "add", "mask"]))
        if action == "view":
            make = data.draw(view_makers(theirs.shape))
            pairs.append((make(theirs), make(ours)))
            continue
        earlier.append((theirs * 2, ours * 2))
        for x in (theirs, ours):
            if action == "assign":
                x[...] = x[::-1] - step
            elif action == "add":
                x[1:] += x[:-1]
            else:
                x[x % 3 == 0] = -step
        for expected, got in pairs:
            assert_same(got, expected)
    for expected, got in pairs + earlier:
        assert_same(got, expected)


def test_a_stencil_written_with_named_views():
    def relax(xp):
        grid = xp.zeros((40, 40))
        grid[0] = 1
        centre, north, south = grid[1:-1, 1:-1], grid[:-2, 1:-1], grid[2:, 1:-1]
        west, east = grid[1:-1, :-2], grid[1:-1, 2:]
        for _ in range(60):
            centre[:] = (centre + north + south + west + east) / 5
        return grid
    assert_same(relax(sw), relax(np))


def test_cells_and_results_of_no_axes_are_scalars():
    x = sw.arange(3)
    x[0], x[2] = x[2], x[0]
    assert x.tolist() == [2, 1, 0]
    total = best = x.sum()
    total += 0.5
    assert (best.item(), total.item()) == (3, 3.5)
    assert f"{total:.2f} {total}" == "3.50 3.5"
    assert {x[1]: "one"}[1] == "one"
    cell = x[1, ...]
    cell += 7
    assert x.tolist() == [2, 8, 0]


def test_copies_are_independent():
    x = sw.arange(6).reshape(2, 3)
    copies = [x.copy(), sw.array(x), +x, x.astype(int), x.flatten(), x[[0, 1]], copy.deepcopy(x),
              pickle.loads(pickle.dumps(x)), x.T.reshape(-1).reshape(3, 2).T]
    x[...] = 0
    for each in copies:
        assert each.ravel().tolist() == list(range(6))
    assert sw.asarray(x) is x


def test_a_host_array_is_copied_when_it_is_passed():
    host = np.ones(3)
    total = sw.ones(3) + host
    host[:] = 5
    assert total.tolist() == [2, 2, 2]


def test_a_broadcast_sees_changes_and_makes_none():
    row = sw.zeros(2)
    table = sw.broadcast_to(row, (2, 2))
    row[1] = 3
    assert table.tolist() == [[0, 3], [0, 3]]
    with pytest.raises(ValueError, match="read-only"):
        table[0] += 1


@pytest.mark.parametrize("key, value, error", [
    (3, 0, IndexError), ([0, 3], 0, IndexError), (0.5, 0, IndexError), ((0, 0), 0, IndexError),
    (slice(2), [1, 2, 3], ValueError), (0, "one", TypeError), (0, 300, ValueError),
    (0, float("nan"), ValueError), (0, 1e30, ValueError)])
def test_a_refused_assignment_changes_nothing(key, value, error):
    x = sw.ones(3, sw.int8)
    with pytest.raises(error):
        x[key] = value
    assert x.tolist() == [1, 1, 1]


def test_threads_may_fill_their_own_parts():
    x = sw.zeros((4, 50))

    def fill(row):
        for col in range(50):
            x[row, col] += row * col
    threads = [threading.Thread(target=fill, args=(row,)) for row in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert_same(x, np.outer(np.arange(4.0), np.arange(50.0)))
