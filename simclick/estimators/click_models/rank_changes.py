"""The base of the click models that tell a rank's effect from its items' by changes of rank."""

from simclick.catalog import Catalog
from simclick.errors import UnsupportedError
from simclick.estimators.click_models.base import NO_RANK_CHANGE, ClickModel, changes_rank
from simclick.estimators.click_models.cells import Cells
from simclick.estimators.examination.retraining import RankChanges, moves_within_versions
from simclick.log import ClickLog, Counts


class RankChangeModel(RankChanges, ClickModel):
    """A click model that compares each pair with itself at other ranks."""

    def comparable(self, log: ClickLog, catalog: Catalog, unmoved: bool = False) -> Cells:
        """Cells by rank, in which a pair counts as a new one in each version if the ranker learns. Some pair must move.

        Only with ``unmoved`` are the other pairs sure to be among them, which takes a reading of every period.
        """
        if log.slots > 1 and not changes_rank(log, catalog):
            raise UnsupportedError(NO_RANK_CHANGE)
        if log.slots == 1 or not self.by_version(log, catalog):
            return Cells.by_rank(log, catalog.pairs)
        rows = moves_within_versions(log)
        rows = Counts.join([period.counts for period in log.periods]) if unmoved else rows
        return Cells.of(rows.pair, rows.slot, rows.impressions, rows.clicks, catalog.pairs, log.slots, rows.version)
