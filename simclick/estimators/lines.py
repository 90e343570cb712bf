"""Equations for the line P(click) = alpha_k * r + beta_k of each rank, which hold however thin the pairs are.

Under that model, (click - beta_k) / alpha_k has the same mean at each of a pair's ranks. So its differences between
ranks have mean 0, also when they are weighted by a *guess* at the pair's relevance from its usual rank and its other
impressions. The equations are linear in the *weight* 1 / alpha_k and the *shift* beta_k / alpha_k. They estimate
trust bias, and with no shift they test PBM.
"""

from dataclasses import dataclass

import numpy as np

from simclick.core.arrays import Floats, ratio
from simclick.estimators.click_models.cells import Cells
from simclick.estimators.click_models.splitting import whole

_PRIOR_IMPRESSIONS, _PER_LOG_RANK = 50, 0.1
"""How a guess weighs a pair's clicks against its rank. Any values are unbiased; these suit click rates near 0.1."""


@dataclass(frozen=True, eq=False)
class LineEquations:
    """An equation for each rank, and another for each rank with the guess as instrument."""

    matrix: Floats
    """[2 slots, 2 slots] Times the true weights, followed by the true shifts, it has mean 0."""
    cells: Cells
    rate: Floats
    """[slots] The click rate, by which each rank's impressions count."""
    guess: Floats
    """[cells]"""

    @staticmethod
    def of(cells: Cells) -> "LineEquations":
        rate = ratio(cells.by_place(cells.clicks), cells.by_place(cells.impressions), empty=0)
        mean, views, clicks = rate[cells.place], cells.impressions, cells.clicks
        keep = (cells.by_pair(mean > 0) > 1)[cells.pair] & (mean > 0)
        cells, mean, views, clicks = cells.take(keep), mean[keep], views[keep], clicks[keep]
        counted = whole(clicks)  # Expected counts have no noise.
        total, weight = cells.by_pair(views)[cells.pair], cells.by_pair(mean * views)[cells.pair]
        effect = ratio(1, np.sqrt(mean * (1 - mean)) * (total + _PRIOR_IMPRESSIONS * counted), empty=0)
        luck = effect * (clicks - views * mean)
        guess = cells.by_pair(luck - _PER_LOG_RANK * views * np.log1p(cells.place) / total)[cells.pair]

        def rows(instrument: Floats | float, own: bool) -> Floats:
            """With ``own``, the two impressions that are compared are taken out of the instrument."""
            taken, blocks = mean * luck * own, []
            for values, products in ((clicks, effect * clicks * (1 - mean)), (-views, -luck)):
                values, products = mean * values, mean * products * own
                alone = (instrument - cells.by_pair(taken)[cells.pair] / weight) * values - products
                crossed = cells.crossed((taken - instrument * mean * views) / weight, values)
                crossed += cells.crossed(mean * views / weight, products) if own else 0
                blocks.append(np.diag(cells.by_place(alone)) + crossed)
            return np.hstack(blocks)

        return LineEquations(np.vstack([rows(1.0, False), rows(guess, counted)]), cells, rate, guess)

    def variance(self, along: Floats, weights: Floats) -> float:
        """That of a [2 slots] combination of the equations, if these are the true [slots] weights."""
        cells, mean = self.cells, self.rate[self.cells.place]
        effect, counted = along[cells.place] + self.guess * along[cells.places + cells.place], mean * cells.impressions
        effect -= ratio(cells.by_pair(counted * effect), cells.by_pair(counted))[cells.pair]
        # c (1 - p) is unbiased for a cell's variance if p comes from its other views. One typical view joins them.
        others = (np.maximum(cells.clicks - 1, 0) + mean) / np.maximum(cells.impressions, 1)
        return float((effect * mean * weights[cells.place]) ** 2 @ (cells.clicks * np.maximum(1 - others, 0)))

    def solved(self, shapes: Floats) -> tuple[Floats, Floats]:
        """[2 slots] The weights and shifts, with 1 and 0 at rank 1, and the inverse of their equations.

        The shifts are a combination of the [slots, shapes] columns, of which PBM has none. What is left open is NaN.
        """
        slots = self.cells.places
        basis = np.block([[np.eye(slots)[:, 1:], 0 * shapes], [np.zeros((slots, slots - 1)), shapes]])
        inverse = basis @ np.linalg.pinv(basis.T @ self.matrix @ basis, 1e-11) @ basis.T
        solution = np.eye(2 * slots)[0] - inverse @ self.matrix[:, 0]
        solution[1:slots][abs(np.diag(inverse @ self.matrix)[1:slots] - 1) > 1e-4] = np.nan
        return solution, inverse
