"""The base of the click models that tell a rank's effect from its items' by changes of rank."""

from simclick.catalog import Catalog
from simclick.errors import UnsupportedError
from simclick.estimators.click_models.base import NO_RANK_CHANGE, ClickModel, changes_rank
from simclick.estimators.click_models.cells import Cells
from simclick.estimators.examination.retraining import RankChanges, moves_within_versions
from simclick.log import ClickLog


class RankChangeModel(RankChanges, ClickModel):
    """A click model that compares each pair with itself at other ranks."""

    def comparable(self, log: ClickLog, catalog: Catalog) -> Cells:
        """Cells by rank, in which a pair counts as a new one in each version if the ranker learns. Some must move."""
        if log.slots > 1 and not changes_rank(log, catalog):
            raise UnsupportedError(NO_RANK_CHANGE)
        if log.slots == 1 or not self.by_version(log, catalog):
            return Cells.by_rank(log, catalog.pairs)
        rows = moves_within_versions(log)
        return Cells.of(rows.pair, rows.slot, rows.impressions, rows.clicks, catalog.pairs, log.slots, rows.version)
