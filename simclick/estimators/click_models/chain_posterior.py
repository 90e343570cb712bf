"""Fit a chain model in which each pair's parameters are random effects, so that thin pairs do not bias the rest.

A free parameter for each pair overfits a long tail: a page without clicks is put down to its items, and users seem
to read on. One prior for all pairs errs the other way, as the poorer items of low ranks look like users who left.
So a pair's prior is that of its peers. And, as in expectation propagation, each tail is judged by what is known of
its pairs from elsewhere: the *cavity*, which is the posterior mean without one typical tail. That is exact for a
pair shown once, and tends to maximum likelihood for a common one.
"""

from dataclasses import dataclass

import numpy as np

from simclick.core.arrays import Floats, Ints, ratio
from simclick.estimators.click_models.chain_likelihood import Chain, Rule
from simclick.estimators.click_models.optimise import EDGE, Convergence, Values, fixed_point, flatten, unflatten
from simclick.estimators.click_models.prior import Prior

PEER_PRIOR = 1.0
"""The trials' worth by which the mean of a group of peers is drawn to the mean of all."""

_TOLERANCES = (1, 0.1, 1e-4)
"""For each round, in squared standard errors. The priors' strengths are learned anew between rounds."""
_FIRST_STRENGTH = 10.0


@dataclass(frozen=True, eq=False)
class Posterior:
    """Every parameter of a chain model, by name."""

    means: dict[str, Floats]
    cavities: dict[str, Floats]
    priors: dict[str, Prior]
    peers: dict[str, Ints]
    """For the parameters that each pair has: [pairs] its group of peers."""
    convergence: Convergence


def posterior(chain: Chain, rule: Rule, start: Values, peers: dict[str, Ints]) -> Posterior:
    """Solve for attractiveness and for the parameters in ``start``. Those in ``peers`` are random effects."""
    guess = chain.first_guess()
    priors = {name: Prior(values, _FIRST_STRENGTH if name in peers else 1) for name, values in start.items()}
    priors["attractiveness"] = Prior.learned(chain.clicks, guess)
    cavities = {"attractiveness": priors["attractiveness"].shrink(chain.clicks, guess), **start}
    means: dict[str, Floats] = {}

    def update(point: Floats) -> tuple[Floats, Floats]:
        """A step for each parameter alone, with its precision on the logit scale. It keeps the rest up to date."""
        values, moved, precision = unflatten(point, cavities), {}, {}
        for name, derivatives in chain.derivatives(rule, values).items():
            value, strength = values[name], priors[name].strength
            successes, trials, shift = _as_counts(derivatives, value, strength if name in peers else None)
            if name in peers:  # The mean of the peers' prior is that of their posteriors.
                group, weight = peers[name], strength / (strength + trials)
                total = np.bincount(group, weight * successes + strength * shift) + PEER_PRIOR * overall[name]
                mean = total / (np.bincount(group, weight * trials) + PEER_PRIOR)
                priors[name] = Prior(mean.clip(1e-6, 1 - 1e-6)[group], strength)
            moved[name], means[name] = priors[name].shrink(successes, trials), (value + shift).clip(EDGE, 1 - EDGE)
            precision[name] = (trials + strength) * value * (1 - value)
        return flatten(moved), flatten(precision)

    convergence = Convergence()
    for index, tolerance in enumerate(_TOLERANCES):
        if index:
            priors |= {name: _spread(chain, rule, cavities, name, np.asarray(priors[name].mean)) for name in peers}
        overall = {name: np.mean(priors[name].mean) for name in peers}
        point, ending = fixed_point(update, flatten(cavities), tolerance)
        cavities, convergence = unflatten(point, cavities), ending.after(convergence)
    return Posterior(means, cavities, priors, peers, convergence)


def _as_counts(derivatives: Floats, value: Floats, strength: float | None) -> tuple[Floats, Floats, Floats | float]:
    """The successes and trials that stand for a parameter's likelihood, and its posterior mean less its cavity.

    ``strength`` is that of a random effect's prior. Any other parameter is its own cavity.
    """
    gradient, curvature, tails, tail_curvature, signed_squares, sizes = derivatives
    variance, counted = value * (1 - value), _trials(gradient, curvature, value)
    if strength is None:
        trials = counted + _trials(tails, tail_curvature, value)
        return trials * value + (gradient + tails) * variance, trials, 0.0
    typical = ratio(signed_squares, sizes, empty=0).clip(-sizes, sizes)
    trials = counted + _trials(tails - typical, tail_curvature - typical**2, value)
    total = strength + trials + 1
    # Each tail moves the mean by its gradient times the cavity's variance. The typical one is then taken back out.
    gradient = gradient + tails - (tails + typical * (strength + counted)) / total
    trials += typical**2 * variance
    return trials * value + gradient * variance, trials, typical * variance / total


def _trials(gradient: Floats, curvature: Floats, chance: Floats) -> Floats:
    """The number of trials with this curvature on the logit scale, or else the fewest that can have this gradient."""
    fewest = gradient * (chance - (gradient < 0))
    return np.maximum(curvature * chance * (1 - chance) + gradient * (2 * chance - 1), fewest)


def _spread(chain: Chain, rule: Rule, values: Values, name: str, mean: Floats) -> Prior:
    """The prior around ``mean`` that is as wide as the pairs differ from their peers."""
    if name == "attractiveness":
        return Prior.most_likely(chain.clicks, chain.examinations(rule, values), mean)
    # Whether a click satisfied is too uncertain to count as a trial, so go by the gradients at the mean.
    derivatives, variance = chain.derivatives(rule, {**values, name: mean})[name], mean * (1 - mean)
    gradient, curvature = derivatives[:2] + derivatives[2:4]
    trials = curvature * variance
    return Prior(mean, Prior.learned(trials * mean + gradient * variance, trials, mean).strength)
