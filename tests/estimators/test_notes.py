"""What an estimator says where it has no value."""

import numpy as np
import pytest

import simclick
from simclick.errors import PluginError, UnsupportedError
from simclick.plugins import registered
from simclick.testing.logs import cases
from tests.helpers import ABC, simulate

BUILT_IN = {name: kind for name, kind in registered("estimator").items() if kind.__module__.startswith("simclick.")}


@pytest.mark.parametrize("name", BUILT_IN)
def test_an_estimand_with_no_value_has_a_reason(name):
    estimator = BUILT_IN[name]()
    for case in cases(estimator):
        try:
            estimates = estimator.run(case.log, case.catalog, intervals=False)
        except UnsupportedError as reason:
            assert str(reason)
            continue
        explained = {each.estimand for each in estimates if each.supported.any() or each.note}
        assert explained == set(estimator.estimands), case.name


@pytest.mark.parametrize("name", ["rank_ctr", "swap", "harvest_pivot", "all_pairs", "pbm_em", "ubm_em", "trust_em"])
def test_ranks_below_the_longest_list_are_not_reported_missing(name):
    run = simulate(world=ABC, policy={"type": "swap", "share": 0.5})
    assert run.log.slots == 10
    for estimate in BUILT_IN[name]().run(run.log, run.run.world.catalog):
        assert "no estimate" not in estimate.note
        assert estimate.by != "rank" or estimate.supported.tolist() == [True] * 3 + [False] * 7


def returning(estimand, declared):
    class Mine(simclick.Estimator):
        estimands = (declared,)

        def estimate(self, log, catalog):
            return simclick.Estimate(estimand, "pair", np.ones(catalog.pairs))

    run = simulate(100, world=ABC)
    return Mine().run(run.log, run.run.world.catalog)[0]


def test_a_misspelt_estimand_gets_a_hint_and_a_new_one_does_not():
    with pytest.raises(PluginError, match='did you mean "attractiveness"'):
        returning("atractiveness", declared="attractiveness")
    assert 'did you mean "relevance"' in returning("relevence", declared="relevence").note
    assert returning("freshness", declared="freshness").note == ""


def test_the_caveat_on_learned_rankings_is_only_for_a_log_that_shows_feedback():
    run = simulate(4000, 4, "table", world={"queries": 200, "candidates": 5})
    log, catalog = run.log, run.run.world.catalog
    estimator = BUILT_IN["intervention_aware"](using="pbm")
    assert "learned" in estimator.run(log, catalog)[0].note
    assert "learned" not in estimator.run(log.with_periods(log.periods[:1]), catalog)[0].note
