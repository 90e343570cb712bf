"""The dual learning algorithm: a ranker and a curve, each trained on clicks weighted by the other."""

from typing import ClassVar, Literal

import numpy as np

from simclick.catalog import Catalog
from simclick.core.arrays import Bools, Floats, Ints, ratio, sum_by
from simclick.errors import UnsupportedError
from simclick.estimators.base import Estimate
from simclick.estimators.examination.curves import curve
from simclick.estimators.examination.feature_design import FeatureEstimator, caveat
from simclick.estimators.layouts import Layouts
from simclick.log import ClickLog
from simclick.plugins import register

_MOST_ROUNDS = 1000
_RIDGE = 0.01


@register
class DualLearning(FeatureEstimator):
    """Alternates two softmax fits: a linear ranker on clicks weighted by theta_1 / theta_k, and the curve on
    clicks weighted by the ranker's relevance of the top item over that of the clicked one."""

    type: Literal["dla"] = "dla"
    needs: ClassVar[Literal["counts", "pages"]] = "pages"

    def estimate(self, log: ClickLog, catalog: Catalog) -> Estimate:
        design, pages = self.design(log, catalog), log.pages
        # Both losses are linear in clicks, so like pages can be summed, and those without a click left out.
        layouts = Layouts.of(pages.take(pages.click.any(axis=1) & (pages.pair[:, 0] >= 0)))
        weights = np.zeros(design.shape[1])
        examination: Floats = np.ones(log.slots)
        # A rank that nobody clicked has examination 0 as far as the log knows, so it takes no part.
        clicked = layouts.clicks.sum(axis=0) > 0
        if not clicked[0]:
            raise UnsupportedError("there are no clicks at rank 1 to compare the other ranks with")
        shown = layouts.shown & clicked
        for rounds in range(1, _MOST_ROUNDS + 1):
            relevance = np.exp(np.clip(design @ weights, -30, 30))[layouts.pair] * shown
            before, examination = examination, _curve_step(layouts, shown, relevance, examination)
            target = layouts.clicks / examination
            expected = relevance * ratio(target.sum(axis=1), relevance.sum(axis=1), empty=0)[:, None]
            gradient = sum_by(layouts.pair[shown], (target - expected)[shown], len(design)) @ design
            if rounds <= 4 or rounds % 10 == 0:  # The curvature costs most, and soon stops changing.
                inverse = np.linalg.inv(_curvature(design, layouts.pair, expected))
            step = inverse @ (gradient - _RIDGE * weights)
            weights += step / max(1, 2 * float(np.linalg.norm(step)))
            if max(abs(step).max(initial=0), abs(np.log(examination / before)).max()) < 1e-6:
                estimate = curve(np.where(clicked, examination, np.nan), None, "no clicks there", log)
                return estimate.noting(caveat(log, catalog), converged=1, iterations=rounds)
        raise UnsupportedError(
            f"the two fits did not settle in {_MOST_ROUNDS} rounds: too few clicks, or features that all but "
            "determine the rank"
        )


def _curve_step(layouts: Layouts, shown: Bools, relevance: Floats, examination: Floats) -> Floats:
    """One minorise-maximise step for the softmax over ranks. It is exact where all pages are equally long."""
    target = layouts.clicks * relevance[:, :1] / np.maximum(relevance, 1e-300)
    chances = (target.sum(axis=1) / (shown @ examination)) @ shown
    better = ratio(target.sum(axis=0), chances, empty=1)
    return np.asarray(better / better[0])


def _curvature(design: Floats, pair: Ints, expected: Floats) -> Floats:
    """[columns, columns] The Hessian of the ranker's softmax loss, given its expected clicks [layouts, slots]."""
    sums = sum(design[pairs] * clicks[:, None] for pairs, clicks in zip(pair.T, expected.T, strict=True))
    by_pair = sum_by(np.maximum(pair, 0).ravel(), expected.ravel(), len(design))
    within = (design.T * by_pair) @ design - (np.transpose(sums) / expected.sum(axis=1)) @ sums
    return np.asarray(within + _RIDGE * np.eye(design.shape[1]))
