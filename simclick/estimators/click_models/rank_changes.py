"""The base of the click models that tell a rank's effect from its items' by changes of rank."""

from simclick.catalog import Catalog
from simclick.errors import UnsupportedError
from simclick.estimators.click_models.base import NO_RANK_CHANGE, ClickModel, changes_rank
from simclick.estimators.click_models.cells import Cells
from simclick.estimators.examination.retraining import ONLY_BY_LEARNING, RankChanges, groups
from simclick.log import ClickLog, Counts


class RankChangeModel(RankChanges, ClickModel):
    """A click model that compares each pair with itself at other ranks."""

    def comparable(self, log: ClickLog, catalog: Catalog, unmoved: bool = False) -> Cells:
        """Cells by rank, in which a pair counts as a new one in each group of versions. Some pair must move.

        Only with ``unmoved`` are the other pairs sure to be among them, which takes a reading of every period.
        """
        if log.slots > 1 and not changes_rank(log, catalog):
            raise UnsupportedError(NO_RANK_CHANGE)
        if not self.splits_versions(log):
            return Cells.by_rank(log, catalog.pairs)
        if log.slots > 1:
            if not len(moves := self.moves(log)) or len((cells := _by_group(moves, log, catalog)).pair) == cells.pairs:
                raise UnsupportedError(ONLY_BY_LEARNING)
            if not unmoved:
                return cells
        return _by_group(Counts.join([period.counts for period in log.periods]), log, catalog)


def _by_group(rows: Counts, log: ClickLog, catalog: Catalog) -> Cells:
    group = groups(log, rows.version)
    return Cells.of(rows.pair, rows.slot, rows.impressions, rows.clicks, catalog.pairs, log.slots, group)
