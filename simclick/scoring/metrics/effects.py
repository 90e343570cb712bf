"""What the feedback loop does to a site: its traffic, inequality, diversity, lock-in and discovery."""

from typing import Literal

import numpy as np

from simclick.core.arrays import Bools, Floats, Ints, distinct, ratio, sum_by
from simclick.core.statistics import gini
from simclick.scoring.metrics.base import Exposure, Metric, Values
from simclick.scoring.truth import Ranking, Truth
from simclick.world.truth import World

ENOUGH_EVIDENCE = 10
"""Expected examinations. With fewer, a pair's click rate is little more than a guess."""


def catalogue(world: World) -> Bools:
    """[items] The items that inequality is measured over: all but the unlaunched and the held-out."""
    catalog, items = world.catalog, len(world.catalog.items)
    live = world.exists & ~world.held_out[catalog.query]
    return np.asarray((sum_by(catalog.item, live, items) > 0) | (np.bincount(catalog.item, minlength=items) == 0))


class Totals(Metric):
    """How much traffic there was, and what randomising some of it cost."""

    type: Literal["totals"] = "totals"

    def measure(self, truth: Truth, ranking: Ranking, exposure: Exposure) -> Values:
        return {
            "sessions": exposure.sessions,
            "pages": exposure.pages,
            "clicks": float(exposure.clicks.sum()),
            "randomised": exposure.randomised,
            "exploration_cost": ratio(exposure.clicks_lost, exposure.sessions),
        }


class Regret(Metric):
    """Clicks on relevant items, summed over the first page: the oracle's less the live ranker's."""

    type: Literal["regret"] = "regret"

    def measure(self, truth: Truth, ranking: Ranking, exposure: Exposure) -> float:
        best, live = (each.examination * truth.relevance(each.page) for each in (truth.oracle, ranking))
        return truth.mean(((best - live) * truth.click_if_relevant[truth.segment]).sum(axis=1))


class Concentration(Metric):
    """How unequally the catalogue's items are shown, examined and clicked."""

    type: Literal["concentration"] = "concentration"

    def measure(self, truth: Truth, ranking: Ranking, exposure: Exposure) -> Values:
        counted, catalog = catalogue(truth.world), truth.world.catalog

        def expected_gini(pages: Ranking) -> float | None:
            examined = (pages.examination * truth.weight[:, None]).ravel()
            return gini(sum_by(catalog.item[pages.page].ravel(), examined, len(catalog.items))[counted])

        live, best = expected_gini(ranking), expected_gini(truth.oracle)
        return {
            "impression_gini": gini(exposure.impressions[counted]),
            "exposure_gini": gini(exposure.examinations[counted]),
            "popularity_gini": gini(exposure.clicks[counted]),
            "catalogue_coverage": ratio(np.count_nonzero(exposure.impressions[counted]), counted.sum()),
            "amplification": None if live is None or best is None else live - best,
        }


class Diversity(Metric):
    """With returning users: how broad their pages are and how alike, beside the pages that would suit them."""

    type: Literal["diversity"] = "diversity"

    def measure(self, truth: Truth, ranking: Ranking, exposure: Exposure) -> Values:
        if (tastes := truth.world.tastes) is None:
            return {}
        topic = tastes.topic[truth.world.catalog.item]
        return {
            "shown_breadth": truth.mean(_breadth(ranking.page, topic)),
            "taste_breadth": truth.mean(_breadth(truth.oracle.page, topic)),
            "user_similarity": truth.mean(_similarity(ranking.page, truth)),
            "taste_similarity": truth.mean(_similarity(truth.oracle.page, truth)),
        }


def _breadth(page: Ints, topic: Ints) -> Floats:
    """The effective number of topics on each page: the exponential of their entropy."""
    request, slot = np.nonzero(page >= 0)
    example, group = distinct([request, topic[page[request, slot]]])
    share = np.bincount(group) / np.bincount(request)[request[example]]
    return np.exp(sum_by(request[example], -share * np.log(share), len(page)))


def _similarity(page: Ints, truth: Truth) -> Floats:
    """The share of a user's page that another user's page for the same query, in the same segment, holds too."""
    request, slot = np.nonzero(page >= 0)
    _, group = distinct([truth.segment[request], page[request, slot]])
    others = sum_by(request, np.bincount(group)[group] - 1, len(page))
    return ratio(others, (page >= 0).sum(axis=1) * (truth.users_in_segment - 1))


class Entrenchment(Metric):
    """Whether the top results still change, and how much of the oracle's page has hardly been tried."""

    type: Literal["entrenchment"] = "entrenchment"
    _previous_top: Ints | None = None

    def measure(self, truth: Truth, ranking: Ranking, exposure: Exposure) -> Values:
        top, best = ranking.top(1)[:, 0], truth.oracle.page
        previous, self._previous_top = self._previous_top, top
        untried = (exposure.examinations_so_far[best] < ENOUGH_EVIDENCE) & (best >= 0)
        return {
            "same_top_as_incumbent": truth.mean(top == truth.incumbent.top(1)[:, 0]),
            "same_top_as_previous": None if previous is None else truth.mean(top == previous),
            "unexplored": truth.mean(ratio(untried.sum(axis=1), (best >= 0).sum(axis=1))),
        }


class Discovery(Metric):
    """Of the new pairs that belong on a first page: how many are on one, and how long they waited."""

    type: Literal["discovery"] = "discovery"
    _found_day: Floats | float = np.nan

    def measure(self, truth: Truth, ranking: Ranking, exposure: Exposure) -> Values:
        def on_a_page(pages: Ranking) -> Bools:
            pairs = pages.page[truth.weight > 0].ravel()
            return np.bincount(pairs[pairs >= 0], minlength=truth.world.catalog.pairs) > 0

        found, good = on_a_page(ranking), on_a_page(truth.oracle) & ~np.isnan(truth.world.launch_day)
        self._found_day = np.fmin(self._found_day, np.where(found, exposure.day, np.nan))
        if not good.any():
            return {}
        waited = np.fmin(self._found_day, exposure.day) - truth.world.launch_day
        return {"new_found": found[good].mean(), "days_to_find": waited[good].mean()}
