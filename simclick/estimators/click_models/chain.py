"""What the cascade model, DCM, DBN and CCM share: the user reads from the top, and stopping is final.

Everything down to a page's last click was examined, so it reduces to counts. Only the *tail* below that
click is in doubt, and pages with the same tail are merged.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal, TypeAlias

import numpy as np

from simclick.catalog import Catalog
from simclick.core.arrays import Bools, Floats, Ints, distinct, ratio, sum_by
from simclick.estimators.base import Estimate
from simclick.estimators.click_models.base import NO_RANK_CHANGE, ClickModel, Fit, changes_rank
from simclick.estimators.click_models.optimise import CLOSE, ROUGH, Convergence, Likelihood, Slopes, Values, maximise
from simclick.estimators.click_models.prior import Prior, binomial
from simclick.log import ClickLog, Pages

Dependence: TypeAlias = dict[str, tuple[Ints | None, Floats | float]]
"""For each parameter: which of its entries each click uses (None if it has one), and the derivative."""


@dataclass(frozen=True, eq=False)
class Rule:
    """How a model goes on."""

    after_click: Floats
    """[kinds of click]"""
    dependence: Dependence
    after_skip: float = 1.0
    """The parameter ``continuation``, if the model has one."""


class Chain:
    """The pages of a log, arranged for the likelihood. A *kind of click* is a pair at a rank."""

    def __init__(self, pages: Pages, pairs: int) -> None:
        self.pairs, self.slots = pairs, pages.pair.shape[1]
        last = (pages.click * np.arange(1, self.slots + 1, dtype=np.int32)).max(axis=1)
        lengths = pages.shown.sum(axis=1)
        self.results = float(pages.weight @ lengths)

        page, slot = np.nonzero((np.arange(self.slots) < last[:, None]) & ~pages.click)
        self.skips = sum_by(pages.pair[page, slot], pages.weight[page], pairs)
        """[pairs] Those above a click."""

        page, slot = np.nonzero(pages.click)
        pair, weight = pages.pair[page, slot].astype(np.intp), pages.weight[page]
        example, kind = distinct([pair, slot])
        final = slot + 1 == last[page]
        self.clicks = sum_by(pair, weight, pairs)
        self.pair, self.slot = pair[example], slot[example]
        self.went_on = sum_by(kind, weight * ~final, len(example))
        self.chances = sum_by(kind, weight * (slot + 1 < lengths[page]), len(example))
        """[kinds of click] Clicks with an item below them."""

        opener = np.full(len(pages), len(example))  # One further kind stands for a page without clicks.
        opener[page[final]] = kind[final]
        tails = np.where(np.arange(self.slots) >= last[:, None], pages.pair, -1)
        example, kind = distinct([last - lengths, opener, *tails.T])  # The longest tails come first.
        depth, weight = (lengths - last)[example], sum_by(kind, pages.weight, len(example))
        example = example[depth > 0]
        self._opener, self._weight = opener[example], weight[depth > 0]
        reaching = [example[: np.count_nonzero(depth > level)] for level in range(int(depth.max()))]
        self._levels = [pages.pair[rows, last[rows] + level].astype(np.intp) for level, rows in enumerate(reaching)]

    def likelihood(self, rule_of: Callable[[Values], Rule]) -> Likelihood:
        def function(values: Values) -> tuple[float, Slopes]:
            rule, attractiveness = rule_of(values), values["attractiveness"]
            height, tails = self._tails(attractiveness, rule)
            known = {
                "attractiveness": binomial(self.clicks, self.skips, attractiveness),
                "after_click": (
                    float(self.went_on @ np.log(rule.after_click)),
                    self.went_on / rule.after_click,
                    self.went_on / rule.after_click**2,
                ),
            }
            if "continuation" in values:
                known["continuation"] = binomial(float(self.skips.sum()), 0, values["continuation"])
            slopes: Slopes = {name: (np.zeros(len(each)), np.zeros(len(each))) for name, each in values.items()}
            for name, (extra, gradient, curvature) in known.items():
                height += extra
                slopes[name] = gradient + tails[name][0], curvature + tails[name][1]
            gradient, curvature = slopes.pop("after_click")
            for name, (entry, derivative) in rule.dependence.items():
                entry = np.zeros(len(gradient), np.intp) if entry is None else entry
                slopes[name] = (
                    slopes[name][0] + sum_by(entry, gradient * derivative, len(values[name])),
                    slopes[name][1] + sum_by(entry, curvature * derivative**2, len(values[name])),
                )
            return height, slopes

        return function

    def _tails(self, attractiveness: Floats, rule: Rule) -> tuple[float, Slopes]:
        """The log chance that no tail is clicked. It is linear in each a, so curvature is gradient squared."""
        onward, weight, against = rule.after_skip, self._weight, 1 - attractiveness
        quiet = np.ones(len(weight))  # The chance of no click from this level down, for a user who reaches it.
        steps = []
        for pair in reversed(self._levels):
            skip, lost = against[pair], quiet[: len(pair)] - 1
            below = quiet[: len(pair)] * onward + (1 - onward)
            quiet[: len(pair)] = skip * below
            steps.append((pair, skip, below, lost))
        enters = np.append(rule.after_click, 1)[self._opener]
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
        by_entry, kinds = (quiet - 1) / chance, len(self.pair) + 1
        return float(weight @ np.log(chance)), {
            "attractiveness": (gradient, curvature),
            "continuation": (np.array([weight @ by_onward]), np.array([weight @ by_onward**2])),
            "after_click": (
                sum_by(self._opener, weight * by_entry, kinds)[:-1],
                sum_by(self._opener, weight * by_entry**2, kinds)[:-1],
            ),
        }

    def examinations(self, attractiveness: Floats, rule: Rule) -> Floats:
        """[pairs] The expected number, given all clicks."""
        gradient = self._tails(attractiveness, rule)[1]["attractiveness"][0]
        return self.clicks + self.skips - gradient * (1 - attractiveness)

    def first_guess(self) -> Floats:
        """[pairs] Attractiveness if a tail's items were examined less and less often."""
        trials = self.clicks + self.skips
        for level, pair in enumerate(self._levels):
            trials += sum_by(pair, self._weight[: len(pair)], self.pairs) * 0.5 * 0.8**level
        return Prior((self.clicks.sum() + 0.5) / (trials.sum() + 1), 2).shrink(self.clicks, trials)

    def predictive(
        self, rule_of: Callable[[Values], Rule], start: Values
    ) -> tuple[dict[str, Floats], dict[str, Prior], Convergence]:
        """The most probable values, under a prior on attractiveness that a first, rough fit supplies."""
        guess, likelihood = self.first_guess(), self.likelihood(rule_of)
        priors = {name: Prior(values, 1) for name, values in start.items()}
        priors["attractiveness"] = Prior(float(guess.mean()), 2)
        rough, first = maximise(likelihood, {"attractiveness": guess, **start}, priors, ROUGH * self.results)
        examinations = self.examinations(rough["attractiveness"], rule_of(rough))
        priors["attractiveness"] = Prior.learned(self.clicks, examinations)
        values, convergence = maximise(likelihood, rough, priors, CLOSE * self.results)
        return values, priors, convergence.after(first)

    def most_likely(self, rule_of: Callable[[Values], Rule], start: Values) -> tuple[dict[str, Floats], Convergence]:
        return maximise(self.likelihood(rule_of), {"attractiveness": self.first_guess(), **start}, {})

    def attractiveness(self, values: Values, rule: Rule) -> Estimate:
        evidence = self.examinations(values["attractiveness"], rule)
        supported = np.where(evidence > 1e-3, ratio(self.clicks, evidence), np.nan)
        return Estimate("attractiveness", "pair", supported, relative=False, evidence=evidence)


