"""Interleaving against exact enumeration, and the statistics of online tests against SciPy's."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from simclick.evaluation.means import Sample
from tests.evaluation.enumeration import method


def merged(name, live, candidate):
    """The pages and marks for every fall of the coins."""
    interleaving = method(name)
    coins = np.array(list(product([False, True], repeat=interleaving.tosses(len(live)))))
    return interleaving.merge(np.array([live, candidate])[:, None].repeat(len(coins), axis=1), coins)


def expected_win(name, theta, attractiveness):
    """For the candidate ABC against the live BCA, under PBM."""
    pages, marks = merged(name, [1, 2, 0], [0, 1, 2])
    rate, total = np.array(theta) * np.array(attractiveness)[pages], 0
    for clicks in product([False, True], repeat=3):
        click = np.tile(clicks, (len(pages), 1))
        total += np.mean(np.where(click, rate, 1 - rate).prod(axis=1) * np.sign(method(name).credit(marks, click)))
    return total


@pytest.mark.parametrize(
    ("theta", "attractiveness", "team_draft", "balanced"),
    [
        pytest.param([1, 0.5, 0.25], [0.8, 0.5, 0.2], 0.219375, 0.19375, id="both find the better ranker"),
        pytest.param([1, 1, 1], [0.5, 0.5, 0.5], 0, -0.25, id="balanced is biased under random clicks"),
        pytest.param([1, 0.9, 0.8], [0.1, 0, 1], 0.057, -0.705, id="team draft prefers the ranker with fewer clicks"),
    ],
)
def test_interleaving_has_its_enumerated_win_sign(theta, attractiveness, team_draft, balanced):
    assert expected_win("team_draft", theta, attractiveness) == approx(team_draft, abs=1e-12)
    assert expected_win("balanced", theta, attractiveness) == approx(balanced, abs=1e-12)


def test_a_shorter_ranking_gives_no_duplicate_and_no_winner_under_random_clicks():
    pages, teams = merged("team_draft", [0, 1, 2], [0, 2, -1])
    assert all(sorted(page) == [0, 1, 2] for page in pages.tolist())
    assert teams.sum() == 0


def balanced_by_pointers(live, candidate, candidate_first):
    page, at = [], [0, 0]
    while min(at) < len(live):
        side = int(at[1] < at[0] or (at[1] == at[0] and candidate_first))
        if (item := (live, candidate)[side][at[side]]) not in page:
            page.append(item)
        at[side] += 1
    return page[: len(live)]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.permutations(range(7)), st.permutations(range(7)), st.integers(1, 7))
def test_interleaved_pages_follow_the_published_rules(live, candidate, size):
    live, candidate = live[:size], candidate[:size]
    assert merged("balanced", live, candidate)[0].tolist() == [balanced_by_pointers(live, candidate, c) for c in (0, 1)]
    for page, teams in zip(*(part.tolist() for part in merged("team_draft", live, candidate)), strict=True):
        assert np.abs(np.cumsum(teams)).max() == 1
        for slot, team in enumerate(teams):
            assert page[slot] == next(item for item in (candidate if team > 0 else live) if item not in page[:slot])


def test_without_returning_users_the_margin_is_that_of_a_t_test():
    values, times = np.array([-1.0, 0, 1]), np.array([30, 50, 45])
    low, high = stats.ttest_1samp(values.repeat(times), 0).confidence_interval()
    verdict = method("team_draft").analyse(Sample(times.astype(float), np.full(3, -1)), [values])
    assert (verdict.difference, verdict.margin) == approx(((low + high) / 2, (high - low) / 2))


def test_an_ab_test_with_returning_users_is_a_t_test_on_their_means():
    rng = np.random.default_rng(1)
    outcome = rng.poisson(rng.gamma(2, size=(60, 1)), (60, 8)).astype(float)
    user, treated = np.arange(60).repeat(8), (np.arange(60) < 30).repeat(8).astype(float)
    verdict = method("ab_test").analyse(Sample(np.ones(480), user), [treated, outcome.ravel()])
    welch = stats.ttest_ind(outcome[:30].mean(axis=1), outcome[30:].mean(axis=1), equal_var=False)
    assert verdict.difference / verdict.margin * stats.t.ppf(0.975, 29) == approx(welch.statistic)


def test_four_wins_and_no_loss_are_too_few_to_decide():
    verdict = method("team_draft").analyse(Sample(np.array([996.0, 4]), np.full(2, -1)), [np.array([0.0, 1])])
    assert (verdict.winner, verdict.margin) == ("undecided", None)
