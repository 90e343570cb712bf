"""A swap experiment: the items that it moved, beside the same items on untouched pages."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from simclick.catalog import Catalog
from simclick.core.arrays import Bools, Floats, Ints, distinct, ratio, sum_by
from simclick.errors import UnsupportedError
from simclick.estimators.base import Estimate
from simclick.estimators.examination.ratios import Ratios, Strata
from simclick.estimators.uncertainty.wald_test import WaldTest
from simclick.log import NO_INTERVENTION, ClickLog, Counts

Moved = Literal["demoted", "promoted", "both"]

_COMMON = 20
"""A query with this many pages under one version is compared with itself alone in the test of PBM."""


def unmarked(pages: str, policy: str) -> UnsupportedError:
    """Why a log cannot serve an estimator of randomised pages."""
    return UnsupportedError(
        f'the log has no {pages}; serve it with the {policy} policy, or mark them "{policy}" in the column intervention'
    )


def common_pairs(cells: Counts, keys: Sequence[Ints], among: Bools, slots: int) -> Ints:
    """[cells] The pair, where it must be compared with itself alone and is shown often enough for that; else -1.

    A site may randomise some queries less deeply than others, or show one query in lists of several lengths. That
    shows in Pearson's test of whether the pairs of a stratum are spread over the ranks alike.
    """

    def views(*columns: Ints) -> Floats:
        example, group = distinct([*keys, *columns])
        return sum_by(group, cells.impressions * among, len(example))[group]

    pair = np.where(views(cells.pair) >= max(_COMMON, 5 * slots), cells.pair, -1)
    weight, by_pair, by_rank, total = cells.impressions * among, views(pair), views(cells.rank), views()
    statistic = weight @ (ratio(views(pair, cells.rank) * total, by_pair * by_rank, empty=0) - 1)
    example, stratum = distinct(keys)
    (rows, row_spread), (columns, column_spread) = (
        (sum_by(stratum, ratio(weight, each, empty=0), 0), sum_by(stratum, ratio(weight, each**2, empty=0), 0))
        for each in (by_pair, by_rank)
    )
    degrees = ((rows - 1).clip(0) * (columns - 1).clip(0)).sum()
    # Cells that expect less than one view add to the variance of the statistic.
    variance = 2 * degrees + total[example] @ (row_spread * column_spread * (rows > 1.5))
    return pair if statistic > degrees + 5 * np.sqrt(variance) + 1 else np.full(len(pair), -1)


@dataclass(frozen=True, eq=False)
class Swaps:
    """The swaps that one policy made on a log's first pages. Each ranker version is compared only with itself."""

    log: ClickLog
    policy: str

    @staticmethod
    def of(log: ClickLog, *policies: str) -> "Swaps":
        """The experiment of the first of ``policies`` that the log holds."""
        cells = log.counts
        policy = next((name for name in policies if log.in_slice(cells, name).any()), None)
        if policy is None:
            raise unmarked("adjacent swaps" if policies == ("adjacent_swap",) else "swaps", policies[0])
        if not (swaps := Swaps(log, policy))._moved(cells).any():
            known = cells.original_rank[log.in_slice(cells, policy)].any()
            raise UnsupportedError(
                "no swap moved an item" if known else "the log needs original ranks, in the column original_rank"
            )
        return swaps

    def _moved(self, cells: Counts) -> Bools:
        known = (cells.page_number == 1) & (cells.original_rank > 0)
        moved: Bools = known & self.log.in_slice(cells, self.policy) & (cells.rank != cells.original_rank)
        return moved

    def _compared(self, cells: Counts) -> tuple[Bools, Ints]:
        """[cells] Which are of moved items or of untouched pages, and their original ranks."""
        outside = self.log.in_slice(cells, NO_INTERVENTION)
        # Real logs often leave the original rank blank outside the experiment.
        origin = np.where(outside & (cells.original_rank == 0), cells.rank, cells.original_rank)
        untouched = (cells.page_number == 1) & (cells.rank == origin) & ~cells.altered
        return self._moved(cells) | (untouched & (outside | self.log.in_slice(cells, self.policy))), origin

    def _within(self, cells: Counts, items: Sequence[Moved], query: Ints | None) -> list[Ratios]:
        """Randomisation makes the items from one original rank alike wherever they land, so they are a stratum."""
        compared, origin = self._compared(cells)
        keys = [cells.segment, cells.length]
        if query is not None:
            asked = query[cells.pair]
            pages = sum_by(asked, cells.impressions * (compared & (origin == 1)), 0)
            keys.append(np.where(pages[asked] >= _COMMON, asked, -1))
        keys.append(common_pairs(cells, [*keys, origin], compared, self.log.slots))
        followed = {"demoted": cells.rank >= origin, "promoted": cells.rank <= origin, "both": compared}
        strata = (Strata.of(cells, [*keys, origin], self.log.slots, compared & followed[item]) for item in items)
        return [each.ratios(chained=self.policy == "adjacent_swap") for each in strata]

    def _over_versions(self, items: tuple[Moved, ...], query: Ints | None = None) -> list[Ratios]:
        name = "swaps", self.policy, items, query is None, self.log.slots
        found = self.log.each_version(name, lambda cells: self._within(cells, items, query))
        return [Ratios.pooled(parts) for parts in zip(*found, strict=True)]

    def ratios(self, item: Moved) -> Ratios:
        return self._over_versions((item,))[0]

    def curve(self, item: Moved) -> Estimate:
        ratios = self.ratios(item)
        reach = "the chain of swaps breaks above it" if ratios.chained else "the swaps do not reach it"
        return ratios.curve(f"{reach}, or there are too few clicks", self.log)

    def check_pbm(self, catalog: Catalog) -> WaldTest:
        """Under PBM, demoted and promoted items measure the same ratios."""
        # The two items share a page, so a query that draws many clicks would move both. Comparing within
        # queries removes that. Rare queries stay pooled, as they would have nothing to be compared with.
        demoted, promoted = self._over_versions(("demoted", "promoted"), catalog.query)
        return WaldTest.of(
            "pbm_check",
            "demoted and promoted items disagree, so these users do not follow PBM",
            demoted.logs - promoted.logs,
            demoted.log_covariance + promoted.log_covariance,
            demoted.firm & promoted.firm,
        )
