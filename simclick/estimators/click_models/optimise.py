"""Solvers for named arrays of probabilities.

EM has the same solutions, but crawls along the ridge where a rank's examination trades against the attractiveness of
its usual items. ``maximise`` is limited-memory BFGS, started at each step from the diagonal of the Hessian, with steps
that stay inside (0, 1). That start earns its place: SciPy's L-BFGS-B takes several times as long on a long tail.
"""

import warnings
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from simclick.core.arrays import Floats
from simclick.estimators.click_models.prior import Prior

Values: TypeAlias = Mapping[str, Floats]
Derivatives: TypeAlias = dict[str, tuple[Floats, Floats]]
"""For each parameter, the gradient and the curvature (the negative of the second derivative)."""
Likelihood: TypeAlias = Callable[[Values], tuple[float, Derivatives]]

ROUGH, CLOSE = 1e-5, 1e-8
"""Tolerances in log-likelihood per result: for a fit that only sets the prior, and for one that predicts."""
EDGE = 1e-9
"""How near to 0 or 1 a probability may come."""

_MOST_ITERATIONS = 2000
_MEMORY = 12
_DAMPING = 0.7
_ROUNDING = 1e-14
_CALM_STEPS = 3
"""On a ridge one step can promise little and the next much, so several in a row must promise little."""


@dataclass(frozen=True)
class Convergence:
    """How a fit ended. A closed form takes no iterations."""

    converged: bool = True
    iterations: int = 0

    def after(self, earlier: "Convergence") -> "Convergence":
        """This ending, counting the work of the fit that gave its starting point."""
        return Convergence(self.converged, self.iterations + earlier.iterations)


def flatten(values: Values) -> Floats:
    return np.concatenate(list(values.values()))


def unflatten(point: Floats, like: Values) -> dict[str, Floats]:
    return dict(zip(like, np.split(point, np.cumsum([len(each) for each in like.values()])[:-1]), strict=True))


def solve(matrix: Any, diagonal: Floats, rows: Floats, tolerance: float = 1e-8) -> Floats:
    """matrix^-1 times each row, by conjugate gradients, so that a sparse or implicit matrix is never filled in."""
    from scipy.sparse import diags_array
    from scipy.sparse.linalg import cg

    scaling = diags_array(1 / diagonal)
    return np.array([cg(matrix, row, rtol=tolerance, M=scaling)[0] for row in rows])


def maximise(
    likelihood: Likelihood, start: Values, priors: Mapping[str, Prior], tolerance: float
) -> tuple[dict[str, Floats], Convergence]:
    """The most probable values, found when a step promises to gain under ``tolerance`` in log-likelihood."""

    def posterior(point: Floats) -> tuple[float, Floats, Floats]:
        values = unflatten(point, start)
        log_likelihood, derivatives = likelihood(values)
        for name, prior in priors.items():
            extra, gradient, curvature = prior.log_density(values[name])
            log_likelihood += extra
            derivatives[name] = derivatives[name][0] + gradient, derivatives[name][1] + curvature
        gradient, curvature = (np.concatenate([derivatives[name][part] for name in start]) for part in (0, 1))
        return log_likelihood, gradient, curvature

    point, convergence = _climb(posterior, flatten(start).clip(EDGE, 1 - EDGE), tolerance)
    return unflatten(point, start), convergence


def _climb(
    function: Callable[[Floats], tuple[float, Floats, Floats]], point: Floats, tolerance: float
) -> tuple[Floats, Convergence]:
    log_likelihood, gradient, curvature = function(point)
    history: deque[tuple[Floats, Floats]] = deque(maxlen=_MEMORY)
    calm = 0
    for iteration in range(1, _MOST_ITERATIONS + 1):
        enough = max(tolerance, _ROUNDING * abs(log_likelihood))
        # A step covers at most nine tenths of the way to 0 or 1: one that overshot would take many to undo.
        lowest, highest = np.maximum(point / 10, EDGE), np.minimum(1 - (1 - point) / 10, 1 - EDGE)
        inverse = 1 / np.maximum(curvature, 1e-12)
        alone = point + gradient * inverse
        pressed = (alone <= 0) | (alone >= 1) | (curvature <= 0)
        direction = np.where(pressed, alone - point, _direction(gradient, inverse, ~pressed, history))
        for length in 0.3 ** np.arange(5 if history else 25):
            step = (point + length * direction).clip(lowest, highest) - point
            promised = float(gradient @ step)
            if promised > 0 and (reached := function(point + step))[0] >= log_likelihood + 1e-4 * promised:
                break
        else:
            if not history:  # Not even the plain gradient leads uphill: the rest is rounding error.
                return point, Convergence(True, iteration)
            history.clear()
            continue
        history.append((step, gradient - reached[1]))
        point, (log_likelihood, gradient, curvature) = point + step, reached
        calm = calm + 1 if promised < enough * length else 0
        if calm == _CALM_STEPS:
            return point, Convergence(True, iteration)
    return point, Convergence(False, _MOST_ITERATIONS)


def _direction(
    gradient: Floats, inverse: Floats, free: np.typing.NDArray[np.bool_], history: deque[tuple[Floats, Floats]]
) -> Floats:
    """The two-loop recursion (Nocedal 1980), over the parameters that are not pressed against 0 or 1."""
    direction, mask = gradient * free, free.astype(float)
    used = []
    for step, change in reversed(history):
        change = change * mask
        if (curvature_along := float(step @ change)) > 1e-100:
            share = float(step @ direction) / curvature_along
            direction -= share * change
            used.append((step, change, curvature_along, share))
    direction *= inverse
    for step, change, curvature_along, share in reversed(used):
        direction += (share - float(change @ direction) / curvature_along) * step
    return direction


def fixed_point(
    update: Callable[[Floats], tuple[Floats, Floats]], start: Floats, tolerance: float
) -> tuple[Floats, Convergence]:
    """The probabilities that ``update`` leaves as they are, by Anderson acceleration on the logit scale.

    ``update`` also gives each one's precision, by which its squared moves are weighed against ``tolerance``.
    """
    from scipy.optimize import root
    from scipy.special import expit, logit

    start = start.clip(EDGE, 1 - EDGE)
    scale = np.sqrt(np.maximum(update(start)[1], 1e-3))

    def residual(point: Floats) -> Floats:
        moved, _ = update(expit(point / scale).clip(EDGE, 1 - EDGE))
        return np.asarray(logit(moved.clip(EDGE, 1 - EDGE)) * scale - point)

    limits = {"fatol": max(tolerance**0.5, 1e-9 * scale.max()), "tol_norm": np.linalg.norm, "maxiter": _MOST_ITERATIONS}
    options = {**limits, "line_search": None, "jac_options": {"M": _MEMORY, "alpha": _DAMPING}}
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # That steps shrink to nothing.
        found = root(residual, logit(start) * scale, method="anderson", options=options)
    return expit(found.x / scale).clip(EDGE, 1 - EDGE), Convergence(found.success, found.nit)
