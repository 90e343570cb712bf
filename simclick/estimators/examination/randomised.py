"""Examination from pages that a policy randomised."""

from typing import ClassVar, Literal

import numpy as np

from simclick.catalog import Catalog
from simclick.core.arrays import distinct
from simclick.errors import UnsupportedError
from simclick.estimators.base import Estimate, Estimator, Evidence
from simclick.estimators.examination.ratios import Ratios, Strata
from simclick.estimators.examination.swaps import Moved, Swaps, common_pairs
from simclick.log import ClickLog, Counts
from simclick.plugins import register

_ASSUMES = "position-based users; the pages marked as randomised were"
_SHUFFLES = ("shuffle", "epsilon_greedy")


class SwapEstimator(Estimator):
    """Follows the items that the policy of the same name moved, and tests PBM on the way."""

    estimands: ClassVar[tuple[str, ...]] = ("examination",)
    evidence: ClassVar[Evidence] = "randomised"
    assumes: ClassVar[str] = _ASSUMES

    item: Moved = "demoted"
    """Which item of a swap to follow: `demoted`, `promoted` or `both`. They agree if users are PBM."""

    def estimate(self, log: ClickLog, catalog: Catalog) -> Estimate:
        swaps = Swaps.of(log, self.type)
        estimate = swaps.curve(self.item)
        try:
            return swaps.check_pbm(catalog).attach(estimate)
        except UnsupportedError:
            return estimate

    def point_estimate(self, log: ClickLog, catalog: Catalog) -> Estimate:
        return Swaps.of(log, self.type).curve(self.item)


@register
class SwapRatio(SwapEstimator):
    """The top item's click rate when swapped to rank k, over its click rate when left at rank 1."""

    type: Literal["swap"] = "swap"


@register
class AdjacentSwapRatio(SwapEstimator):
    """The product, down the page, of the ratios of click rates that swaps of neighbouring ranks reveal."""

    type: Literal["adjacent_swap"] = "adjacent_swap"
    item: Moved = "both"
    """Which item of a swap to follow: `demoted`, `promoted` or `both`. They agree if users are PBM."""


@register
class ShuffleRatio(Estimator):
    """Click rate at each rank over that at rank 1, on uniformly shuffled pages."""

    type: Literal["shuffle"] = "shuffle"
    estimands: ClassVar[tuple[str, ...]] = ("examination",)
    evidence: ClassVar[Evidence] = "randomised"
    assumes: ClassVar[str] = _ASSUMES

    def estimate(self, log: ClickLog, catalog: Catalog) -> Estimate:
        in_slice = log.in_slice(log.counts, *_SHUFFLES)
        if not in_slice.any():
            raise UnsupportedError("the log has no shuffled pages; serve it with the shuffle policy")
        parts = log.each_version(("shuffle", log.slots), lambda cells: _shuffled(cells, log))
        ratios, cells = Ratios.pooled(parts), log.counts.take(in_slice)
        if not cells.original_rank.any():
            cause = "without original ranks, too few clicked items are seen both there and at rank 1 on shuffled pages"
            assumption = "without original ranks, it assumes that only the shuffle moves items"
            return ratios.curve(cause, log).noting(assumption)
        if _may_pin(log) and not ((cells.rank == 1) & (cells.original_rank != 1)).any():
            return ratios.curve("the shuffles leave rank 1 in place", log)
        return ratios.curve("the shuffles do not reach it, or drew too few clicks", log)


def _may_pin(log: ClickLog) -> bool:
    """Whether the log is a real site's: neither simulated, nor a planned experiment's, whose pairs are pooled."""
    return not log.servings and bool(log.counts.pair.any())


def _shuffled(cells: Counts, log: ClickLog) -> Ratios:
    """The ratios on one version's shuffled pages."""
    cells = cells.take(log.in_slice(cells, *_SHUFFLES))
    keys = [cells.segment, cells.page_number, cells.length, cells.intervention]
    if _may_pin(log):
        # A real site may pin any rank. So items are compared only with those from the same original rank, or
        # failing that with themselves, and a rank that takes no part then has nothing to be compared with.
        keys.append(cells.original_rank)
        pair = common_pairs(cells, keys, cells.impressions > 0, log.slots)
        return Strata.of(cells, [*keys, np.where(cells.original_rank > 0, pair, cells.pair)], log.slots).ratios()
    # A simulated policy shuffles all ranks down to the last one that moved.
    example, stratum = distinct(keys)
    moved = cells.rank != cells.original_rank
    depth = np.zeros(len(example), cells.rank.dtype)
    np.maximum.at(depth, stratum, cells.rank * moved)
    return Strata.of(cells, [stratum], log.slots, cells.rank <= depth[stratum]).ratios()
