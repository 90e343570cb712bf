"""Logs of expected counts: what infinite traffic would give, by enumeration of every coin that a user tosses."""

import itertools
from collections import defaultdict

import numpy as np
import pytest

from simclick.catalog import Catalog
from simclick.estimators.oracle import Disclosure
from simclick.estimators.using import TrueParameters
from simclick.log import ClickLog, Pages
from simclick.plugins import Named

A = (0.8, 0.5, 0.2)
S = (0.6, 0.3, 0.9)
THETA = (1, 0.5, 0.25)
BROWSING = ([1], [0.6, 0.9], [0.3, 0.4, 0.8])


def _user(look=lambda k, last: 1, click=lambda k, i: A[i], after_click=lambda k, i: 1, after_skip=1):
    def patterns(order):
        """The chance of each pattern of clicks."""
        states = {((), True): 1.0}
        for k, i in enumerate(order):
            following = defaultdict(float)
            for (clicks, reading), chance in states.items():
                last = max((j + 1 for j, c in enumerate(clicks) if c), default=0)
                looks = look(k, last) * reading
                following[(*clicks, 0), reading] += chance * (1 - looks)
                for c, p, on in ((1, click(k, i), after_click(k, i)), (0, 1 - click(k, i), after_skip)):
                    following[(*clicks, c), True] += chance * looks * p * on
                    following[(*clicks, c), False] += chance * looks * p * (1 - on)
            states = following
        return [(clicks, chance) for (clicks, _), chance in states.items() if chance > 0]

    return patterns


USERS = {
    "pbm": _user(lambda k, _: THETA[k]),
    "top2": _user(lambda k, _: (1, 0.5, 0)[k]),
    "cascade": _user(after_click=lambda k, i: 0),
    "dcm": _user(after_click=lambda k, i: (0.6, 0.4, 0.2)[k]),
    "sdbn": _user(after_click=lambda k, i: 1 - S[i]),
    "dbn": _user(after_click=lambda k, i: 0.9 * (1 - S[i]), after_skip=0.9),
    "ccm": _user(after_click=lambda k, i: 0.6 * (1 - A[i]) + 0.1 * A[i], after_skip=0.8),
    "ubm": _user(lambda k, last: BROWSING[k][last]),
    "trust": _user(lambda k, _: THETA[k], lambda k, i: (1, 0.9, 0.8)[k] * A[i] + (0.4, 0.2, 0.1)[k] * (1 - A[i])),
    "outlier": _user(lambda k, _: (0.5, 0.25, 0.625)[k]),
}
USERS["mixture"] = lambda order: [(c, p / 2) for name in ("pbm", "cascade") for c, p in USERS[name](order)]


class Exact:
    """Three items A, B and C, which are pairs 0, 1 and 2."""

    catalog = Catalog(("q",), ("A", "B", "C"), np.zeros(3, int), np.arange(3), -np.arange(3.0), np.ones(3, bool))
    every_order = {"".join(order): 1 / 6 for order in itertools.permutations("ABC")}

    def log(self, users, orders=None, sessions=1000, versions=False, **details):
        """``orders`` gives each page's share. With ``versions``, each is served by a version of its own."""
        rows = [
            (index * versions + 1, pairs, clicks, sessions * share * chance)
            for index, (order, share) in enumerate((orders or {"ABC": 1}).items())
            for pairs in [["ABC".index(item) for item in order]]
            for clicks, chance in USERS[users](pairs)
        ]
        version, pair, click, weight = map(np.array, zip(*rows, strict=True))
        zero = np.zeros(len(rows), int)
        ranks = zero[:, None] + np.arange(1, pair.shape[1] + 1)
        return ClickLog.of(
            Pages(version, zero, zero + 1, zero, zero - 1, pair, ranks, click > 0, weight, zero > 0), **details
        )

    @staticmethod
    def oracle(*by_segment):
        oracle = TrueParameters()
        known = tuple({name: np.array(values, float) for name, values in each.items()} for each in by_segment)
        oracle._truth = Disclosure(known, None)
        return oracle

    def run(self, log, catalog=None, **spec):
        return Named(("estimator",)).resolve(spec).run(log, catalog or self.catalog)[0]


@pytest.fixture(scope="session")
def exact():
    return Exact()
