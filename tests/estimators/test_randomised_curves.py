from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from simclick import ClickLog, UnsupportedError
from simclick.core.randomness import RandomKey
from simclick.estimators.click_rates import RankClickRate
from simclick.estimators.examination.randomised import AdjacentSwapRatio, ShuffleRatio, SwapRatio
from simclick.log import Counts
from simclick.policies.base import Layout
from simclick.policies.uniform import AdjacentSwap
from simclick.ranking import Lists
from tests.estimators.pages import catalog_of, expected_log, redrawn
from tests.helpers import ABC, BEHAVIOURS, THETA, simulate

CATALOG = catalog_of(3)
GOLDEN = {  # Ranks 2 and 3, by enumeration in rational arithmetic: shuffle, demoted item, promoted item.
    "pbm": [(0.5, 0.25), (0.5, 0.25), (0.5, 0.25)],
    "top2": [(0.5, 0), (0.5, 0), (0.5, 0)],
    "cascade": [(0.56, 0.28), (0.5, 0.4), (0.2, 0.1)],
    "dcm": [(0.824, 0.5984), (0.8, 0.644), (0.68, 0.476)],
    "sdbn": [(0.76, 0.5728), (0.85, 0.697), (0.52, 0.442)],
    "dbn": [(0.684, 0.463968), (0.765, 0.56457), (0.468, 0.35802)],
    "ccm": [(0.587, 0.3304), (0.575, 0.4255), (0.32, 0.184)],
    "ubm": [(0.732, 0.4856), (0.75, 0.476), (0.84, 0.554)],
    "trust": [(0.392857, 0.160714), (0.431818, 0.1875), (0.392857, 0.115385)],
    "outlier": [(0.5, 1.25), (0.5, 1.25), (0.5, 1.25)],
    "mixture": [(0.53, 0.265), (0.5, 0.325), (0.35, 0.175)],
}
ESTIMATORS = [ShuffleRatio(), SwapRatio(), SwapRatio(item="promoted")]


def label(estimator):
    return f"{estimator.type}-{getattr(estimator, 'item', 'all')}"


def run(estimator, log, catalog=CATALOG):
    return estimator.run(log, catalog)[0]


def on(simulation, estimator):
    return run(estimator, simulation.log, simulation.run.world.catalog)


def within_noise(estimate, truth):
    return (abs(estimate.values - truth) <= 4 * np.sqrt(np.diag(estimate.covariance))).all()


@pytest.mark.parametrize("users", GOLDEN)
def test_limits_equal_the_enumerated_values(users):
    for estimator, golden in zip(ESTIMATORS, GOLDEN[users], strict=True):
        assert run(estimator, expected_log(users, estimator.type)).values == approx([1, *golden], abs=1e-6)


@pytest.mark.parametrize("users", ["pbm", "cascade", "ubm"])
def test_simulated_logs_approach_the_same_limits(users):
    for estimator, golden in zip(ESTIMATORS, GOLDEN[users], strict=True):
        policy = {"type": estimator.type, "share": 0.5}
        simulation = simulate(60_000, world=ABC, behaviour=BEHAVIOURS[users], page={"size": 3}, policy=policy)
        assert within_noise(on(simulation, estimator), [1, *golden])


def test_rank_ctr_confounds_examination_with_attractiveness():
    assert run(RankClickRate(), expected_log("pbm", "swap", share=0)).values == approx([1, 0.25 / 0.8, 0.05 / 0.8])


def test_both_items_pool_their_clicks_with_equal_weight():
    pooled = [1, (0.4 + 0.1) / (0.8 + 0.5), (0.32 + 0.02) / (0.8 + 0.2)]
    assert run(SwapRatio(item="both"), expected_log("cascade", "swap")).values == approx(pooled)


@pytest.mark.parametrize("item", ["demoted", "promoted", "both"])
def test_adjacent_swaps_recover_a_pbm_curve(item):
    assert run(AdjacentSwapRatio(item=item), expected_log("pbm", "adjacent_swap")).values == approx(THETA)


def test_under_cascade_each_adjacent_ratio_is_the_chance_of_skipping_the_other_item():
    log = expected_log("cascade", "adjacent_swap")
    assert run(AdjacentSwapRatio(item="demoted"), log).values == approx([1, 0.5, 0.5 * 0.8])
    assert run(AdjacentSwapRatio(item="promoted"), log).values == approx([1, 0.2, 0.2 * 0.5])


@pytest.mark.parametrize("estimator", [*ESTIMATORS, SwapRatio(item="both"), AdjacentSwapRatio()], ids=label)
def test_the_covariance_is_that_of_repeated_experiments(estimator):
    rng, expected, repeats = np.random.default_rng(1), expected_log("pbm", estimator.type, 0.9, 9000), 150
    values = np.array([run(estimator, redrawn(expected, rng)).values[1:] for _ in range(repeats)])
    whitened = np.linalg.solve(np.linalg.cholesky(run(estimator, expected).covariance[1:, 1:]), values.T)
    assert np.cov(whitened) == approx(np.eye(2), abs=3.5 * np.sqrt(2 / repeats))


