"""Thin pairs, and long pages."""

import tracemalloc

import numpy as np
import pytest
from pytest import approx

from simclick.errors import UnsupportedError
from tests.click_models.enumerated import estimates, log_of, model
from tests.click_models.long_tail import SITES, USERS, site
from tests.estimators.pages import catalog_of


@pytest.mark.parametrize(
    ("users", "name"), [("cascade", "learns"), ("dcm", "learns"), ("dbn", "learns-swaps"), ("ccm", "noisy")]
)
def test_on_a_long_tail_a_chain_model_is_right_and_reports_the_fit_that_predicts(users, name):
    log, catalog, truth = site(users, 0, **SITES[name], queries=2000, pages=10_000)
    found, fit = estimates(USERS[users], log, catalog, held_out=False), model(USERS[users]).fit(log, catalog)
    curve, pages = found["examination"], log.pages
    assert curve.values == approx(np.average(fit.examination(pages.pair), axis=0, weights=pages.weight))
    assert curve.values == approx(truth, rel=0.25)  # Free parameters for each pair give up to twice the truth.
    assert (abs(curve.values - truth) <= 3 * np.sqrt(np.diag(curve.covariance)) + 1e-9).all()
    if "continuation" in found:
        assert found["continuation"].values[0] == fit.behaviour["continuation"] == approx(0.85, abs=0.02)


@pytest.mark.parametrize("users", ["dcm", "dbn", "ubm"])
def test_the_interval_of_the_curve_matches_its_errors(users):
    errors = []
    for seed in range(20):
        log, catalog, truth = site(users, seed, noise=1, queries=100, pages=2000)
        curve = estimates(USERS[users], log, catalog, held_out=False)["examination"]
        errors.append(np.log(curve.values / truth)[1:] / np.log(curve.high / curve.values)[1:] * 1.96)
    assert 0.6 < np.sqrt(np.mean(np.square(errors))) < 1.4  # Its standard error is at most 0.16.


def shuffled_pages(slots, pages):
    rng = np.random.default_rng(0)
    return log_of(np.argsort(rng.random((pages, slots))), rng.random((pages, slots)) < 0.04)


def test_ubm_needs_no_matrix_over_its_parameters():
    log = shuffled_pages(80, 500)
    estimates("ubm_em", shuffled_pages(5, 500), catalog_of(5))  # So that imports do not count.
    tracemalloc.start()
    found = estimates("ubm_em", log, catalog_of(80), held_out=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found["examination_after_click"].supported.sum() > 900
    assert peak < 25e6  # One matrix over the 2,000 entries that occur takes 32 MB.


def test_ubm_refuses_pages_past_its_limit():
    with pytest.raises(UnsupportedError, match="up to 300 results, and these have 301"):
        estimates("ubm_em", shuffled_pages(301, 3), catalog_of(301))


@pytest.mark.parametrize("name", ["pbm_em", "trust_em"])
def test_a_fit_for_prediction_does_not_take_the_poorer_items_of_low_ranks_for_position_bias(name):
    log, catalog, _ = site("pbm", 0, noise=0.3, queries=2000, pages=10_000)
    pairs, fit = log.counts.pair, model(name).fit(log, catalog)
    first, last = (fit.chance(pairs, np.full(len(pairs), slot)).mean() for slot in (0, 7))
    assert last / first == approx(1 / 8, rel=0.25)  # One prior for all pairs gives half of it.
