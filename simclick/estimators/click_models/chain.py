"""What the cascade model, DCM, DBN and CCM share: the user reads from the top, and stopping is final."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from simclick.catalog import Catalog
from simclick.core.arrays import Bools, Floats, Ints, ratio
from simclick.estimators.base import Estimate
from simclick.estimators.click_models.base import NO_RANK_CHANGE, ClickModel, Fit, changes_rank
from simclick.estimators.click_models.chain_likelihood import Chain, GoingOn
from simclick.estimators.click_models.chain_uncertainty import examination_covariance
from simclick.estimators.click_models.peers import Peers
from simclick.estimators.click_models.posterior import Posterior, Values, posterior
from simclick.estimators.examination.curves import curve
from simclick.estimators.newton import Convergence
from simclick.log import ClickLog, Pages


@dataclass(frozen=True, eq=False, kw_only=True)
class ChainFit(Fit):
    model: "ChainModel"
    shared: Values
    """The parameters that belong to no pair."""

    @property
    def behaviour(self) -> dict[str, Any]:
        return self.model.behaviour(self.shared)

    @property
    def values(self) -> Values:
        by_pair = {"attractiveness": self.attractiveness, "satisfaction": self.satisfaction}
        return {**self.shared, **{name: each for name, each in by_pair.items() if each is not None}}

    def examination(self, pair: Ints, click: Bools | None = None) -> Floats:
        """[pages, slots] The chance of examination: given the clicks above if ``click`` is passed."""
        looks = np.ones(pair.shape[::-1])
        for slot in range(pair.shape[1] - 1):
            look, attraction = looks[slot], self._attraction(pair[:, slot])
            going_on = self.model.going_on(self.values, pair[:, slot], np.full(len(pair), slot))
            skipped = look * (1 - attraction) * going_on.after_skip
            if click is None:
                looks[slot + 1] = skipped + look * attraction * going_on.after_click
            else:
                after_skip = skipped / np.maximum(1 - look * attraction, 1e-300)
                looks[slot + 1] = np.where(click[:, slot], going_on.after_click, after_skip)
        return looks.T

    def click_probabilities(self, pair: Ints, click: Bools | None = None) -> Floats:
        return self.examination(pair, click) * self._attraction(pair)


class ChainModel(ClickModel):
    """A click model in which the user reads from the top, and stopping is final.

    It measures with the very fit that predicts, in which each pair's parameters are random effects.
    """

    needs: ClassVar[Literal["counts", "pages"]] = "pages"
    resamples_users: ClassVar[bool] = False  # The curve's interval allows for them without refits.

    @abstractmethod
    def start(self, chain: Chain) -> Values:
        """A first guess at each parameter but attractiveness."""

    @abstractmethod
    def going_on(self, values: Values, pair: Ints, slot: Ints) -> GoingOn:
        """The chances of reading on from each pair at its rank from 0."""

    @abstractmethod
    def behaviour(self, values: Values) -> dict[str, Any]:
        """The ``behaviour`` block of a scenario."""

    @abstractmethod
    def parameters(self, fit: ChainFit, chain: Chain, attractiveness: Estimate, log: ClickLog) -> list[Estimate]:
        """Every estimand but examination."""

    @property
    def random_effects(self) -> tuple[str, ...]:
        """The parameters that each pair has."""
        return ("attractiveness",)

    def readable(self, pages: Pages) -> Pages:
        """The pages as the model can explain them."""
        return pages

    def fit(self, log: ClickLog, catalog: Catalog) -> ChainFit:
        return self._solve(log, catalog)[0]

    def measure(self, log: ClickLog, catalog: Catalog, intervals: bool) -> tuple[list[Estimate], Convergence]:
        fit, chain, found, peers = self._solve(log, catalog)
        evidence = chain.examinations(found.cavities)
        rate = np.where(evidence > 1e-3, ratio(chain.clicks, evidence), np.nan)
        attractiveness = Estimate("attractiveness", "pair", rate, relative=False, evidence=evidence)
        estimates = self.parameters(fit, chain, attractiveness, log)
        if log.slots > 1 and not changes_rank(log, catalog):  # A curve would rest on the model alone.
            examination = Estimate("examination", "rank", np.full(log.slots, np.nan), note=NO_RANK_CHANGE)
            return [*estimates, examination], fit.convergence
        pages, unshown, covariance = chain.pages, (0, log.slots - chain.slots), None
        looks = pages.weight[:, None] * fit.examination(pages.pair) * pages.shown
        values = np.pad(ratio(looks.sum(axis=0), pages.weight @ pages.shown), unshown, constant_values=np.nan)
        if intervals:
            covariance = np.pad(examination_covariance(chain, found, looks, peers.climb), unshown)
        return [*estimates, curve(values, covariance, "no page showed an item there", log)], fit.convergence

    def _solve(self, log: ClickLog, catalog: Catalog) -> tuple[ChainFit, Chain, Posterior, Peers]:
        chain, peers = Chain(self.readable(log.pages), catalog.pairs, self.going_on), Peers.of(log, catalog)
        found = posterior(chain, self.start(chain), dict.fromkeys(self.random_effects, peers.group))
        rest = dict(found.means)
        fit = ChainFit(
            attractiveness=rest.pop("attractiveness"),
            satisfaction=np.resize(rest.pop("satisfaction"), chain.pairs) if "satisfaction" in rest else None,
            convergence=found.convergence,
            model=self,
            shared=rest,
        )
        return fit, chain, found, peers


def shared(estimand: str, value: float, note: str = "") -> Estimate:
    """An estimate that is one number for all ranks and pairs."""
    return Estimate(estimand, "all", np.array([value], float), relative=False, note=note)
