"""Interval formulas that several estimators share."""

import math

import numpy as np

from simclick.core.arrays import Floats, ratio

Z = 1.959963984540054
"""The 97.5% point of the standard normal distribution."""


def wilson(rate: Floats, trials: Floats) -> tuple[Floats, Floats]:
    """Wilson's score interval, which stays wide at 0 clicks or 1 click in 1 view."""
    pull = ratio(Z**2, trials)
    half = np.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
    return np.maximum((rate + pull / 2 - half) / (1 + pull), 0), (rate + pull / 2 + half) / (1 + pull)


def chi_square_tail(statistic: float, freedom: int) -> float:
    """P(chi-square > statistic). A finite sum, which spares every default run the import of SciPy."""
    if (half := statistic / 2) <= 0:
        return 1.0
    powers = np.arange(freedom % 2 / 2, freedom / 2)
    terms = sum(math.exp(power * math.log(half) - half - math.lgamma(power + 1)) for power in powers)
    return min(1.0, terms + freedom % 2 * math.erfc(math.sqrt(half)))
