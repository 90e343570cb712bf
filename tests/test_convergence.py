"""As sessions grow, each estimator goes to its limit: the truth under its own assumptions, else its exact bias."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from pytest import approx

from simclick.exact_bias.limits import limits
from simclick.plugins import registered
from simclick.testing.logs import RANDOMISED
from tests import helpers
from tests.helpers import ABC_WITH_SATISFACTION, BEHAVIOURS

WORLD = {"type": "synthetic", "queries": 4, "items": 12, "candidates": 3, "base": -0.3, "quality": 0.6, "fit": 0.8}
WORLD |= {"features": 2, "feature_noise": 0, "satisfaction_spread": 1}  # The regressions are then right.
CURVES = ["swap", "adjacent_swap", "shuffle", "harvest_pivot", "harvest_chain", "all_pairs", "regression_em"]
CORRECTIONS = ["ips", "policy_aware", "intervention_aware", "direct", "doubly_robust"]
CONSISTENT = {
    "pbm": [*CURVES, *CORRECTIONS, "pbm_em", "clicks_per_examination"],
    "trust": [{"type": "affine", "using": "oracle"}, {"type": "doubly_robust", "using": "oracle"}, "trust_em"],
    "cascade": ["cascade_mle", {"type": "cascade_ips", "using": "cascade"}],
    "dcm": [
        "dcm_em",
        {"type": "cascade_ips", "using": "dcm_em", "given": "clicks"},
        {"type": "doubly_robust", "using": "dcm_em"},
    ],
    "dbn": ["dbn_em", {"type": "cascade_ips", "using": "dbn_em"}],
    "ubm": ["ubm_em", {"type": "cascade_ips", "using": "ubm_em", "given": "clicks"}],
    "ccm": ["ccm_em"],
}
BIASED = {"dcm": ["rank_ctr", "naive", *CURVES, *CORRECTIONS, "pbm_em"]}
ENTRY = ["estimator", "estimand", "rank", "query", "item", "last_click"]
FEW, MANY = 4000, 400_000


def cases(estimators):
    return [(users, e if isinstance(e, str) else e["type"]) for users, each in estimators.items() for e in each]


@cache
def run(behaviour, sessions, consistent):
    keys = {"world": WORLD, "behaviour": BEHAVIOURS[behaviour], "page": {"size": 3, "log_seen": True}}
    keys |= {"estimators": (CONSISTENT if consistent else BIASED)[behaviour]}
    simulation = helpers.simulate(sessions, **{**RANDOMISED, **keys})
    limit = limits(simulation).select(*ENTRY, "limit", exact_truth="truth")
    return simulation.tables["estimates"].join(limit, on=ENTRY, how="left", nulls_equal=True)


def distance(table, name, first, second):
    return np.sqrt(table.filter(estimator=name).select(((pl.col(first) - pl.col(second)) ** 2).mean()).item())


@pytest.mark.parametrize(("behaviour", "name"), cases(CONSISTENT))
def test_under_its_own_assumptions_an_estimator_goes_to_the_truth(behaviour, name):
    few, many = (run(behaviour, sessions, True) for sessions in (FEW, MANY))
    # A hundred times the sessions should leave a tenth of the error.
    assert distance(many, name, "estimate", "truth") < distance(few, name, "estimate", "truth") / 3
    if registered("estimator")[name].needs == "counts" and behaviour in ("pbm", "trust"):
        assert distance(many, name, "limit", "exact_truth") < 1e-5


@pytest.mark.parametrize(("behaviour", "name"), cases(BIASED))
def test_under_other_users_an_estimator_goes_to_its_exact_limit_and_not_the_truth(behaviour, name):
    many = run(behaviour, MANY, False)
    assert distance(many, name, "estimate", "limit") < 0.01 < distance(many, name, "limit", "exact_truth")


def test_dbn_recovers_a_continuation_of_nine_tenths():
    estimates = run("dbn", MANY, True).filter(estimator="dbn_em", estimand="continuation")["estimate"]
    assert estimates.drop_nulls().to_numpy() == approx(0.9, abs=0.01)


# The affine correction with the trust fixture's parameters, then IPS given clicks with the DCM fixture's.
GOLDEN = {
    "pbm": ([2 / 3, 3 / 7, 1 / 7], [0.8, 0.383333, 0.105417]),
    "cascade": ([2 / 3, 0, -1 / 35], [0.8, 0.1, 0.02]),
    "dcm": ([2 / 3, 0.685714, 0.401143], [0.8, 0.5, 0.2]),
    "sdbn": ([2 / 3, 0.457143, 0.362286], [0.8, 0.366667, 0.201667]),
    "dbn": ([2 / 3, 0.382857, 0.266309], [0.8, 0.33, 0.16335]),
    "ccm": ([2 / 3, 0.171429, 0.067429], [0.8, 0.213333, 0.071467]),
    "ubm": ([2 / 3, 0.914286, 0.490286], [0.8, 0.66, 0.331067]),
    "trust": ([0.8, 0.5, 0.2], [0.88, 0.436333, 0.13447]),
}


@pytest.mark.parametrize("behaviour", GOLDEN)
def test_corrections_with_fixed_assumptions_go_to_their_enumerated_values(behaviour):
    sessions, (affine, given_clicks) = 100_000, GOLDEN[behaviour]
    estimators = [
        {"type": "affine", "using": BEHAVIOURS["trust"]},
        {"type": "cascade_ips", "using": BEHAVIOURS["dcm"], "given": "clicks"},
    ]
    keys = {"world": ABC_WITH_SATISFACTION, "page": {"size": 3}, "behaviour": BEHAVIOURS[behaviour]}
    simulation = helpers.simulate(sessions, estimators=estimators, **keys)
    assert limits(simulation).filter(estimator="affine").sort("item")["limit"].to_list() == approx(affine, abs=1e-6)
    sampled = simulation.tables["estimates"].filter(estimator="cascade_ips").sort("item")["estimate"]
    largest_weight = 1 / (0.6 * 0.4)
    assert (
        np.abs(sampled.to_numpy() - given_clicks) < 4 * np.sqrt(np.array(given_clicks) * largest_weight / sessions)
    ).all()
