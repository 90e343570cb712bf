"""Relevance for comparing rankers, on a site whose ranker learned from the very clicks that judge it.

The best guess at each pair shares its luck with the logging ranker, which then beats even a perfect one. Split each
value into the part that the ranker's last order explains, and the rest. The rest shows only a share rho of the true
differences that are left. Keeping the same share of the true differences between ranks makes a value's expectation
linear in the truth alone, whatever the rank, so that rankers are ordered as the truth would order them.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simclick.catalog import Catalog
from simclick.core.arrays import Floats, ratio, sum_by
from simclick.estimators.base import Estimate
from simclick.log import ClickLog, Counts
from simclick.real_logs.estimate.curves import Curve
from simclick.real_logs.estimate.relevance import Relevance, filled

_RELIABILITIES = (0.05, 0.1, 0.2, 0.4, 0.7)
"""Queries are grouped by how much of their pairs' values comes from clicks rather than the prior."""


def fair_judgments(
    relevance: Relevance, log: ClickLog, parts: Sequence[tuple[ClickLog, Curve]], catalog: Catalog
) -> Estimate:
    """``parts`` has each segment of ``log`` with its curve."""

    def by_query(values: Floats) -> Floats:
        return ratio(sum_by(catalog.query, values, 0), np.bincount(catalog.query))[catalog.query]

    best, rank = relevance.attractiveness, _last_log_rank(log, catalog)
    level, rank = by_query(best), rank - by_query(rank)
    value, doubt = best / level - 1, best * (1 - best).clip(0) / relevance.strength / level**2
    reliability = by_query(relevance.examinations / relevance.strength)
    group = np.digitize(reliability, _RELIABILITIES)

    def by_group(values: Floats) -> Floats:
        return sum_by(group, values, 0)[group]

    slope = ratio(by_group(value * rank), by_group(rank**2), empty=0)
    rest = by_group((value - slope * rank) ** 2)
    rho = ratio(rest, rest + by_group(doubt), empty=1)
    true_slope = reliability * slope + (1 - reliability) * _slope(parts)
    fair = level * (1 + value - (slope - rho * true_slope) * rank).clip(0)
    return replace(relevance.estimate.without_intervals(), values=relevance.estimate.values * fair / best)


def _last_log_rank(log: ClickLog, catalog: Catalog) -> Floats:
    """[pairs] In the last period in which its query was asked. An unshown pair is just below the page."""
    ranks, asked = np.zeros(catalog.pairs), np.zeros(len(catalog.queries), bool)
    for period in reversed(log.periods):
        cells = period.counts.take(~asked[catalog.query[period.counts.pair]] & (period.counts.page_number == 1))
        views = sum_by(cells.pair, cells.impressions, catalog.pairs)
        ranks += ratio(sum_by(cells.pair, cells.impressions * cells.rank, catalog.pairs), views, empty=0)
        asked[catalog.query[cells.pair]] = True
    return np.log(np.where(ranks > 0, ranks, log.slots + 1))


def _slope(parts: Sequence[tuple[ClickLog, Curve]]) -> float:
    """How attractiveness, over its mean, goes with log rank. Late clicks show it, as each follows its page's order."""
    clicks, looks = np.zeros((2, parts[0][0].slots))
    for log, curve in parts:
        cells = Counts.join([period.counts for period in log.periods[2 * len(log.periods) // 3 :]])
        cells = cells.take(~cells.altered)
        clicks += sum_by(cells.slot, cells.clicks, log.slots)
        looks += sum_by(cells.slot, cells.impressions, log.slots) * filled(curve.estimate.values, log)
    seen = np.flatnonzero(np.nan_to_num(looks) * clicks > 0)
    if len(seen) < 2:
        return 0.0
    rate = clicks[seen] / looks[seen]
    return float(np.polyfit(np.log(seen + 1), rate / rate.mean(), 1)[0])
