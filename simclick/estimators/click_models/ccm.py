"""The click chain model (Guo et al. 2009), with one attractiveness for each pair rather than a posterior."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np

from simclick.catalog import Catalog
from simclick.core.arrays import Floats, Ints
from simclick.estimators.base import Estimate
from simclick.estimators.click_models.chain import (
    Chain,
    ChainFit,
    ChainModel,
    Dependence,
    Rule,
    mean_examination,
    shared,
)
from simclick.estimators.click_models.optimise import Convergence, Values
from simclick.log import ClickLog
from simclick.plugins import register

_START = {
    "continuation": np.array([0.85]),
    "continue_after_irrelevant": np.array([0.6]),
    "continue_after_relevant": np.array([0.4]),
}


@dataclass(frozen=True, eq=False, kw_only=True)
class ClickChainFit(ChainFit):
    continue_after_irrelevant: float
    continue_after_relevant: float

    @property
    def behaviour(self) -> dict[str, Any]:
        return {"type": "ccm", **{name: getattr(self, name) for name in _START}}

    def after_click(self, pair: Ints, slot: int) -> Floats:
        relevant = self.attractiveness[pair]
        return self.continue_after_irrelevant * (1 - relevant) + self.continue_after_relevant * relevant


@register
class ClickChainModel(ChainModel):
    """Fits attractiveness and the three chances of going on, tau_1 to tau_3, by maximum likelihood."""

    type: Literal["ccm_em"] = "ccm_em"
    estimands: ClassVar[tuple[str, ...]] = ("attractiveness", *_START, "examination")

    def fit(self, log: ClickLog, catalog: Catalog) -> ClickChainFit:
        chain = Chain(log.pages, catalog.pairs)
        values, _, convergence = chain.predictive(partial(_rule, chain), _START)
        return _fitted(values, convergence)

    def measure(self, log: ClickLog, catalog: Catalog) -> tuple[list[Estimate], Convergence]:
        chain = Chain(log.pages, catalog.pairs)
        values, convergence = chain.most_likely(partial(_rule, chain), _START)
        # The chance after a click is a line in attractiveness, so it takes two clicked pairs to fix it.
        tested = len(np.unique(chain.pair[chain.chances > 0])) > 1
        note = "" if tested else "cannot be identified: under two pairs were clicked above another item"
        return [
            chain.attractiveness(values, _rule(chain, values)),
            *(shared(name, values[name][0] if tested else np.nan, note) for name in _START),
            mean_examination(_fitted(values, convergence), log, catalog),
        ], convergence


def _rule(chain: Chain, values: Values) -> Rule:
    relevant = values["attractiveness"][chain.pair]
    continuation, if_irrelevant, if_relevant = (float(values[name][0]) for name in _START)
    dependence: Dependence = {
        "attractiveness": (chain.pair, if_relevant - if_irrelevant),
        "continue_after_irrelevant": (None, 1 - relevant),
        "continue_after_relevant": (None, relevant),
    }
    return Rule(if_irrelevant * (1 - relevant) + if_relevant * relevant, dependence, continuation)


def _fitted(values: Values, convergence: Convergence) -> ClickChainFit:
    chances: dict[str, Any] = {name: float(values[name][0]) for name in _START}
    return ClickChainFit(attractiveness=values["attractiveness"], convergence=convergence, **chances)
