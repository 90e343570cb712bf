"""Penalised logistic fits by Newton's method. Every loss here is convex, whatever the labels.

The Hessians earn their place: on MQ2008, SciPy's L-BFGS-B takes 5 to 7 times as long, and 50 times with pair terms.
"""

import numpy as np
import scipy

from simclick.core.arrays import Floats, Ints, spans, sum_by
from simclick.estimators.newton import cross_entropy, minimise

_MOST_COMPARISONS = 4_000_000
_FEWEST_RIVALS = 8
_OFFSET_PENALTY = 1e-8
"""Just enough to keep the offset of a rank without clicks finite."""


def fit_pointwise(
    features: Floats, row: Ints, group: Ints, wins: Floats, trials: Floats, penalty: float, own_terms: bool = False
) -> tuple[Floats, Floats]:
    """Fit P(win) = sigmoid(features[row] . weights + offset[group] + own[row]) to counts by cell.

    The loss is the mean cross-entropy plus penalty |weights|^2 / 2. ``own`` is 0, or with ``own_terms`` has a
    standard normal prior. Returns the weights [features] and ``own`` [rows].
    """
    (rows, width), groups, total = features.shape, int(group.max()) + 1, trials.sum()
    wins, trials, shared = wins / total, trials / total, width + groups
    ridge = np.repeat([penalty, _OFFSET_PENALTY, 1 / total], [width, groups, rows])

    def scores(point: Floats) -> Floats:
        return np.asarray((features @ point[:width] + point[shared:])[row] + point[width:shared][group])

    def newton(point: Floats) -> tuple[Floats, Floats]:
        chance = scipy.special.expit(scores(point))
        error, curvature = trials * chance - wins, trials * chance * (1 - chance)
        by_row = sum_by(row, error, rows)
        gradient = np.r_[by_row @ features, sum_by(group, error, groups), by_row] + ridge * point
        curvatures = sum_by(row * groups + group, curvature, rows * groups).reshape(rows, groups)
        # The Hessian's block of each own term against the shared ones.
        cross = np.c_[features * curvatures.sum(axis=1, keepdims=True), curvatures]
        upper = features.T @ cross
        hessian = np.r_[upper, np.c_[upper[:, width:].T, np.diag(curvatures.sum(axis=0))]] + np.diag(ridge[:shared])
        if not own_terms:
            return gradient, np.r_[np.linalg.solve(hessian, gradient[:shared]), np.zeros(rows)]
        # The own terms' block of the Hessian is diagonal, so they are eliminated first (Schur's complement).
        inverse = 1 / (curvatures.sum(axis=1) + ridge[shared:])
        scaled = cross.T * inverse
        step = np.linalg.solve(hessian - scaled @ cross, gradient[:shared] - scaled @ gradient[shared:])
        return gradient, np.r_[step, inverse * (gradient[shared:] - cross @ step)]

    point = minimise(lambda at: cross_entropy(scores(at), wins, trials) + ridge @ at**2 / 2, newton, len(ridge))
    return point[:width], point[shared:]


def comparisons(query: Ints) -> tuple[Ints, Ints, Floats]:
    """Pairs of rows with the same (ascending) query, and how many such pairs each stands for.

    All of them, unless there are millions. Then each row of a long list meets only its next few, in a ring,
    which is a fair sample as the catalog's order is random.
    """
    _, start, size = np.unique(query, return_index=True, return_counts=True)
    start, size = start.repeat(size), size.repeat(size)
    place = np.arange(len(query)) - start
    every = (size - 1) // 2 + ((size % 2 == 0) & (place < size // 2))
    reach = max(_FEWEST_RIVALS, _MOST_COMPARISONS // len(query))
    sampled = (size > 2 * reach + 1) & (every.sum() > _MOST_COMPARISONS)
    rivals = np.where(sampled, reach, every)
    first = np.arange(len(query)).repeat(rivals)
    second = start[first] + spans(place + 1, rivals) % size[first]
    return first, second, np.where(sampled, (size - 1) / (2 * reach), 1)[first]


def fit_pairwise(features: Floats, first: Ints, second: Ints, wins: Floats, trials: Floats, penalty: float) -> Floats:
    """Fit P(first beats second) = sigmoid((features[first] - features[second]) . weights), and return the weights."""
    rows, width = features.shape
    wins, trials = wins / trials.sum(), trials / trials.sum()

    def margins(weights: Floats) -> Floats:
        score = features @ weights
        return np.asarray(score[first] - score[second])

    def newton(weights: Floats) -> tuple[Floats, Floats]:
        chance = scipy.special.expit(margins(weights))
        error, curvature = trials * chance - wins, trials * chance * (1 - chance)
        gradient = (sum_by(first, error, rows) - sum_by(second, error, rows)) @ features + penalty * weights
        own = (features.T * (sum_by(first, curvature, rows) + sum_by(second, curvature, rows))) @ features
        cross = features.T @ (scipy.sparse.coo_array((curvature, (first, second)), shape=(rows, rows)) @ features)
        return gradient, np.linalg.solve(own - cross - cross.T + penalty * np.eye(width), gradient)

    return minimise(lambda at: cross_entropy(margins(at), wins, trials) + penalty * float(at @ at) / 2, newton, width)
