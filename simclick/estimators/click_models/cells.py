"""The likelihood of models in which a click's chance depends only on the pair and on its *place*.

A place is a rank under PBM and trust bias, and a rank with the last clicked rank under UBM.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from simclick.core.arrays import Bools, Floats, Ints, distinct, sum_by
from simclick.errors import UnsupportedError
from simclick.estimators.click_models.optimise import CLOSE, ROUGH, Convergence, Derivatives, Values, maximise
from simclick.estimators.click_models.prior import Prior, binomial
from simclick.log import ClickLog


@dataclass(frozen=True, eq=False)
class Cells:
    """Impressions and clicks of each pair in each place. The arrays are [cells], sorted by pair."""

    pair: Ints
    place: Ints
    impressions: Floats
    clicks: Floats
    pairs: int
    places: int

    @staticmethod
    def of(
        pair: Ints, place: Ints, impressions: Floats, clicks: Floats, pairs: int, places: int, group: Ints | None = None
    ) -> "Cells":
        """Add up rows. With ``group``, a pair counts as a new one, with a new index, in each group."""
        if group is not None:
            example, pair = distinct([pair, group])
            pairs = len(example)
        example, cell = distinct([pair, place])
        amounts = sum_by(cell, impressions, len(example)), sum_by(cell, clicks, len(example))
        cells = Cells(pair[example].astype(np.intp), place[example].astype(np.intp), *amounts, pairs, places)
        if not cells.impressions.any():
            raise UnsupportedError("the log is empty")
        return cells if cells.impressions.all() else cells.take(cells.impressions > 0)

    @staticmethod
    def by_rank(log: ClickLog, pairs: int) -> "Cells":
        counts = log.counts
        return Cells.of(counts.pair, counts.slot, counts.impressions, counts.clicks, pairs, log.slots)

    def take(self, keep: Bools) -> "Cells":
        columns = self.pair[keep], self.place[keep], self.impressions[keep], self.clicks[keep]
        return Cells(*columns, self.pairs, self.places)

    @cached_property
    def skips(self) -> Floats:
        return np.maximum(self.impressions - self.clicks, 0)

    def by_pair(self, values: np.typing.ArrayLike) -> Floats:
        return sum_by(self.pair, values, self.pairs)

    def by_place(self, values: np.typing.ArrayLike) -> Floats:
        return sum_by(self.place, values, self.places)

    def table(self, values: Floats) -> Any:
        """[pairs, places] A sparse matrix of a value for each cell."""
        from scipy.sparse import csr_array

        return csr_array((values, self.place, self._starts), shape=(self.pairs, self.places))

    @cached_property
    def _starts(self) -> Ints:
        return np.append(0, np.cumsum(np.bincount(self.pair, minlength=self.pairs)))

    def crossed(self, first: Floats, second: Floats) -> Floats:
        """[places, places] The sum over pairs of ``first`` in one place times ``second`` in another."""
        return np.asarray((self.table(first).T @ self.table(second)).toarray())

    def likelihood(self, values: Values) -> tuple[float, Derivatives]:
        """P(click) = ceiling * a + floor * (1 - a), by place. Without a floor, the ceiling is examination."""
        if "floor" not in values:
            return self._product_likelihood(values["attractiveness"], values["ceiling"])
        attraction, floor = values["attractiveness"][self.pair], values["floor"][self.place]
        slope, rest = values["ceiling"][self.place] - floor, 1 - attraction
        log_likelihood, gradient, curvature = binomial(self.clicks, self.skips, floor + slope * attraction)
        return log_likelihood, {
            "attractiveness": (self.by_pair(gradient * slope), self.by_pair(curvature * slope**2)),
            "ceiling": (self.by_place(gradient * attraction), self.by_place(curvature * attraction**2)),
            "floor": (self.by_place(gradient * rest), self.by_place(curvature * rest**2)),
        }

    @cached_property
    def _margins(self) -> tuple[Floats, Floats, Ints, Any]:
        """Clicks by pair and by place, each pair's number of cells, and a [pairs, places] matrix to work in."""
        matrix = self.table(np.empty(len(self.pair)))
        return self.by_pair(self.clicks), self.by_place(self.clicks), np.diff(self._starts), matrix

    def _product_likelihood(self, attraction: Floats, look: Floats) -> tuple[float, Derivatives]:
        """The log of a product splits, so clicks count only by their totals, and just the skips need each cell."""
        pair_clicks, place_clicks, sizes, matrix = self._margins
        missed = look.take(self.place)
        missed *= attraction.repeat(sizes)
        np.subtract(1, missed, out=missed)
        log_likelihood = pair_clicks @ np.log(attraction) + place_clicks @ np.log(look)
        log_likelihood += self.skips @ np.log(missed, out=matrix.data)
        np.divide(self.skips, missed, out=matrix.data)
        by_pair, by_place = pair_clicks / attraction, place_clicks / look
        gradients = by_pair - matrix @ look, by_place - attraction @ matrix
        matrix.data /= missed
        return float(log_likelihood), {
            "attractiveness": (gradients[0], by_pair / attraction + matrix @ look**2),
            "ceiling": (gradients[1], by_place / look + attraction**2 @ matrix),
        }

    def first_guess(self) -> dict[str, Floats]:
        """Examination in proportion to the click rate, and attractiveness to match."""
        overall = (self.clicks.sum() + 0.5) / (self.impressions.sum() + 1)
        rate = Prior(overall, 10).shrink(self.by_place(self.clicks), self.by_place(self.impressions))
        ceiling = 0.95 * rate / rate.max()
        clicks, examinations = self.by_pair(self.clicks), self.by_pair(self.impressions * ceiling[self.place])
        attractiveness = Prior(float(rate.max()), 2).shrink(clicks, examinations)
        return {"attractiveness": attractiveness.clip(1e-6, 0.95), "ceiling": ceiling}

    def predictive(self, start: Values) -> tuple[dict[str, Floats], Convergence]:
        """The most probable values, under a prior on attractiveness that a first, rough fit supplies."""
        # A product can stop sooner. Trust bias gains slowly along a ridge, and stopped as soon it looks like PBM.
        scale = self.impressions.sum() * (1 if "floor" in start else 10)
        priors = {name: Prior(values, 1) for name, values in start.items()}
        priors["attractiveness"] = Prior(float(start["attractiveness"][self.pair].mean()), 2)
        rough, first = maximise(self.likelihood, start, priors, ROUGH * scale)
        priors["attractiveness"] = self._prior(rough)
        values, convergence = maximise(self.likelihood, rough, priors, CLOSE * scale)
        return values, convergence.after(first)

    def _prior(self, values: Values) -> Prior:
        """Count each cell as the number of sure examinations that would say as much about its pair."""
        mean = float(values["attractiveness"][self.pair].mean())
        floor = values.get("floor", np.zeros(self.places))[self.place]
        slope = values["ceiling"][self.place] - floor
        chance = floor + slope * mean
        weight = slope * mean * (1 - mean) / (chance * (1 - chance))
        successes = self.by_pair(weight * (self.clicks - self.impressions * floor))
        return Prior.learned(successes, self.by_pair(weight * self.impressions * slope))

    def product_fit(self) -> tuple[Floats, Floats, Convergence]:
        """Examination by place, with 1 as its largest value, and attractiveness, fitted for prediction."""
        values, convergence = self.predictive(self.first_guess())
        largest = values["ceiling"].max()
        return values["ceiling"] / largest, values["attractiveness"] * largest, convergence
