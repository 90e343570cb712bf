"""Pseudo-counts that draw thin parameters towards a mean."""

from dataclasses import dataclass

import numpy as np

from simclick.core.arrays import Floats

_WEAKEST, _STRONGEST = 2.0, 1000.0


@dataclass(frozen=True, eq=False)
class Prior:
    """As if ``strength`` more trials had succeeded at the rate ``mean``."""

    mean: float | Floats
    strength: float

    @staticmethod
    def learned(successes: Floats, trials: Floats) -> "Prior":
        """The beta distribution with the mean and spread of the true rates, by the method of moments."""
        successes, trials = successes[trials > 1e-6], trials[trials > 1e-6]
        mean, strength = 0.5, _WEAKEST
        if not len(trials):
            return Prior(mean, strength)
        rate = successes / trials
        for _ in range(8):
            weight = trials / (trials + strength)  # The inverse of each rate's variance, up to a factor.
            mean = float(np.clip((weight @ rate + 0.5 / strength) / (weight.sum() + 1 / strength), 1e-6, 1 - 1e-6))
            excess = (rate - mean) ** 2 / (mean * (1 - mean)) - 1 / trials
            # One imagined rate of wide spread keeps a handful of alike pairs from giving a strong prior.
            spread = (weight**2 @ excess + 1 / (1 + _WEAKEST)) / (weight @ weight + 1)
            strength = float(np.clip(1 / max(spread, 1e-9) - 1, _WEAKEST, _STRONGEST))
        return Prior(mean, strength)

    def shrink(self, successes: Floats, trials: Floats) -> Floats:
        shrunk: Floats = (successes + self.strength * self.mean) / (trials + self.strength)
        return shrunk

    def log_density(self, chance: Floats) -> tuple[float, Floats, Floats]:
        return binomial(self.strength * self.mean, self.strength * (1 - self.mean), chance)


def binomial(successes: float | Floats, failures: float | Floats, chance: Floats) -> tuple[float, Floats, Floats]:
    """The log-likelihood of counts, with its gradient and curvature in each chance."""
    against = 1 - chance
    up, down = successes / chance, failures / against
    height = float((successes * np.log(chance) + failures * np.log(against)).sum())
    return height, up - down, up / chance + down / against
