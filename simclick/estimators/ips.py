"""Corrections that weight each click by its rank alone."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np

from simclick.catalog import Catalog
from simclick.core.arrays import ratio, sum_by
from simclick.estimators.base import Estimate, Estimator
from simclick.estimators.bias import Bias
from simclick.estimators.correction import Correction, Weigh, by_rank
from simclick.estimators.using import POSITION, TRUST, Model
from simclick.estimators.weighting import Weighted
from simclick.log import ClickLog
from simclick.plugins import register


class RankCorrection(Correction):
    """The mean of (click - offset_k) / slope_k over a pair's impressions."""

    def prepare(self, log: ClickLog, catalog: Catalog, bias: Bias) -> Weigh:
        trials = by_rank(log.counts.merged("segment", "pair", "rank"), log.slots)
        return lambda bias: Weighted(trials(bias), catalog.pairs, self.floor(bias))


class _Estimands:
    """A class attribute that follows a setting. A property would hide the default from readers of the class."""

    def __get__(self, ips: "InversePropensity | None", owner: type) -> tuple[str, ...]:
        return ("attractiveness_share",) if ips is not None and ips.self_normalised else ("attractiveness",)


@register
class InversePropensity(RankCorrection):
    """The mean of click / theta_k over a pair's impressions. Unbiased under PBM, given the right curve.

    Joachims, Swaminathan and Schnabel 2017.

    Example:
        >>> from simclick.estimators.ips import InversePropensity
        >>> from simclick.log import Counts
        >>> zeros = np.zeros(2, int)
        >>> catalog = simclick.Catalog(("q",), ("A", "B"), zeros, np.arange(2), zeros, zeros == 0)
        >>> log = simclick.ClickLog.of(Counts.of(pair=[0, 1], rank=[1, 2], impressions=1000, clicks=[300, 200]))
        >>> (estimate,) = InversePropensity(using={"type": "pbm", "examination": [1, 0.5]}).run(log, catalog)
        >>> estimate.values.tolist()
        [0.3, 0.4]
    """

    type: Literal["ips"] = "ips"
    estimands: ClassVar[Any] = _Estimands()
    self_normalised: bool = False
    """Divide by the sum over the query's pairs. The estimand is then `attractiveness_share`, with no interval."""

    @property
    def models(self) -> Sequence[Model]:
        return (POSITION,)

    def estimate(self, log: ClickLog, catalog: Catalog) -> Estimate:
        return self.point_estimate(log, catalog) if self.self_normalised else super().estimate(log, catalog)

    def point_estimate(self, log: ClickLog, catalog: Catalog) -> Estimate:
        estimate = super().point_estimate(log, catalog)
        if not self.self_normalised:
            return estimate
        totals = sum_by(catalog.query, np.nan_to_num(estimate.values), len(catalog.queries))
        shares = ratio(estimate.values, totals[catalog.query])
        return replace(estimate, estimand=self.estimands[0], values=shares, relative=False)


@register
class Affine(RankCorrection):
    """The mean of (click - beta_k) / alpha_k over a pair's impressions. Unbiased under trust bias.

    Values can fall outside 0 to 1; cutting them off would add bias. Vardasbi, Oosterhuis and de Rijke 2020.
    """

    type: Literal["affine"] = "affine"

    @property
    def models(self) -> Sequence[Model]:
        # An oracle or a behaviour with no offsets says that they are 0. An estimated curve says nothing of them.
        return (TRUST,) if self.using is None or isinstance(self.using, Estimator) else (TRUST, POSITION)
