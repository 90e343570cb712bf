"""Estimators that take clicks at face value."""

from typing import ClassVar, Literal

import numpy as np

from simclick.catalog import Catalog
from simclick.core.arrays import Floats, ratio
from simclick.estimators.base import Estimate, Estimator
from simclick.estimators.examination.ratios import Strata
from simclick.estimators.uncertainty.intervals import wilson
from simclick.log import ClickLog
from simclick.plugins import register


@register
class RankClickRate(Estimator):
    """Click rate at each rank over that at rank 1. Too steep whenever better items are ranked higher."""

    type: Literal["rank_ctr"] = "rank_ctr"
    assumes: ClassVar[str] = "nothing, but it is click rate and not examination: better items are ranked higher"
    debiases: ClassVar[bool] = False
    estimands: ClassVar[tuple[str, ...]] = ("examination",)

    def estimate(self, log: ClickLog, catalog: Catalog) -> Estimate:
        everything = Strata.of(log.counts, [np.zeros_like(log.counts.rank)], log.slots)
        return everything.ratios().curve("too few clicks there or at rank 1", log)


@register
class Naive(Estimator):
    """Clicks over impressions for each pair, as if every rank were examined."""

    type: Literal["naive"] = "naive"
    assumes: ClassVar[str] = "nothing, but it is click rate and not debiased"
    debiases: ClassVar[bool] = False

    def estimate(self, log: ClickLog, catalog: Catalog) -> Estimate:
        cells = log.counts
        return click_rate(log.by_pair(cells.clicks, catalog.pairs), log.by_pair(cells.impressions, catalog.pairs))


def click_rate(clicks: Floats, views: Floats) -> Estimate:
    """Attractiveness as [pairs] clicks over views, with Wilson's interval."""
    rate = ratio(clicks, views)
    variance = np.where(views >= 2, ratio(rate * (1 - rate), views - 1), rate)
    return Estimate("attractiveness", "pair", rate, *wilson(rate, views), evidence=views, variance=variance)
