"""The outcome of a check that needs no truth."""

from dataclasses import dataclass

import numpy as np

from simclick.core.arrays import Bools, Floats
from simclick.errors import UnsupportedError
from simclick.estimators.base import Estimate

ALARM = 0.01
"""A p-value below this puts a warning in the estimate's note."""


@dataclass(frozen=True, eq=False)
class WaldTest:
    """A Wald test that two independent measures of the same ratios agree."""

    name: str
    failure: str
    """What a small p-value means."""
    ratio: Floats
    """[slots] The first measure over the second; NaN at the ranks that took no part."""
    statistic: float
    """Chi-square, with a degree of freedom for each rank that took part."""

    @staticmethod
    def of(name: str, failure: str, log_gap: Floats, covariance: Floats, usable: Bools) -> "WaldTest":
        if not usable.any():
            raise UnsupportedError("too few clicks on swapped items for a test")
        gap = log_gap[usable]
        statistic = gap @ np.linalg.lstsq(covariance[np.ix_(usable, usable)], gap)[0]
        return WaldTest(name, failure, np.exp(np.where(usable, log_gap, np.nan)), float(statistic))

    @property
    def ranks(self) -> int:
        return int((~np.isnan(self.ratio)).sum())

    @property
    def p_value(self) -> float:
        from scipy.special import chdtrc

        return float(chdtrc(self.ranks, max(self.statistic, 0)))

    @property
    def gap(self) -> float:
        """The root mean square of the log of ``ratio``: 0.1 is a disagreement of about 10%."""
        return float(np.sqrt(np.nanmean(np.log(self.ratio) ** 2)))

    def __str__(self) -> str:
        chance = "p < 0.0001" if self.p_value < 1e-4 else f"p = {self.p_value:.2g}"
        finding = self.failure if self.p_value < ALARM else f"{self.name.replace('_', ' ')} passed"
        return f"{finding} ({chance})"

    def attach(self, estimate: Estimate, always_note: bool = False) -> Estimate:
        """The estimate with this among its diagnostics, and in its note if the check failed."""
        figures = {"p_value": self.p_value, "gap": self.gap, "ranks": self.ranks}
        named = {f"{self.name}_{key}": value for key, value in figures.items()}
        return estimate.noting(str(self) if always_note or self.p_value < ALARM else "", **named)
