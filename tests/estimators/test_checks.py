import numpy as np
import pytest
from pytest import approx
from scipy.stats import kstest

import simclick
from simclick import InputError, UnsupportedError
from simclick.estimators.examination.checks import Validated, check_curve, check_pbm
from simclick.estimators.examination.harvesting import AllPairs
from tests.estimators.pages import catalog_of, expected_log, redrawn
from tests.helpers import ABC, THETA, simulate

CATALOG = catalog_of(3)
each_policy = pytest.mark.parametrize("policy", ["swap", "adjacent_swap"])


def experiments(users, policy, repeats, sessions=6000):
    rng, expected = np.random.default_rng(4), expected_log(users, policy, 0.3, sessions)
    return [redrawn(expected, rng) for _ in range(repeats)]


def uniform(p_values):
    return kstest(p_values, "uniform").pvalue > 0.001


def test_the_pbm_check_reports_the_demoted_ratio_over_the_promoted():
    assert check_pbm(expected_log("cascade", "swap"), CATALOG).ratio == approx([np.nan, 2.5, 4], nan_ok=True)


@each_policy
def test_under_pbm_the_p_values_of_both_checks_are_uniform(policy):
    logs = experiments("pbm", policy, 200)
    assert uniform([check_pbm(log, CATALOG).p_value for log in logs])
    assert uniform([check_curve(THETA, log).p_value for log in logs])


@each_policy
@pytest.mark.parametrize("users", ["cascade", "dbn", "ccm"])
def test_the_pbm_check_detects_users_who_read_down_the_page(users, policy):
    assert all(check_pbm(log, CATALOG).p_value < 0.01 for log in experiments(users, policy, 10))


def test_queries_that_differ_in_click_rate_raise_no_false_alarms():
    world = {"type": "explicit", "queries": {"good": {"A": 0.95, "B": 0.95}, "bad": {"C": 0.02, "D": 0.02}}}
    keys = {
        "world": world,
        "behaviour": {"examination": 1},
        "page": {"size": 2},
        "policy": {"type": "swap", "share": 1},
    }
    log = (simulation := simulate(1000, cycles=100, **keys)).log
    days = [log.with_periods([period]) for period in log.periods]
    assert uniform([check_pbm(day, simulation.run.world.catalog).p_value for day in days])


@each_policy
def test_a_curve_fitted_to_the_same_swaps_is_judged_on_others(policy):
    found = [Validated().run(log, CATALOG)[0] for log in experiments("pbm", policy, 120)]
    assert uniform([each.diagnostics["curve_check_p_value"] for each in found])


def test_validation_returns_the_curve_of_the_whole_log():
    (log,) = experiments("pbm", "swap", 1)
    assert Validated().run(log, CATALOG)[0].values == approx(AllPairs().run(log, CATALOG)[0].values)


@pytest.mark.parametrize("curve", [[1, 0.35, 0.25], [1, 0.5, 0]])
def test_a_wrong_curve_is_contradicted(curve):
    assert all(check_curve(curve, log).p_value < 0.01 for log in experiments("pbm", "swap", 10))


def test_a_curve_may_be_short_and_on_any_scale():
    verdict = check_curve([0.6, 0.3], expected_log("pbm", "swap"))
    assert verdict.ratio == approx([np.nan, 1, np.nan], nan_ok=True)
    assert str(verdict).startswith("curve check passed")


def test_bad_curves_and_thin_logs_are_refused_with_the_cause():
    with pytest.raises(InputError, match="none below 0"):
        check_curve([1, -0.5], expected_log("pbm", "swap"))
    with pytest.raises(UnsupportedError, match="too few clicks"):
        check_pbm(expected_log("pbm", "swap", sessions=20), CATALOG)


def test_an_estimator_that_reads_pages_is_validated_on_whole_pages():
    simulation = simulate(30_000, policy={"type": "swap", "share": 0.3}, page={"size": 4})
    (found,) = Validated(using="dla").run(simulation.log, simulation.run.world.catalog)
    assert found.diagnostics["curve_check_ranks"] == 3 and found.diagnostics["curve_check_gap"] < 0.15


def test_failed_checks_reach_the_results():
    scenario = {"world": ABC, "behaviour": "cascade", "loop": {"cycles": 1}, "replicates": 1, "references": False}
    scenario["arms"] = {"swaps": {"policy": {"type": "swap", "share": 0.5}}}
    results = simclick.run({**scenario, "estimators": ["swap", {"type": "validated", "using": "rank_ctr"}]})
    swap, validated = results.errors["note"]
    assert "do not follow PBM" in swap and "held-out swaps contradict this curve" in validated
    assert {"pbm_check_p_value", "curve_check_p_value"} <= set(results.tables["diagnostics"]["name"])
