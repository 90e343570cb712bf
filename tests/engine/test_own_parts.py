"""A user's own policy, behaviour, world or event is treated as a built-in one is."""

from dataclasses import replace
from datetime import timedelta
from typing import ClassVar

import numpy as np
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

import simclick
from simclick.policies.uniform import Shuffle, Swap
from simclick.testing import check_event, check_policy, check_world
from tests.helpers import ABC, THETA, simulate


def test_a_renamed_swap_gives_the_same_curve():
    class Mine(Swap):
        type: str = "mine"

    own, built_in = (simulate(policy=each(share=1), world=ABC, estimators=["swap"]) for each in (Mine, Swap))
    assert own.tables["estimates"]["estimate"].is_not_null().all()
    assert_frame_equal(own.tables["estimates"], built_in.tables["estimates"])


def test_a_policy_that_draws_otherwise_does_not_pass_for_its_parent():
    class Changed(Swap):
        type: str = "changed"

        def draw(self, lists, layout, draws):
            return Shuffle().draw(lists, layout, draws)

        def placement(self, lists, layout):
            return Shuffle().placement(lists, layout)

    class Boastful(Changed):
        intervention: ClassVar[str] = "swap"

    assert simulate(10, policy=Changed(), world=ABC).log.interventions == ("none", "changed")
    with pytest.raises(AssertionError, match='logs its pages as "swap"'):
        check_policy(Boastful)


def test_a_pbm_of_ones_own_has_the_truth_that_trust_models_are_scored_against():
    class Mine(simclick.Behaviour):
        def law(self, page):
            return simclick.ClickLaw(page.attractiveness, look=np.array(THETA))

        def parameters(self, slots):
            return {"examination": np.array(THETA)}

    keys = {"world": ABC, "page": {"size": 3}, "policy": {"type": "shuffle", "share": 1}, "estimators": ["trust_em"]}
    truth = simulate(behaviour=Mine(), **keys).tables["estimates"]
    assert truth.filter(estimand="relative_slope")["truth"].to_list() == approx(THETA)
    assert truth.filter(estimand="relative_offset")["truth"].to_list() == [0, 0, 0]


@pytest.mark.parametrize("world", [ABC, {"queries": 4}, {"queries": 4, "grades": [0.5, 0.5], "recall": 0.5}])
def test_a_built_in_world_keeps_the_contract(world):
    check_world({"type": "synthetic", **world})


@pytest.mark.parametrize(
    "event",
    [
        {"type": "redesign", "behaviour": "dbn", "fold": 3},
        {"type": "policy", "policy": "swap"},
        {"type": "new_items"},
        {"type": "drift", "every": "1h"},
    ],
)
def test_a_built_in_event_keeps_the_contract(event):
    check_event({"at": "1d", **event})


def two_items(random_key, appeal=(0.2, 0.7)):
    return simclick.Draft.from_names(["q", "q"], ["A", "B"], appeal, random_key)


BROKEN_WORLDS = {
    "another result": {"draft": lambda self, key: two_items(key, np.random.default_rng().random(2))},
    "probabilities": {"draft": lambda self, key: two_items(key, (0.2, 7))},
}


@pytest.mark.parametrize("breach", BROKEN_WORLDS)
def test_a_broken_world_is_told_its_breach(breach):
    with pytest.raises(AssertionError, match=breach):
        check_world(type("Mine", (simclick.WorldSource,), {"__module__": __name__, **BROKEN_WORLDS[breach]}))


BROKEN_EVENTS = {
    "not Conditions": lambda now: now.world,
    "another result": lambda now: now.with_world(
        satisfaction=now.world.satisfaction * np.random.default_rng().random()
    ),
    "probabilities": lambda now: now.with_world(attractiveness=now.world.attractiveness + 1),
    "read-only": lambda now: now.world.attractiveness.fill(0),
    "cannot change the queries' traffic": lambda now: now.with_world(traffic=now.world.traffic * 2),
    "cannot change the segments": lambda now: replace(now, surfaces=()),
    "use with_world": lambda now: replace(now, world=replace(now.world, exists=~now.world.exists)),
}


@pytest.mark.parametrize("breach", BROKEN_EVENTS)
def test_a_broken_event_is_told_its_breach(breach):
    class Mine(simclick.Event):
        def apply(self, conditions, now, random_key):
            return BROKEN_EVENTS[breach](conditions)

    with pytest.raises(AssertionError, match=breach):
        check_event(Mine(at="1h"))


def test_an_event_can_bring_a_policy_that_the_scenario_never_names():
    class Explore(simclick.Event):
        def apply(self, conditions, now, random_key):
            return replace(conditions, policy=Shuffle(share=1))

    traffic = {"sessions_per_day": 100, "arrivals": "regular"}
    log = simulate(world=ABC, traffic=traffic, timeline=[Explore(at=timedelta(hours=18))]).log
    assert log.pages.weight[log.in_slice(log.pages, "shuffle")].sum() == 25
