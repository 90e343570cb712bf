import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from simclick.core.arrays import distinct
from simclick.core.randomness import RandomKey
from simclick.core.statistics import effective_sample_size, gini, lorenz, rank_correlation

amounts = st.lists(st.integers(0, 50), min_size=1, max_size=60).filter(any)


@pytest.mark.parametrize(("values", "expected"), [((1, 2, 3, 4), 0.25), ((0, 0, 0, 10), 0.75), ((3, 3, 3), 0)])
def test_gini_has_its_known_values(values, expected):
    assert gini(values) == approx(expected)


def test_two_percent_spread_evenly_lowers_gini_by_two_percent():
    assert gini(0.98 * np.array([0.1, 0.2, 0.3, 0.4]) + 0.02 / 4) == approx(0.245)


def test_inequality_of_nothing_is_undefined():
    assert gini([0, 0, 0, 0]) is None
    assert lorenz([0, 0, 0, 0]) is None


def test_the_lorenz_curve_starts_with_the_poorest():
    item_share, share = lorenz([4, 1, 3, 2])
    assert item_share == approx([0, 0.25, 0.5, 0.75, 1])
    assert share == approx([0, 0.1, 0.3, 0.6, 1])


def test_a_long_lorenz_curve_is_thinned_without_moving():
    item_share, share = lorenz(np.arange(1, 1001))
    poorest = item_share * 1000
    assert len(share) == 101
    assert share == approx(poorest * (poorest + 1) / (1000 * 1001))


@given(amounts)
def test_gini_is_half_the_relative_mean_difference_and_twice_the_area_above_lorenz(values):
    values = np.array(values, float)
    assert gini(values) == approx(np.abs(values[:, None] - values).mean() / (2 * values.mean()), abs=1e-12)
    item_share, share = lorenz(values)
    assert gini(values) == approx(1 - 2 * np.trapezoid(share, item_share), abs=1e-12)


def test_effective_sample_size_has_its_known_values():
    assert effective_sample_size([1, 2, 4, 20]) == approx(729 / 421)
    assert effective_sample_size([1, 2, 4, 10]) == approx(289 / 121)
    assert effective_sample_size([1, 2], counts=[3, 1]) == approx(effective_sample_size([1, 1, 1, 2]))


def test_rank_correlation_with_ties_agrees_with_scipy():
    first, second = np.random.default_rng(0).integers(0, 6, (2, 40))
    assert rank_correlation(first, second) == approx(stats.spearmanr(first, second).statistic)
    assert rank_correlation(first, np.ones(40)) is None


@pytest.mark.parametrize("largest", [1, 500, 2**15, 2**40])
@given(rows=st.lists(st.tuples(*[st.integers(-1, 1)] * 4), min_size=1))
def test_distinct_rows_agree_with_a_sorted_set(largest, rows):
    rows = [tuple(largest if value > 0 else value for value in row) for row in rows]
    example, kind = distinct(list(np.array(rows).T))
    assert [rows[index] for index in example] == sorted(set(rows))
    assert [rows[index] for index in example[kind]] == rows


def test_a_draw_depends_on_its_address_and_not_on_its_company():
    noise = RandomKey(1)
    together = noise.each(np.arange(100)).uniform("read", 1, 3)
    assert noise.each(np.array([70, 5])).uniform("read", 1, 3).tolist() == together[[70, 5]].tolist()
    assert len({noise.child(*path).key for path in [(1, 2), (1, 2, 0), (12,), ("1", "2", "")]}) == 4


def test_draws_are_uniform_and_independent_across_slots_and_sessions():
    draws = RandomKey(3).each(np.arange(200_000))
    cells = [draws.below(16, "read", 1, slot) for slot in range(10)]
    joint = [(cells[a], cells[b]) for a in range(10) for b in range(a)] + [(c[1:], c[:-1]) for c in cells]
    chances = [stats.chisquare(np.bincount(16 * x + y, minlength=256)).pvalue for x, y in joint]
    assert min(chances) > 0.001 / len(chances)
    assert stats.kstest(chances, "uniform").pvalue > 0.001
    assert stats.kstest(draws.normal("anything"), "norm").pvalue > 0.001
