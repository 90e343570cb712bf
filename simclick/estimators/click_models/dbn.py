"""The dynamic Bayesian network model (Chapelle and Zhang 2009)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from simclick.catalog import Catalog
from simclick.core.arrays import Floats, Ints, sum_by
from simclick.core.settings import Probability
from simclick.errors import UnsupportedError
from simclick.estimators.base import Estimate
from simclick.estimators.click_models.base import changes_rank
from simclick.estimators.click_models.chain import (
    Chain,
    ChainFit,
    ChainModel,
    Dependence,
    Rule,
    mean_examination,
    shared,
)
from simclick.estimators.click_models.optimise import CLOSE, EXACT, Convergence, Values, maximise
from simclick.estimators.click_models.prior import Prior
from simclick.log import ClickLog
from simclick.plugins import register


@dataclass(frozen=True, eq=False, kw_only=True)
class BayesianFit(ChainFit):
    @property
    def behaviour(self) -> dict[str, Any]:
        return {"type": "dbn", "continuation": self.continuation}

    def after_click(self, pair: Ints, slot: int) -> Floats:
        assert self.satisfaction is not None
        return self.continuation * (1 - self.satisfaction[pair])


@register
class BayesianModel(ChainModel):
    """Fits attractiveness, satisfaction and gamma, the chance of going on. Relevance is a * s."""

    type: Literal["dbn_em"] = "dbn_em"
    estimands: ClassVar[tuple[str, ...]] = (
        "attractiveness",
        "satisfaction",
        "relevance",
        "continuation",
        "examination",
    )
    continuation: Annotated[Probability, Field(ge=0.01)] | None = None
    """Hold gamma at this value; 1 gives the simplified DBN. By default it is learned."""
    satisfaction: Literal["per_pair", "shared"] = "per_pair"
    """One satisfaction for each pair, drawn towards the mean where clicks are few, or one for all."""

    def fit(self, log: ClickLog, catalog: Catalog) -> BayesianFit:
        chain = Chain(log.pages, catalog.pairs)
        values, priors, convergence = chain.predictive(partial(self._rule, chain), self._start())
        return self._fitted(chain, *self._by_pair(chain, values, priors, convergence, CLOSE * chain.results))

    def measure(self, log: ClickLog, catalog: Catalog) -> tuple[list[Estimate], Convergence]:
        per_pair = self.satisfaction == "per_pair"
        if per_pair and self.continuation is None and not changes_rank(log, catalog):
            raise UnsupportedError(
                "examination cannot be identified: no item ever changes rank, so continuation trades against "
                "satisfaction; set `continuation`, or `satisfaction: shared`"
            )
        chain = Chain(log.pages, catalog.pairs)
        values, convergence = chain.most_likely(partial(self._rule, chain), self._start())
        values, convergence = self._by_pair(chain, values, {}, convergence, EXACT)
        fit = self._fitted(chain, values, convergence)
        assert fit.satisfaction is not None

        attractiveness = chain.attractiveness(values, self._rule(chain, values))
        tested = sum_by(chain.pair, chain.chances, chain.pairs) > 0
        if not tested.any():
            raise UnsupportedError("satisfaction cannot be identified: no click has an item below it")
        satisfaction = np.where(tested if per_pair else attractiveness.supported, fit.satisfaction, np.nan)
        borrowed = np.count_nonzero(~tested & (chain.clicks > 0)) if per_pair else 0
        note = f"{borrowed} pairs clicked only at the end of a page take the mean satisfaction" if borrowed else ""
        return [
            attractiveness,
            Estimate("satisfaction", "pair", satisfaction, relative=False),
            replace(attractiveness, estimand="relevance", values=attractiveness.values * fit.satisfaction, note=note),
            shared("continuation", fit.continuation, "" if self.continuation is None else "held fixed"),
            mean_examination(fit, log, catalog),
        ], convergence

    def _start(self) -> Values:
        learned = {"continuation": np.array([0.85])} if self.continuation is None else {}
        return {"satisfaction": np.array([0.5]), **learned}

    def _continuation(self, values: Values) -> float:
        return float(values["continuation"][0]) if self.continuation is None else self.continuation

    def _rule(self, chain: Chain, values: Values) -> Rule:
        continuation = self._continuation(values)
        unsatisfied = 1 - np.broadcast_to(values["satisfaction"], chain.pairs)[chain.pair]
        entry = chain.pair if len(values["satisfaction"]) > 1 else None
        dependence: Dependence = {"satisfaction": (entry, -continuation)}
        if self.continuation is None:
            dependence["continuation"] = None, unsatisfied
        return Rule(continuation * unsatisfied, dependence, continuation)

    def _by_pair(
        self, chain: Chain, values: Values, priors: Mapping[str, Prior], convergence: Convergence, tolerance: float
    ) -> tuple[dict[str, Floats], Convergence]:
        """Go on from a shared satisfaction. How hard the pairs pull away from it sets the prior's strength."""
        if self.satisfaction == "shared":
            return dict(values), convergence
        mean = float(values["satisfaction"][0].clip(1e-3, 1 - 1e-3))
        start = {**values, "satisfaction": np.full(chain.pairs, mean)}
        likelihood = chain.likelihood(partial(self._rule, chain))
        gradient, curvature = likelihood(start)[1]["satisfaction"]
        trials = curvature * mean * (1 - mean)
        prior = Prior(mean, Prior.learned(trials * mean + gradient * mean * (1 - mean), trials).strength)
        values, ending = maximise(likelihood, start, {**priors, "satisfaction": prior}, tolerance)
        return values, ending.after(convergence)

    def _fitted(self, chain: Chain, values: Values, convergence: Convergence) -> BayesianFit:
        return BayesianFit(
            attractiveness=values["attractiveness"],
            satisfaction=np.broadcast_to(values["satisfaction"], chain.pairs),
            continuation=self._continuation(values),
            convergence=convergence,
        )
