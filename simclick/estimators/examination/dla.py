"""The dual learning algorithm: a ranker and a curve, each trained on clicks weighted by the other."""

from typing import ClassVar, Literal

import numpy as np

from simclick.catalog import Catalog
from simclick.core.arrays import Bools, Floats, ratio, sum_by
from simclick.errors import UnsupportedError
from simclick.estimators.base import Estimate
from simclick.estimators.examination.curves import curve
from simclick.estimators.examination.feature_design import FeatureEstimator, caveat
from simclick.estimators.layouts import Layouts
from simclick.log import ClickLog
from simclick.plugins import register

_RIDGE = 0.01


@register
class DualLearning(FeatureEstimator):
    """Where two softmax fits agree: a linear ranker on clicks weighted by theta_1 / theta_k, and the curve on
    clicks weighted by the ranker's relevance of the top item over that of the clicked one."""

    type: Literal["dla"] = "dla"
    needs: ClassVar[Literal["counts", "pages"]] = "pages"

    def estimate(self, log: ClickLog, catalog: Catalog) -> Estimate:
        from scipy.optimize import root

        design, pages = self.design(log, catalog), log.pages
        # Both losses are linear in clicks, so like pages can be summed, and those without a click left out.
        layouts = Layouts.of(pages.take(pages.click.any(axis=1) & (pages.pair[:, 0] >= 0)))
        clicks = layouts.clicks.sum(axis=0)
        if not clicks[0]:
            raise UnsupportedError("there are no clicks at rank 1 to compare the other ranks with")
        # A rank that nobody clicked has examination 0 as far as the log knows, so it takes no part.
        shown = layouts.shown & (clicks > 0)

        def unsettled(point: Floats) -> Floats:
            """How far the curve's fit would move, and the gradient of the ranker's."""
            examination, weights = np.exp(point[: log.slots].clip(-30, 30)), point[log.slots :]
            relevance = np.exp(np.clip(design @ weights, -30, 30))[layouts.pair] * shown
            target = layouts.clicks / examination
            expected = relevance * ratio(target.sum(axis=1), relevance.sum(axis=1), empty=0)[:, None]
            gradient = sum_by(layouts.pair[shown], (target - expected)[shown], len(design)) @ design - _RIDGE * weights
            moved = np.log(_curve_step(layouts, shown, relevance, examination)) - point[: log.slots]
            return np.append(moved, gradient / target.sum())

        start = np.log(np.where(clicks > 0, clicks / clicks[0], 1))
        found = root(unsettled, np.append(start, np.zeros(design.shape[1])))
        if abs(found.fun).max() > 1e-6:
            raise UnsupportedError(
                "the two fits did not settle: too few clicks, or features that all but determine the rank"
            )
        estimate = curve(np.where(clicks > 0, np.exp(found.x[: log.slots]), np.nan), None, "no clicks there", log)
        return estimate.noting(caveat(log, catalog), converged=1, iterations=found.nfev)


def _curve_step(layouts: Layouts, shown: Bools, relevance: Floats, examination: Floats) -> Floats:
    """One minorise-maximise step for the softmax over ranks. It is exact where all pages are equally long."""
    target = layouts.clicks * relevance[:, :1] / np.maximum(relevance, 1e-300)
    chances = (target.sum(axis=1) / (shown @ examination)) @ shown
    better = ratio(target.sum(axis=0), chances, empty=1)
    return np.asarray(better / better[0])
