"""Exact bias at infinite data, against enumeration in rational arithmetic and against long simulations."""

from itertools import permutations
from typing import ClassVar

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import simclick
from simclick import ClickLaw, Estimate, Estimator
from simclick.exact_bias import limits as module
from simclick.exact_bias.limits import SESSIONS, expected_log, limits
from simclick.log import Counts
from simclick.policies.base import Policy
from simclick.policies.uniform import Shuffle, Swap
from simclick.world.behaviours.base import Behaviour
from tests.helpers import ABC, ABC_WITH_SATISFACTION, BEHAVIOURS, THETA, simulate

PAGE = {"world": ABC_WITH_SATISFACTION, "page": {"size": 3}}
SMALL = {"type": "synthetic", "queries": 3, "items": 20, "candidates": 7}
IPS = {"type": "ips", "using": BEHAVIOURS["pbm"]}

# IPS with theta, then ranks 2 and 3 by shuffles and by the demoted item of swaps.
GOLDEN = {
    "pbm": ([0.8, 0.5, 0.2], [0.5, 0.25], [0.5, 0.25]),
    "cascade": ([0.8, 0.2, 0.08], [0.56, 0.28], [0.5, 0.4]),
    "dcm": ([0.8, 0.68, 0.3808], [0.824, 0.5984], [0.8, 0.644]),
    "sdbn": ([0.8, 0.52, 0.3536], [0.76, 0.5728], [0.85, 0.697]),
    "dbn": ([0.8, 0.468, 0.286416], [0.684, 0.463968], [0.765, 0.56457]),
    "ccm": ([0.8, 0.32, 0.1472], [0.587, 0.3304], [0.575, 0.4255]),
    "ubm": ([0.8, 0.84, 0.4432], [0.732, 0.4856], [0.75, 0.476]),
    "trust": ([0.88, 0.55, 0.24], [11 / 28, 9 / 56], [19 / 44, 0.1875]),
}


def table(estimator, sessions=50, **keys):
    return limits(simulate(sessions, estimators=[estimator], **keys)).sort("item", "rank")


def limit(estimator, **keys):
    return table(estimator, **PAGE | keys)["limit"].to_list()


@pytest.mark.parametrize("name", GOLDEN)
def test_limits_are_the_enumerated_values_on_the_three_item_page(name):
    ips, shuffle, swap = GOLDEN[name]
    behaviour = BEHAVIOURS[name]
    assert limit(IPS, behaviour=behaviour) == approx(ips, abs=1e-9)
    assert limit("shuffle", behaviour=behaviour, policy="shuffle") == approx([1, *shuffle], abs=1e-9)
    assert limit("swap", behaviour=behaviour, policy="swap") == approx([1, *swap], abs=1e-9)


def test_a_fold_and_a_mixture_of_users_have_their_enumerated_limits():
    assert limit(IPS, behaviour=BEHAVIOURS["pbm"], page={"size": 3, "fold": 2}) == approx([0.8, 0.5, 0])
    segments = {name: {"behaviour": BEHAVIOURS[name]} for name in ("pbm", "cascade")}
    assert limit(IPS, segments=segments) == approx([0.8, 0.35, 0.14])
    assert limit("shuffle", segments=segments, policy="shuffle") == approx([1, 0.53, 0.265])


def test_clipping_shrinks_only_the_items_below_the_floor():
    assert limit(IPS | {"clip": 0.5}, behaviour=BEHAVIOURS["pbm"]) == approx([0.8, 0.5, 0.1])


def test_the_truth_at_infinite_data_is_the_expected_examination_of_the_logged_pages():
    rows = table("rank_ctr", **PAGE, behaviour="cascade")
    assert rows["truth"].to_list() == approx([1, 0.2, 0.1])


def test_a_window_reads_only_what_followed_a_redesign():
    keys = {"cycles": 2, "behaviour": BEHAVIOURS["pbm"]}
    keys["timeline"] = [{"type": "redesign", "at": "36h", "behaviour": {"type": "pbm", "examination": 1}}]
    assert limit({"type": "naive", "window": "12h"}, **keys) == approx([0.8, 0.5, 0.2])
    assert limit({"type": "naive", "until": "12h"}, **keys) == approx([0.8, 0.25, 0.05])
    assert limit("naive", **keys)[2] == approx(0.75 * 0.05 + 0.25 * 0.2)


