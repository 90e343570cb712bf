"""Examination by place under P(click) = theta * a, free of any prior and of the pairs' own noise.

It finds the theta and a at which expected clicks match observed clicks in every place and for every pair.
Those are the likelihood equations for how each pair's clicks divide among its places, from which a drops
out. They hold in expectation however thin the pairs are, which the equations of the joint likelihood do not.
"""

from dataclasses import dataclass

import numpy as np

from simclick.core.arrays import Bools, Floats, Ints, ratio
from simclick.errors import UnsupportedError
from simclick.estimators.click_models.cells import Cells
from simclick.estimators.newton import MOST_STEPS, Convergence, minimise, solve

UNLINKED = "no chain of clicked items that changed rank links it to rank 1"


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

    def log_covariance(self, sums: Floats) -> Floats:
        """[sums, sums] Of [sums, places] weighted sums of log examination.

        It is the sandwich formula, with each cell's variance n p - n p^2 estimated without bias.
        """
        cells, evidence = self.cells, self.evidence
        look, clicks = self.examination[cells.place], cells.by_pair(cells.clicks)
        share = cells.impressions * look / evidence[cells.pair]
        squares = cells.impressions * look**2
        squared_attraction = ratio(np.maximum(clicks * (clicks - 1), 0), evidence**2 - cells.by_pair(squares), empty=0)
        variance = clicks[cells.pair] * share - squares * squared_attraction[cells.pair]

        # A click moves a sum by its place's influence, less the mean influence over its pair's places.
        sums = sums * (free := ~np.isnan(self.examination) & (np.arange(cells.places) > 0))
        influence = _over_information(cells, share, free, sums)
        mean = cells.table(share) @ influence.T
        mixed = mean.T @ (cells.table(variance) @ influence.T - cells.by_pair(variance)[:, None] * mean / 2)
        sizes, axes = np.linalg.eigh((influence * cells.by_place(variance)) @ influence.T - mixed - mixed.T)
        covariance: Floats = (axes * sizes.clip(0)) @ axes.T * np.outer(sums.any(axis=1), sums.any(axis=1))
        # A handful of results that were all clicked show no variance, yet leave a click's worth of doubt.
        np.fill_diagonal(covariance, np.maximum(np.diag(covariance), (influence * sums).sum(axis=1) ** 2))
        return covariance

    def evidence_variance(self, log_covariance: Floats) -> Floats:
        """[pairs] The variance of log evidence, which comes from the doubt about examination."""
        cells = self.cells
        share = cells.impressions * self.examination[cells.place] / self.evidence[cells.pair]
        return cells.by_pair(share * (cells.table(share) @ log_covariance)[cells.pair, cells.place]).clip(0)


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
    rate = ratio(observed, cells.by_place(cells.impressions))
    start, steps = np.log(np.where(free, ratio(rate, rate[0]), 1)), 0

    def shares(change: Floats) -> Floats:
        examinations = cells.impressions * np.exp(start + change)[cells.place]
        return examinations / cells.by_pair(examinations)[cells.pair]

    def newton(change: Floats) -> tuple[Floats, Floats]:
        nonlocal steps
        share, steps = shares(change), steps + 1
        gradient = free * (cells.by_place(clicks[cells.pair] * share) - observed)
        [step] = _over_information(cells, share, free, gradient[None])
        return gradient, step / max(np.abs(step).max() / 2, 1)

    change = minimise(lambda change: -float(cells.clicks @ np.log(shares(change))), newton, cells.places)
    return start + change, Convergence(steps < MOST_STEPS, steps)


def _over_information(cells: Cells, share: Floats, free: Bools, rows: Floats) -> Floats:
    """[rows, places] The inverse information of the ``free`` places, times each row.

    The matrix is never formed: under UBM it would grow as the fourth power of the page size.
    """
    from scipy.sparse import diags_array
    from scipy.sparse.linalg import LinearOperator

    expected = cells.by_pair(cells.clicks)[cells.pair] * share
    shares, weighted, total = cells.table(share), cells.table(expected).T, cells.by_place(expected)
    information = LinearOperator(
        (cells.places,) * 2, lambda x: free * (total * x - weighted @ (shares @ x)), dtype=float
    )
    return solve(information, diags_array(1 / np.maximum(cells.by_place(expected * (1 - share)), 1e-100)), rows)


def _linked(cells: Cells) -> Bools:
    """[places] Where the ratio to place 0 is neither 0 nor infinite.

    A pair that was clicked in one place and shown in another bounds their ratio on one side, so a chain of
    such pairs must lead from place 0 and another back to it.
    """
    pair, clicked = cells.places + cells.pair, cells.clicks > 0
    size = cells.places + cells.pairs
    linked = mutually_reached(np.append(cells.place[clicked], pair), np.append(pair[clicked], cells.place), size)
    linked = linked[: cells.places]
    if linked.sum() > 1 or cells.places == 1:
        return linked
    if (cells.by_pair(cells.place == 0)[cells.pair] * cells.place == 0).all():
        raise UnsupportedError("examination cannot be identified: no item moves between rank 1 and another rank")
    raise UnsupportedError("examination cannot be identified: too few clicks on the items that change rank")


def mutually_reached(tail: Ints, head: Ints, nodes: int) -> Bools:
    """[nodes] Those to which edges lead from node 0, and from which edges lead back."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(tail)), (tail.astype(np.int32), head.astype(np.int32))), shape=(nodes, nodes))
    component = connected_components(graph, connection="strong")[1]
    return np.asarray(component == component[0])
