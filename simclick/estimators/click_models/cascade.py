"""The cascade model (Craswell et al. 2008)."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from simclick.catalog import Catalog
from simclick.core.arrays import Floats, Ints, ratio, sum_by
from simclick.estimators.base import Estimate
from simclick.estimators.click_models.chain import ChainFit, ChainModel, mean_examination
from simclick.estimators.click_models.optimise import Convergence
from simclick.estimators.click_models.prior import Prior
from simclick.estimators.uncertainty.intervals import wilson
from simclick.log import ClickLog, Pages
from simclick.plugins import register


@dataclass(frozen=True, eq=False, kw_only=True)
class CascadeFit(ChainFit):
    @property
    def behaviour(self) -> dict[str, Any]:
        return {"type": "cascade"}

    def after_click(self, pair: Ints, slot: int) -> float:
        return 0.0


@register
class CascadeModel(ChainModel):
    """Clicks over examinations, where a page is examined down to its first click. Later clicks are ignored."""

    type: Literal["cascade_mle"] = "cascade_mle"
    estimands: ClassVar[tuple[str, ...]] = ("attractiveness", "continue_after_click", "examination")

    def fit(self, log: ClickLog, catalog: Catalog) -> CascadeFit:
        clicks, examinations = _down_to_first_click(log.pages, catalog.pairs)
        return CascadeFit(attractiveness=Prior.learned(clicks, examinations).shrink(clicks, examinations))

    def measure(self, log: ClickLog, catalog: Catalog) -> tuple[list[Estimate], Convergence]:
        clicks, examinations = _down_to_first_click(log.pages, catalog.pairs)
        rate = ratio(clicks, examinations)
        ignored = log.pages.weight @ (log.pages.click.sum(axis=1) > 1) / log.pages.weight.sum()
        note = f"{ignored:.1%} of pages have several clicks, which this model rules out" if ignored else ""
        low, high = wilson(rate, examinations)
        estimate = Estimate("attractiveness", "pair", rate, low, high, relative=False, evidence=examinations, note=note)
        fit = CascadeFit(attractiveness=np.nan_to_num(rate))
        stops = Estimate("continue_after_click", "rank", np.zeros(log.slots), relative=False, note="assumed")
        return [estimate, stops, mean_examination(fit, log, catalog)], Convergence()


def _down_to_first_click(pages: Pages, pairs: int) -> tuple[Floats, Floats]:
    first = np.where(pages.click.any(axis=1), pages.click.argmax(axis=1), pages.pair.shape[1])
    page, slot = np.nonzero(pages.shown & (np.arange(pages.pair.shape[1]) <= first[:, None]))
    pair, weight = pages.pair[page, slot], pages.weight[page]
    return sum_by(pair, weight * (slot == first[page]), pairs), sum_by(pair, weight, pairs)
