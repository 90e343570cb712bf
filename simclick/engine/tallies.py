"""Finished pages in, the hidden tallies out: what only the simulator can know of them."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np

from simclick.catalog import Catalog
from simclick.core.arrays import Floats, Ints
from simclick.engine.page_views import PageViews
from simclick.scoring.attention import Attention
from simclick.scoring.metrics.base import Exposure

_UNIT = 2**30
"""Expectations are summed as whole multiples of 1/_UNIT, so that the order of summing changes nothing."""


def _fixed_point(values: Floats) -> Ints:
    return np.rint(values * _UNIT).astype(np.int64)


@dataclass
class _CycleTotals:
    """Over the sessions that arrived in one cycle. Arrays are [items]."""

    impressions: Ints
    examinations: Ints
    clicks: Ints
    sessions: int = 0
    pages: int = 0
    randomised: int = 0
    clicks_lost: int = 0


class Tallies:
    def __init__(self, catalog: Catalog, segments: int, slots: int) -> None:
        self._item, items = catalog.item, len(catalog.items)
        self._cycles: dict[int, _CycleTotals] = defaultdict(lambda: _CycleTotals(*np.zeros((3, items), np.int64)))
        self._by_pair = np.zeros(catalog.pairs, np.int64)
        self._by_rank = np.zeros((2, segments, slots), np.int64)
        self._periods: list[tuple[timedelta, Floats]] = []
        self.end_period(timedelta(0))

    def add(self, views: PageViews) -> None:
        table, counts, totals = views.table, views.counts, self._cycles[views.cycle]
        impressions, item = counts.impressions.astype(np.int64), self._item[counts.pair]
        examinations = _fixed_point(table.law.examination[views.shown]) * impressions
        np.add.at(self._by_pair, counts.pair, examinations)
        np.add.at(self._by_rank[0, table.deployment.segment], counts.slot, examinations)
        np.add.at(self._by_rank[1, table.deployment.segment], counts.slot, impressions)
        np.add.at(totals.impressions, item, impressions)
        np.add.at(totals.examinations, item, examinations)
        np.add.at(totals.clicks, item, counts.clicks.astype(np.int64))
        totals.pages += len(views.row)
        if table.page_number == 1:
            totals.sessions += len(views.row)
            totals.randomised += int(views.view_counts[table.randomised].sum())
            expected = _fixed_point(table.law.clicks).sum(axis=1)
            totals.clicks_lost += int((views.view_counts * (expected[table.plain] - expected)).sum())

    def end_period(self, now: timedelta) -> None:
        self._periods.append((now, self._by_rank / np.array([_UNIT, 1])[:, None, None]))
        self._by_rank = np.zeros_like(self._by_rank)

    @property
    def attention(self) -> Attention:
        return Attention(tuple(self._periods), self._periods[-1][0])

    @property
    def examinations_so_far(self) -> Floats:
        """[pairs]"""
        return self._by_pair / _UNIT

    def take_cycle(self, cycle: int, end: timedelta, examinations_so_far: Floats) -> Exposure:
        """Hand over the totals of a cycle, whose sessions must all have finished, and forget them."""
        totals = self._cycles[cycle]
        del self._cycles[cycle]
        scaled: dict[str, Any] = {
            "examinations": totals.examinations / _UNIT,
            "clicks_lost": totals.clicks_lost / _UNIT,
        }
        return Exposure(**vars(totals) | scaled, examinations_so_far=examinations_so_far, day=end / timedelta(days=1))
