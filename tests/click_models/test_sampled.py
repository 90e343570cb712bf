"""The models on finite logs, most of them from the simulator, with which they share no likelihood code."""

import numpy as np
import pytest
from pytest import approx

import simclick
from simclick import ClickLog
from simclick.errors import UnsupportedError
from simclick.estimators.click_models.splitting import split
from simclick.log import Counts
from tests.click_models.enumerated import MODELS, estimates, log_of, model
from tests.estimators.pages import catalog_of
from tests.helpers import ABC, BEHAVIOURS, simulate

CURVE = 1 / np.arange(1, 5)


def logged(behaviour, sessions, share=0.1, queries=20, spread=0, **keys):
    world = {"queries": queries, "candidates": 10, "satisfaction_spread": float(spread)}
    run = simulate(sessions, behaviour=behaviour, policy={"type": "shuffle", "share": share}, world=world, **keys)
    return run.log, run.run.world.catalog


@pytest.mark.parametrize("satisfaction", ["per_pair", "shared"])
def test_dbn_recovers_a_continuation_of_nine_tenths_though_many_pages_have_no_click(satisfaction):
    log, catalog = logged({"type": "dbn", "continuation": 0.9}, 30_000, share=1)
    assert np.average(~log.pages.click.any(axis=1), weights=log.pages.weight) > 0.25
    found = estimates("dbn_em", log, catalog, satisfaction=satisfaction, held_out=False)
    assert found["continuation"].values == approx([0.9], abs=0.006)  # About three standard errors.


@pytest.mark.parametrize("users", ["pbm", "cascade", "dcm", "dbn", "ubm"])
def test_no_rival_predicts_held_out_pages_clearly_better_than_the_true_model(users):
    log, catalog = logged(users, 50_000, spread=users == "dbn")  # With one satisfaction for all, CCM is true too.
    train, test = split(log)
    scores = {name.split("_")[0]: model(name).fit(train, catalog).evaluate(test).log_likelihood for name in MODELS}
    assert scores[users] > max(scores.values()) - 1e-4
    assert scores[users] > scores["cascade" if users == "pbm" else "pbm"] + 1e-3


@pytest.mark.parametrize(
    ("pairs", "at_home", "away", "most"), [(4, 2000, 100, 0.9), (400, 20, 1, 0.9), (4000, 1, 0.3, 0.6)]
)
def test_pbm_intervals_cover_the_truth_however_thin_the_pairs(pairs, at_home, away, most):
    rng, catalog, repeats = np.random.default_rng(0), catalog_of(pairs), 200
    pair, slot = np.divmod(np.arange(4 * pairs), 4)
    attractiveness = most * (1 - (np.arange(pairs) % 4 + rng.random(pairs)) / 5)  # Better pairs are ranked higher.
    covered, pairs_covered, errors = [], [], []
    for _ in range(repeats):
        views = rng.poisson(np.where(slot == pair % 4, at_home, away))
        counts = Counts.of(pair, slot + 1, views, rng.binomial(views, CURVE[slot] * attractiveness[pair]))
        curve, by_pair = model("pbm_em", held_out=False).run(ClickLog.of(counts), catalog)
        covered.append(((curve.low < CURVE) & (curve.high > CURVE))[1:])
        pairs_covered.append(
            ((by_pair.low < attractiveness) & (attractiveness < by_pair.high))[by_pair.supported].mean()
        )
        errors.append(np.log(curve.values / CURVE)[1:])
    assert 0.92 <= np.mean(covered) <= 0.98
    assert 0.92 <= np.mean(pairs_covered) <= 0.98
    assert (abs(np.mean(errors, axis=0)) < 4 * np.std(errors, axis=0) / np.sqrt(repeats)).all()


@pytest.mark.parametrize("name", ["pbm_em", "cascade_mle"])
def test_a_pair_with_one_view_has_a_wide_interval_and_little_evidence(name):
    pair, click = [[0, -1], [1, 2], [1, 2], [2, 1], [2, 1]], [[1, 0], [1, 0], [0, 1], [1, 0], [0, 1]]
    found = estimates(name, log_of(pair, click, [1, 500, 500, 10, 10]), catalog_of(3))["attractiveness"]
    assert (found.high - found.low)[0] > 0.7
    assert (found.high - found.low)[1] < 0.1
    assert found.evidence[0] == 1


def test_the_rank_changes_of_a_ranker_that_learns_from_the_log_are_not_trusted():
    run = simulate(3000, cycles=5, ranker="table", world={"queries": 60})
    log, catalog = run.log, run.run.world.catalog
    for name in ("pbm_em", "ubm_em", "trust_em"):
        with pytest.raises(UnsupportedError, match="learns from these same clicks"):
            estimates(name, log, catalog)
    curve = estimates("pbm_em", log, catalog, across_retraining=True)["examination"]
    assert curve.values[-1] > 2 * 0.1
    assert curve.low is None
    assert "biased" in curve.note


@pytest.mark.parametrize("name", ["pbm_em", "ubm_em"])
def test_randomised_pages_give_the_curve_under_a_ranker_that_learns(name):
    log, catalog = logged("pbm", 10_000, queries=200, cycles=5, ranker="table")
    # Pooled over the versions, rank 10 reads above 0.2. The standard error is 0.007.
    assert estimates(name, log, catalog, held_out=False)["examination"].values[-1] == approx(0.1, abs=0.025)


@pytest.mark.parametrize("users", ["trust", "pbm"])
def test_trust_em_has_no_bias_at_infinite_data_in_anything_that_it_reports(users):
    scenario = {
        "world": ABC,
        "behaviour": BEHAVIOURS[users],
        "page": {"size": 3},
        "traffic": {"sessions_per_day": 20_000},
        "loop": {"cycles": 1},
        "replicates": 1,
        "references": False,
        "arms": {"arm": {"ranker": "incumbent", "policy": {"type": "shuffle", "share": 0.5}}},
        "estimators": ["trust_em"],
    }
    limits = simclick.run(scenario).tables["limits"]
    assert set(limits["estimand"]) == set(model("trust_em").estimands)
    assert limits["limit"].to_numpy() == approx(limits["truth"].to_numpy(), abs=1e-5)


def test_affine_with_trust_em_orders_items_that_click_rates_put_in_the_wrong_order():
    world = {"type": "explicit", "queries": {"q": {"A": 0.2, "B": 0.5, "C": 0.8}}}
    policy = {"type": "shuffle", "share": 0.2}
    run = simulate(1e6, world=world, behaviour=BEHAVIOURS["trust"], page={"size": 3}, policy=policy)
    log, world = run.log, run.run.world
    order = np.argsort(world.mean_attractiveness)
    assert (np.diff(estimates("naive", log, world.catalog)["attractiveness"].values[order]) < 0).all()
    corrected = estimates("affine", log, world.catalog, using="trust_em")["attractiveness"].values[order]
    assert corrected == approx([0.3, 0.5625, 0.825], abs=0.05)  # (7 r + 1) / 8, by the anchoring.
