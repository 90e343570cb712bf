"""What a ranker is, and the one way to train it."""

from abc import abstractmethod
from dataclasses import replace
from typing import Annotated, ClassVar

from numpy.typing import ArrayLike

from simclick.catalog import Catalog
from simclick.core.arrays import frozen
from simclick.estimators.base import Learner
from simclick.log import ClickLog
from simclick.plugins import Named, blame
from simclick.ranking import Scorer, Scores, check_scores


class Ranker(Learner):
    """Learns to score pairs from the log."""

    kind: ClassVar[str] = "ranker"
    reads_clicks: ClassVar[bool] = True
    """False for a ranker that ignores the log, and so can serve before there is one."""
    gives_evidence: ClassVar[bool] = False
    """Whether its scores are click probabilities that come with ``evidence``, as Thompson sampling needs."""

    @abstractmethod
    def fit(self, log: ClickLog, catalog: Catalog) -> ArrayLike | Scorer:
        """A score for each of the catalog's pairs (higher is better, ``-inf`` last), or a Scorer.

        Raise UnsupportedError to keep the live ranking; the results then give the reason.
        """

    def train(self, log: ClickLog, catalog: Catalog) -> Scorer:
        """``fit``, with its result checked."""
        with blame(self):
            result = self.fit(log, catalog)
            if isinstance(result, Scores):
                return replace(result, values=frozen(check_scores(result.values, catalog.pairs)))
            return result if isinstance(result, Scorer) else Scores(frozen(check_scores(result, catalog.pairs)))


AnyRanker = Annotated[Ranker, Named(("ranker",), default="table")]
