"""Groups of pairs that a ranker treated alike, and that can therefore share a prior."""

from dataclasses import dataclass

import numpy as np

from simclick.catalog import Catalog
from simclick.core.arrays import Bools, Floats, Ints, distinct, ratio, sum_by
from simclick.estimators.examination.feedback import find_feedback
from simclick.log import ClickLog, Counts

_PAGES = (0.5, 1.5, 4.5, 20)
"""Queries are grouped by their number of pages, as a mean rank over more of them says more about a pair."""


@dataclass(frozen=True, eq=False)
class Peers:
    """Peers have about the same mean rank before any randomisation, over about as many pages. Arrays are [pairs]."""

    group: Ints
    climb: Floats
    """How far learning has since raised the pair's mean rank, beyond its peers', in standard deviations."""

    @staticmethod
    def of(log: ClickLog, catalog: Catalog) -> "Peers":
        """A ranker that learns from clicks promotes lucky pairs, so only a query's first ranker makes the groups."""
        feedback, below = find_feedback(log, catalog), log.slots + 1
        parts = [period.counts for period in log.periods] if feedback.found else [log.counts]
        cells = Counts.join(parts)
        era = np.repeat(np.arange(len(parts)), list(map(len, parts))) if feedback.unversioned else cells.version
        query, rank = catalog.query[cells.pair], np.where(cells.original_rank > 0, cells.original_rank, cells.rank)

        def mean_rank(among: Bools) -> tuple[Floats, Floats]:
            """A pair that is not shown counts as just below the page. Also the number of its query's pages."""
            views = cells.impressions * among
            asked = sum_by(query, views * (cells.rank == 1), len(catalog.queries))[catalog.query]
            raised = sum_by(cells.pair, views * np.maximum(below - rank, 0), catalog.pairs)
            return below - ratio(raised, asked, empty=0), asked

        first = np.full(len(catalog.queries), era.max(initial=0))
        np.minimum.at(first, query, era)
        early, asked = mean_rank(era == first[query])
        band = np.rint(np.minimum(early, 10) + 10 * np.log(np.maximum(early / 10, 1)))  # Wider past rank 10.
        group = distinct([band.astype(int), np.digitize(asked, _PAGES)])[1]
        late, asked = mean_rank(era != first[query])
        climb, again = early - late, asked > 0
        climb = again * (climb - ratio(np.bincount(group, climb * again), np.bincount(group, again), empty=0)[group])
        return Peers(group, ratio(climb, np.sqrt(climb @ climb / max(again.sum(), 1)), empty=0))
