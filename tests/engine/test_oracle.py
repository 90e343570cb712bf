"""The oracle's page is the best one, wherever users look most."""

from itertools import permutations

import numpy as np
import pytest
from pytest import approx

import simclick
from tests.helpers import simulate

APPEAL = {"A": 0.1, "B": 0.9, "C": 0.5, "D": 0.5, "E": 0.05}
WORLD = {"type": "explicit", "queries": {"q": APPEAL}}


def oracle_pages(**keys):
    """The attractiveness by rank of each distinct page that the oracle served, by segment."""
    result = simulate(300, cycles=2, ranker="oracle", **{"world": WORLD, **keys})
    pages = result.log.pages.take(result.log.pages.version == 2)
    shown = zip(pages.segment, pages.pair, strict=True)
    return {(segment, *result.world.attractiveness[pair[pair >= 0]].tolist()) for segment, pair in shown}


@pytest.mark.parametrize("curve", [[0.5, 1], [0.2, 1, 0.6], [0.1, 0.3, 1, 0.3], [0, 1, 0.5], [1, 0.5, 0.7]])
def test_no_page_draws_more_clicks_than_the_oracles(curve):
    ((_, *page),) = oracle_pages(behaviour={"examination": curve}, page={"size": len(curve)})
    assert np.dot(page, curve) == approx(max(np.dot(each, curve) for each in permutations(APPEAL.values(), len(curve))))


def test_regret_is_never_negative_where_rank_two_is_examined_most():
    keys = {"world": WORLD, "behaviour": {"examination": [0.5, 1]}, "page": {"size": 2}}
    cycles = simulate(10, cycles=2, ranker="oracle", **keys).tables["cycles"]
    assert cycles["regret"].to_list() == approx([(0.25 + 0.9) - (0.05 + 0.9), 0])


def test_each_segment_gets_its_own_best_page():
    segments = {"top": {}, "middle": {"behaviour": {"examination": [0.3, 1, 0.1]}}}
    assert oracle_pages(segments=segments, page={"size": 3}) == {(0, 0.9, 0.5, 0.5), (1, 0.5, 0.9, 0.5)}


def test_under_trust_bias_the_best_item_goes_where_a_relevant_item_is_clicked_most():
    users = {"type": "trust", "examination": [1, 0.9], "click_if_relevant": [0.6, 1], "click_if_irrelevant": [0.1, 0]}
    assert oracle_pages(behaviour=users, page={"size": 2}) == {(0, 0.5, 0.9)}
    # Clicks that any item would draw at rank 1 are no reason to put a worse one there.
    users |= {"click_if_relevant": [1, 1], "click_if_irrelevant": [0.65, 0.2]}
    assert oracle_pages(behaviour=users, page={"size": 2}) == {(0, 0.9, 0.5)}


def test_a_short_list_and_a_fold_limit_the_ranks_that_count():
    rising, two = {"examination": [0.2, 0.5, 1]}, {"type": "explicit", "queries": {"q": {"A": 0.9, "B": 0.1}}}
    assert oracle_pages(world=two, behaviour=rising, page={"size": 3}) == {(0, 0.1, 0.9)}
    assert oracle_pages(behaviour=rising, page={"size": 3, "fold": 2}) == {(0, 0.5, 0.9, 0.5)}


def test_each_returning_user_finds_their_favourite_where_they_look_most():
    keys = {"world": WORLD, "users": {"count": 8, "taste": 3}, "behaviour": {"examination": [0.5, 1]}}
    result = simulate(300, cycles=2, ranker="oracle", page={"size": 2}, **keys)
    pages = result.log.pages.take(result.log.pages.version == 2)
    appeal = result.world.attractiveness_for(np.arange(5), pages.user[:, None])
    assert (pages.pair[:, ::-1] == np.argsort(-appeal, axis=1, kind="stable")[:, :2]).all()
    assert len(set(pages.pair[:, 1])) > 1


@pytest.mark.parametrize("behaviour", ["cascade", {"type": "dbn", "continuation": 1}])
def test_exact_probabilities_take_a_behaviour_as_a_scenario_gives_it(behaviour):
    assert simclick.click_probabilities(behaviour, [0.8, 0.5, 0.2], 1) == approx([0.8, 0.1, 0.02])
    assert simclick.examination_probabilities(behaviour, [0.8, 0.5, 0.2], 1) == approx([1, 0.2, 0.1])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("casade", [0.5]), 'did you mean "cascade"'),
        (({"type": "dbn", "continuation": 3}, [0.5]), "behaviour.continuation"),
        (("dbn", [0.5, 0.5], [0.1, 0.2, 0.3]), "numbers by rank"),
        (("pbm", []), "shape"),
        (("pbm", [2]), "between 0 and 1"),
    ],
)
def test_exact_probabilities_refuse_bad_input(arguments, cause):
    with pytest.raises(simclick.InputError, match=cause):
        simclick.click_probabilities(*arguments)


def test_users_who_differ_only_in_readiness_each_get_their_own_best_page():
    # With odds times f, A satisfies 0.2 f / (0.8 + 0.2 f) and B 0.2 f / (0.2 + 0.8 f), so A is better if f > 1.
    items = {"A": {"attractiveness": 0.2, "satisfaction": 1}, "B": {"attractiveness": 0.8, "satisfaction": 0.25}}
    keys = {"world": {"type": "explicit", "queries": {"q": items}}, "users": {"count": 50, "taste": 0, "spread": 1}}
    result = simulate(300, cycles=2, ranker="oracle", behaviour="dbn", page={"size": 1}, **keys)
    pages = result.log.pages.take(result.log.pages.version == 2)
    shown_a = result.catalog.item[pages.pair[:, 0]] == 0
    assert 0 < shown_a.mean() < 1
    assert (shown_a == (result.world.tastes.odds[pages.user, 0] > 1)).all()
    assert result.tables["cycles"]["ndcg"][1] == approx(1)
