"""The likelihood of the cascade model, DCM, DBN and CCM, in which the user reads from the top and stopping is final.

Everything down to a page's last click was examined, so it reduces to counts. Only the *tail* below that
click is in doubt, and pages with the same tail are merged.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from simclick.core.arrays import Floats, Ints, distinct, sum_by
from simclick.estimators.click_models.posterior import Values, doubtful
from simclick.estimators.click_models.prior import Prior, binomial
from simclick.log import Pages


@dataclass(frozen=True, eq=False)
class GoingOn:
    """A model's chances of reading on from some results."""

    after_click: Floats
    """[results]"""
    dependence: dict[str, tuple[Ints | int, Floats | float]]
    """For each parameter: the entry that each result's ``after_click`` uses, and its derivative in that entry."""
    after_skip: float = 1.0
    """The parameter ``continuation``, if the model has one."""


Rule: TypeAlias = Callable[[Values, Ints, Ints], GoingOn]
"""A model: from its parameters, and the pair and the rank from 0 of each result, the chances of reading on."""


class Chain:
    """The pages of a log, arranged for the likelihood. A *cell* is a pair at a rank where it was clicked."""

    def __init__(self, pages: Pages, pairs: int, rule: Rule) -> None:
        self.pages, self.pairs, self.rule, self.slots = pages, pairs, rule, pages.pair.shape[1]
        last = (pages.click * np.arange(1, self.slots + 1, dtype=np.int32)).max(axis=1)
        lengths = pages.shown.sum(axis=1)

        page, slot = np.nonzero((np.arange(self.slots) < last[:, None]) & ~pages.click)
        self.skips = sum_by(pages.pair[page, slot], pages.weight[page], pairs)
        """[pairs] Those above a click."""

        page, slot = np.nonzero(pages.click)
        pair, weight = pages.pair[page, slot].astype(np.intp), pages.weight[page]
        example, cell = distinct([pair, slot])
        final = slot + 1 == last[page]
        self.clicks = sum_by(pair, weight, pairs)
        self.pair, self.slot = pair[example], slot[example]
        self.went_on = sum_by(cell, weight * ~final, len(example))
        self.chances = sum_by(cell, weight * (slot + 1 < lengths[page]), len(example))
        """[cells] Clicks with an item below them."""

        opener = np.full(len(pages), len(example))  # One further cell stands for a page without clicks.
        opener[page[final]] = cell[final]
        tails = np.where(np.arange(self.slots) >= last[:, None], pages.pair, -1)
        example, tail = distinct([last - lengths, opener, *tails.T])  # The longest tails come first.
        depth, weight = (lengths - last)[example], sum_by(tail, pages.weight, len(example))
        example = example[depth > 0]
        self._opener, self._weight = opener[example], weight[depth > 0]
        reaching = [example[: np.count_nonzero(depth > level)] for level in range(int(depth.max()))]
        self._levels = [pages.pair[rows, last[rows] + level].astype(np.intp) for level, rows in enumerate(reaching)]

    def derivatives(self, values: Values) -> dict[str, Floats]:
        going_on, attractiveness = self.rule(values, self.pair, self.slot), values["attractiveness"]
        tails = self._tails(attractiveness, going_on)
        sums: dict[str, Floats] = {name: np.zeros((6, len(each))) for name, each in values.items()}
        sums["attractiveness"][:2] = binomial(self.clicks, self.skips, attractiveness)
        sums["attractiveness"][2:] = doubtful(*tails["attractiveness"])
        if "continuation" in values:
            sums["continuation"][:2] = binomial(self.skips.sum(), 0, values["continuation"])
            sums["continuation"][2:] = doubtful(*tails["continuation"])
        for name, (entry, slope) in going_on.dependence.items():
            by_click = slope / going_on.after_click
            went_on = self.went_on * by_click, self.went_on * by_click**2
            opened = doubtful(tails["after_click"][0] * slope, tails["after_click"][1] * slope**2)
            # Going on is a plain failure of satisfaction, but no trial of attractiveness.
            terms = opened + doubtful(*went_on) if name == "attractiveness" else [*went_on, *opened]
            for total, term in zip(sums[name][-len(terms) :], terms, strict=True):
                total += sum_by(np.broadcast_to(entry, len(term)), term, len(total))
        return sums

    def _tails(self, attractiveness: Floats, going_on: GoingOn) -> dict[str, tuple[Floats, Floats]]:
        """Gradients and curvatures of the log chance that no tail is clicked, which is linear in each a."""
        onward, weight, against = going_on.after_skip, self._weight, 1 - attractiveness
        quiet = np.ones(len(weight))  # The chance of no click from this level down, for a user who reaches it.
        steps = []
        for pair in reversed(self._levels):
            skip, lost = against[pair], quiet[: len(pair)] - 1
            below = quiet[: len(pair)] * onward + (1 - onward)
            quiet[: len(pair)] = skip * below
            steps.append((pair, skip, below, lost))
        enters = np.append(going_on.after_click, 1)[self._opener]
        chance = np.maximum(1 - enters + enters * quiet, 1e-100)

        reach, by_onward = enters / chance, np.zeros(len(weight))
        gradient, curvature = np.zeros(self.pairs), np.zeros(self.pairs)
        for pair, skip, below, lost in reversed(steps):
            reach = reach[: len(pair)]
            below *= reach
            weighted = below * weight[: len(pair)]
            gradient -= sum_by(pair, weighted, self.pairs)
            curvature += sum_by(pair, weighted * below, self.pairs)
            reach *= skip
            by_onward[: len(pair)] += reach * lost
            reach *= onward
        by_entry, cells = (quiet - 1) / chance, len(self.pair) + 1
        return {
            "attractiveness": (gradient, curvature),
            "continuation": (np.array([weight @ by_onward]), np.array([weight @ by_onward**2])),
            "after_click": (
                sum_by(self._opener, weight * by_entry, cells)[:-1],
                sum_by(self._opener, weight * by_entry**2, cells)[:-1],
            ),
        }

    def examinations(self, values: Values) -> Floats:
        """[pairs] The expected number, given all clicks."""
        attractiveness = values["attractiveness"]
        gradient = self._tails(attractiveness, self.rule(values, self.pair, self.slot))["attractiveness"][0]
        return self.clicks + self.skips - gradient * (1 - attractiveness)

    def first_guess(self) -> tuple[Floats, Floats]:
        """As if a tail's items were examined less and less often."""
        trials = self.clicks + self.skips
        for level, pair in enumerate(self._levels):
            trials += sum_by(pair, self._weight[: len(pair)], self.pairs) * 0.5 * 0.8**level
        return self.clicks, trials

    def spread(self, name: str, values: Values, mean: Floats) -> Prior:
        if name == "attractiveness":
            return Prior.most_likely(self.clicks, self.examinations(values), mean)
        # Whether a click satisfied is too uncertain to count as a trial, so go by the gradients at the mean.
        derivatives, variance = self.derivatives({**values, name: mean})[name], mean * (1 - mean)
        gradient, curvature = derivatives[:2] + derivatives[2:4]
        trials = curvature * variance
        return Prior(mean, Prior.learned(trials * mean + gradient * variance, trials, mean).strength)
