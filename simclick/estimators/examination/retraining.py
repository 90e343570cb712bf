"""Which changes of rank may be used to tell a rank's effect from its items'."""

import numpy as np

from simclick.core.arrays import Ints, distinct
from simclick.estimators.base import Estimate, Estimator
from simclick.log import ClickLog, Counts

ONLY_BY_LEARNING = (
    "examination cannot be identified: items change rank only when the ranker learns from these same clicks, "
    "which biases the comparison; split the traffic among frozen rankers, randomise, or set across_retraining"
)


class RankChanges(Estimator):
    """An estimator that compares each (query, item) pair with itself at other ranks."""

    across_retraining: bool = False
    """Also compare a retrained ranker's pages with those that it learned from. Lucky items were promoted
    and then fall back, so the curve is biased and gets no interval."""

    def splits_versions(self, log: ClickLog) -> bool:
        """Whether a pair is compared with itself only within each of the ``groups`` of versions."""
        return not self.across_retraining and _retrained(log)

    def moves(self, log: ClickLog) -> Counts:
        """The cells to compare, each with its group as its version. A pair that keeps one rank may be left out."""
        if not self.splits_versions(log):
            return log.counts
        learned = learned_versions(log)
        frozen = [period.counts for period in log.periods if not learned.issuperset(period.versions)]
        parts = [cells.take(groups(log, cells.version) == 0).pooled() for cells in frozen]
        parts += [cells for version, cells in log.each_version("moves", _moves) if version in learned]
        return Counts.join(parts)

    def qualified(self, estimate: Estimate, log: ClickLog) -> Estimate:
        """The estimate with what it assumes, or loses, by the origin of the changes of rank."""
        if self.across_retraining and _retrained(log):
            return estimate.without_intervals().noting("biased: the rankers learned from these same clicks")
        if not log.servings:
            return estimate.noting("assumes that ranks did not change in response to these clicks")
        return estimate


def learned_versions(log: ClickLog) -> set[int]:
    """The versions that served some of the log, and whose rankers were trained on its earlier clicks."""
    learned = {serving.version for serving in log.servings if serving.learned}
    return learned & _versions(log) if learned else learned


def groups(log: ClickLog, version: Ints) -> Ints:
    """Frozen versions form group 0, and each learned version another."""
    return np.where(np.isin(version, list(learned_versions(log))), version, 0)


def _versions(log: ClickLog) -> set[int]:
    return {version for period in log.periods for version in period.versions}


def _retrained(log: ClickLog) -> bool:
    return bool(learned_versions(log)) and len(_versions(log)) > 1


def _moves(cells: Counts) -> tuple[int, Counts]:
    """One version, and its cells for the pairs that it showed at several ranks."""
    cells = cells.merged("version", "segment", "pair", "rank")
    example, _ = distinct([cells.pair, cells.rank])
    return int(cells.version[0]), cells.take(np.bincount(cells.pair[example])[cells.pair] > 1)