@dataclass(frozen=True, eq=False, kw_only=True)
class ChainFit(Fit):
    continuation: float = 1.0
    """The chance of going on after a skip."""

    @abstractmethod
    def after_click(self, pair: Ints, slot: int) -> Floats | float:
        """The chance of going on after a click on each pair at one rank from 0."""

    def examination(self, pair: Ints, click: Bools | None = None) -> Floats:
        """[pages, slots] The chance of examination: given the clicks above if ``click`` is passed."""
        looks = np.ones(pair.shape[::-1])
        for slot in range(pair.shape[1] - 1):
            look, attraction = looks[slot], self._attraction(pair[:, slot])
            after_click, skipped = self.after_click(pair[:, slot], slot), look * (1 - attraction) * self.continuation
            if click is None:
                looks[slot + 1] = skipped + look * attraction * after_click
            else:
                after_skip = skipped / np.maximum(1 - look * attraction, 1e-300)
                looks[slot + 1] = np.where(click[:, slot], after_click, after_skip)
        return looks.T

    def click_probabilities(self, pair: Ints, click: Bools | None = None) -> Floats:
        return self.examination(pair, click) * self._attraction(pair)


class ChainModel(ClickModel):
    """A click model in which the user reads from the top, and stopping is final."""

    needs: ClassVar[Literal["counts", "pages"]] = "pages"


def mean_examination(fit: ChainFit, log: ClickLog, catalog: Catalog) -> Estimate:
    """Examination by rank over the logged pages. With fixed rankings it would rest on the model alone."""
    if log.slots > 1 and not changes_rank(log, catalog):
        return Estimate("examination", "rank", np.full(log.slots, np.nan), note=NO_RANK_CHANGE)
    pages = log.pages
    values = ratio(pages.weight @ (fit.examination(pages.pair) * pages.shown), pages.weight @ pages.shown)
    return Estimate("examination", "rank", np.pad(values, (0, log.slots - len(values)), constant_values=np.nan))


def shared(estimand: str, value: float, note: str = "") -> Estimate:
    """An estimate that is one number for all ranks and pairs."""
    return Estimate(estimand, "all", np.array([value], float), relative=False, note=note)
