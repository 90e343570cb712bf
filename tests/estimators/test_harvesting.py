import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.optimize import minimize

from simclick import ClickLog, UnsupportedError
from simclick.estimators.examination import ratios
from simclick.estimators.examination.harvesting import AllPairs, HarvestChain, HarvestPivot
from simclick.log import Counts
from tests.estimators.pages import catalog_of, redrawn
from tests.helpers import simulate

HARVESTERS = [HarvestPivot, HarvestChain, AllPairs]
each_harvester = pytest.mark.parametrize("harvester", HARVESTERS)


def log_of(views, clicks):
    """From [pairs, slots] tables, as a real log would be: one version, and no original ranks."""
    pair, slot = np.nonzero(views)
    return ClickLog.of(Counts.of(pair, slot + 1, views[pair, slot], clicks[pair, slot], original_rank=0))


def harvest(harvester, log):
    return harvester().run(log, catalog_of(int(log.counts.pair.max()) + 1))[0]


def uneven_traffic(rng, pairs, theta, most):
    views = rng.integers(1, most + 1, (pairs, len(theta))) * (rng.random((pairs, len(theta))) < 0.6)
    views[0] = most
    return views, views * rng.uniform(0.1, 0.9, (pairs, 1)) * theta


@each_harvester
def test_a_90_to_10_split_of_opposite_rankers_does_not_bias_the_ratio(harvester):
    views = np.array([[900, 100], [100, 900]])
    clicks = views * np.outer([0.8, 0.2], [1, 0.5])
    assert clicks[:, 1].sum() / clicks[:, 0].sum() == approx(0.176, abs=1e-3)
    assert harvest(harvester, log_of(views, clicks)).values == approx([1, 0.5])


@each_harvester
@given(st.lists(st.floats(0.01, 1), min_size=2, max_size=7), st.integers(0, 999), st.sampled_from([1, 1e12]))
def test_expected_pbm_clicks_give_the_curve_under_any_traffic(harvester, theta, seed, scale):
    views, clicks = uneven_traffic(np.random.default_rng(seed), 12, theta, 100)
    assert harvest(harvester, log_of(views * scale, clicks * scale)).values == approx(np.divide(theta, theta[0]))


@each_harvester
@given(st.integers(0, 10_000))
def test_tiny_logs_give_an_ordered_interval_or_a_reason(harvester, seed):
    rng = np.random.default_rng(seed)
    views, _ = uneven_traffic(rng, 4, np.ones(4), 2)
    try:
        found = harvest(harvester, log_of(views, rng.binomial(views, rng.random())))
    except UnsupportedError as reason:
        assert "cannot be identified" in str(reason)
    else:
        assert ((found.low <= found.values) & (found.values <= found.high))[found.supported].all()
        assert np.linalg.eigvalsh(found.covariance).min() > -1e-9


def test_all_pairs_maximises_its_likelihood():
    rng = np.random.default_rng(0)
    views, expected = uneven_traffic(rng, 30, [0.9, 0.5, 0.4, 0.2], 50)
    clicks = rng.binomial(views, expected / np.maximum(views, 1))
    share, (upper, lower) = views / np.maximum(views.sum(axis=1, keepdims=True), 1), np.triu_indices(4, 1)
    clicked, shown = clicks.T @ share, views.T @ share + 1

    def loss(logs):
        total = 0
        for here, there in ((upper, lower), (lower, upper)):
            rate = np.exp(np.append(0, logs[:3])[here] + logs[3:])
            total -= clicked[here, there] @ np.log(rate) + (shown - clicked)[here, there] @ np.log1p(-rate)
        return total

    best = minimize(loss, np.full(9, -1.0), bounds=[(-9, -0.01)] * 9, tol=1e-14)
    assert harvest(AllPairs, log_of(views, clicks)).values[1:] == approx(np.exp(best.x[:3]), rel=1e-4)


