"""Intervals where users return: a delete-a-group jackknife over users, around any estimator."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np

from simclick.core.arrays import Floats, Ints, sum_by
from simclick.core.statistics import student
from simclick.errors import UnsupportedError
from simclick.log import ClickLog, Counts, Period

if TYPE_CHECKING:
    from simclick.estimators.base import Estimate

GROUPS = 20
"""Each group costs one more fit. With 20, Student's t makes an interval 7% wider than the normal would."""


def without_each_group(log: ClickLog, groups: int = GROUPS) -> Iterator[ClickLog]:
    """Deal the users into groups, and leave each in turn out of the log. A session with no user counts as one.

    They leave its history too, from which a curve may have been estimated once and kept.
    """
    periods = [period for period in log.periods if len(period.counts)]
    if any(period.pages is None for period in periods):
        raise UnsupportedError("resampling users needs whole pages")
    for group in range(groups):
        if any(len(_dealt(log, period, groups)[group][0]) for period in periods):
            rest = cache(partial(_without, log, groups, group))

            def part(whole: ClickLog, rest: Callable[[Period], Period] = rest) -> ClickLog:
                return whole.with_periods([rest(period) for period in whole.periods if len(period.counts)])

            yield replace(part(log), history=log.history and part(log.history), whole=log.whole or log)


def _dealt(log: ClickLog, period: Period, groups: int) -> list[tuple[Ints, Floats, Counts]]:
    """Each group's rows of the period's pages, their weights, and their counts. Every later cycle reads them again."""
    if (name := ("jackknife", groups, log.seed)) not in period.summaries:
        pages = period.pages
        assert pages is not None
        weights = (pages.user[:, None] % groups == np.arange(groups)) * pages.weight[:, None]
        rng, unknown = replace(log, now=period.end).rng("jackknife"), pages.user < 0
        weights[unknown] = rng.multinomial(pages.weight[unknown].astype(np.int64), np.full(groups, 1 / groups))
        rows = [np.flatnonzero(weight) for weight in weights.T]
        parts = [replace(pages.take(own), weight=weight[own]) for own, weight in zip(rows, weights.T, strict=True)]
        period.summaries[name] = [(own, part.weight, part.counts()) for own, part in zip(rows, parts, strict=True)]
    dealt: list[tuple[Ints, Floats, Counts]] = period.summaries[name]
    return dealt


def _without(log: ClickLog, groups: int, group: int, period: Period) -> Period:
    pages, (rows, weight, own) = period.pages, _dealt(log, period, groups)[group]
    assert pages is not None
    minus = replace(own, impressions=-own.impressions, clicks=-own.clicks, seen=None if own.seen is None else -own.seen)
    rest, left = Counts.join([period.counts, minus]).merged(), pages.weight - sum_by(rows, weight, len(pages))
    return Period(period.end, rest.take(rest.impressions > 1e-9), replace(pages, weight=left).take(left > 0))


def resample_users(
    estimates: Sequence["Estimate"], log: ClickLog, refit: Callable[[ClickLog], Sequence["Estimate"]]
) -> list["Estimate"]:
    """The estimates, with intervals for the population that the log's users are drawn from."""
    if any(period.pages is None and len(period.counts) for period in log.periods):
        return _withdrawn(estimates, "users return, and resampling them needs whole pages")
    try:
        refits = [{(e.estimand, e.segment): e.values for e in refit(rest)} for rest in without_each_group(log)]
    except UnsupportedError:  # With one group, nothing is left.
        return _withdrawn(estimates, "the estimate rests on too few users to resample")
    return [
        _widened(each, np.array([fit.get((each.estimand, each.segment), each.values * np.nan) for fit in refits]))
        for each in estimates
    ]


def _withdrawn(estimates: Sequence["Estimate"], reason: str) -> list["Estimate"]:
    return [e if e.low is None else e.without_intervals().noting(f"no interval: {reason}") for e in estimates]


def _widened(estimate: "Estimate", refits: Floats) -> "Estimate":
    """``refits`` is [groups, *shape]. The estimator's own interval is the floor, as no clicks give no spread."""
    if estimate.low is None or estimate.high is None:
        return estimate
    groups = len(refits)
    alone = np.isnan(refits).any(axis=0)
    refits = np.where(np.isnan(refits), 0, refits)  # As in a total, to which an unsupported entry adds nothing.
    shared = (refits - refits.mean(axis=0)) * np.sqrt((groups - 1) / groups)
    critical = student(groups - 1)
    extra = np.maximum(critical * np.sqrt((shared**2).sum(axis=0)) - (estimate.high - estimate.low) / 2, 0)
    # One group of users says nothing of the others: a pair may then be anything, and a rank gets no interval.
    extra = np.where(alone, np.inf if estimate.by == "pair" else np.nan, extra)
    low, high = estimate.low - extra, estimate.high + extra
    if estimate.by == "pair":
        low, high = np.maximum(low, np.minimum(estimate.low, 0)), np.minimum(high, np.maximum(estimate.high, 1))
    else:
        low = np.where(estimate.low >= 0, np.maximum(low, 0), low)
    return replace(
        estimate,
        low=low,
        high=high,
        covariance=None if estimate.covariance is None or estimate.values.ndim > 1 else shared.T @ shared,
        variance=np.zeros(estimate.values.shape),
        shared=shared,
        critical_value=critical,
    ).noting("intervals resample users")
