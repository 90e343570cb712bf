"""Click models ranked by how well they predict held-out clicks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any

import numpy as np

from simclick.catalog import Catalog
from simclick.core.arrays import Floats, Ints, ratio, sum_by
from simclick.errors import PluginError, UnsupportedError
from simclick.estimators.click_models.base import FLOOR, ClickModel, Fit, Goodness, IndependentFit
from simclick.estimators.click_models.prior import Prior
from simclick.estimators.click_models.splitting import split
from simclick.formats.logs.assemble import LogData
from simclick.log import ClickLog, Counts, Pages
from simclick.plugins import blame
from simclick.real_logs.estimate.running import NO_PAGES

SAME, NEAR = 2e-5, 1e-4
"""The models nest, so many fit equally well. A gap in log-likelihood per result counts for nothing up to SAME,
and up to NEAR unless it is over three standard errors: trust bias can gain less than that on PBM, and be real."""
CLOSE = 0.03
"""A rival's log-likelihood is within this share of the best."""
_MOST_PAGES = 5000
_NONE = 1e-6
"""A departure from the position-based model that is only rounding."""
BASELINES = {"rank_ctr": "click rate by rank", "naive": "click rate by pair"}


@dataclass(frozen=True, eq=False)
class ScoredModel:
    name: str
    goodness: Goodness
    scores: Floats
    """The log chance of each held-out page, or of a click and of a skip in each cell."""
    model: ClickModel | None = None
    """None for a baseline."""
    behaviour: str = ""
    parameters: int = 0
    """How many numbers it fits beside attractiveness."""
    departure: float = 0.0
    """How much a rank's effect varies from page to page, as a share of its mean. 0 for a position-based model."""
    refuted: bool = False
    """Whether it predicts better without the clicks above each result. Its story of how users read is then false,
    even if it fits well by other means."""


@dataclass(frozen=True, eq=False)
class ModelChoice:
    ranked: list[ScoredModel]
    """Best first."""
    judged_on: str
    refused: dict[str, str]
    """The reason for each model that could not be fitted or judged."""
    weights: Floats
    """How often each entry of a contender's ``scores`` occurred."""
    results: float

    def noise(self, one: ScoredModel, other: ScoredModel) -> float:
        """The standard error of the gap between two log-likelihoods. Both were judged on the same clicks."""
        gap = one.scores - other.scores
        return float(np.sqrt(self.weights @ (gap - np.average(gap, weights=self.weights)) ** 2) / self.results)

    def beats(self, one: ScoredModel, other: ScoredModel) -> bool:
        return _gap(one, other) > max(SAME, 2 * self.noise(one, other))

    @property
    def models(self) -> list[ScoredModel]:
        fitted = [each for each in self.ranked if each.model is not None]
        return [each for each in fitted if not each.refuted] or fitted

    def _simplest(self, among: list[ScoredModel]) -> ScoredModel:
        best = among[0]
        equal = [each for each in among if _gap(best, each) <= np.clip(3 * self.noise(best, each), SAME, NEAR)]
        return min(equal, key=lambda each: (each.departure >= _NONE, each.parameters))

    @cached_property
    def chosen(self) -> ScoredModel | None:
        """The simplest of the models that fit as well as the best. A position-based one counts as the simplest."""
        return self._simplest(self.models) if self.models else None

    @property
    def departure(self) -> float:
        """That of the chosen model, if it beats the position-based one beyond doubt; else 0."""
        plain = next((each for each in self.models if each.departure < _NONE), None)
        if (
            plain is None
            or self.chosen is None
            or _gap(self.chosen, plain) <= max(SAME, 3 * self.noise(self.chosen, plain))
        ):
            return 0.0
        return self.chosen.departure

    def alternatives(self, departure: float) -> list[ClickModel]:
        """The models that depart by more than this and fit as well as the chosen one, which comes first."""
        chosen = self.chosen
        equal = [] if chosen is None else [chosen, *(each for each in self.models if not self.beats(chosen, each))]
        return [each.model for each in equal if each.model and each.departure > departure]

    def improvements(self) -> list[ClickModel]:
        """The models that fit better than any position-based one."""
        return [each.model for each in takewhile(lambda each: each.departure >= _NONE, self.models) if each.model]

    def rivals(self, most: int = 2) -> list[ScoredModel]:
        """The best of each other behaviour that comes close."""
        taken = [] if self.chosen is None else [self.chosen]
        limit = (1 + CLOSE) * self.models[0].goodness.log_likelihood if taken else 0
        while len(taken) <= most:
            used = {each.behaviour for each in taken}
            rest = [c for c in self.models if c.behaviour not in used and c.goodness.log_likelihood >= limit]
            if not rest:
                break
            taken.append(self._simplest(rest))
        return taken[1:]


def _gap(one: ScoredModel, other: ScoredModel) -> float:
    return one.goodness.log_likelihood - other.goodness.log_likelihood


