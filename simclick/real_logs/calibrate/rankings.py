"""The rankings of a log: each query's usual one, and how the others vary about it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from simclick.catalog import Catalog
from simclick.core.arrays import Bools, Floats, Ints, distinct, ratio, sum_by
from simclick.estimators.click_models.base import Fit
from simclick.formats.twin_file import TwinData
from simclick.log import ClickLog
from simclick.real_logs.estimate.running import RANDOMISED


@dataclass(frozen=True, eq=False)
class Rankings:
    log: ClickLog
    catalog: Catalog

    @cached_property
    def _distinct(self) -> tuple[Ints, Floats, Floats]:
        """Distinct pages [rankings, slots] by query; how often each was shown, and how often not by a policy."""
        pages = self.log.pages
        example, kind = distinct(list(pages.pair.T))  # Pairs are grouped by query, so this sorts by query.
        amounts = pages.weight, pages.weight * (pages.intervention == 0)
        shown, plain = (sum_by(kind, amount, len(example)) for amount in amounts)
        return pages.pair[example], shown, plain

    @cached_property
    def _usual(self) -> Ints:
        """For each query that has a page: its commonest one, unrandomised if any is."""
        pair, shown, plain = self._distinct
        query = self.catalog.query[pair[:, 0]]
        best_first = np.lexsort((-shown, -plain, query))
        return best_first[np.unique(query[best_first], return_index=True)[1]]

    @cached_property
    def order(self) -> Ints:
        """The shown pairs, query by query: the usual page, then the others by their mean rank."""
        pair, shown, _ = self._distinct
        page, slot = np.nonzero(pair >= 0)
        views, ranks = (sum_by(pair[page, slot], shown[page] * each, self.catalog.pairs) for each in (1, slot))
        place = self.log.slots + ratio(ranks, views)
        page, slot = np.nonzero((usual := pair[self._usual]) >= 0)
        place[usual[page, slot]] = slot
        order = np.lexsort((place, self.catalog.query))
        return np.asarray(order[views[order] > 0])

    def data(self, fits: Mapping[str, Fit]) -> TwinData:
        pair, shown, _ = self._distinct
        catalog, order = self.catalog, self.order
        queries, first, sizes = np.unique(catalog.query[order], return_index=True, return_counts=True)
        place = np.full(catalog.pairs + 1, -1)  # The last entry serves an empty slot.
        place[order] = np.arange(len(order)) - np.repeat(first, sizes)
        values = {name: {"attractiveness": fit.attractiveness[order].clip(0, 1)} for name, fit in fits.items()}
        for name, fit in fits.items():
            if fit.satisfaction is not None:
                values[name]["satisfaction"] = fit.satisfaction[order]
        return TwinData(
            [catalog.queries[query] for query in queries],
            sizes,
            [catalog.items[item] for item in catalog.item[order]],
            np.searchsorted(queries, catalog.query[pair[:, 0]]),
            place[pair],
            shown,
            values,
        )

    @property
    def varied(self) -> float:
        """The share of pages that are not their query's usual one."""
        shown = self._distinct[1]
        return float(1 - shown[self._usual].sum() / shown.sum())

    def _moved_ranks(self) -> Bools:
        """[slots] Where some page differs from the ranker's own or, without original ranks, from the usual one."""
        pages = self.log.pages
        if pages.original_rank.any():
            known = (pages.original_rank > 0) & (pages.page_number == 1)[:, None]
            return np.asarray((known & (pages.original_rank != np.arange(1, self.log.slots + 1))).any(axis=0))
        pair = self._distinct[0]
        query = self.catalog.query[pair[:, 0]]
        usual = pair[self._usual[np.searchsorted(query[self._usual], query)]]
        return np.asarray(((pair != usual) & (pair >= 0) & (usual >= 0)).any(axis=0))

    def policy(self, data_file: str) -> dict[str, Any]:
        """The log's own policy where it is all that moves items, so that its estimator can run; else a replay."""
        pages, plain = self.log.pages, self._distinct[2]
        names = {self.log.interventions[code] for code in np.unique(pages.intervention) if code}
        if not names and not self.varied:
            return {"type": "greedy"}
        if len(names) == 1 and names <= set(RANDOMISED) and 0 < plain.sum() == plain[self._usual].sum():
            share, moved = float(1 - plain.sum() / pages.weight.sum()), self._moved_ranks()
            # These policies move every rank from 1 to their depth, so only a replay keeps a rank pinned.
            if (depth := int(moved.sum())) and moved[:depth].all():
                return {"type": names.pop(), "share": share, **({"depth": depth} if depth < self.log.slots else {})}
        return {"type": "replay", "path": data_file}
