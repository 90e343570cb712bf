"""Examination by place under P(click) = theta * a, free of any prior and of the pairs' own noise.

It finds the theta and a at which expected clicks match observed clicks in every place and for every pair.
Those are the likelihood equations for how each pair's clicks divide among its places, from which a drops
out. They hold in expectation however thin the pairs are, which the equations of the joint likelihood do not.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from simclick.core.arrays import Bools, Floats, ratio
from simclick.errors import UnsupportedError
from simclick.estimators.click_models.cells import Cells
from simclick.estimators.click_models.optimise import Convergence

UNLINKED = "no chain of clicked items that changed rank links it to rank 1"

_MOST_STEPS = 100


@dataclass(frozen=True, eq=False)
class Matched:
    """A solution, on the scale where place 0 has examination 1."""

    cells: Cells
    """The cells in the linked places."""
    examination: Floats
    """[places] NaN in a place that is not linked to place 0."""
    convergence: Convergence

    @property
    def evidence(self) -> Floats:
        """[pairs] Expected examinations."""
        return self.cells.by_pair(self.cells.impressions * self.examination[self.cells.place])

    @property
    def attractiveness(self) -> Floats:
        return ratio(self.cells.by_pair(self.cells.clicks), self.evidence)

    def of(self, cells: Cells) -> "Matched":
        """The same examination, applied to other cells."""
        return Matched(cells.take(~np.isnan(self.examination)[cells.place]), self.examination, self.convergence)

    def log_covariance(self) -> Floats:
        """[places, places] The sandwich formula, with each cell's variance n p - n p^2 estimated without bias."""
        cells, evidence = self.cells, self.evidence
        look, clicks = self.examination[cells.place], cells.by_pair(cells.clicks)
        share = cells.impressions * look / evidence[cells.pair]
        squares = cells.impressions * look**2
        squared_attraction = ratio(np.maximum(clicks * (clicks - 1), 0), evidence**2 - cells.by_pair(squares), empty=0)
        variance = clicks[cells.pair] * share - squares * squared_attraction[cells.pair]

        shares, variances = _table(cells, share), _table(cells, variance)
        total = cells.by_pair(variance)
        mixed = (shares.T @ variances).toarray()
        outer = (shares.T @ _table(cells, share * total[cells.pair])).toarray()
        noise = np.diag(cells.by_place(variance)) - mixed - mixed.T + outer
        free = ~np.isnan(self.examination) & (np.arange(cells.places) > 0)
        inverse = np.zeros((cells.places, cells.places))
        inverse[np.ix_(free, free)] = np.linalg.inv(_information(cells, share, clicks)[np.ix_(free, free)])
        sizes, axes = np.linalg.eigh(inverse @ noise @ inverse)
        covariance: Floats = (axes * sizes.clip(0)) @ axes.T * np.outer(free, free)
        # A handful of results that were all clicked show no variance, yet leave a click's worth of doubt.
        np.fill_diagonal(covariance, np.maximum(np.diag(covariance), np.diag(inverse) ** 2))
        return covariance

    def evidence_variance(self, log_covariance: Floats) -> Floats:
        """[pairs] The variance of log evidence, which comes from the doubt about examination."""
        cells = self.cells
        share = cells.impressions * self.examination[cells.place] / self.evidence[cells.pair]
        return cells.by_pair(share * (_table(cells, share) @ log_covariance)[cells.pair, cells.place]).clip(0)


def match(cells: Cells) -> Matched:
    """Solve by Newton's method. Raises UnsupportedError if no place can be compared with place 0."""
    linked = _linked(cells)
    cells = cells.take(linked[cells.place])
    # A pair without clicks, or seen in one place only, says nothing about examination.
    useful = (cells.by_pair(cells.clicks) > 0) & (cells.by_pair(np.ones(len(cells.pair))) > 1)
    logs, convergence = _solve(cells.take(useful[cells.pair]), linked & (np.arange(cells.places) > 0))
    return Matched(cells, np.where(linked, np.exp(logs), np.nan), convergence)


def _solve(cells: Cells, free: Bools) -> tuple[Floats, Convergence]:
    clicks, observed = cells.by_pair(cells.clicks), cells.by_place(cells.clicks)

    def at(logs: Floats) -> tuple[float, Floats]:
        examinations = cells.impressions * np.exp(logs)[cells.place]
        share = examinations / cells.by_pair(examinations)[cells.pair]
        return float(cells.clicks @ np.log(share)), share

    rate = ratio(observed, cells.by_place(cells.impressions))
    logs = np.log(np.where(free, ratio(rate, rate[0]), 1))
    height, share = at(logs)
    for iteration in range(1, _MOST_STEPS + 1):
        gradient = observed - cells.by_place(clicks[cells.pair] * share)
        step = np.zeros(cells.places)
        step[free] = np.linalg.solve(_information(cells, share, clicks)[np.ix_(free, free)], gradient[free])
        if (longest := np.abs(step).max()) < 1e-7:
            return logs + step, Convergence(True, iteration)
        step /= max(longest / 2, 1)
        while (reached := at(logs + step))[0] < height - 1e-12 * abs(height):
            step /= 2
        logs, (height, share) = logs + step, reached
    return logs, Convergence(False, _MOST_STEPS)


def _information(cells: Cells, share: Floats, clicks: Floats) -> Floats:
    expected = clicks[cells.pair] * share
    outer = (_table(cells, share).T @ _table(cells, expected)).toarray()
    information: Floats = np.diag(cells.by_place(expected)) - outer
    return information


def _table(cells: Cells, values: Floats) -> Any:
    """[pairs, places] A sparse matrix of a value for each cell."""
    from scipy.sparse import csr_array

    starts = np.append(0, np.cumsum(np.bincount(cells.pair, minlength=cells.pairs)))
    return csr_array((values, cells.place, starts), shape=(cells.pairs, cells.places))


def _linked(cells: Cells) -> Bools:
    """[places] Where the ratio to place 0 is neither 0 nor infinite.

    A pair that was clicked in one place and shown in another bounds their ratio on one side, so a chain of
    such pairs must lead from place 0 and another back to it.
    """
    clicked, shown = cells.clicks > 0, np.ones(len(cells.pair), bool)

    def reached(leaving: Bools, arriving: Bools) -> Bools:
        places: Bools = np.arange(cells.places) == 0
        while True:
            pairs = cells.by_pair(leaving & places[cells.place]) > 0
            more = places | (cells.by_place(arriving & pairs[cells.pair]) > 0)
            if (more == places).all():
                return places
            places = more

    linked = reached(clicked, shown) & reached(shown, clicked)
    if linked.sum() > 1 or cells.places == 1:
        return linked
    if reached(shown, shown).sum() == 1:
        raise UnsupportedError("examination cannot be identified: no item moves between rank 1 and another rank")
    raise UnsupportedError("examination cannot be identified: too few clicks on the items that change rank")
