"""Intervention harvesting: examination from the pairs that happened to be shown at more than one rank."""

from abc import abstractmethod
from typing import ClassVar, Literal

import numpy as np

from simclick.catalog import Catalog
from simclick.core.arrays import Bools, Floats, ratio
from simclick.errors import UnsupportedError
from simclick.estimators.base import Estimate, Evidence
from simclick.estimators.click_models.matching import UNLINKED, mutually_reached
from simclick.estimators.examination.curves import curve
from simclick.estimators.examination.ratios import Strata
from simclick.estimators.examination.retraining import RankChanges, moves_within_versions
from simclick.log import ClickLog
from simclick.plugins import register

_NOTHING_MOVES = (
    "examination cannot be identified: no item ever changes rank under its query; split the traffic among "
    "rankers, or randomise"
)


class Harvester(RankChanges):
    """Compares click rates between ranks, with each pair as a stratum."""

    estimands: ClassVar[tuple[str, ...]] = ("examination",)
    assumes: ClassVar[str] = "position-based users; items moved for reasons unrelated to their appeal at the time"

    @abstractmethod
    def harvest(self, strata: Strata, log: ClickLog) -> Estimate: ...

    def estimate(self, log: ClickLog, catalog: Catalog) -> Estimate:
        cells = moves_within_versions(log) if self.by_version(log, catalog) else log.counts
        strata = Strata.of(cells, [cells.version, cells.segment, cells.pair], log.slots)
        if not len(strata):
            raise UnsupportedError(_NOTHING_MOVES)
        return self.qualified(self.harvest(strata, log).noting(pairs_harvested=len(strata)), log, catalog)


@register
class HarvestPivot(Harvester):
    """Click rate at rank k over that at rank 1, among the pairs that were shown at both."""

    type: Literal["harvest_pivot"] = "harvest_pivot"

    def harvest(self, strata: Strata, log: ClickLog) -> Estimate:
        return strata.ratios().curve("too few clicks on items shown both there and at rank 1", log)


@register
class HarvestChain(Harvester):
    """The product of ratios between neighbouring ranks, each among the pairs that were shown at both."""

    type: Literal["harvest_chain"] = "harvest_chain"

    def harvest(self, strata: Strata, log: ClickLog) -> Estimate:
        cause = "too few clicks on items shown at two neighbouring ranks, there or above"
        return strata.ratios(chained=True).curve(cause, log)


@register
class AllPairs(Harvester):
    """One curve fitted to the items shared by every two ranks, with a mean attractiveness for each two."""

    type: Literal["all_pairs"] = "all_pairs"
    evidence: ClassVar[Evidence] = "observed"

    def harvest(self, strata: Strata, log: ClickLog) -> Estimate:
        # [k, j]: at rank k, of the pairs also shown at j. Each pair has the weight n_k n_j / n at both.
        clicked, shown = np.zeros((2, strata.slots, strata.slots))
        for clicks, views, _ in strata.blocks():
            share = views / views.sum(axis=1, keepdims=True)
            clicked += clicks.T @ share
            shown += views.T @ share
        np.fill_diagonal(clicked, 0)
        tail, head = np.nonzero(clicked)
        linked = mutually_reached(tail, head, strata.slots)
        clicked *= np.outer(linked, linked)
        # One more view on both sides leaves every ratio as it is, and keeps fitted rates below 1.
        logs, inverse, influence, converged = _fit(clicked, shown + 1, linked)
        scatter = np.zeros_like(clicked)
        for _, views, variance in strata.blocks():
            share = views / views.sum(axis=1, keepdims=True)
            for slot in np.flatnonzero(linked):
                rows = np.flatnonzero(variance[:, slot])
                effect = share[rows] * influence[slot] * np.sqrt(variance[rows, slot, None])
                effect[:, slot] = -effect.sum(axis=1)
                scatter += effect.T @ effect
        if not converged:
            raise UnsupportedError("the fit did not converge; there are too few clicks on items that changed rank")
        return curve(np.where(linked, np.exp(logs), np.nan), inverse @ scatter @ inverse, UNLINKED, log)


def _fit(clicked: Floats, shown: Floats, linked: Bools) -> tuple[Floats, Floats, Floats, bool]:
    """Solve the likelihood equations of binomial rates p_k R_kj for log p, with R profiled out.

    Returns log p, the inverse information, the effect of ``clicked[k, j]`` on rank k's score, and convergence.
    """
    from scipy.optimize import root

    free, both = linked & (np.arange(len(linked)) > 0), clicked + clicked.T

    def at(logs: Floats) -> tuple[Floats, Floats, Floats]:
        """The score, its Jacobian, and the influence. A rank that is not free is held at 0."""
        examination = np.exp(logs.clip(-50, 50))[:, None]
        # Given p, each R is the smaller root of a quadratic.
        linear = examination * (shown + clicked.T) + examination.T * (shown + clicked)
        spread = np.sqrt(np.maximum(linear**2 - 8 * shown * examination * examination.T * both, 0))
        rate = np.minimum(examination * 2 * both / (linear + spread), 1 - 1e-12)
        information = shown * rate / (1 - rate)
        kept = ratio(information.T, information + information.T, empty=0)
        influence = kept / (1 - rate)
        score, weight = influence * (clicked - shown * rate), kept * information
        jacobian = np.where(np.outer(free, free), weight - np.diag(weight.sum(axis=1)), np.diag(~free) * both.sum())
        return np.where(free, (score - score.T).sum(axis=1), logs * both.sum()), jacobian, influence

    rates = ratio(clicked.sum(axis=1), (shown * (both > 0)).sum(axis=1))
    found = root(lambda logs: at(logs)[:2], np.log(np.where(free, ratio(rates, rates[0]), 1)), jac=True, method="lm")
    score, jacobian, influence = at(found.x)
    inverse = -np.linalg.pinv(jacobian) * np.outer(free, free)
    return found.x * free, inverse, influence, bool(abs(inverse @ score).max() < 1e-6)