@pytest.mark.parametrize("estimator", [SwapRatio(item="both"), AdjacentSwapRatio(), ShuffleRatio()], ids=label)
def test_short_lists_with_many_clicks_do_not_steepen_the_curve(estimator):
    queries = {"short": {"A": 0.9, "B": 0.8}, "long": {"C": 0.2, "D": 0.2, "E": 0.2}}
    world, policy = {"type": "explicit", "queries": queries}, {"type": estimator.type, "share": 1}
    simulation = simulate(100_000, world=world, behaviour=BEHAVIOURS["pbm"], page={"size": 3}, policy=policy)
    assert within_noise(on(simulation, estimator), THETA)


@pytest.mark.parametrize("estimator", [SwapRatio(), AdjacentSwapRatio(), ShuffleRatio()], ids=label)
def test_ranks_below_the_depth_have_no_estimate(estimator):
    estimate = on(simulate(20_000, policy={"type": estimator.type, "share": 0.5, "depth": 2}), estimator)
    assert estimate.supported.tolist() == [True] * 2 + [False] * 8
    assert "no estimate at rank 3-10" in estimate.note


@pytest.mark.parametrize("estimator", [SwapRatio(), AdjacentSwapRatio(), ShuffleRatio()], ids=label)
def test_a_log_without_the_policy_is_unsupported(estimator):
    with pytest.raises(UnsupportedError, match=f"serve it with the {estimator.type} policy"):
        run(estimator, ClickLog.of(Counts.of([0, 1], [1, 2], 10, 3)))


@pytest.mark.parametrize("estimator", [SwapRatio(), AdjacentSwapRatio(), ShuffleRatio()], ids=label)
def test_each_version_is_compared_only_with_itself(estimator):
    mostly_plain, mostly_random = (expected_log("pbm", estimator.type, share).counts for share in (0.01, 0.9))
    no_experiment = expected_log("pbm", estimator.type, 0).counts
    parts = [mostly_plain, mostly_random, no_experiment.take(no_experiment.impressions > 0)]
    cells = [replace(part, version=part.version + n, clicks=part.clicks / n) for n, part in enumerate(parts, 1)]
    log = ClickLog.of(Counts.join(cells), interventions=("none", estimator.type))
    assert run(estimator, log).values == approx(THETA)


def test_swaps_need_original_ranks():
    log = expected_log("pbm", "swap")
    cells = replace(log.counts, original_rank=np.zeros_like(log.counts.rank))
    with pytest.raises(UnsupportedError, match="needs original ranks"):
        run(SwapRatio(), ClickLog.of(cells, interventions=log.interventions))


@pytest.mark.parametrize("estimator", [SwapRatio(item="both"), AdjacentSwapRatio()], ids=label)
def test_original_ranks_may_be_blank_outside_the_experiment(estimator):
    log = expected_log("pbm", estimator.type)
    cells = log.counts.take(log.counts.altered | (log.counts.intervention == 0))
    cells = replace(cells, original_rank=cells.original_rank * cells.intervention)
    assert run(estimator, ClickLog.of(cells, interventions=log.interventions)).values == approx(THETA)


def test_a_shuffle_without_original_ranks_states_its_assumption():
    log = expected_log("pbm", "shuffle")
    cells = replace(log.counts, original_rank=np.zeros_like(log.counts.rank))
    estimate = run(ShuffleRatio(), ClickLog.of(cells, interventions=log.interventions))
    assert estimate.values == approx(THETA) and "only the shuffle moves items" in estimate.note


def test_no_click_in_many_views_is_zero_with_an_upper_bound_but_in_few_is_no_estimate():
    estimate = run(RankClickRate(), ClickLog.of(Counts.of([0, 1, 2], [1, 2, 3], [1000, 1000, 2], [500, 0, 0])))
    assert estimate.values == approx([1, 0, np.nan], nan_ok=True)
    assert estimate.low[1] == 0 < estimate.high[1] < 0.02


@given(st.integers(1, 7), st.integers(1, 5), st.none() | st.integers(1, 6))
def test_adjacent_swap_draws_pages_as_often_as_it_states(length, size, depth):
    policy, layout, sessions = AdjacentSwap(depth=depth), Layout(size, size), 4000
    one = Lists(np.arange(length), np.zeros(length), None, np.array([0]), np.array([length]))
    drawn = policy.serve(one.take(np.zeros(sessions, int)), layout, RandomKey(1).each(np.arange(sessions)))
    assert abs(drawn - np.arange(size)).max() <= 1
    stated, (pages, chances) = policy.placement(one, layout), policy.outcomes(length, layout)
    position = np.arange(length)[:, None, None]
    assert (drawn == position).mean(axis=1) == approx(stated, abs=4 * np.sqrt(0.25 / sessions))
    assert chances @ (pages == position) == approx(stated)
