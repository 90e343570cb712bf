"""How the logged pages were really examined, period by period."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property

import numpy as np

from simclick.core.arrays import Floats
from simclick.log import ClickLog


@dataclass(frozen=True, eq=False)
class Attention:
    """Over the periods of a log that end after ``start`` and no later than ``now``."""

    log: ClickLog
    by_period: Sequence[Floats]
    """For each of the log's periods, [2, segments, slots]: expected examinations, and impressions."""
    now: timedelta
    start: timedelta = timedelta.min

    def latest(self, window: timedelta | None) -> "Attention":
        return self if window is None else replace(self, start=max(self.start, self.now - window))

    def until(self, time: timedelta | None) -> "Attention":
        """From the very start, whatever window applied, as for an estimate that was made once."""
        return self if time is None else Attention(self.log, self.by_period, min(self.now, time))

    @cached_property
    def _sums(self) -> Floats:
        periods = zip(self.log.periods, self.by_period, strict=True)
        kept = [sums for period, sums in periods if self.start < period.end <= self.now]
        return np.asarray(np.sum([np.zeros((2, len(self.log.segments), self.log.slots)), *kept], axis=0))

    @property
    def examinations(self) -> Floats:
        """[segments, slots]"""
        return np.asarray(self._sums[0])

    @property
    def impressions(self) -> Floats:
        """[segments, slots]"""
        return np.asarray(self._sums[1])
