"""Which examination curves a log really identifies, and where they disagree."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from simclick.catalog import Catalog
from simclick.core.arrays import Bools, Floats, sum_by
from simclick.estimators.base import Estimate
from simclick.estimators.click_models.base import ClickModel, changes_rank
from simclick.estimators.uncertainty.jackknife import GROUPS
from simclick.log import ClickLog
from simclick.real_logs.estimate.running import MEASURED, RANDOMISED, EstimatorRun, counts_in

PREFERRED = (*MEASURED, *RANDOMISED, "pbm_em", "all_pairs", "harvest_pivot", "harvest_chain")
"""The curves that lead a report, by how little they assume."""
FEWEST_CLICKS = 30
"""At rank 1, and below it. With fewer, even the ratio of two click rates is not known within a factor of 2."""
APART = 1.15
"""Curves disagree where one is this many times the other, and their intervals do not meet."""
APART_WITHOUT_INTERVAL = 1.3


@dataclass(frozen=True, eq=False)
class Curve:
    name: str
    type: str
    estimate: Estimate

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        """The interval, or the values where there is none."""
        each = self.estimate
        return (each.values, each.values) if each.low is None or each.high is None else (each.low, each.high)

    @property
    def precise(self) -> Bools:
        """[slots] Below rank 1: whether the interval spans at most a factor of 2, or 0.2."""
        low, high = self.bounds
        narrow = ((high <= 2 * low) | (high - low <= 0.2)) & self.estimate.supported
        return np.asarray(narrow & (np.arange(len(low)) > 0) & (self.estimate.low is not None))


def identified(outcomes: Sequence[EstimatorRun], log: ClickLog, segment: int | None, hand_picked: bool) -> list[Curve]:
    """The curves fit to show, the leading one first.

    One without an interval cannot vouch for itself, so it needs a precise one beside it, or to be asked for.
    """
    if not log.servings and top_is_fixed(log, segment):
        # Other items move, which is all that a click model asks, but its curve would rest on its form alone.
        outcomes = [outcome for outcome in outcomes if not isinstance(outcome.estimator, ClickModel)]
    curves = [
        Curve(outcome.name, outcome.estimator.type, each)
        for outcome in outcomes
        for each in outcome.estimates
        if (each.estimand, each.by, each.segment) == ("examination", "rank", segment)
        and each.supported[1:].any()
        and outcome.estimator.type != "rank_ctr"
    ]
    firm = [curve for curve in curves if curve.precise.any()]
    bare = [curve for curve in curves if curve.estimate.low is None]
    most = max((curve.precise.sum() for curve in firm), default=0)
    order = {name: place for place, name in enumerate(PREFERRED)}
    firm.sort(key=lambda curve: (2 * curve.precise.sum() < most, order.get(curve.type, len(order))))
    return firm + bare if firm or (hand_picked and not too_few_clicks(log, segment)) else []


def too_few_clicks(log: ClickLog, segment: int | None = None) -> bool:
    cells = counts_in(log, segment)
    top, below = sum_by(np.minimum(cells.slot, 1), cells.clicks, 2)
    return bool(min(top, below) < FEWEST_CLICKS)


def top_is_fixed(log: ClickLog, segment: int | None = None) -> bool:
    """Whether items change rank, but none of them is ever at rank 1."""
    cells = counts_in(log, segment)
    pairs = int(cells.pair.max(initial=0)) + 1
    somewhere = np.zeros(pairs, cells.rank.dtype)
    somewhere[cells.pair] = cells.rank
    moves = sum_by(cells.pair, cells.rank != somewhere[cells.pair], pairs) > 0
    return bool(moves.any() and not moves[cells.pair[cells.rank == 1]].any())


def why_no_curve(outcomes: Sequence[EstimatorRun], log: ClickLog, catalog: Catalog) -> str:
    clicks = log.counts.clicks.sum()
    if len(np.unique(log.counts.rank)) == 1:
        return "Every item is shown at the same rank, so there is no curve to estimate."
    if (first := log.counts.rank.min()) > 1:
        return (
            f"Examination cannot be identified: it is relative to rank 1, and the log's ranks start at {first}. "
            f"Add the rows of rank 1, or subtract {first - 1} from every rank to measure from rank {first}."
        )
    if not changes_rank(log, catalog):
        return (
            "Examination cannot be identified: no item ever changes rank under its query, so position and "
            "relevance cannot be told apart. Swapping results on a small share of pages would settle it."
        )
    if top_is_fixed(log):
        return (
            "Examination cannot be identified: it is relative to rank 1, and no item shown there is ever shown at "
            "another rank under its query. Let rank 1 take part in the randomisation, or leave out the fixed ranks "
            "and count from the first that moves."
        )
    others = [each for each in outcomes if each.estimator.type != "rank_ctr"]
    tried = [each for each in others if "examination" in each.estimator.estimands]
    if not too_few_clicks(log):
        if tried and all(each.skipped for each in tried):
            return "There is no examination curve. " + " ".join(f"{each.name}: {each.skipped}." for each in tried)
        if 0 < log.users < GROUPS:
            return (
                f"There are too few users for an examination curve: intervals resample users, and the log has "
                f"{log.users}. If its user ids do not name people, add --no-by-user."
            )
    cells = log.counts.merged("pair", "rank")
    moving = cells.clicks[np.bincount(cells.pair)[cells.pair] > 1].sum()
    where = f", {moving:,.0f} of them on items that changed rank" if moving < clicks else ""
    return (
        f"There are too few clicks for an examination curve ({clicks:,.0f} in all{where}): no estimator that the "
        "log supports fixes any rank within a factor of 2."
    )


def disagreement(curves: Sequence[Curve]) -> str:
    """A warning that names the widest gap between two curves, or nothing."""
    gaps = []
    for pair in combinations(curves, 2):
        margin = APART if all(curve.estimate.low is not None for curve in pair) else APART_WITHOUT_INTERVAL
        if pair[0].estimate.low is None and pair[1].estimate.low is None:
            continue
        for upper, lower in (pair, pair[::-1]):
            above, below = upper.estimate.values, lower.estimate.values
            clear = (upper.bounds[0] > lower.bounds[1]) & (above > margin * below) & (above - below > 0.01)
            if clear.any():
                slot = int(np.argmax(np.where(clear, above - below, 0)))
                gaps.append((above[slot] - below[slot], slot, upper, lower))
    if not gaps:
        return ""
    _, slot, upper, lower = max(gaps, key=lambda gap: gap[0])
    others = f" ({len(gaps) - 1} more such gaps between curves)" if len(gaps) > 1 else ""
    return (
        f"Estimators disagree by more than their noise: at rank {slot + 1}, {upper.name} gives "
        f"{upper.estimate.values[slot]:.2f} and {lower.name} gives {lower.estimate.values[slot]:.2f}{others}. "
        "At least one assumption fails here; `simclick calibrate` tests the estimators on a twin of this log."
    )
