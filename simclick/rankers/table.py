"""Rankers that keep one number for each pair or item."""

from typing import ClassVar, Literal

import numpy as np

from simclick.catalog import Catalog
from simclick.core.arrays import Floats, sum_by
from simclick.core.settings import NonNegative
from simclick.errors import InputError, UnsupportedError
from simclick.estimators.base import RANKABLE, AnyEstimator, Estimate, Estimator
from simclick.estimators.click_rates import Naive
from simclick.log import ClickLog
from simclick.plugins import register
from simclick.rankers.base import Ranker
from simclick.ranking import Scores


def check_rankable(estimator: Estimator) -> None:
    """Refuse an estimator that can give no labels to rank by."""
    if not set(estimator.estimands) & set(RANKABLE):
        raise InputError(
            f'a ranker cannot learn from "{estimator.type}", which estimates {estimator.estimands[0]} only; '
            f"write {{type: ips, using: {estimator.type}}}"
        )
    if estimator.per_segment:
        raise InputError("a ranker learns from one pooled estimate; put per_segment on the estimator in `using`")


def relevance_estimate(estimator: Estimator, log: ClickLog, catalog: Catalog) -> Estimate:
    """The estimator's best account of relevance by pair."""
    estimates = estimator.run(log, catalog, intervals=False)
    for estimand in RANKABLE:
        for estimate in estimates:
            if estimate.estimand == estimand and estimate.supported.any():
                return estimate
    raise UnsupportedError(f"{estimator.label} supports no pair")


@register
class TableRanker(Ranker):
    """Sorts by an estimator's value for each pair. Pairs without support go last."""

    type: Literal["table"] = "table"
    gives_evidence: ClassVar[bool] = True
    estimator: AnyEstimator = Naive()
    """An estimator of attractiveness or relevance."""

    def check(self, catalog: Catalog) -> None:
        check_rankable(self.estimator)

    def fit(self, log: ClickLog, catalog: Catalog) -> Scores:
        estimate = relevance_estimate(self.estimator, log, catalog)
        evidence = (
            log.by_pair(log.counts.impressions, catalog.pairs) if estimate.evidence is None else estimate.evidence
        )
        return Scores(np.where(estimate.supported, estimate.values, -np.inf), evidence, estimate.note)


@register
class Popularity(Ranker):
    """Adds weight * log(1 + an item's clicks under all queries) to the incumbent's standardised score."""

    type: Literal["popularity"] = "popularity"
    weight: NonNegative | None = None
    """How much popularity counts beside the incumbent. By default it alone counts."""

    def fit(self, log: ClickLog, catalog: Catalog) -> Floats:
        clicks = sum_by(catalog.item[log.counts.pair], log.counts.clicks, len(catalog.items))
        popularity = np.log1p(clicks)[catalog.item]
        if self.weight is None:
            return popularity
        return np.asarray(catalog.incumbent / catalog.incumbent_spread + self.weight * popularity)
