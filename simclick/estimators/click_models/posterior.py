"""Fit a click model in which each pair's parameters are random effects, so that thin pairs do not bias the rest.

A free parameter for each pair overfits a long tail: a page without clicks is put down to its items, and users seem
to read on. One prior for all pairs errs the other way, as the poorer items of low ranks look like users who left.
So a pair's prior is that of its peers. And, as in expectation propagation, a *doubtful* outcome, such as a skip that
may not have been seen, is judged by what is known of its pair from elsewhere: the *cavity*, which is the posterior mean
without one typical such outcome. That is exact for a pair shown once, and tends to maximum likelihood for a common one.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np

from simclick.core.arrays import Floats, Ints, ratio
from simclick.estimators.click_models.prior import Prior
from simclick.estimators.newton import Convergence

Values: TypeAlias = Mapping[str, Floats]

EDGE = 1e-9
"""How near to 0 or 1 a probability may come."""
PEER_PRIOR = 1.0
"""The trials' worth by which the mean of a group of peers is drawn to the mean of all."""

_ROUNDS = ((30, 25), (1, 25), (3e-3, 100))
"""Each round's tolerance in log-likelihood, and its most steps. The priors' strengths are learned between rounds."""
_FIRST_STRENGTH = 10.0
_MEMORY, _DAMPING = 8, 0.7
_CALM_STEPS = 2
"""On a ridge one step can promise little and the next much, so several in a row must promise little."""


class Likelihood(Protocol):
    """A model's likelihood for one log."""

    def first_guess(self) -> tuple[Floats, Floats]:
        """[pairs] Clicks, and roughly how many examinations they came from."""

    def derivatives(self, values: Values) -> dict[str, Floats]:
        """For each parameter, [6, entries]: the gradient and the curvature from plain counts, and then ``doubtful``."""

    def spread(self, name: str, values: Values, mean: Floats) -> Prior:
        """For a random effect, the prior around [pairs] ``mean`` that is as wide as pairs differ from their peers."""


def doubtful(gradient: Floats, curvature: Floats) -> Floats:
    """The gradient and the curvature from doubtful outcomes, and the sums of g |g| and |g| over their own gradients g.

    Each outcome's chance must be linear in the parameter, and all must slope the same way.
    """
    return np.array([gradient, curvature, np.sign(gradient) * curvature, abs(gradient)])


@dataclass(frozen=True, eq=False)
class Posterior:
    """Every parameter of a click model, by name."""

    means: dict[str, Floats]
    cavities: dict[str, Floats]
    priors: dict[str, Prior]
    peers: dict[str, Ints]
    """For the parameters that each pair has: [pairs] its group of peers."""
    convergence: Convergence


def posterior(likelihood: Likelihood, start: Values, peers: dict[str, Ints]) -> Posterior:
    """Solve for attractiveness and for the parameters in ``start``. Those in ``peers`` are random effects."""
    guess = likelihood.first_guess()
    priors = {name: Prior(values, _FIRST_STRENGTH if name in peers else 1) for name, values in start.items()}
    priors["attractiveness"] = Prior.learned(*guess)
    cavities = {"attractiveness": priors["attractiveness"].shrink(*guess), **start}
    means: dict[str, Floats] = {}

    def update(point: Floats) -> tuple[Floats, Floats]:
        """A step for each parameter alone, with its precision on the logit scale. It keeps the rest up to date."""
        values, moved, precision = _unflatten(point, cavities), {}, {}
        for name, derivatives in likelihood.derivatives(values).items():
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
    for index, limits in enumerate(_ROUNDS):
        if index:
            priors |= {name: likelihood.spread(name, cavities, np.asarray(priors[name].mean)) for name in peers}
        overall = {name: np.mean(priors[name].mean) for name in peers}
        point, ending = _fixed_point(update, flatten(cavities), *limits)
        cavities, convergence = _unflatten(point, cavities), ending.after(convergence)
    return Posterior(means, cavities, priors, peers, convergence)


def _as_counts(derivatives: Floats, value: Floats, strength: float | None) -> tuple[Floats, Floats, Floats | float]:
    """The successes and trials that stand for a parameter's likelihood, and its posterior mean less its cavity.

    ``strength`` is that of a random effect's prior. Any other parameter is its own cavity.
    """
    gradient, curvature, others, other_curvature, signed_squares, sizes = derivatives
    variance, counted = value * (1 - value), _trials(gradient, curvature, value)
    if strength is None:
        trials = counted + _trials(others, other_curvature, value)
        return trials * value + (gradient + others) * variance, trials, 0.0
    typical = ratio(signed_squares, sizes, empty=0).clip(-sizes, sizes)
    trials = counted + _trials(others - typical, other_curvature - typical**2, value)
    total = strength + trials + 1
    # Each doubtful outcome moves the mean by its gradient times the cavity's variance. The typical one is taken out.
    gradient = gradient + others - (others + typical * (strength + counted)) / total
    trials += _trials(typical, typical**2, value)
    return trials * value + gradient * variance, trials, typical * variance / total


def _trials(gradient: Floats, curvature: Floats, chance: Floats) -> Floats:
    """The number of trials with this curvature on the logit scale, or else the fewest that can have this gradient."""
    fewest = gradient * (chance - (gradient < 0))
    return np.maximum(curvature * chance * (1 - chance) + gradient * (2 * chance - 1), fewest)


def flatten(values: Values) -> Floats:
    return np.concatenate(list(values.values()))


def _unflatten(point: Floats, like: Values) -> dict[str, Floats]:
    return dict(zip(like, np.split(point, np.cumsum([len(each) for each in like.values()])[:-1]), strict=True))


def _fixed_point(
    update: Callable[[Floats], tuple[Floats, Floats]], start: Floats, tolerance: float, most_steps: int
) -> tuple[Floats, Convergence]:
    """The probabilities that ``update`` leaves as they are, by Anderson acceleration on the logit scale.

    ``update`` also gives each one's precision, from which follows the gain that a step promises. Steps are bounded
    and must lead uphill. SciPy's version has no such guards, and can stall on the ridge that trust bias has.
    """
    from scipy.special import expit, logit

    point, calm = logit(start.clip(EDGE, 1 - EDGE)), 0
    moves, changes = np.zeros((2, _MEMORY, len(point)))
    step = before = np.zeros(len(point))
    for iteration in range(most_steps):
        moved, precision = update(expit(point))
        residual = _DAMPING * (logit(moved.clip(EDGE, 1 - EDGE)) - point).clip(-2, 2)
        if not iteration:
            scale = np.sqrt(precision)
        else:
            changes[iteration % _MEMORY] = scale * (residual - before)
            moves[iteration % _MEMORY] = residual - before + step
        gram = changes @ changes.T
        mixture = np.linalg.solve(gram + np.diag(1e-8 * np.diag(gram) + 1e-100), changes @ (scale * residual))
        step, before = residual - mixture @ moves, residual
        step = (step if step @ (precision * residual) > 0 else residual).clip(-1, 1)
        calm = calm + 1 if step @ (precision * residual) < max(tolerance, 1e-18 * precision.sum()) else 0
        if calm == _CALM_STEPS:
            return expit(point), Convergence(True, iteration + 1)
        step = (point + step).clip(logit(EDGE), -logit(EDGE)) - point
        point = point + step
    return expit(point), Convergence(False, most_steps)
