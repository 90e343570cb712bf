"""The equations behind `trust_em` and the test of PBM, on counts drawn directly from known lines."""

import numpy as np
import pytest

from simclick import ClickLog
from simclick.estimators.assumptions import _against_pbm, _equations
from simclick.log import Counts
from tests.click_models.enumerated import estimates
from tests.estimators.pages import catalog_of
from tests.helpers import simulate

SLOPE, OFFSET = np.array([0.6, 0.35, 0.25, 0.2]), np.array([0.3, 0.1, 0.04, 0.02])
SIZES = [(8, 5000, 500), (400, 100, 10), (6000, 3, 1)]


def logs(pairs, at_home, away, offset, repeats=60):
    rng, (pair, slot) = np.random.default_rng(0), np.divmod(np.arange(4 * pairs), 4)
    relevance = 1 - (np.arange(pairs) % 4 + rng.random(pairs)) / 4.5  # Better pairs are ranked higher.
    for _ in range(repeats):
        views = rng.poisson(np.where(slot == pair % 4, at_home, away))
        clicks = rng.binomial(views, SLOPE[slot] * relevance[pair] + offset[slot])
        yield ClickLog.of(Counts.of(pair, slot + 1, views, clicks).take(views > 0))


def assert_standard_normal(scores):
    assert (abs(np.mean(scores, axis=0)) < 4 / np.sqrt(len(scores))).all()
    assert (abs(np.std(scores, axis=0) - 1) < 4 / np.sqrt(2 * len(scores))).all()


@pytest.mark.parametrize("size", SIZES)
def test_the_interval_of_a_relative_slope_matches_its_errors_however_thin_the_pairs(size):
    catalog = catalog_of(size[0])
    found = [estimates("trust_em", log, catalog, held_out=False)["relative_slope"] for log in logs(*size, OFFSET)]
    assert_standard_normal(
        [np.log(e.values / SLOPE * SLOPE[0])[1:] / np.log(e.high / e.values)[1:] * 1.96 for e in found]
    )


@pytest.mark.parametrize("size", SIZES)
def test_the_score_against_pbm_is_standard_normal_under_pbm_and_positive_under_trust_bias(size):
    def z(log):
        score, variance = _against_pbm(_equations(log, catalog_of(size[0]))[0])
        return score / np.sqrt(variance)

    assert_standard_normal([z(log) for log in logs(*size, 0 * OFFSET)])
    assert np.mean([z(log) for log in logs(*size, OFFSET, repeats=16)]) > 1  # Four standard errors.


def test_a_run_survives_a_log_that_trust_em_cannot_read():
    errors = simulate(500, estimators=["trust_em"]).tables["errors"]
    assert len(errors) == 6 and errors["note"].str.contains("cannot be identified").all()


def test_trust_em_reads_a_log_whose_ranker_learns():
    policy, world = {"type": "swap", "share": 0.2}, {"queries": 30, "candidates": 10}
    run = simulate(1e5, cycles=4, ranker="table", policy=policy, world=world)
    slope = estimates("trust_em", run.log, run.catalog)["relative_slope"]
    assert (abs(np.log(slope.values * np.arange(1, 11))) <= 2 * np.log(slope.high / slope.values) + 1e-9).all()
