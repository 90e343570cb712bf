import numpy as np
import pytest
from pytest import approx

from simclick import InputError, check
from simclick.rankers.factorization import MatrixFactorization
from simclick.ranking import Context, rank
from tests.helpers import ABC, BEHAVIOURS, THETA, by_item, simulate


@pytest.mark.parametrize("using, seen", [(None, THETA), (BEHAVIOURS["pbm"], 1)])
def test_scores_tend_to_the_log_of_the_weighted_click_rate(using, seen):
    run = simulate(100_000, world=ABC, behaviour=BEHAVIOURS["pbm"], page={"size": 3})
    catalog = run.run.world.catalog
    scorer = MatrixFactorization(using=using, epochs=150).train(run.log, catalog)
    scores = by_item(catalog, scorer.score(np.arange(3), Context(catalog.query, np.full(3, -1), 0)))
    assert not scorer.personal
    # The rarest item has 5,000 clicks, so the log of its rate has a standard error of 0.014.
    assert np.diff(scores) == approx(np.diff(np.log(np.array([0.8, 0.5, 0.2]) * seen)), abs=0.06)


def test_each_user_is_shown_the_topic_that_they_prefer():
    world = {"queries": 1, "items": 40, "candidates": 40, "quality": 0, "fit": 0}
    users = {"count": 60, "topics": 2, "taste": 1.5}
    run = simulate(12_000, policy={"type": "epsilon_greedy", "share": 1}, world=world, users=users)
    world = run.world
    scorer = MatrixFactorization().train(run.log, world.catalog)
    top = rank(scorer, world.catalog, np.zeros(60, int), np.arange(60)).top(1)[:, 0]
    odds = world.tastes.odds
    decided = np.abs(np.log(odds[:, 0] / odds[:, 1])) > 1
    assert set(odds.argmax(axis=1)[decided]) == {0, 1}
    assert (world.tastes.topic[world.catalog.item[top]] == odds.argmax(axis=1))[decided].mean() > 0.9


def test_a_clip_without_a_curve_is_refused():
    with pytest.raises(InputError, match='only with "using"'):
        check({"arms": {"arm": {"ranker": {"type": "matrix_factorization", "clip": 0.1}}}})
