"""How the logged pages were really examined, period by period."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property

import numpy as np

from simclick.core.arrays import Floats


@dataclass(frozen=True, eq=False)
class Attention:
    """Over the periods that end after ``start`` and no later than ``now``."""

    periods: Sequence[tuple[timedelta, Floats]]
    """Each period's end, and [2, segments, slots]: its expected examinations, and its impressions."""
    now: timedelta
    start: timedelta = timedelta.min

    def latest(self, window: timedelta | None) -> "Attention":
        return self if window is None else replace(self, start=max(self.start, self.now - window))

    def until(self, time: timedelta | None) -> "Attention":
        """From the very start, whatever window applied, as for an estimate that was made once."""
        return self if time is None else Attention(self.periods, min(self.now, time))

    @cached_property
    def _sums(self) -> Floats:
        kept = [sums for end, sums in self.periods if self.start < end <= self.now]
        return np.asarray(np.sum([0 * self.periods[0][1], *kept], axis=0))

    @property
    def examinations(self) -> Floats:
        """[segments, slots]"""
        return np.asarray(self._sums[0])

    @property
    def impressions(self) -> Floats:
        """[segments, slots]"""
        return np.asarray(self._sums[1])