@each_harvester
@pytest.mark.parametrize(("pairs", "most"), [(20, 300), (1500, 1)])
def test_the_covariance_is_that_of_repeated_logs_whether_cells_are_full_or_single(harvester, pairs, most):
    rng, repeats = np.random.default_rng(2), 150
    expected = log_of(*uneven_traffic(rng, pairs, [0.6, 0.4, 0.3], most))
    catalog = catalog_of(pairs)
    found = [harvester().run(redrawn(expected, rng), catalog)[0] for _ in range(repeats)]
    stated = np.mean([each.covariance[1:, 1:] for each in found], axis=0)
    whitened = np.linalg.solve(np.linalg.cholesky(stated), np.transpose([each.values[1:] for each in found]))
    assert np.cov(whitened) == approx(np.eye(2), abs=3.5 * np.sqrt(2 / repeats))


def test_intervals_cover_when_the_heaviest_pairs_often_have_no_click():
    views = np.array([[15, 140]] * 4 + [[140, 18]] * 2)
    expected = log_of(views, views * np.outer([0.1] * 4 + [0.25, 0.5], [1, 1 / 7]))
    rng, repeats = np.random.default_rng(5), 300
    found = [harvest(HarvestPivot, redrawn(expected, rng)) for _ in range(repeats)]
    assert np.mean([each.low[1] <= 1 / 7 <= each.high[1] for each in found]) > 0.95 - 3 * np.sqrt(0.0475 / repeats)


@each_harvester
def test_the_block_size_changes_nothing(harvester, monkeypatch):
    log = log_of(*uneven_traffic(np.random.default_rng(3), 50, [1, 0.5, 0.3], 20))
    whole = harvest(harvester, log)
    monkeypatch.setattr(ratios, "_BLOCK", 20)
    assert harvest(harvester, log).covariance == approx(whole.covariance)


def test_each_harvester_reaches_just_the_ranks_that_its_comparisons_link():
    views = 100 * np.array([[1, 0, 1, 0, 0, 0], [0, 1, 1, 0, 0, 0], [1, 1, 0, 0, 0, 0], [0, 0, 1, 1, 0, 0]])
    views = np.vstack([views, [0, 0, 0, 0, 100, 100], [0, 100, 0, 0, 0, 0]])
    log = log_of(views, views * 0.5 / np.arange(1, 7))
    assert [harvest(each, log).supported.sum() for each in HARVESTERS] == [3, 4, 4]
    assert "no estimate at rank 5-6" in harvest(AllPairs, log).note


@each_harvester
def test_a_log_in_which_nothing_moves_identifies_nothing(harvester):
    with pytest.raises(UnsupportedError, match="examination cannot be identified: no item ever changes rank"):
        harvest(harvester, log_of(np.eye(3) * 100, np.eye(3) * 10))


@each_harvester
def test_frozen_rankers_that_share_traffic_reveal_the_curve(harvester):
    split = [{"ranker": "incumbent", "share": 9}, {"ranker": {"type": "perturbed", "noise": 1}}]
    simulation = simulate(100_000, arm={"split": split}, page={"size": 5})
    (found,) = harvester().run(simulation.log, simulation.run.world.catalog)
    assert (abs(found.values - 1 / np.arange(1, 6)) <= 4 * np.sqrt(np.diag(found.covariance))).all()


def test_clicks_that_trained_the_next_ranker_are_harvested_only_on_request_and_then_mislead():
    simulation = simulate(20_000, cycles=2, ranker="table", world={"queries": 1000, "candidates": 5})
    arguments = simulation.log, simulation.run.world.catalog
    with pytest.raises(UnsupportedError, match="learns from these same clicks"):
        AllPairs().run(*arguments)
    (found,) = AllPairs(across_retraining=True).run(*arguments)
    assert found.values[1] > 0.6
    assert found.low is None and found.covariance is None and "biased" in found.note


def test_randomisation_within_each_learned_version_is_harvested_without_bias():
    keys = {"world": {"queries": 1000, "candidates": 5}, "policy": {"type": "swap", "share": 0.3}}
    simulation = simulate(20_000, cycles=3, ranker="table", **keys)
    (found,) = AllPairs().run(simulation.log, simulation.run.world.catalog)
    assert (abs(found.values - 1 / np.arange(1, 11)) <= 4 * np.sqrt(np.diag(found.covariance)))[:5].all()
