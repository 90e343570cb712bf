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
        linked = mutually_reached(*np.nonzero(clicked), strata.slots)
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
    """Maximise the binomial likelihood of rates p_k R_kj by Fisher scoring in log p, with R profiled out.

    Returns log p, the inverse information, the effect of ``clicked[k, j]`` on rank k's score, and convergence.
    """
    free = np.flatnonzero(linked)[1:]
    logs, inverse, both = np.zeros(len(clicked)), np.zeros_like(clicked), clicked + clicked.T
    for iteration in range(500):
        examination = np.exp(logs)[:, None]
        # Given p, each R is the smaller root of a quadratic.
        linear = examination * (shown + clicked.T) + examination.T * (shown + clicked)
        root = np.sqrt(np.maximum(linear**2 - 8 * shown * examination * examination.T * both, 0))
        rate = np.minimum(examination * 2 * both / (linear + root), 1 - 1e-12)
        information = shown * rate / (1 - rate)
        kept = ratio(information.T, information + information.T, empty=0)
        influence = kept / (1 - rate)
        score, weight = influence * (clicked - shown * rate), kept * information
        laplacian = np.diag(weight.sum(axis=1)) - weight
        inverse[np.ix_(free, free)] = np.linalg.inv(laplacian[np.ix_(free, free)])
        step = inverse @ (score - score.T).sum(axis=1)
        if (size := abs(step).max()) < 1e-9:
            break
        logs += step / max(1, size) / (1 if iteration < 20 else 2)  # Thin counts can make full steps swing.
    return logs, inverse, influence, bool(size < 1e-6)
