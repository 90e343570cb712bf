"""Newton's method and the logistic loss, for the regressions of estimators and rankers."""

from collections.abc import Callable

import numpy as np

from simclick.core.arrays import Floats

MOST_STEPS = 100


def cross_entropy(score: Floats, wins: Floats, trials: Floats) -> float:
    return float(trials @ np.logaddexp(0, score) - wins @ score)


def minimise(loss: Callable[[Floats], float], newton: Callable[[Floats], tuple[Floats, Floats]], size: int) -> Floats:
    """``newton`` gives the gradient at a point, and the inverse Hessian times it."""
    point = np.zeros(size)
    value = loss(point)
    for _ in range(MOST_STEPS):
        gradient, step = newton(point)
        if (promise := float(gradient @ step)) < 1e-13 * max(1, abs(value)):
            return point - step
        length = 1.0
        while (lower := loss(point - length * step)) > value - 0.1 * length * promise and length > 1e-12:
            length /= 2
        point, value = point - length * step, lower
    return point
