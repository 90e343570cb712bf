"""The dependent click model (Guo, Liu and Wang 2009)."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np

from simclick.catalog import Catalog
from simclick.core.arrays import Floats, Ints, sum_by
from simclick.estimators.base import Estimate
from simclick.estimators.click_models.chain import Chain, ChainFit, ChainModel, Rule, mean_examination
from simclick.estimators.click_models.optimise import Convergence, Values
from simclick.log import ClickLog
from simclick.plugins import register


@dataclass(frozen=True, eq=False, kw_only=True)
class DependentFit(ChainFit):
    continue_after_click: Floats
    """[slots]"""

    @property
    def behaviour(self) -> dict[str, Any]:
        return {"type": "dcm", "continue_after_click": self.continue_after_click.tolist()}

    def after_click(self, pair: Ints, slot: int) -> float:
        return float(self.continue_after_click.take(slot, mode="clip"))


@register
class DependentModel(ChainModel):
    """Fits attractiveness and lambda_k, the chance of going on after a click, by maximum likelihood."""

    type: Literal["dcm_em"] = "dcm_em"
    estimands: ClassVar[tuple[str, ...]] = ("attractiveness", "continue_after_click", "examination")

    def fit(self, log: ClickLog, catalog: Catalog) -> DependentFit:
        chain = Chain(log.pages, catalog.pairs)
        values, _, convergence = chain.predictive(partial(_rule, chain), _start(chain))
        return _fitted(values, convergence)

    def measure(self, log: ClickLog, catalog: Catalog) -> tuple[list[Estimate], Convergence]:
        chain = Chain(log.pages, catalog.pairs)
        values, convergence = chain.most_likely(partial(_rule, chain), _start(chain))
        # Nothing shows whether a user would have gone on from the end of a page.
        tested = np.flatnonzero(sum_by(chain.slot, chain.chances, chain.slots))
        going_on = np.full(log.slots, np.nan)
        going_on[tested] = values["continue_after_click"][tested]
        note = "" if len(tested) else "cannot be identified: no click has an item below it"
        return [
            chain.attractiveness(values, _rule(chain, values)),
            Estimate("continue_after_click", "rank", going_on, relative=False, note=note),
            mean_examination(_fitted(values, convergence), log, catalog),
        ], convergence


def _start(chain: Chain) -> Values:
    return {"continue_after_click": np.full(chain.slots, 0.5)}


def _rule(chain: Chain, values: Values) -> Rule:
    return Rule(values["continue_after_click"][chain.slot], {"continue_after_click": (chain.slot, 1.0)})


def _fitted(values: Values, convergence: Convergence) -> DependentFit:
    return DependentFit(
        attractiveness=values["attractiveness"],
        continue_after_click=values["continue_after_click"],
        convergence=convergence,
    )
