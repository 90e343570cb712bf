from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter
from pytest import approx
from scipy import stats

from simclick import InputError, click_probabilities, examination_probabilities
from simclick.world.behaviours.base import AnyBehaviour
from tests.helpers import ABC, ABC_WITH_SATISFACTION, BEHAVIOURS, THETA, simulate

A, S = [0.8, 0.5, 0.2], [0.6, 0.3, 0.9]
behaviour = TypeAdapter(AnyBehaviour).validate_python

# Examination, clicks, P(no click) and P(clicks at 1 and 3 only), from enumeration in rational arithmetic.
KNOWN = {
    "pbm": ([1, 0.5, 0.25], [0.8, 0.25, 0.05], 0.1425, 0.03),
    "cascade": ([1, 0.2, 0.1], [0.8, 0.1, 0.02], 0.08, 0),
    "dcm": ([1, 0.68, 0.476], [0.8, 0.34, 0.0952], 0.08, 0.048),
    "sdbn": ([1, 0.52, 0.442], [0.8, 0.26, 0.0884], 0.08, 0.032),
    "dbn": ([1, 0.468, 0.35802], [0.8, 0.234, 0.071604], 0.0938, 0.02592),
    "ccm": ([1, 0.32, 0.184], [0.8, 0.16, 0.0368], 0.1072, 0.0128),
    "ubm": ([1, 0.84, 0.554], [0.8, 0.42, 0.1108], 0.1316, 0.0352),
    "trust": ([1, 0.5, 0.25], [0.88, 0.275, 0.06], 0.08178, 0.03828),
}


def pattern_probability(name, pattern, a=A, s=S):
    """The chance of a click pattern, by the models' conditional definitions and none of simclick's code."""
    after_click = {
        "cascade": [0, 0, 0],
        "dcm": [0.6, 0.4, 0.2],
        "sdbn": [1 - x for x in s],
        "dbn": [0.9 * (1 - x) for x in s],
        "ccm": [0.6 * (1 - x) + 0.1 * x for x in a],
    }
    total, reading, last = 1.0, 1.0, 0
    for k, clicked in enumerate(pattern):
        if name == "pbm":
            chance = THETA[k] * a[k]
        elif name == "trust":
            chance = [0.6, 0.35, 0.175][k] * a[k] + [0.4, 0.1, 0.025][k]
        elif name == "ubm":
            chance = BEHAVIOURS["ubm"]["table"][k][last] * a[k]
            last = k + 1 if clicked else last
        else:
            chance = reading * a[k]
            after_skip = {"dbn": 0.9, "ccm": 0.8}.get(name, 1)
            reading = after_click[name][k] if clicked else after_skip * reading * (1 - a[k]) / (1 - chance)
        total *= chance if clicked else 1 - chance
    return total


def click_patterns(simulation):
    pages = simulation.log.pages
    return np.bincount(pages.click @ [4, 2, 1], pages.weight, minlength=8)


def assert_rates(observed, trials, expected):
    expected = np.asarray(expected)
    assert (np.abs(observed / trials - expected) <= 4 * np.sqrt(expected * (1 - expected) / trials)).all()


def test_a_relevant_top_item_hides_the_rest_under_cascade():
    page = [0.8, 0.6, 0.7, 0.4]
    assert examination_probabilities(behaviour("cascade"), page) == approx([1, 0.2, 0.08, 0.024])
    assert click_probabilities(behaviour("cascade"), page) == approx([0.8, 0.12, 0.056, 0.0096])


def test_dbn_users_go_on_unless_satisfied_or_tired():
    assert click_probabilities(behaviour("dbn"), [0.5, 0.5], satisfaction=0.5) == approx([0.5, 0.3375])


@pytest.mark.parametrize("name", KNOWN)
def test_exact_probabilities_have_their_known_values(name):
    examination, clicks, none, first_and_last = KNOWN[name]
    assert examination_probabilities(behaviour(BEHAVIOURS[name]), A, S) == approx(examination)
    assert click_probabilities(behaviour(BEHAVIOURS[name]), A, S) == approx(clicks)
    assert [pattern_probability(name, p) for p in [(0, 0, 0), (1, 0, 1)]] == approx([none, first_and_last])


@pytest.mark.parametrize("name", KNOWN)
@given(a=st.lists(st.floats(0, 0.99), min_size=3, max_size=3), s=st.lists(st.floats(0, 1), min_size=3, max_size=3))
def test_marginal_clicks_are_the_sum_over_click_patterns(name, a, s):
    summed = sum(np.array(p) * pattern_probability(name, p, a, s) for p in product([0, 1], repeat=3))
    assert click_probabilities(behaviour(BEHAVIOURS[name]), a, s) == approx(summed)


@pytest.mark.parametrize("name", KNOWN)
def test_sampled_clicks_match_the_exact_rates_by_rank_and_jointly(name):
    page = {"size": 3, "log_seen": True}
    simulation = simulate(300_000, world=ABC_WITH_SATISFACTION, behaviour=BEHAVIOURS[name], page=page)
    log, observed = simulation.log, click_patterns(simulation)
    assert_rates(log.by_rank(log.counts.seen), observed.sum(), KNOWN[name][0])
    assert_rates(log.by_rank(log.counts.clicks), observed.sum(), KNOWN[name][1])
    expected = np.array([pattern_probability(name, p) for p in product([0, 1], repeat=3)]) * observed.sum()
    assert not observed[expected == 0].any()
    assert stats.chisquare(observed[expected > 0], expected[expected > 0]).pvalue > 0.001


def test_nothing_is_seen_below_a_hard_fold():
    simulation = simulate(100_000, world=ABC, behaviour=BEHAVIOURS["pbm"], page={"size": 3, "fold": 2})
    log, patterns = simulation.log, click_patterns(simulation)
    assert_rates(log.by_rank(log.counts.clicks), patterns.sum(), [0.8, 0.25, 0])
    assert_rates(patterns[0], patterns.sum(), 0.15)


def test_an_outlier_takes_the_curve_for_its_rank():
    outlier = behaviour({"type": "outlier", "examination": THETA, "table": [1, 1, [0.5, 0.25, 0.625]]})
    assert click_probabilities(outlier, A, conspicuous=[0, 0, 1]) == approx([0.4, 0.125, 0.125])
    assert click_probabilities(outlier, A) == approx([0.8, 0.25, 0.05])
    by_pull = behaviour({"type": "outlier", "examination": THETA, "pull": 0.5})
    assert examination_probabilities(by_pull, A, conspicuous=[0, 0, 1]) == approx([0.5, 0.25, 0.625])


def test_a_snippet_draws_clicks_that_relevance_has_not_earned():
    pulled = behaviour({"type": "cascade", "snippet_pull": 0.4})
    assert click_probabilities(pulled, A, conspicuous=[0, 1, 0]) == approx([0.8, 0.2 * 0.7, 0.2 * 0.3 * 0.2])


def test_segments_mix_their_behaviours_session_by_session():
    segments = {"scanners": {"behaviour": BEHAVIOURS["pbm"]}, "readers": {"behaviour": "cascade"}}
    simulation = simulate(300_000, world=ABC, page={"size": 3}, segments=segments)
    patterns = click_patterns(simulation)
    assert_rates(patterns[[0, 5]], patterns.sum(), [0.11125, 0.015])
    assert simulation.estimands(None).absolute("examination", None) == approx([1, 0.35, 0.175], abs=0.002)


def test_an_impossible_attractiveness_is_refused():
    with pytest.raises(InputError, match="between 0 and 1"):
        click_probabilities(behaviour("pbm"), [1.2, 0.5])
