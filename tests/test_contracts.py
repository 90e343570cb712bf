"""Every built-in passes the contract tests, and each kind of broken plug-in fails them."""

from importlib.util import find_spec
from typing import ClassVar

import numpy as np
import pytest

from simclick import Behaviour, ClickLaw, Estimate, Estimator, Ranker, Scorer, UnsupportedError
from simclick.core.arrays import ratio
from simclick.formats.twin_file import TwinData
from simclick.plugins import registered
from simclick.policies.base import unmoved
from simclick.policies.uniform import EpsilonGreedy, Shuffle
from simclick.testing import check_behaviour, check_estimator, check_policy, check_ranker
from simclick.testing.policies import LENGTHS


def built_in(kind):
    return [name for name, plugin in registered(kind).items() if plugin.__module__.startswith("simclick.")]


@pytest.mark.parametrize("name", built_in("estimator"))
def test_a_built_in_estimator_keeps_the_contract(name):
    check_estimator(name)


@pytest.mark.parametrize("name", built_in("ranker"))
def test_a_built_in_ranker_keeps_the_contract(name, tmp_path):
    if name == "lightgbm" and not find_spec("lightgbm"):
        pytest.skip("LightGBM is not installed")
    (run := tmp_path / "run.txt").write_text("".join(f"q01 Q0 item{n:02} {n} {-n} tag\n" for n in range(1, 41)))
    check_ranker({"type": name, **{"run_file": {"path": str(run)}}.get(name, {})})


@pytest.mark.parametrize("name", built_in("policy"))
def test_a_built_in_policy_keeps_the_contract(name, tmp_path):
    rankings = np.array([[0, 1, 2], [5, 0, -1], [0, -1, -1], [2, 0, 1], [1, 0, -1], [0, 1, 3], [3, 2, 1]])
    items, fits = [str(pair) for pair in range(LENGTHS.sum())], {"pbm": {"attractiveness": np.zeros(LENGTHS.sum())}}
    twin = TwinData(list("abcde"), LENGTHS, items, np.array([0, 0, 1, 2, 3, 4, 4]), rankings, np.arange(1.0, 8), fits)
    twin.write(path := tmp_path / "twin.parquet")
    check_policy({"type": name, **{"replay": {"path": str(path)}}.get(name, {})})


@pytest.mark.parametrize("name", built_in("behaviour"))
def test_a_built_in_behaviour_keeps_the_contract(name):
    check_behaviour(name)


def plugin(base, flags=None, **methods):
    flags = flags or {}
    members = {"__module__": __name__, "__annotations__": dict.fromkeys(flags, ClassVar), **flags, **methods}
    return type("Broken", (base,), members)


def rates(log, catalog, empty=np.nan):
    totals = (log.by_pair(amount, catalog.pairs) for amount in (log.counts.clicks, log.counts.impressions))
    return ratio(*totals, empty=empty)


def by_pair(values, *interval):
    return Estimate("attractiveness", "pair", values, *interval)


def refuse(*_):
    raise UnsupportedError("never")


BROKEN_ESTIMATORS = {
    "never shown": lambda log, catalog: by_pair(rates(log, catalog, empty=0)),
    "log.rng": lambda log, catalog: by_pair(np.random.default_rng().random(catalog.pairs)),
    "whole pages": lambda log, catalog: by_pair(rates(log, catalog) * log.pages.weight.min()),
    "does not list": lambda log, catalog: Estimate("relevance", "pair", rates(log, catalog)),
    "twice": lambda log, catalog: [by_pair(rates(log, catalog))] * 2,
    "its own estimate": lambda log, catalog: by_pair(*(rates(log, catalog) + shift for shift in (0, 0.1, 0.2))),
    "no clicks.*ZeroDivisionError": lambda log, catalog: by_pair(
        rates(log, catalog) * (1 / int(log.counts.clicks.sum()))
    ),
    "shape": lambda log, catalog: by_pair(log.counts.clicks),
    "never gave": refuse,
    "fractions": lambda log, catalog: by_pair(rates(log, catalog) + np.int32(int(log.counts.clicks.sum()))),
}


