"""Interval formulas that several estimators share."""

import numpy as np

from simclick.core.arrays import Floats, ratio

Z = 1.959963984540054
"""The 97.5% point of the standard normal distribution."""


def wilson(rate: Floats, trials: Floats) -> tuple[Floats, Floats]:
    """Wilson's score interval, which stays wide at 0 clicks or 1 click in 1 view."""
    share = ratio(Z**2, trials)
    half = np.sqrt(share * rate * (1 - rate) + share**2 / 4)
    return np.maximum((rate + share / 2 - half) / (1 + share), 0), (rate + share / 2 + half) / (1 + share)
