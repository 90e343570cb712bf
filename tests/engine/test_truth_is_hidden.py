"""Nothing that is reachable from a learner's inputs is the truth."""

import gc
from types import FrameType, FunctionType, GeneratorType, ModuleType
from typing import ClassVar

import numpy as np
import pytest

import simclick
from simclick.evaluation.online.ab_test import ABTest
from simclick.policies.uniform import Swap

HIDDEN = ("simclick.world", "simclick.scoring", "simclick.engine", "simclick.exact_bias", "simclick.environment")
APPEAL, SATISFACTION, CURVE = [0.2137, 0.8531, 0.5279], [0.3119, 0.6473, 0.9341], [0.9173, 0.4391, 0.2713]
ITEMS = {name: {"attractiveness": a, "satisfaction": s} for name, a, s in zip("abc", APPEAL, SATISFACTION, strict=True)}


def reachable(root):
    """Every object that attributes, containers, closures, partials, methods, frames and array bases lead to.

    Classes, modules and their globals are code: whoever can import one has them anyway.
    """
    seen, stack = {}, [root]
    while stack:
        if id(each := stack.pop()) in seen or isinstance(each, type | ModuleType):
            continue
        seen[id(each)] = each
        if isinstance(each, FunctionType):
            stack += [each.__closure__, each.__defaults__, each.__kwdefaults__, vars(each)]
        elif isinstance(each, GeneratorType):
            stack.append(each.gi_frame)
        elif isinstance(each, FrameType):
            stack += each.f_locals.values()
        elif isinstance(each, np.ndarray):
            stack += [each.base, *(each.flat if each.dtype == object else ())]
        else:
            stack += gc.get_referents(each)
    return seen.values()


def truth_in(root):
    """The simulator's own objects, and any true number, that ``root`` leads to."""
    found = set()
    for each in reachable(root):
        module = type(each).__module__
        if module.startswith(HIDDEN) and module != "simclick.engine.sealed":
            found.add(type(each).__name__)
        numbers = isinstance(each, float) or (isinstance(each, np.ndarray) and each.dtype.kind == "f")
        if numbers and np.isclose(np.ravel(each)[:, None], APPEAL + SATISFACTION + CURVE, rtol=0, atol=1e-9).any():
            found.add("a true value")
    return found


def test_the_walk_finds_a_truth_that_is_hidden_in_any_of_those_ways():
    secret = np.array([1.0, CURVE[1]])

    def generator(held):
        yield held.size

    hiding = [lambda: secret, secret[:1], generator(secret), secret.sum, __import__("functools").partial(len, secret)]
    assert [truth_in(each) for each in hiding] == [{"a true value"}] * len(hiding)


def spy_on(arm, **keys):
    """What each kind of plug-in could reach, in a run where they all stand beside oracles."""

    class Found:
        by_kind: ClassVar[dict] = {}

        @classmethod
        def look(cls, plugin, *inputs):
            cls.by_kind.setdefault(type(plugin).__name__, set()).update(truth_in((plugin, inputs)))

    class Estimator(simclick.Estimator):
        def estimate(self, log, catalog):
            Found.look(self, log, catalog)
            raise simclick.UnsupportedError("it only looks")

    class Ranker(simclick.Ranker):
        def fit(self, log, catalog):
            Found.look(self, log, catalog)
            return catalog.incumbent

    class Policy(Swap):
        type: str = "spy"

        def draw(self, lists, layout, draws):
            # A policy serves its ranker's scores, which for the oracle are the truth.
            Found.look(self, lists.pair if arm == "oracle" else lists, layout, draws)
            return super().draw(lists, layout, draws)

    class Offline(simclick.Offline):
        target: ClassVar[str] = "ndcg"

        def judge(self, logged):
            Found.look(self, logged)
            return simclick.Verdict(0, None)

    class Online(ABTest):
        type: str = "spy"

        def judge(self, traffic):
            Found.look(self, traffic)
            return super().judge(traffic)

        def observe(self, visitors):
            Found.look(self, visitors)
            return super().observe(visitors)

    methods = [Offline(), Offline(clicks="training", name="on training"), Online()]
    simclick.run(
        {
            "world": {"type": "explicit", "queries": {"q": ITEMS}},
            "behaviour": {"examination": CURVE},
            "page": {"size": 3},
            "traffic": {"sessions_per_day": 200},
            "loop": {"cycles": 3},
            "replicates": 1,
            "references": False,
            "arms": {"arm": {"ranker": arm, "policy": Policy(share=0.5)}},
            "estimators": [{"type": "ips", "using": "oracle"}, Estimator()],
            "evaluate": {"methods": methods, "candidates": {"spy": Ranker(), "oracle": "oracle"}},
            **keys,
        }
    )
    return Found.by_kind


@pytest.mark.parametrize(
    ("arm", "keys"),
    [
        ("table", {}),
        ("oracle", {}),
        ("oracle", {"users": {"count": 5}, "engine": "per_user"}),
        ({"estimator": {"type": "ips", "using": "oracle"}}, {"timeline": [{"type": "drift", "at": "36h"}]}),
    ],
)
def test_no_plug_in_can_reach_the_truth(arm, keys):
    assert spy_on(arm, **keys) == {kind: set() for kind in ("Estimator", "Ranker", "Policy", "Offline", "Online")}


def test_what_an_environment_hands_out_holds_no_truth():
    env = simclick.Environment({"world": {"type": "explicit", "queries": {"q": ITEMS}}})
    requests = env.requests(10)
    feedback = env.show(requests, env.rank(requests, env.catalog.incumbent))
    assert truth_in((requests, feedback, env.log, env.catalog)) == set()