class Unlisted(Policy):
    """Shuffles, and tells only its placement probabilities."""

    def draw(self, lists, layout, draws):
        return Shuffle().draw(lists, layout, draws)

    def placement(self, lists, layout):
        return Shuffle().placement(lists, layout)


class Tiring(Behaviour):
    """Items act through two numbers at once, in a mix that changes with rank."""

    def law(self, page):
        return ClickLaw(page.attractiveness, after_click=page.satisfaction ** np.arange(page.slots), after_skip=0.9)


def explicit(attractiveness, satisfaction):
    items = zip("ABCDEFGHIJKLMNOPQRST", attractiveness, satisfaction, strict=False)
    return {"type": "explicit", "queries": {"q": {i: {"attractiveness": a, "satisfaction": s} for i, a, s in items}}}


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    truth=st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1)), min_size=6, max_size=6),
    behaviour=st.sampled_from(["pbm", "trust", "cascade", "dcm", "dbn", "ccm", "ubm", Tiring()]),
    layout=st.sampled_from([("epsilon_greedy", 4, 6), ("shuffle", 6, 5), ("shuffle", 5, 5), ("shuffle", 8, 6)]),
)
def test_the_recursion_for_shuffles_equals_the_sum_over_every_order(truth, behaviour, layout):
    (policy, size, among), (attractiveness, satisfaction) = layout, np.transpose(truth)
    policy = {"type": policy, "share": 1} | ({"depth": among} if policy == "shuffle" else {})
    world = explicit(attractiveness.tolist(), satisfaction.tolist())
    run = simulate(5, world=world, behaviour=behaviour, policy=policy, page={"size": size})
    orders = np.array([[*order, *range(among, 6)][:size] for order in permutations(range(among))])
    clicks = simclick.click_probabilities(run.run.setup.behaviour, attractiveness[orders], satisfaction[orders])
    wanted, found = np.zeros((2, 6, size))
    np.add.at(wanted, (orders, np.arange(orders.shape[1])), clicks / len(orders))
    counts = expected_log(run).log.counts
    np.add.at(found, (counts.original_rank - 1, counts.slot), counts.clicks / SESSIONS)
    assert found == approx(wanted, abs=1e-12)


SITES = {
    "swaps and further pages": {
        "behaviour": "dbn",
        "policy": {"type": "swap", "share": 0.5},
        "page": {"size": 3, "next_page": 0.6, "log_seen": True},
    },
    "shuffles of the top under ubm": {
        "behaviour": "ubm",
        "policy": {"type": "shuffle", "share": 0.9, "depth": 5},
        "page": {"size": 8, "fold": 6, "log_seen": True},
    },
    "random pages, each with a further one": {
        "behaviour": "dcm",
        "policy": {"type": "epsilon_greedy", "share": 0.5},
        "page": {"size": 2, "next_page": 0.5, "max_pages": 2},
    },
    "outliers": {"behaviour": "outlier", "policy": {"type": "shuffle", "share": 0.5}, "page": {"size": 5}},
    "a split, segments and a rhythm": {
        "arm": {"split": [{"ranker": "incumbent", "share": 3}, {"ranker": "perturbed"}]},
        "segments": {"phone": {"share": 2, "page": {"size": 3}}, "desk": {"behaviour": "cascade"}},
        "traffic": {"sessions_per_day": 30_000, "rhythm": 0.9},
        "timeline": [{"type": "drift", "at": "9h", "amount": 0.8}],
    },
    "a learner, and segments by query": {
        "ranker": "table",
        "policy": {"type": "epsilon_greedy", "share": 0.3},
        "loop": {"cycles": 2, "deploy_delay": "6h"},
        "segments": {"a": {"behaviour": "ccm"}, "b": {"behaviour": "trust"}},
        "segment_by": "query",
        "page": {"size": 3},
    },
}


