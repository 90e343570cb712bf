import numpy as np
import pytest
from pytest import approx
from scipy.special import expit

from simclick import ClickLog, UnsupportedError
from simclick.estimators.base import needs_pages
from simclick.estimators.click_rates import RankClickRate
from simclick.estimators.examination.dla import DualLearning
from simclick.estimators.examination.regression_em import RegressionEM
from simclick.log import Counts, Pages
from tests.estimators.pages import catalog_of
from tests.helpers import simulate

THETA = np.array([1, 0.6, 0.4, 0.2])
each_fit = pytest.mark.parametrize("estimator", [RegressionEM(), DualLearning()], ids=["regression_em", "dla"])


def world(queries, link=expit, seed=0):
    """Four items a query, ranked by a noisy view of the first feature, so that rank and relevance go together."""
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(queries, 4, 2))
    order = np.argsort(-features[:, :, 0] - rng.normal(size=(queries, 4)), axis=1)
    features = np.take_along_axis(features, order[:, :, None], axis=1).reshape(-1, 2)
    return catalog_of(4 * queries, 4, features), link(features @ [0.5, -0.3] - 2.5), rng


def page_log(pair, click, weight):
    zeros = np.zeros(len(pair), int)
    shared = {"version": zeros + 1, "segment": zeros, "page_number": zeros + 1, "intervention": zeros}
    pages = Pages(
        **shared, user=zeros - 1, pair=pair, original_rank=pair * 0, click=click, weight=weight, altered=zeros > 0
    )
    return ClickLog.of(pages)


def expected_single_clicks(chance, shown=True):
    """Each query's page with a click at each rank in turn, and with none, as often as ``chance`` [queries, 4] says."""
    pair = np.where(shown, np.arange(chance.size).reshape(-1, 4), -1).repeat(5, axis=0)
    weight = 1e9 * np.column_stack([chance * shown, 1 - (chance * shown).sum(axis=1)]).ravel()
    click = np.tile(np.eye(5, 4, dtype=bool), (len(chance), 1))
    return page_log(pair[weight > 0], click[weight > 0], weight[weight > 0])


def test_regression_em_recovers_a_logistic_world_in_which_no_item_moves():
    catalog, attractiveness, _ = world(100)
    log = expected_single_clicks(attractiveness.reshape(-1, 4) * THETA * 0.7)
    curve, by_pair = RegressionEM().run(log, catalog)
    assert curve.values == approx(THETA, rel=1e-3)
    assert by_pair.values == approx(attractiveness * 0.7, rel=1e-2)
    assert curve.low is None and "no item changes rank" in curve.note


def test_plain_em_stands_still_at_the_fit():
    catalog, attractiveness, rng = world(200, link=lambda score: expit(2 * score + 5))
    slot, views = np.tile(np.arange(4), 200), 50
    clicks = rng.binomial(views, attractiveness * THETA[slot])
    curve, by_pair = RegressionEM().run(ClickLog.of(Counts.of(np.arange(800), slot + 1, views, clicks)), catalog)
    design, theta, weights = np.column_stack([np.ones(800), catalog.features]), np.full(4, 0.5), np.zeros(3)
    for _ in range(3000):
        attractive = expit(design @ weights)
        skips = (views - clicks) / (1 - theta[slot] * attractive)
        examined, liked = (
            clicks + skips * theta[slot] * (1 - attractive),
            clicks + skips * attractive * (1 - theta[slot]),
        )
        theta = np.bincount(slot, examined) / (200 * views)
        hessian = (design.T * views * attractive * (1 - attractive)) @ design
        weights += np.linalg.solve(hessian, design.T @ (liked - views * attractive))
    assert curve.values == approx(theta / theta[0], rel=1e-3)
    assert by_pair.values == approx(expit(design @ weights) * theta[0], abs=1e-3)


def test_under_cascade_regression_em_recovers_attractiveness_and_the_share_who_read_on():
    catalog, attractiveness, _ = world(100)
    by_page = attractiveness.reshape(-1, 4)
    reached = np.cumprod(1 - by_page, axis=1) / (1 - by_page)
    estimator = RegressionEM(assume="cascade")
    curve, by_pair = estimator.run(expected_single_clicks(reached * by_page), catalog)
    assert by_pair.values == approx(attractiveness, rel=1e-4)
    assert curve.values == approx(reached.mean(axis=0))
    assert needs_pages(estimator) and not needs_pages(RegressionEM())


def test_dla_recovers_a_log_linear_world_with_short_pages():
    catalog, attractiveness, rng = world(100, link=np.exp)
    shown = np.arange(4) < rng.integers(2, 5, (100, 1))
    (curve,) = DualLearning().run(expected_single_clicks(attractiveness.reshape(-1, 4) * THETA, shown), catalog)
    assert curve.values == approx(THETA, rel=1e-3)


@each_fit
def test_queries_need_not_repeat(estimator):
    catalog, attractiveness, rng = world(40_000, link=lambda score: expit(score + 1))
    click = rng.random((40_000, 4)) < attractiveness.reshape(-1, 4) * THETA
    log = page_log(np.arange(160_000).reshape(-1, 4), click, np.ones(40_000))
    noise = 4 * np.sqrt(2 / click[:, -1].sum())  # Twice the variance of the thinnest count.
    assert estimator.run(log, catalog)[0].values == approx(THETA, rel=noise)
    assert RankClickRate().run(log, catalog)[0].values[-1] < THETA[-1] * (1 - noise)


@each_fit
def test_what_only_the_ranker_knows_is_read_as_position_bias_without_its_score(estimator):
    simulation = simulate(100_000, world={"queries": 1000, "incumbent_noise": 0.3}, page={"size": 5})
    arguments = simulation.log, simulation.run.world.catalog
    assert estimator.run(*arguments)[0].values[-1] == approx(0.2, rel=0.08)
    assert type(estimator)(incumbent_score=False).run(*arguments)[0].values[-1] < 0.2 * 0.85


@each_fit
def test_a_score_that_restates_the_rank_is_left_out(estimator):
    catalog, attractiveness, _ = world(100)
    log = expected_single_clicks(attractiveness.reshape(-1, 4) * THETA)
    scored = catalog_of(400, 4, catalog.features, incumbent=-np.tile(np.arange(4.0), 100))
    assert estimator.run(log, scored)[0].values == approx(estimator.run(log, catalog)[0].values)


@each_fit
@pytest.mark.parametrize(
    ("features", "cause"),
    [
        (None, "needs features"),
        (np.ones((8, 2)), "features that vary"),
        (np.tile(np.eye(4), (2, 1)), "determine the rank"),
    ],
)
def test_features_that_cannot_separate_rank_from_attractiveness_are_refused(estimator, features, cause):
    with pytest.raises(UnsupportedError, match=cause):
        estimator.run(expected_single_clicks(np.tile(THETA, (2, 1)) * 0.2), catalog_of(8, 4, features))


@each_fit
def test_a_rank_without_clicks_has_no_estimate(estimator):
    catalog, attractiveness, _ = world(100)
    curve = estimator.run(expected_single_clicks(attractiveness.reshape(-1, 4) * [1, 0.6, 0.4, 0]), catalog)[0]
    assert curve.values == approx([1, 0.6, 0.4, np.nan], rel=0.03, nan_ok=True)
