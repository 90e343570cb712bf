"""Checks that need no truth, so that they work on a real log: is PBM right, and is this curve?"""

from dataclasses import replace
from typing import Annotated, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from simclick.catalog import Catalog
from simclick.core.arrays import Floats, ratio
from simclick.core.settings import IdleKeys, Probability, Surroundings
from simclick.errors import InputError, UnsupportedError
from simclick.estimators.base import Estimate, Estimator, needs_pages
from simclick.estimators.examination.harvesting import AllPairs
from simclick.estimators.examination.swaps import Swaps
from simclick.estimators.uncertainty.wald_test import WaldTest
from simclick.estimators.using import POSITION, Using, check_source, parameters
from simclick.log import ClickLog, Counts, Period
from simclick.plugins import register

_SWAPS = ("swap", "adjacent_swap")


def check_pbm(log: ClickLog, catalog: Catalog) -> WaldTest:
    """Test PBM on a log with swaps: do demoted and promoted items give the same curve?

    ``ratio`` in the result is the demoted item's ratio over the promoted one's, by rank.
    """
    return Swaps.of(log, *_SWAPS).check_pbm(catalog)


def check_curve(curve: Estimate | ArrayLike, log: ClickLog) -> WaldTest:
    """Test a curve, on any scale, against the swaps in a log that it was not fitted to.

    An estimate's own covariance counts towards the noise; a curve without one is taken as exact.
    ``ratio`` in the result is what the curve predicts over what the swaps show, by rank.
    """
    given = np.asarray(curve.values if isinstance(curve, Estimate) else curve, float)
    if given.ndim != 1 or len(given) < 2 or (given < 0).any() or np.isinf(given).any():
        raise InputError("a curve is a list of examination by rank: two values or more, and none below 0")
    swaps, size = Swaps.of(log, *_SWAPS), min(len(given), log.slots)
    values, covariance = np.full(log.slots, np.nan), np.zeros((log.slots, log.slots))
    values[:size] = np.maximum(given[:size], 1e-12)  # Clicks at a rank that the curve gives 0 must refute it.
    if isinstance(curve, Estimate) and curve.covariance is not None:
        covariance[:size, :size] = curve.covariance[:size, :size]
    seen = swaps.ratios("both")
    contrast = np.eye(log.slots) - np.eye(log.slots)[seen.against]
    log_covariance = contrast @ np.nan_to_num(covariance / np.outer(values, values)) @ contrast.T
    gap = np.log(values / values[seen.against]) - seen.logs
    failure = "held-out swaps contradict this curve"
    return WaldTest.of("curve_check", failure, gap, log_covariance + seen.log_covariance, seen.firm & ~np.isnan(gap))


@register
class Validated(Estimator):
    """Another source's curve, with a test: refitted to part of the log, does it predict the swaps in the rest?"""

    type: Literal["validated"] = "validated"
    estimands: ClassVar[tuple[str, ...]] = ("examination",)

    using: Using = AllPairs()
    """The source of the curve: an estimator, an assumed behaviour or `oracle`."""
    held_out: Annotated[Probability, Field(gt=0, lt=1)] = 0.5
    """The share of the log that an estimator is tested on, and not refitted to."""

    def check(self, catalog: Catalog) -> None:
        check_source(self.type, self.using, [POSITION])

    def idle_keys(self, around: Surroundings) -> IdleKeys:
        yield from super().idle_keys(around)
        if not isinstance(self.using, Estimator):
            yield "held_out", "only an estimator is refitted"

    def estimate(self, log: ClickLog, catalog: Catalog) -> Estimate:
        Swaps.of(log, *_SWAPS)  # Without swaps there is no test, so spare the fits.
        whole = self._curve(log, catalog)
        if isinstance(self.using, Estimator):
            rest, held_out = _split(log, self.held_out, needs_pages(self.using) or log.users > 0)
            verdict = check_curve(self._curve(rest, catalog), held_out)
        else:
            verdict = check_curve(whole, log)
        return verdict.attach(whole, always_note=True)

    def point_estimate(self, log: ClickLog, catalog: Catalog) -> Estimate:
        Swaps.of(log, *_SWAPS)
        return self._curve(log, catalog, intervals=False)

    def _curve(self, log: ClickLog, catalog: Catalog, intervals: bool = True) -> Estimate:
        source = parameters(self.using, log, catalog, POSITION, intervals=intervals)
        curves = [source.get("examination", segment) for segment in np.unique(log.counts.segment).tolist()]
        if (found := curves[0]) is None or not all(
            each is not None and np.array_equal(each.values, found.values, equal_nan=True) for each in curves
        ):
            raise UnsupportedError(f"{source.source} has a curve for each segment; set per_segment here as well")
        return replace(found, segment=None).noting(f"using {source.source}")


def _split(log: ClickLog, share: float, by_page: bool) -> tuple[ClickLog, ClickLog]:
    """The log in two independent parts, of which the second holds about ``share``.

    Each period is split once and keeps its parts, so that a check in every cycle reads only what is new.
    """
    name = "held out", share, by_page, log.seed
    for period in log.periods:
        if name not in period.summaries:
            rng = replace(log, now=period.end).rng("held out")
            period.summaries[name] = _halves(period, share, by_page, rng)
    rest, held_out = zip(*(period.summaries[name] for period in log.periods), strict=True)
    return _grown(log, rest), _grown(log, held_out)


def _grown(log: ClickLog, periods: tuple[Period, ...]) -> ClickLog:
    """``log.with_periods``, going on from the last total that was made from the same first period."""
    name, parts = ("total since", periods[0]), []
    for period in reversed(periods):
        if name in period.summaries:
            parts.append(period.summaries.pop(name))
            break
        parts.append(period.counts)
    total = periods[-1].summaries[name] = Counts.join(parts).pooled()
    return replace(log, counts=total, periods=periods)


def _halves(period: Period, share: float, by_page: bool, rng: np.random.Generator) -> list[Period]:
    def some(amounts: Floats) -> Floats:
        whole = np.floor(amounts)  # Expected counts have fractions, which are shared out exactly.
        return np.asarray(rng.binomial(whole.astype(np.int64), share) + share * (amounts - whole))

    if by_page and (pages := period.pages) is not None:
        held = some(pages.weight)
        parts = [replace(pages, weight=weight).take(weight > 0) for weight in (pages.weight - held, held)]
        return [Period(period.end, part.counts(), part) for part in parts]
    cells = period.counts
    skips = np.maximum(cells.impressions - cells.clicks, 0)
    clicks, skipped = some(cells.clicks), some(skips)
    amounts = (cells.clicks - clicks, skips - skipped), (clicks, skipped)
    return [Period(period.end, _part(cells, *each)) for each in amounts]


def _part(cells: Counts, clicks: Floats, skips: Floats) -> Counts:
    views = clicks + skips
    seen = None
    if cells.seen is not None:  # Every click was seen, and the skips keep their cell's share.
        seen = clicks + skips * ratio(cells.seen - cells.clicks, cells.impressions - cells.clicks, empty=0)
    return replace(cells, clicks=clicks, impressions=views, seen=seen).take(views > 0)