@pytest.mark.parametrize("breach", BROKEN_ESTIMATORS)
def test_a_broken_estimator_is_told_its_breach(breach):
    with pytest.raises(AssertionError, match=breach):
        check_estimator(plugin(Estimator, estimate=staticmethod(BROKEN_ESTIMATORS[breach])))


def test_a_claim_to_be_unbiased_is_checked_exactly():
    check_estimator("swap", unbiased_under="pbm")
    with pytest.raises(AssertionError, match="it is biased"):
        check_estimator("swap", unbiased_under="cascade")


class Relative(Scorer):
    def score(self, pairs, context):
        return pairs / len(pairs)


class SecretlyPersonal(Scorer):
    personal = False

    def score(self, pairs, context):
        return pairs * context.user


BROKEN_RANKERS = {
    "NaN": ({}, rates),
    "log.rng": ({}, lambda log, catalog: np.random.default_rng().random(catalog.pairs)),
    "reads_clicks": ({"reads_clicks": False}, lambda log, catalog: rates(log, catalog, empty=0)),
    "other pairs": ({}, lambda log, catalog: Relative()),
    "personal": ({}, lambda log, catalog: SecretlyPersonal()),
    "never gave": ({}, refuse),
}


@pytest.mark.parametrize("breach", BROKEN_RANKERS)
def test_a_broken_ranker_is_told_its_breach(breach):
    flags, fit = BROKEN_RANKERS[breach]
    with pytest.raises(AssertionError, match=breach):
        check_ranker(plugin(Ranker, flags, fit=staticmethod(fit)))


def rotate(self, lists, layout, draws):
    """Has the placement probabilities of a shuffle, but few of its pages."""
    reach, slot = self.choices(lists.length, layout)[:, None], np.arange(layout.depth)
    return np.where(slot < reach, (slot + draws.below(reach[:, 0], "turn")[:, None]) % reach, slot)


def shuffle_with(pick):
    return plugin(Shuffle, draw=lambda self, lists, layout, draws: rotate(self, lists, layout, draws.take(pick(lists))))


BROKEN_POLICIES = {
    "`placement` is not": plugin(Shuffle, placement=lambda self, lists, layout: unmoved(lists, layout)),
    "`shuffled` is not": plugin(Shuffle, draw=rotate),
    "two slots": plugin(Shuffle, draw=lambda self, lists, layout, draws: np.zeros((len(lists), layout.depth), int)),
    "all randomness": shuffle_with(lambda lists: np.random.default_rng().permutation(len(lists))),
    "other sessions": shuffle_with(lambda lists: np.arange(len(lists))[::-1]),
    "further pages": plugin(EpsilonGreedy, {"first_page_only": True}),
}


@pytest.mark.parametrize("breach", BROKEN_POLICIES)
def test_a_broken_policy_is_told_its_breach(breach):
    with pytest.raises(AssertionError, match=breach):
        check_policy(BROKEN_POLICIES[breach])


BROKEN_BEHAVIOURS = {
    "not a probability": {"law": lambda self, page: ClickLaw(2 * page.attractiveness)},
    "no draws": {"law": lambda self, page: ClickLaw(page.attractiveness * np.random.default_rng().random())},
    "other pages": {"law": lambda self, page: ClickLaw(page.attractiveness, look=page.attractiveness.mean())},
    "not what its law does": {
        "law": lambda self, page: ClickLaw(page.attractiveness, after_skip=0.9),
        "parameters": lambda self, slots: {"continuation": np.full(slots, 0.1)},
    },
}


@pytest.mark.parametrize("breach", BROKEN_BEHAVIOURS)
def test_a_broken_behaviour_is_told_its_breach(breach):
    with pytest.raises(AssertionError, match=breach):
        check_behaviour(plugin(Behaviour, **BROKEN_BEHAVIOURS[breach]))
