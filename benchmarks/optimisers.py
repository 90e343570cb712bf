"""CPU time of SciPy's solvers in place of simclick's own, on one long-tailed log.

    python -m benchmarks.optimisers

Each row swaps one solver, and gives SciPy's time over ours and the largest difference in what the estimator returns.
"""

import time
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
from scipy import optimize

from simclick.estimators.click_models.optimise import EDGE, Convergence
from tests.click_models.enumerated import model
from tests.click_models.long_tail import site


def bounded_quasi_newton(function, start, tolerance):
    """L-BFGS-B, with each parameter scaled by its curvature at the start."""
    value, _, curvature = function(start)
    scale = np.sqrt(np.maximum(curvature, 1))

    def loss(point):
        value, gradient, _ = function((point / scale).clip(EDGE, 1 - EDGE))
        return -value, -gradient / scale

    bounds, options = optimize.Bounds(EDGE * scale, (1 - EDGE) * scale), {"ftol": tolerance / abs(value)}
    found = optimize.minimize(loss, start * scale, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return (found.x / scale).clip(EDGE, 1 - EDGE), Convergence(found.success, found.nit)


def quasi_newton(loss, newton, size):
    """L-BFGS-B. The caller has made ``newton`` skip its linear algebra."""
    scale = np.sqrt(abs(loss(np.zeros(size))))
    found = optimize.minimize(
        lambda at: (loss(at / scale), newton(at / scale)[0] / scale),
        np.zeros(size),
        jac=True,
        method="L-BFGS-B",
        options={"ftol": 1e-13, "gtol": 1e-6},
    )
    return found.x / scale


def timed(work):
    seconds = []
    for _ in range(3):
        started = time.process_time()
        result = work()
        seconds.append(time.process_time() - started)
    return min(seconds), result


def main():
    home = "simclick.estimators.click_models"
    climb = {f"{home}.optimise._climb": bounded_quasi_newton}
    matching = {
        f"{home}.matching.minimise": quasi_newton,
        f"{home}.matching._over_information": lambda *all_four: all_four[3],
    }
    cases = [
        *[(name, "fit", climb) for name in ("pbm", "ubm", "trust")],
        *[(name, "estimands", matching) for name in ("pbm", "ubm")],
    ]
    given = site("ubm", 0, swaps=0.1)[:2]
    print("| model | job | our seconds | SciPy's time / ours | largest difference |\n" + "| --- " * 5 + "|")
    for users, job, swaps in cases:
        estimator = model(f"{users}_em")

        def work(estimator=estimator, job=job):
            if job == "fit":
                return estimator.fit(*given).click_probabilities(given[0].pages.pair[:2000])
            return next(e.values for e in estimator.run(*given, intervals=False) if e.estimand == "examination")

        ours, wanted = timed(work)
        with ExitStack() as stack:
            for target, solver in swaps.items():
                stack.enter_context(patch(target, solver))
            theirs, found = timed(work)
        print(f"| `{users}_em` | {job} | {ours:.3f} | {theirs / ours:.1f} | {np.nanmax(abs(found - wanted)):.0e} |")


if __name__ == "__main__":
    main()
