"""Each pair's relevance under the recommended curves, drawn towards a prior where it was seldom examined."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simclick.catalog import Catalog
from simclick.core.arrays import Bools, Floats, ratio, sum_by
from simclick.estimators.base import Estimate
from simclick.estimators.click_models.base import Fit, IndependentFit
from simclick.estimators.click_models.prior import Prior
from simclick.log import ClickLog
from simclick.real_logs.estimate.curves import Curve

THIN_EXAMINATIONS, THIN_CLICKS = 20, 5
"""A pair is thin with fewer examinations than this, or than would bring an average pair this many clicks."""
_BLOCK = 100_000


@dataclass(frozen=True, eq=False)
class Relevance:
    """Arrays are [pairs]. A pair's attractiveness has a beta posterior, whose two parameters sum to ``strength``."""

    attractiveness: Floats
    strength: Floats
    examinations: Floats
    curve_margin: Floats
    """Half a 95% interval for the log of ``examinations``, from the curve's."""
    satisfaction: Floats | None = None
    """Under a click model that has it."""
    divisor: Floats | None = None
    """Where a filter leaves only the order within each query: the query's best value."""

    @cached_property
    def estimate(self) -> Estimate:
        """Relevance with a 95% credible interval, widened by the curve's. It takes satisfaction as known."""
        from scipy.special import betaincinv

        mean = self.attractiveness.clip(1e-6, 1 - 1e-6)
        scale = (1 if self.satisfaction is None else self.satisfaction) / (1 if self.divisor is None else self.divisor)
        values, ends = self.attractiveness * scale, []
        for tail, sign in ((0.025, -1), (0.975, 1)):
            bound = betaincinv(mean * self.strength, (1 - mean) * self.strength, tail).clip(1e-12)
            ends.append(values * np.exp(sign * np.hypot(np.log(bound / mean), self.curve_margin)))
        name = "attractiveness" if self.satisfaction is None else "relevance"
        name = name if self.divisor is None else f"relative_{name}"
        return Estimate(name, "pair", values, ends[0], ends[1], evidence=self.examinations)


def pooled_relevance(
    parts: Sequence[tuple[ClickLog, Curve, Fit | None]], catalog: Catalog, within_query: bool
) -> Relevance:
    """From each segment's log with its curve or, if it has one, its click model."""
    clicks = np.array([log.by_pair(log.counts.clicks, catalog.pairs) for log, _, _ in parts])
    looks = np.array([_examinations(*part, catalog.pairs) for part in parts])
    for _ in range(10 * (len(parts) > 1)):  # Rank 1 may get less attention on a phone. Shared pairs tell how much.
        expected = looks @ ratio(clicks.sum(axis=0), looks.sum(axis=0), empty=0)
        looks *= ratio(clicks.sum(axis=1), expected, empty=1)[:, None]
    total, examinations = clicks.sum(axis=0), looks.sum(axis=0)
    prior = Prior.learned(total, examinations)
    # The prior is the query's own level, never the rank: that would hand the logging ranker's opinion back to it.
    weight = prior.strength / (examinations + prior.strength)
    level = prior.shrink(*(sum_by(catalog.query, weight * each, 0) for each in (total, examinations)))
    attractiveness = Prior(level[catalog.query], prior.strength).shrink(total, examinations)
    satisfying = [(fit.satisfaction, own) for (_, _, fit), own in zip(parts, clicks, strict=True) if fit]
    satisfying = [(each, own + 1e-9) for each, own in satisfying if each is not None]
    satisfaction = np.average([s for s, _ in satisfying], 0, [own for _, own in satisfying]) if satisfying else None
    best = np.zeros(len(catalog.queries))
    np.maximum.at(best, catalog.query, attractiveness)
    divisor = best[catalog.query] if within_query else None
    margins = np.array([_margin(log, curve, catalog.pairs) for log, curve, _ in parts])
    margin = ratio((margins * looks).sum(axis=0), examinations, empty=0)
    return Relevance(attractiveness, examinations + prior.strength, examinations, margin, satisfaction, divisor)


def _margin(log: ClickLog, curve: Curve, pairs: int) -> Floats:
    """[pairs] As if the errors of all ranks had the same sign."""
    cells = log.counts
    high, middle = (
        log.by_pair(
            cells.impressions * filled(np.where(curve.estimate.supported, each, np.nan), log)[cells.slot], pairs
        )
        for each in (curve.bounds[1], curve.estimate.values)
    )
    return np.log(ratio(high, middle, empty=1)).clip(0, 10)


def _examinations(log: ClickLog, curve: Curve, fit: Fit | None, pairs: int) -> Floats:
    """[pairs] Expected clicks for each unit of attractiveness."""
    cells = log.counts
    if curve.evidence == "measured" and cells.seen is not None:
        return log.by_pair(cells.seen, pairs)
    if fit is None:
        return log.by_pair(cells.impressions * filled(curve.estimate.values, log)[cells.slot], pairs)
    if isinstance(fit, IndependentFit):
        expected = log.by_pair(cells.impressions * fit.chance(cells.pair, cells.slot), pairs)
        return ratio(expected, fit.attractiveness, empty=0)
    pages, expected, step = log.pages, np.zeros(pairs), max(_BLOCK // log.slots, 1)
    for start in range(0, len(pages), step):
        block = slice(start, start + step)
        pair, click, weight = pages.pair[block], pages.click[block], pages.weight[block]
        expected += sum_by(pair[pair >= 0], (fit.click_probabilities(pair, click) * weight[:, None])[pair >= 0], pairs)
    return ratio(expected, fit.attractiveness, empty=0)


def filled(examination: Floats, log: ClickLog) -> Floats:
    """[slots] A curve whose gaps follow the click rate on from the nearest ranks with a value.

    That takes the items there to be as good as their neighbours', so it errs in favour of those shown low.
    """
    rate = ratio(log.by_rank(log.counts.clicks) + 0.5, log.by_rank(log.counts.impressions) + 1)
    known = np.flatnonzero(examination > 0)
    guess = rate * np.interp(np.arange(log.slots), known, (examination / rate)[known])
    return np.where(examination > 0, examination, guess)


def thin(examinations: Floats, clicks: float) -> Bools:
    """[pairs] From each pair's examinations, and the clicks of all."""
    examinations = np.nan_to_num(examinations)
    return np.asarray(examinations < max(THIN_EXAMINATIONS, THIN_CLICKS * examinations.sum() / max(clicks, 1)))
