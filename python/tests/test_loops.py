"""`parfor`, collectors and generators."""

import collections

import numpy as np
import pytest
from strategies import assert_same

import spillway as sw

Fit = collections.namedtuple("Fit", "weights note")


def test_results_come_in_order_whatever_their_form():
    x = sw.arange(6.0).reshape(2, 3)

    def body(scale):
        return {"fit": Fit(x * scale, f"at {scale}"), "rows": [x[0]] * scale, "none": None}
    results = sw.parfor([3, 0, 2], body)
    assert [each["fit"].note for each in results] == ["at 3", "at 0", "at 2"]
    assert [len(each["rows"]) for each in results] == [3, 0, 2]
    assert_same(results[2]["fit"].weights, np.arange(6.0).reshape(2, 3) * 2)
    assert sw.parfor(0, body) == []


def test_bodies_may_read_assign_and_nest():
    def body(i):
        own = sw.zeros(4)
        own[i] = sum(sw.parfor(3, lambda j: float(sw.asarray(i * j))))
        return own
    assert_same(sw.stack(sw.parfor(4, body, workers=3)), np.diag(3 * np.arange(4.0)))


def test_the_earliest_exception_leaves_the_loop_as_it_is():
    def body(i):
        if i >= 2:
            raise KeyError(i)
    with pytest.raises(KeyError, match="2"):
        sw.parfor(3, body)


def test_iterations_that_change_one_array_are_refused():
    out = sw.zeros(4)
    with pytest.raises(sw.ConflictError, match="Collector"):
        sw.parfor(4, lambda i: out.__setitem__(i, 1))


def test_collectors_take_rows_columns_and_sums():
    rows, cols = sw.Collector(sw.zeros((5, 2))), sw.Collector(sw.zeros((2, 5), int))
    total = sw.Collector(0.0)

    def body(i):
        rows[i] = [i, -i]
        cols[:, -1 - i] = i
        total.add(sw.asarray(i) / 2)
    sw.parfor(5, body)
    assert rows.result().tolist() == [[i, -i] for i in range(5)]
    assert cols.result().tolist() == [[4, 3, 2, 1, 0]] * 2
    assert total.result() == 5
    with pytest.raises(sw.ConflictError, match="iterations"):
        sw.parfor(2, lambda i: rows.__setitem__(0, i))


def test_iterations_need_generators_of_their_own():
    shared = sw.random.default_rng(1)
    with pytest.raises(sw.ConflictError, match="spawn"):
        sw.parfor(2, lambda i: shared.random(3))
    with pytest.raises(sw.ConflictError, match="default_rng"):
        sw.parfor(2, lambda i: sw.random.rand(3))
    side_by_side = sw.parfor(sw.random.default_rng(2).spawn(4), lambda own: own.random(3))
    in_turn = [own.random(3) for own in sw.random.default_rng(2).spawn(4)]
    assert [x.tolist() for x in side_by_side] == [x.tolist() for x in in_turn]


@pytest.mark.parametrize("name, parameters, mean, variance", [
    ("random", (), 0.5, 1 / 12), ("uniform", (2, 8), 5, 3), ("normal", (1, 3), 1, 9),
    ("exponential", (2,), 2, 4), ("gamma", (3, 2), 6, 12), ("poisson", (4,), 4, 4),
    ("binomial", (10, 0.2), 2, 1.6), ("integers", (1, 7), 3.5, 35 / 12)])
def test_draws_have_numpys_moments_and_types(name, parameters, mean, variance):
    x = getattr(sw.random.default_rng(1), name)(*parameters, size=(100, 20, 10))
    assert x.shape == (100, 20, 10)
    assert x.dtype == getattr(np.random.default_rng(1), name)(*parameters, size=1).dtype
    assert float(x.mean()) == pytest.approx(mean, abs=5 * (variance / x.size) ** 0.5)
    assert float(x.var()) == pytest.approx(variance, rel=0.1)


def test_a_seed_repeats_its_draws_and_each_draw_is_new():
    first, second = sw.random.default_rng(5), sw.random.default_rng(5)
    draws = [first.random(4).tolist(), first.random(4).tolist()]
    assert draws[0] == second.random(4).tolist() != draws[1]
    assert sorted(first.permutation(50).tolist()) == list(range(50))
    assert sorted(first.choice([7, 8, 9], 2, replace=False, p=[0.5, 0, 0.5]).tolist()) == [7, 9]
    with pytest.raises(ValueError, match="scale"):
        first.normal(0, [1, -1])
