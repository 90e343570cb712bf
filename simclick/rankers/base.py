"""What a ranker is, and the one way to train it."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Annotated, ClassVar, Literal

from numpy.typing import ArrayLike

from simclick.catalog import Catalog
from simclick.core.arrays import frozen
from simclick.estimators.base import Learner
from simclick.log import ClickLog
from simclick.plugins import Named, blame
from simclick.ranking import Scorer, Scores, check_scores


class Ranker(Learner):
    """Learns to score (query, item) pairs from the log. Derive from it and define ``fit``.

    Its fields are its scenario keys. Each training runs on a fresh copy, so nothing that is stored on ``self``
    lasts. For a warm start, keep the state in what ``fit`` returns, and define ``refit``.

    Example:
        >>> class MostClicked(simclick.Ranker):
        ...     def fit(self, log, catalog):
        ...         return log.by_pair(log.counts.clicks, catalog.pairs)
        >>> small = {"world": {"queries": 5}, "loop": {"cycles": 2}, "replicates": 1, "estimators": []}
        >>> simclick.run(small | {"arms": {"mine": MostClicked()}}).arms
        ['mine', 'incumbent', 'oracle']
    """

    kind: ClassVar[str] = "ranker"
    reads_clicks: ClassVar[bool] = True
    """False for a ranker that ignores the log, and so can serve before there is one."""
    reads_incumbent: ClassVar[bool] = True
    """False for a ranker whose scores owe nothing to the incumbent's."""
    stochastic: ClassVar[bool] = False
    """True for a ranker that ignores the clicks and yet draws from ``log.rng``, so that replicates differ."""
    gives_evidence: ClassVar[bool] = False
    """Whether its scores are click probabilities that come with ``evidence``, as Thompson sampling needs."""
    reference: ClassVar[Literal["incumbent", "oracle"] | None] = None
    """The reference that an arm with this ranker stands for: the floor or the ceiling of a comparison."""

    @abstractmethod
    def fit(self, log: ClickLog, catalog: Catalog) -> ArrayLike | Scorer:
        """Learn from the log.

        Args:
            log: The pages that were finished by now, within the training window.
            catalog: The pairs to score.

        Returns:
            [pairs] scores (higher is better, ``-inf`` last), or a Scorer.

        Raises:
            UnsupportedError: To keep the live ranking. The results then give the reason.
        """

    def refit(self, previous: Scorer, log: ClickLog, catalog: Catalog) -> ArrayLike | Scorer:
        """A warm start: if you define this, it takes the place of ``fit`` once a training has succeeded.

        Args:
            previous: A copy, free to change, of what this ranker last returned in this run, whether or not that
                was deployed. An array comes back as ``previous.values``.
            log: As for ``fit``: the whole training window, and not only what is new.
            catalog: As for ``fit``.
        """
        return self.fit(log, catalog)

    def listed(self) -> Mapping[str, Sequence[str]]:
        """The items that it names under each query, if it comes with a ranking of its own."""
        return {}

    def train(self, log: ClickLog, catalog: Catalog, previous: Scorer | None = None) -> Scorer:
        """``fit`` or ``refit`` on a fresh copy, with the result checked."""
        with blame(self):
            fresh, warm = deepcopy(self), type(self).refit is not Ranker.refit
            if warm and previous is not None:
                result = fresh.refit(deepcopy(previous), log, catalog)  # The original may still be serving.
            else:
                result = fresh.fit(log, catalog)
            if isinstance(result, Scores):
                return replace(result, values=frozen(check_scores(result.values, catalog.pairs)))
            return result if isinstance(result, Scorer) else Scores(frozen(check_scores(result, catalog.pairs)))


AnyRanker = Annotated[Ranker, Named(("ranker",), default="table")]
