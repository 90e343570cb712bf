"""Ratios of click rates between ranks, compared only within strata that hold attractiveness fixed.

Swaps, shuffles and harvesting differ only in which impressions they read and what makes a stratum.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from simclick.core.arrays import Bools, Floats, Ints, distinct, ratio, sum_by
from simclick.estimators.base import Estimate
from simclick.estimators.examination.curves import curve
from simclick.log import ClickLog, Counts

_BLOCK = 2**16
"""Strata are laid out as [strata, slots] in blocks of about this many entries, which bounds memory."""
_UNSEEN = float(-np.log(0.025))
"""The upper 95% limit of a Poisson mean, after a count of 0."""


@dataclass(frozen=True, eq=False)
class Strata:
    """Counts by stratum and rank, for the strata that were seen at two ranks or more. Arrays are [cells]."""

    slots: int
    stratum: Ints
    """From 0, ascending."""
    slot: Ints
    clicks: Floats
    views: Floats

    @staticmethod
    def of(cells: Counts, keys: Sequence[Ints], slots: int, among: Bools | None = None) -> "Strata":
        """Cells that agree in all of ``keys`` form a stratum. Only those ``among`` take part, if it is given."""
        rows = slice(None) if among is None else np.flatnonzero(among)
        keys, slot = [key[rows] for key in keys], cells.slot[rows]
        example, cell = distinct([*keys, slot])
        clicks, views = (sum_by(cell, amount[rows], len(example)) for amount in (cells.clicks, cells.impressions))
        example, clicks, views = example[views > 0], clicks[views > 0], views[views > 0]
        starts = np.ones(len(example) + 1, bool)
        starts[1:-1] = np.any([np.diff(key[example]) != 0 for key in keys], axis=0)
        kept = ~(starts[:-1] & starts[1:])
        return Strata(slots, np.cumsum(starts[:-1][kept]) - 1, slot[example[kept]], clicks[kept], views[kept])

    def __len__(self) -> int:
        return int(self.stratum[-1]) + 1 if len(self.stratum) else 0

    def blocks(self) -> Iterator[tuple[Floats, Floats, Floats]]:
        """Clicks, views and the variance of the clicks, each [strata, slots], for some strata at a time."""
        # c (1 - p) is unbiased for the variance if p comes from the cell's other views. One view at the
        # rank's mean rate joins them, since many cells have no other.
        mean = ratio(sum_by(self.slot, self.clicks, self.slots), sum_by(self.slot, self.views, self.slots) + 1)
        others = (np.maximum(self.clicks - 1, 0) + mean[self.slot]) / np.maximum(self.views, 1)
        variance = self.clicks * np.maximum(1 - others, 0)
        step = max(self.slots, _BLOCK // self.slots)
        for first in range(0, len(self), step):
            cells = slice(*np.searchsorted(self.stratum, [first, first + step]))
            block = np.zeros((3, min(step, len(self) - first), self.slots))
            place = (self.stratum[cells] - first) * self.slots + self.slot[cells]
            for table, amount in zip(block, (self.clicks, self.views, variance), strict=True):
                table.ravel()[place] = amount[cells]
            yield block[0], block[1], block[2]

    def ratios(self, chained: bool = False) -> "Ratios":
        """Each rank against rank 1, or if ``chained`` against the rank above.

        The Mantel-Haenszel ratio of rank k to rank j: the sum over strata of c_k n_j / (n_j + n_k), over that
        of c_j n_k / (n_j + n_k). Both sums give a stratum the same weight, however its traffic was split.
        """
        slot = np.arange(self.slots)
        against = np.maximum(slot - 1, 0) if chained else np.zeros_like(slot)
        top, bottom, top_variance, foreseen = np.zeros((4, self.slots))
        bottom_covariance, cross = np.zeros((2, self.slots, self.slots))
        for clicks, views, variance in self.blocks():
            theirs = views[:, against]
            scale = (slot > 0) / np.maximum(views + theirs, 1e-300)
            own, other, noise = theirs * scale, views * scale, np.sqrt(variance)
            top += np.einsum("sk,sk->k", own, clicks)
            weighed = other * clicks[:, against]
            bottom += weighed.sum(axis=0)
            foreseen += np.einsum("sk,sk,sk->k", weighed, own, 1 - clicks / np.maximum(views, 1e-300))
            own *= noise
            other *= noise[:, against]
            top_variance += np.einsum("sk,sk->k", own, own)
            bottom_covariance += other.T @ other
            cross += own.T @ other
        # Two sums are correlated only where they read the same cell.
        cross *= slot[:, None] == against
        bottom_covariance *= against[:, None] == against
        return Ratios(chained, against, top, bottom, top_variance, foreseen, bottom_covariance, cross)


@dataclass(frozen=True, eq=False)
class Ratios:
    """Each rank's click rate over that of the rank it is compared with, held as sums over strata.

    Arrays are [slots] or [slots, slots], and 0 at rank 1.
    """

    chained: bool
    against: Ints
    """The slot that each rank is compared with."""
    top: Floats
    """Weighted clicks at the rank itself."""
    bottom: Floats
    """Weighted clicks at the rank that it is compared with."""
    top_variance: Floats
    foreseen: Floats
    """``top_variance`` over the ratio, judged from the clicks at the other rank."""
    bottom_covariance: Floats
    cross: Floats
    """The covariance of ``top`` with ``bottom``."""

    @staticmethod
    def pooled(parts: Sequence["Ratios"]) -> "Ratios":
        """The ratios over the strata of all parts."""
        sums = ("top", "bottom", "top_variance", "foreseen", "bottom_covariance", "cross")
        totals: dict[str, Any] = {name: sum(getattr(part, name) for part in parts) for name in sums}
        return replace(parts[0], **totals)

    @cached_property
    def log_covariance(self) -> Floats:
        """Of the logs of ``top / bottom``."""
        per_top, per_bottom = ratio(1, self.top, empty=0), ratio(1, self.bottom, empty=0)
        # A heavy stratum that happens to have no click at rank k hides its variance. Its clicks at the other
        # rank foresee that variance, as in the formula of Greenland and Robins.
        own = per_top * np.maximum(self.top_variance * per_top, self.foreseen * per_bottom)
        cross = self.cross * np.outer(per_top, per_bottom)
        return np.asarray(np.diag(own) + self.bottom_covariance * np.outer(per_bottom, per_bottom) - cross - cross.T)

    @property
    def logs(self) -> Floats:
        """The log of each ratio; NaN where either side has no click."""
        return np.log(np.where(self.top > 0, ratio(self.top, self.bottom), np.nan))

    @property
    def firm(self) -> Bools:
        """Where a ratio rests on enough clicks, about five, for its log to be near normal."""
        return ~np.isnan(self.logs) & (np.diag(self.log_covariance) <= 1 / 5)

    def curve(self, cause: str, log: ClickLog) -> Estimate:
        """Examination relative to rank 1. ``cause`` says what is missing where a rank has no estimate."""
        logs, log_covariance = np.append(0, self.logs[1:]), self.log_covariance
        base = np.ones(len(logs))
        if self.chained:
            logs, log_covariance = logs.cumsum(), log_covariance.cumsum(axis=0).cumsum(axis=1)
            base[1:] = np.exp(logs[:-1])
        # No click at all is evidence of 0 only if equal examination would surely have drawn some.
        unclicked = (self.top == 0) & (self.bottom > _UNSEEN) & ~np.isnan(base)
        estimate = curve(np.where(unclicked, 0, np.exp(logs)), log_covariance, cause, log)
        assert estimate.high is not None
        return replace(estimate, high=np.where(unclicked, base * ratio(_UNSEEN, self.bottom), estimate.high))