def choose_model(data: LogData, models: Sequence[ClickModel]) -> ModelChoice:
    """Fit each model to the same pages and judge it on the same others."""
    if data.test is None:
        train, test = split(data.log)
        judged_on = f"a random fifth of the {'pages' if data.has_pages else 'impressions'}"
    else:
        train, test, judged_on = data.log, data.test, "the test log"
    by_page = all(period.pages is not None for period in test.periods)
    cells = test.counts
    weights = test.pages.weight if by_page and len(cells) else np.append(cells.clicks, cells.impressions - cells.clicks)
    ranked, refused = [], {}

    def enter(name: str, fit: Fit, model: ClickModel | None = None) -> None:
        goodness, scores = fit.evaluate(test), _page_scores(fit, test.pages) if by_page else _cell_scores(fit, cells)
        views = test.by_rank(cells.impressions)
        marginal = -np.log(np.nan_to_num(goodness.perplexity_by_rank, nan=1)) @ views / views.sum()
        traits = fit.behaviour["type"], _size(fit), _departure(fit, test), marginal - goodness.log_likelihood > SAME
        ranked.append(ScoredModel(name, goodness, scores, model, *traits))

    for model in models:
        try:
            if not train.counts.clicks.any() or not cells.clicks.any():
                raise UnsupportedError("too few clicks to hold some out")
            if model.reads_pages and not (by_page and data.has_pages):
                raise UnsupportedError(NO_PAGES)
            with blame(model):
                enter(model.label, model.fit(train, data.catalog), model)
        except (UnsupportedError, PluginError, MemoryError) as reason:
            refused[model.label] = str(reason) or "it ran out of memory"
    if ranked:
        for name, fit in zip(BASELINES, _rates(train, data.catalog), strict=True):
            enter(name, fit)
    ranked.sort(key=lambda each: -each.goodness.log_likelihood)
    return ModelChoice(ranked, judged_on, refused, weights, float(cells.impressions.sum()))


def _departure(fit: Fit, log: ClickLog) -> float:
    """A rank's effect is an item's chance of a click there, over its chance at rank 1."""
    if isinstance(fit, IndependentFit):
        pair, slot, weight = log.counts.pair, log.counts.slot, log.counts.impressions
        chance = fit.chance(pair, slot)
    else:
        pages = log.pages.take(np.arange(0, len(log.pages), len(log.pages) // _MOST_PAGES + 1))
        page, slot = np.nonzero(pages.shown)
        pair, weight, chance = (
            pages.pair[page, slot],
            pages.weight[page],
            fit.click_probabilities(pages.pair)[page, slot],
        )
    effect = ratio(chance, fit.click_probabilities(pair[:, None])[:, 0], empty=0)
    mean = ratio(sum_by(slot, weight * effect, 0), sum_by(slot, weight, 0))[slot]
    return float(np.sqrt(ratio(weight @ (ratio(effect, mean, empty=1) - 1) ** 2, weight @ (slot > 0), empty=0)))


def _page_scores(fit: Fit, pages: Pages) -> Floats:
    parts, step = [], max(100_000 // pages.pair.shape[1], 1)
    for start in range(0, len(pages), step):
        pair, click = pages.pair[start : start + step], pages.click[start : start + step]
        chance = fit.click_probabilities(pair, click).clip(FLOOR, 1 - FLOOR)
        parts.append((np.log(np.where(click, chance, 1 - chance)) * (pair >= 0)).sum(axis=1))
    return np.concatenate(parts)


def _cell_scores(fit: Fit, cells: Counts) -> Floats:
    assert isinstance(fit, IndependentFit)  # No other can be evaluated without pages.
    chance = fit.chance(cells.pair, cells.slot).clip(FLOOR, 1 - FLOOR)
    return np.asarray(np.log(np.append(chance, 1 - chance)))


def _size(fit: Fit) -> int:
    def numbers(value: object) -> int:
        return sum(map(numbers, value)) if isinstance(value, list | tuple) else int(isinstance(value, float | int))

    satisfaction = 0 if fit.satisfaction is None else len(fit.satisfaction) if np.ptp(fit.satisfaction) else 1
    return numbers(list(fit.behaviour.values())) + satisfaction


@dataclass(frozen=True, eq=False, kw_only=True)
class _Rates(IndependentFit):
    by_rank: Floats

    @property
    def behaviour(self) -> dict[str, Any]:
        return {"type": "pbm", "examination": self.by_rank.tolist()}

    def chance(self, pair: Ints, slot: Ints) -> Floats:
        return self.by_rank.take(slot, mode="clip") * self.attractiveness[pair]


def _rates(log: ClickLog, catalog: Catalog) -> list[Fit]:
    """What any model must beat: a click rate for each rank, and one for each pair."""
    amounts = log.counts.clicks, log.counts.impressions
    by_pair = [log.by_pair(amount, catalog.pairs) for amount in amounts]
    return [
        _Rates(attractiveness=np.ones(catalog.pairs), by_rank=Prior(0.5, 2).shrink(*map(log.by_rank, amounts))),
        _Rates(attractiveness=Prior.learned(*by_pair).shrink(*by_pair), by_rank=np.ones(log.slots)),
    ]
