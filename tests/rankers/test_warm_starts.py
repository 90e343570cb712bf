import numpy as np
import pytest

import simclick
from simclick.rankers.features import LabelSource
from tests.helpers import ABC

SITE = {"world": ABC, "traffic": {"sessions_per_day": 50}, "loop": {"cycles": 4}, "replicates": 2, "estimators": []}


class Counted(simclick.Scorer):
    """The incumbent's order, with the number of trainings behind it as its note."""

    def __init__(self, scores):
        self.scores, self.note = scores, "1"

    def score(self, pairs, context):
        return self.scores[pairs]


class Hoarder(simclick.Ranker):
    """Tries to count its trainings on itself."""

    labels: LabelSource = None
    _fits: list = []

    def fit(self, log, catalog):
        self._fits.append(1)
        scorer = Counted(catalog.incumbent.copy())
        scorer.note = str(len(self._fits))
        return scorer


class Warm(Hoarder):
    """Turns the previous ranking over, in place."""

    def refit(self, previous, log, catalog):
        previous.scores *= -1
        previous.note = str(int(previous.note) + 1)
        return previous


def trainings(ranker, jobs=1, **keys):
    cycles = simclick.run(SITE | {"arms": {"a": ranker, "b": ranker}, "references": False} | keys, jobs=jobs).cycles
    return {tuple(notes) for notes in cycles.group_by("arm", "replicate").agg("note")["note"].to_list()}


@pytest.mark.parametrize("labels", ["naive", "oracle"])
def test_state_on_a_ranker_never_outlasts_a_fit(labels):
    assert trainings(Hoarder(labels=labels)) == {(None, "1", "1", "1")}


@pytest.mark.parametrize(
    ("labels", "engine", "jobs"), [("naive", "batch", 1), ("oracle", "per_user", 1), ("naive", "batch", 2)]
)
def test_a_warm_start_goes_on_within_a_run_and_no_further(labels, engine, jobs):
    assert trainings(Warm(labels=labels), jobs, engine=engine) == {(None, "1", "2", "3")}


def test_each_candidate_has_a_warm_start_of_its_own():
    ranker = Warm(labels="naive")
    block = {"methods": "ab_test", "candidates": {"x": ranker, "y": ranker}}
    results = simclick.run(SITE | {"arms": {"a": ranker}, "evaluate": block, "references": False, "replicates": 1})
    assert results.cycles["note"].to_list() == [None, "1", "2", "3"]
    # Against a live ranker that is one turn behind: the same order, then the reverse of a good one, then of a bad one.
    for name in "xy":
        assert np.sign(results.tables["verdicts"].filter(candidate=name)["true_difference"]).to_list() == [0, -1, 1]


def test_a_warm_start_cannot_change_the_ranker_that_is_serving():
    cycles = simclick.run(
        SITE | {"arms": {"a": Warm(labels="naive")}, "loop": {"cycles": 4, "deploy_delay": "1d"}}
    ).cycles
    assert [ndcg == 1 for ndcg in cycles.filter(arm="a", replicate=1)["ndcg"]] == [True, True, True, False]


@pytest.mark.parametrize("ranker", ["perturbed", {"type": "popularity", "weight": 1}])
def test_a_ranker_built_on_the_incumbent_serves_when_every_item_is_new(ranker):
    launch = {"type": "new_items", "at": "1h", "share": 1}
    cycles = simclick.run(SITE | {"arms": {"a": {"ranker": ranker}}, "timeline": [launch], "replicates": 1}).cycles
    assert cycles.filter(arm="a")["clicks"].min() > 0