@pytest.mark.parametrize("site", SITES)
def test_every_cell_of_a_simulated_log_is_within_sampling_error_of_its_expected_count(site):
    run = simulate(30_000, world=SMALL, **SITES[site])
    real, expected = run.log.by_version(), expected_log(run).log.by_version()
    scale = 30_000 * run.run.setup.loop.cycles / SESSIONS

    def aligned(counts, other):
        blank = {name: getattr(other, name) * 0 for name in Counts.amounts if getattr(other, name) is not None}
        return Counts.join([counts, Counts(**other._columns() | blank)]).merged()

    real, expected = aligned(real, expected), aligned(expected, real)
    assert (expected.impressions > 0).all()
    for name in Counts.amounts:
        if (observed := getattr(real, name)) is not None:
            mean = getattr(expected, name) * scale
            assert np.abs(2 * (np.sqrt(observed + 3 / 8) - np.sqrt(mean + 3 / 8))).max() < 4.5  # Poisson, made normal.


class OnAlteredPages(Estimator):
    estimands: ClassVar = ("examination",)

    def estimate(self, log, catalog):
        cells = log.counts
        return Estimate("examination", "rank", log.by_rank(cells.clicks * cells.altered) / cells.impressions.sum())


class WholePages(OnAlteredPages):
    needs: ClassVar = "pages"


class WholeNumbers(OnAlteredPages):
    def estimate(self, log, catalog):
        np.repeat(log.counts.rank, log.counts.impressions.astype(int))
        return super().estimate(log, catalog)


class Sampled(Unlisted):
    exact_placement: ClassVar = False


class Inheriting(Swap):
    """Inherits a list of outcomes that no longer describes it."""

    draw, placement = Unlisted.draw, Unlisted.placement


def test_placement_probabilities_are_enough_where_ranks_are_independent():
    keys = {"behaviour": BEHAVIOURS["trust"], "world": ABC}
    known = limit("naive", policy=Shuffle(share=0.5), **keys)
    assert limit("naive", policy=Unlisted(share=0.5), **keys) == approx(known)
    assert limit("naive", policy=Inheriting(share=0.5), **keys) == approx(known)


@pytest.mark.parametrize(
    ("estimator", "keys", "reason"),
    [
        ("swap", {}, "no swaps"),
        ("naive", {"users": {"count": 5}}, "returning user"),
        ("naive", {"policy": Unlisted(), "behaviour": "cascade"}, "cannot list its pages"),
        ("naive", {"policy": Sampled()}, "approximate"),
        (
            "naive",
            {"policy": "shuffle", "behaviour": Tiring(), "world": explicit(*np.eye(2, 20) / 2 + 0.3)},
            "recursion",
        ),
        (OnAlteredPages(), {"policy": Unlisted()}, "which pages were altered"),
        (WholePages(), {}, "whole pages"),
        (WholeNumbers(), {}, "fails on expected counts"),
    ],
)
def test_where_a_limit_cannot_be_exact_there_is_a_reason_instead(estimator, keys, reason):
    (row,) = table(estimator, **{"world": SMALL} | keys).to_dicts()
    assert row["limit"] is None
    assert reason in row["note"]


def test_work_past_the_budget_is_declined(monkeypatch):
    monkeypatch.setattr(module, "MOST_SLOTS", 100)
    assert "too long" in table("naive", world=SMALL, policy="swap")["note"].item()


def test_a_frozen_ranker_has_one_limit_and_a_learner_has_one_in_each_of_the_first_replicates():
    scenario = {"world": ABC, "behaviour": {"examination": THETA}, "page": {"size": 3}, "estimators": "naive"}
    scenario |= {"arms": {"frozen": "incumbent", "learner": "table"}, "replicates": 4, "loop": {"cycles": 2}}
    results = simclick.run(scenario | {"traffic": {"sessions_per_day": 500}, "references": False, "vary_world": False})
    replicates = results.tables["limits"].group_by("arm").agg(pl.col("replicate").max())
    assert dict(replicates.rows()) == {"frozen": 1, "learner": 3}
    frozen, learner = results.compare().data.to_dicts()
    assert frozen["exact_bias"] == approx(np.sqrt((0.25**2 + 0.15**2) / 3))
    assert frozen["exact_note"] is None
    assert "learned" in learner["exact_note"]
