"""Intervals where users return: a delete-a-group jackknife over users, around any estimator."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from simclick.core.arrays import Floats, Ints
from simclick.core.statistics import student
from simclick.errors import UnsupportedError
from simclick.log import ClickLog, Counts, Pages, Period

if TYPE_CHECKING:
    from simclick.estimators.base import Estimate

GROUPS = 20
"""Each group costs one more fit. With 20, Student's t makes an interval 7% wider than the normal would."""

_counts_by_group: "WeakKeyDictionary[Period, tuple[Counts, list[Counts]]]" = WeakKeyDictionary()


def resample_users(
    estimates: Sequence["Estimate"], log: ClickLog, refit: Callable[[ClickLog], Sequence["Estimate"]]
) -> list["Estimate"]:
    """The estimates, with intervals for the population that the log's users are drawn from."""
    pages = [period.pages for period in log.periods if period.pages is not None]
    if any(period.pages is None and len(period.counts) for period in log.periods):
        return _withdrawn(estimates, "users return, and resampling them needs whole pages")
    groups = np.unique(np.concatenate([_group(part) for part in pages])).tolist()
    if len(groups) < 2:
        return _withdrawn(estimates, "too few users to resample")
    refits: list[dict[tuple[str, int | None], Floats]] = []
    for group in groups:
        try:
            refits.append({(each.estimand, each.segment): each.values for each in refit(_log_without(log, group))})
        except UnsupportedError:
            return _withdrawn(estimates, "the estimate rests on too few users to resample")
    return [
        _widened(each, np.array([fit.get((each.estimand, each.segment), each.values * np.nan) for fit in refits]))
        for each in estimates
    ]


def _withdrawn(estimates: Sequence["Estimate"], reason: str) -> list["Estimate"]:
    return [e if e.low is None else e.without_intervals().noting(f"no interval: {reason}") for e in estimates]


def _group(pages: Pages) -> Ints:
    """[pages] A page with no user counts as a user of its own."""
    return np.where(pages.user >= 0, pages.user, np.arange(len(pages))) % GROUPS


def _log_without(log: ClickLog, group: int) -> ClickLog:
    """The users leave the history too, from which a curve may have been estimated once and kept."""
    rest = {period: _without(period, group) for period in (log.history or log).periods if len(period.counts)}

    def part(whole: ClickLog) -> ClickLog:
        return whole.with_periods([rest.get(p) or _without(p, group) for p in whole.periods if len(p.counts)])

    return replace(part(log), history=log.history and part(log.history))


def _without(period: Period, group: int) -> Period:
    pages = period.pages
    assert pages is not None
    member = _group(pages)
    if period not in _counts_by_group:  # Every estimator reads them again at the end of every later cycle.
        parts = [pages.take(member == each).counts() for each in range(GROUPS)]
        _counts_by_group[period] = Counts.join(parts).merged(), parts
    whole, parts = _counts_by_group[period]
    own = parts[group]
    minus = replace(own, impressions=-own.impressions, clicks=-own.clicks, seen=None if own.seen is None else -own.seen)
    rest = Counts.join([whole, minus]).merged()
    return Period(period.end, rest.take(rest.impressions > 1e-9), pages.take(member != group))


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
