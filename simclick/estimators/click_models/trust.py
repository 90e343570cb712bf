"""Trust bias (Agarwal et al. 2019), as the affine click model of Vardasbi, Oosterhuis and de Rijke (2020)."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from simclick.catalog import Catalog
from simclick.core.arrays import Bools, Floats, Ints, ratio, sum_by
from simclick.errors import UnsupportedError
from simclick.estimators.base import Estimate
from simclick.estimators.click_models.base import IndependentFit
from simclick.estimators.click_models.cells import Cells
from simclick.estimators.click_models.optimise import EXACT, Convergence, Values, maximise
from simclick.estimators.click_models.rank_changes import RankChangeModel
from simclick.estimators.click_models.splitting import whole
from simclick.estimators.examination.curves import missing_ranks
from simclick.log import ClickLog
from simclick.plugins import register

_ANCHORING = "clicks do not fix the scale: relevance 0 and 1 are put where some rank's click chance reaches 0 and 1"


@dataclass(frozen=True, eq=False, kw_only=True)
class Anchored(Estimate):
    """An estimate on the scale of relevance that ``anchors`` gives. Its truth is put on that scale too."""

    ranks: Bools
    """[slots] The ranks that took part."""


def anchors(slope: Floats, offset: Floats) -> tuple[float, float]:
    """The least and greatest relevance at which slope * relevance + offset is a probability at every rank."""
    sloped = np.abs(slope) > 1e-9
    ends = np.sort([-offset[sloped] / slope[sloped], (1 - offset[sloped]) / slope[sloped]], axis=0)
    return (float(ends[0].max()), float(ends[1].min())) if sloped.any() else (0.0, 1.0)


@dataclass(frozen=True, eq=False, kw_only=True)
class TrustFit(IndependentFit):
    click_slope: Floats
    click_offset: Floats
    """Both are [slots]."""

    @property
    def behaviour(self) -> dict[str, Any]:
        """Clicks cannot tell examination from the two chances of a click, so the larger of those is 1."""
        relevant, irrelevant = (self.click_slope + self.click_offset).clip(0, 1), self.click_offset
        examination = np.maximum(relevant, irrelevant)
        return {
            "type": "trust",
            "examination": examination.tolist(),
            "click_if_relevant": ratio(relevant, examination, empty=1).tolist(),
            "click_if_irrelevant": ratio(irrelevant, examination, empty=0).tolist(),
        }

    def chance(self, pair: Ints, slot: Ints) -> Floats:
        slope, offset = self.click_slope.take(slot, mode="clip"), self.click_offset.take(slot, mode="clip")
        return slope * self.attractiveness[pair] + offset


@register
class TrustModel(RankChangeModel):
    """Fits P(click) = alpha_k * r + beta_k. Needs items of differing relevance that change rank.

    Clicks fix only each rank's line against rank 1, and each pair's click chance at rank 1.
    """

    type: Literal["trust_em"] = "trust_em"
    estimands: ClassVar[tuple[str, ...]] = (
        "relative_slope",
        "relative_offset",
        "top_click_rate",
        "click_slope",
        "click_offset",
        "attractiveness",
    )

    def fit(self, log: ClickLog, catalog: Catalog) -> TrustFit:
        cells = Cells.by_rank(log, catalog.pairs)
        values, convergence = cells.predictive(_start(cells))
        return TrustFit(
            attractiveness=values["attractiveness"],
            click_slope=values["ceiling"] - values["floor"],
            click_offset=values["floor"],
            convergence=convergence,
        )

    def measure(self, log: ClickLog, catalog: Catalog, intervals: bool) -> tuple[list[Estimate], Convergence]:
        compared = self.comparable(log, catalog, unmoved=True)
        ranks = _linked(compared)
        compared = compared.take(ranks[compared.place])
        tolerance = EXACT * whole(compared.clicks)  # Expected counts have no noise to hide an error in.
        values, convergence = maximise(compared.likelihood, _start(compared), {}, tolerance)
        cells = Cells.by_rank(log, catalog.pairs)
        cells = cells.take(ranks[cells.place])
        values |= _relevance(cells, values, tolerance)
        offset = np.where(ranks, values["floor"], np.nan)
        slope = values["ceiling"] - offset
        evidence = cells.by_pair(cells.impressions * np.abs(slope[cells.place]))
        relevance = np.where(evidence > 0, values["attractiveness"], np.nan)

        least, greatest = anchors(slope, offset)
        if slope[0] < 0:  # The fit is as good upside down.
            least, greatest = greatest, least
        span, relative = greatest - least, ratio(slope, slope[0])
        missing = missing_ranks(~ranks, "no items of clearly different relevance link it to rank 1", log)
        anchored: dict[str, Any] = {"relative": False, "ranks": ranks, "note": _ANCHORING}
        estimates = [
            Estimate("relative_slope", "rank", relative, relative=False, note=missing),
            Estimate("relative_offset", "rank", offset - relative * offset[0], relative=False, note=missing),
            Estimate("top_click_rate", "pair", slope[0] * relevance + offset[0], relative=False, evidence=evidence),
            Anchored("click_slope", "rank", slope * span, **anchored),
            Anchored("click_offset", "rank", (offset + slope * least).clip(0, 1), **anchored),
            Anchored("attractiveness", "pair", (relevance - least) / span, evidence=evidence, **anchored),
        ]
        return estimates, convergence


def _start(cells: Cells) -> dict[str, Floats]:
    guess = cells.first_guess()
    return {**guess, "floor": guess["ceiling"] * guess["attractiveness"].mean() / 10}


def _relevance(cells: Cells, lines: Values, tolerance: float) -> dict[str, Floats]:
    """One value for each pair over all versions, with the ranks' lines held fixed."""
    start = {"attractiveness": np.full(cells.pairs, 0.5)}
    return maximise(lambda values: cells.likelihood({**lines, **values}), start, {}, tolerance)[0]


def _linked(cells: Cells) -> Bools:
    """[slots] The ranks that share, with rank 1 or ranks linked to it, pairs of evidently different relevance."""
    linked: Bools = np.arange(cells.places) == 0
    noise = 3 * whole(cells.clicks)  # Expected counts have none.
    while True:
        known = cells.take(linked[cells.place])
        more = linked.copy()
        for slot in np.flatnonzero(~linked):
            here = cells.place == slot
            common = known.take((sum_by(cells.pair[here], cells.impressions[here], cells.pairs) > 0)[known.pair])
            more[slot] = _differ(common, noise)
        if (more == linked).all():
            break
        linked = more
    if linked.sum() == 1:
        raise UnsupportedError(
            "trust bias cannot be identified: it takes items of clearly different relevance that move to or from rank 1"
        )
    return linked


def _differ(cells: Cells, noise: float) -> bool:
    """Pearson's test of whether pairs differ in click rate within a rank, at ``noise`` standard deviations."""
    rate = ratio(cells.by_place(cells.clicks), cells.by_place(cells.impressions))[cells.place]
    expected = cells.impressions * rate
    statistic = ratio((cells.clicks - expected) ** 2, expected * (1 - rate), empty=0).sum()
    freedom = len(cells.pair) - len(np.unique(cells.place))
    limit = freedom + noise * np.sqrt(2 * freedom) if noise else 1e-12 * expected.sum()
    return bool(freedom and statistic > limit)
