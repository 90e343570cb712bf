"""A live ranker's true quality and the loop's effects on it, measured on the panels without exploration."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simclick.core.arrays import Bools, Floats, Ints, distinct, ratio, sum_by
from simclick.core.statistics import dcg, gini
from simclick.ranking import Scorer, Scores
from simclick.scoring.panel import JudgedPages
from simclick.world.truth import World

ENOUGH_EVIDENCE = 10
"""Expected examinations. With fewer, a pair's click rate is little more than a guess."""

Measures = dict[str, float | None]


def catalogue(world: World) -> Bools:
    """[items] The items that inequality is measured over: all but the unlaunched and the held-out."""
    catalog, items = world.catalog, len(world.catalog.items)
    live = world.exists & ~world.held_out[catalog.query]
    return np.asarray((sum_by(catalog.item, live, items) > 0) | (np.bincount(catalog.item, minlength=items) == 0))


@dataclass(frozen=True, eq=False)
class _Shown:
    """The first pages that one ranker gives a panel. Measures are [visits], and NaN where undefined."""

    panel: JudgedPages
    page: Ints

    def ndcg(self) -> Floats:
        return ratio(dcg(self.panel.gain(self.page, self.panel.user[:, None])), self.panel.ideal_dcg)

    @cached_property
    def examination(self) -> Floats:
        return self.panel.surface.law(self.panel.world, self.page, self.panel.user).examination

    def relevance_examined(self) -> Floats:
        relevance = self.panel.surface.relevance(self.panel.world, self.page, self.panel.user[:, None])
        total: Floats = (self.examination * relevance).sum(axis=1)
        return total

    def exposure(self) -> Floats:
        """[items]"""
        catalog = self.panel.world.catalog
        weighted = self.examination * self.panel.weight[:, None]
        return sum_by(catalog.item[self.page].ravel(), weighted.ravel(), len(catalog.items))

    def breadth(self) -> Floats:
        """The effective number of topics on the page: the exponential of their entropy."""
        world = self.panel.world
        assert world.tastes is not None
        visit, slot = np.nonzero(self.page >= 0)
        example, kind = distinct([visit, world.tastes.topic[world.catalog.item[self.page[visit, slot]]]])
        share = np.bincount(kind) / np.bincount(visit)[visit[example]]
        return np.exp(sum_by(visit[example], -share * np.log(share), len(self.page)))

    def similarity(self) -> Floats:
        """The share of a user's page that another user's page for the same query holds too."""
        shown = self.page >= 0
        others = np.bincount(self.page[shown], minlength=self.panel.world.catalog.pairs)[self.page] - 1
        return ratio((others * shown).sum(axis=1), shown.sum(axis=1) * (self.panel.users - 1))


def _mean(values: Sequence[Floats | Bools], weights: Sequence[Floats]) -> float | None:
    value, weight = np.concatenate(values).astype(float), np.concatenate(weights)
    counted = ~np.isnan(value) & (weight > 0)
    return float(np.average(value[counted], weights=weight[counted])) if counted.any() else None


class Judge:
    """Measures one ranker after another, remembering what it needs from earlier cycles."""

    def __init__(self) -> None:
        self._previous_top: list[Ints] | None = None
        self._found_day: Floats | None = None

    def measure(self, panels: Sequence[JudgedPages], scorer: Scorer, exposure: Floats, day: float) -> Measures:
        """``exposure`` is [pairs]: the expected examinations of all pages logged so far."""
        world, traffic = panels[0].world, [panel.weight for panel in panels]
        held_out = [panel.test_weight for panel in panels]
        lists = [panel.ranked(scorer) for panel in panels]
        live = [_Shown(p, ranked.top(p.surface.page.size)) for p, ranked in zip(panels, lists, strict=True)]
        best = [_Shown(panel, panel.oracle_page) for panel in panels]

        def mean(measure: Callable[[_Shown], Floats], pages: Sequence[_Shown] = live) -> float | None:
            return _mean([measure(shown) for shown in pages], traffic)

        ndcg, relevant_rank = [shown.ndcg() for shown in live], []
        for panel, ranked in zip(panels, lists, strict=True):
            gain = panel.gain(ranked.pair[ranked.entries], panel.user[ranked.row])
            places = sum_by(ranked.row, gain * (ranked.position + 1), len(ranked))
            relevant_rank.append(ratio(places, sum_by(ranked.row, gain, len(ranked))))
        inequality = [gini(np.sum([s.exposure() for s in pages], axis=0)[catalogue(world)]) for pages in (live, best)]
        lost = [b.relevance_examined() - s.relevance_examined() for b, s in zip(best, live, strict=True)]
        measures = {
            "ndcg": _mean(ndcg, traffic),
            "test_ndcg": _mean(ndcg, held_out),
            "relevant_rank": _mean(relevant_rank, traffic),
            "test_relevant_rank": _mean(relevant_rank, held_out),
            "regret": _mean(lost, traffic),
            "amplification": None if inequality[0] is None or inequality[1] is None else inequality[0] - inequality[1],
            "unexplored": mean(lambda shown: _share_of_page(shown.page, exposure < ENOUGH_EVIDENCE), best),
        }
        if world.tastes is not None:
            measures["shown_breadth"], measures["taste_breadth"] = (
                mean(_Shown.breadth),
                mean(_Shown.breadth, best),
            )
            measures["user_similarity"] = mean(_Shown.similarity)
            measures["taste_similarity"] = mean(_Shown.similarity, best)
        return measures | self._lock_in(live) | self._discovery(live, best, day)

    def _lock_in(self, live: Sequence[_Shown]) -> Measures:
        panels, top = [shown.panel for shown in live], [shown.page[:, 0] for shown in live]
        incumbent = [panel.first_page(Scores(panel.world.catalog.incumbent))[:, 0] for panel in panels]
        previous, self._previous_top = self._previous_top, top

        def agreement(other: Sequence[Ints]) -> float | None:
            return _mean([a == b for a, b in zip(top, other, strict=True)], [panel.weight for panel in panels])

        return {
            "same_top_as_incumbent": agreement(incumbent),
            "same_top_as_previous": None if previous is None else agreement(previous),
        }

    def _discovery(self, live: Sequence[_Shown], best: Sequence[_Shown], day: float) -> Measures:
        """Of the new pairs that belong on a first page: how many are on one, and how long they waited."""
        world = live[0].panel.world

        def on_a_page(pages: Sequence[_Shown]) -> Bools:
            pairs = np.concatenate([shown.page[shown.panel.weight > 0].ravel() for shown in pages])
            return np.bincount(pairs[pairs >= 0], minlength=world.catalog.pairs) > 0

        good = on_a_page(best) & ~np.isnan(world.launch_day)
        if self._found_day is None:
            self._found_day = np.full(world.catalog.pairs, np.nan)
        found = on_a_page(live)
        self._found_day[found & np.isnan(self._found_day)] = day
        if not good.any():
            return {}
        waited = np.fmin(self._found_day, day) - world.launch_day
        return {"new_found": float(found[good].mean()), "days_to_find": float(waited[good].mean())}


def _share_of_page(page: Ints, marked: Bools) -> Floats:
    return ratio((marked[page] & (page >= 0)).sum(axis=1), (page >= 0).sum(axis=1))
