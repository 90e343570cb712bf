"""A twin's traffic and retraining schedule, from its log's times and versions."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from simclick.estimators.examination.feedback import FeedbackTest
from simclick.log import ClickLog

MOST_CYCLES = 60


@dataclass(frozen=True)
class Schedule:
    pages: float
    days: float
    timed: bool
    """Whether the days are the log's own. If not, each cycle is called a day."""
    cycles: int
    """1 where the site does not learn."""
    by_version: bool
    """Whether the log's versions mark its retrainings."""

    @staticmethod
    def of(log: ClickLog, feedback: FeedbackTest) -> "Schedule":
        days = log.now / timedelta(days=1) if log.ordered_by == "time" else 0
        by_version = feedback.found and not feedback.unversioned
        retrainings = len(log.versions) if by_version else round(days) if days >= 2 else len(log.periods)
        cycles = min(retrainings, MOST_CYCLES) if feedback.found else 1
        return Schedule(float(log.pages.weight.sum()), days or cycles, days > 0, cycles, by_version)

    @property
    def learns(self) -> bool:
        return self.cycles > 1

    @property
    def sessions_per_day(self) -> float:
        rate = self.pages / self.days
        return round(rate) if rate >= 100 else float(f"{rate:.3g}")

    @property
    def keys(self) -> dict[str, Any]:
        """Its part of the scenario."""
        traffic = {"sessions_per_day": self.sessions_per_day}
        return {
            "traffic": traffic if self.timed else {**traffic, "assumed": True},
            "loop": {"cycles": self.cycles, "retrain_every": f"{self.days / self.cycles:.4g}d"},
        }
