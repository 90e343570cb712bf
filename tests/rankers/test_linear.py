import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.special import expit

from simclick import Catalog, ClickLog, InputError, UnsupportedError, check
from simclick.log import Counts
from simclick.rankers import logistic
from simclick.rankers.linear import Linear, PositionFeature
from tests.helpers import ABC, THETA, simulate

ATTRACTIVENESS = np.array([0.2, 0.5, 0.8])
ONE_HOT = Catalog(("q",), tuple("ABC"), np.zeros(3, int), np.arange(3), np.zeros(3), np.ones(3, bool), np.eye(3))
WORST_FIRST = ClickLog.of(Counts.of([0, 1, 2], [1, 2, 3], 1e6, 1e6 * ATTRACTIVENESS * THETA))
IPS = {"type": "ips", "using": {"type": "pbm", "examination": THETA}}


def logit(chance):
    return np.log(chance / (1 - chance))


def gaps(ranker, log=WORST_FIRST, catalog=ONE_HOT):
    return np.diff(ranker.train(log, catalog).values)


@pytest.mark.parametrize("loss, link", [("pointwise", logit), ("pairwise", np.log)])
def test_the_optimum_is_the_link_of_attractiveness_with_ips_and_of_click_rate_without(loss, link):
    assert gaps(Linear(loss=loss, estimator=IPS, penalty=1e-8)) == approx(np.diff(link(ATTRACTIVENESS)), abs=1e-4)
    assert gaps(Linear(loss=loss, penalty=1e-8)) == approx(np.diff(link(ATTRACTIVENESS * THETA)), abs=1e-4)


@pytest.mark.parametrize("over", ["shown", "candidates"])
def test_a_candidate_without_a_label_is_unknown_and_not_bad(over):
    catalog = replace(ONE_HOT, features=np.array([[1.0], [2], [30]]))
    log = ClickLog.of(Counts.of([0, 1], [1, 2], 100, [10, 30]))
    assert (gaps(Linear(over=over), log, catalog) > 0).all()
    assert (gaps(Linear(over="candidates", missing_label=0), log, catalog) < 0).all()


def test_over_candidates_counts_a_pair_once_for_each_session_however_often_it_was_shown():
    log = ClickLog.of(Counts.of([0, 1, 2], [1, 2, 2], [100, 90, 10], [10, 30, 5]))
    assert Linear().examples(log, ONE_HOT).weight == approx([1.5, 1.35, 0.15])
    assert Linear(over="candidates").examples(log, ONE_HOT).weight == approx([1, 1, 1])


@pytest.mark.parametrize("own_terms", [False, True])
def test_the_pointwise_fit_equals_scikit_learns(own_terms):
    models = pytest.importorskip("sklearn.linear_model")
    rng = np.random.default_rng(0)
    features, row, trials = rng.normal(size=(30, 3)), rng.integers(30, size=200), rng.integers(1, 9, 200) * 1.0
    wins = rng.binomial(trials.astype(int), expit(features[row, 0] - 1)) * 1.0
    weights, own = logistic.fit_pointwise(features, row, row * 0, wins, trials, 1 / trials.sum(), own_terms)
    design = np.c_[features[row], np.eye(30)[row] * own_terms]
    peer = models.LogisticRegression(tol=1e-10, max_iter=1000)
    peer.fit(np.r_[design, design], np.repeat([1, 0], 200), np.r_[wins, trials - wins])
    assert np.r_[weights, own] == approx(peer.coef_[0], abs=1e-4)


def test_the_pairwise_fit_equals_scikit_learns_on_differences():
    models = pytest.importorskip("sklearn.linear_model")
    rng = np.random.default_rng(0)
    features, (first, second, _) = rng.normal(size=(30, 3)), logistic.comparisons(np.arange(30) // 6)
    wins, losses = rng.random((2, len(first)))
    weights = logistic.fit_pairwise(features, first, second, wins, wins + losses, 1 / (wins + losses).sum())
    design = np.tile(features[first] - features[second], (2, 1))
    peer = models.LogisticRegression(tol=1e-10, fit_intercept=False)
    assert weights == approx(peer.fit(design, np.repeat([1, 0], len(first)), np.r_[wins, losses]).coef_[0], abs=1e-5)


@given(st.lists(st.integers(1, 25), min_size=1, max_size=5))
def test_each_two_rows_of_a_query_are_compared_once(sizes):
    query = np.repeat(np.arange(len(sizes)), sizes)
    first, second, times = logistic.comparisons(query)
    expected = [(i, j) for i, j in itertools.combinations(range(len(query)), 2) if query[i] == query[j]]
    assert sorted(zip(np.minimum(first, second), np.maximum(first, second), strict=True)) == expected
    assert (times == 1).all()


def test_a_long_list_is_sampled_and_keeps_its_total_weight(monkeypatch):
    monkeypatch.setattr(logistic, "_MOST_COMPARISONS", 1000)
    first, _, times = logistic.comparisons(np.repeat([0, 1], [500, 4]))
    assert len(first) == 500 * 8 + 6
    assert times.sum() == approx(500 * 499 / 2 + 6)


@pytest.mark.parametrize("loss", ["pointwise", "pairwise"])
def test_labels_far_above_one_and_constant_features_give_finite_scores_in_order(loss):
    catalog = replace(ONE_HOT, features=np.array([[1, 0.1], [2, 0.1], [3, 0.1]]))
    log = ClickLog.of(Counts.of([0, 1, 2], [1, 2, 3], 1, [0, 1, 1]))
    assert (gaps(Linear(loss=loss, estimator=IPS), log, catalog) > 0).all()


def test_the_position_feature_recovers_item_effects_that_add_to_rank_effects():
    pair, slot = np.divmod(np.arange(9), 3)
    views = np.where(pair == slot, 9e6, 1e6)
    rate = expit(np.array([-2, -1.5, -0.5])[pair] + np.array([1, 0, -2])[slot])
    log = ClickLog.of(Counts.of(pair, slot + 1, views, views * rate))
    assert gaps(PositionFeature(penalty=1e-8), log) == approx([0.5, 1], abs=1e-4)
    assert gaps(PositionFeature(pair_terms=True), log, replace(ONE_HOT, features=None)) == approx([0.5, 1], abs=1e-4)


@pytest.mark.parametrize("ranker", [Linear(), Linear(loss="pointwise"), PositionFeature()])
def test_a_log_without_clicks_trains_nothing(ranker):
    with pytest.raises(UnsupportedError, match="no clicks"):
        ranker.train(ClickLog.of(Counts.of([0, 1], [1, 2], 5, 0)), ONE_HOT)


@pytest.mark.parametrize("ranker", ["linear", "position_feature"])
def test_a_world_without_features_is_refused_before_it_runs(ranker):
    with pytest.raises(InputError, match="this world has none"):
        check({"world": ABC, "arms": {"arm": ranker}})


def test_the_skyline_is_labelled_oracle_and_never_reads_held_out_labels():
    run = simulate(3000, 2, {"type": "linear", "estimator": "oracle", "over": "candidates"}, world={"held_out": 0.5})
    cycles, world = run.tables["cycles"], run.run.world
    assert cycles["oracle"].all()
    assert cycles["test_ndcg"][1] > cycles["test_ndcg"][0] + 0.03
    examples = run.estimands(None).inform(run.run.arm.ranker).examples(run.log, world.catalog)
    assert np.array_equal(examples.pair, np.flatnonzero(~world.held_out[world.catalog.query]))
    assert examples.label == approx(world.attractiveness[examples.pair])
