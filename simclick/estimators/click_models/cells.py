"""The likelihood of models in which a click's chance depends only on the pair and on its *place*.

A place is a rank under PBM and trust bias, and a rank with the last clicked rank under UBM.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from simclick.core.arrays import Bools, Floats, Ints, distinct, sum_by
from simclick.errors import UnsupportedError
from simclick.estimators.click_models.posterior import Posterior, Values, doubtful, posterior
from simclick.estimators.click_models.prior import Prior
from simclick.estimators.newton import Convergence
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

    def fitted(self, peers: Ints, floor: bool = False) -> Posterior:
        """P(click) = ceiling * a + floor * (1 - a), by place. Without a floor, the ceiling is examination."""
        start = {"ceiling": self._ceiling}
        if floor:
            start["floor"] = self._ceiling * self.clicks.sum().clip(0.5) / (self.impressions.sum() + 1) / 10
        return posterior(self, start, {"attractiveness": peers})

    @cached_property
    def _ceiling(self) -> Floats:
        """A first guess: in proportion to the click rate."""
        overall = (self.clicks.sum() + 0.5) / (self.impressions.sum() + 1)
        rate = Prior(overall, 10).shrink(self.by_place(self.clicks), self.by_place(self.impressions))
        return np.asarray(0.95 * rate / rate.max())

    def first_guess(self) -> tuple[Floats, Floats]:
        return self.by_pair(self.clicks), self.by_pair(self.clicks + self.skips * self._ceiling[self.place])

    def _lines(self, values: Values) -> tuple[Floats, Floats]:
        """[cells] The slope and the offset."""
        floor = values.get("floor", np.zeros(self.places))
        return (values["ceiling"] - floor)[self.place], floor[self.place]

    def derivatives(self, values: Values) -> dict[str, Floats]:
        attraction, (slope, floor) = values["attractiveness"][self.pair], self._lines(values)
        chance = floor + slope * attraction
        up, down = self.clicks / chance, self.skips / (1 - chance)
        up_again, down_again = up / chance, down / (1 - chance)

        def rows(total: Callable[[Floats], Floats], effect: Floats) -> Floats:
            skipped = doubtful(-total(down * effect), total(down_again * effect**2))
            return np.array([total(up * effect), total(up_again * effect**2), *skipped])

        by_place = {"ceiling": attraction, "floor": 1 - attraction}
        found = {name: rows(self.by_place, by_place[name]) for name in values if name in by_place}
        return {"attractiveness": rows(self.by_pair, slope), **found}

    def spread(self, name: str, values: Values, mean: Floats) -> Prior:
        """Count each cell as the number of sure examinations that would say as much about its pair."""
        centre, (slope, floor) = mean[self.pair], self._lines(values)
        chance = floor + slope * centre
        weight = slope * centre * (1 - centre) / (chance * (1 - chance))
        successes = self.by_pair(weight * (self.clicks - self.impressions * floor))
        return Prior(mean, Prior.learned(successes, self.by_pair(weight * self.impressions * slope), mean).strength)

    def product_fit(self, peers: Ints) -> tuple[Floats, Floats, Convergence]:
        """Examination by place, with 1 as its largest value, and attractiveness, fitted for prediction."""
        found = self.fitted(peers)
        largest = found.means["ceiling"].max()
        return found.means["ceiling"] / largest, found.means["attractiveness"] * largest, found.convergence
