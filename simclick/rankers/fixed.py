"""Rankers that ignore the clicks."""

from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from simclick.catalog import Catalog
from simclick.core.arrays import Floats
from simclick.core.randomness import RandomKey
from simclick.core.settings import IdleKeys, InputFile, NonNegative, Surroundings
from simclick.errors import InputError
from simclick.estimators.oracle import Oracle
from simclick.formats.trec_run import read_run
from simclick.log import ClickLog
from simclick.plugins import register
from simclick.rankers.base import Ranker
from simclick.ranking import Scorer, Scores


class FixedRanker(Ranker):
    reads_clicks: ClassVar[bool] = False


@register
class Incumbent(FixedRanker):
    """The ranking that is live at the start. It never retrains."""

    type: Literal["incumbent"] = "incumbent"
    reference = "incumbent"

    def fit(self, log: ClickLog, catalog: Catalog) -> Floats:
        return catalog.incumbent


@register
class Perturbed(FixedRanker):
    """The incumbent with fixed noise added to its scores: a sibling ranker, to split traffic with."""

    type: Literal["perturbed"] = "perturbed"
    noise: NonNegative = 0.5
    """The noise's standard deviation, in standard deviations of the incumbent's scores."""
    variant: int = 1
    """Each number gives different noise."""

    def idle_keys(self, around: Surroundings) -> IdleKeys:
        if not self.noise:
            yield "variant", "noise is 0"

    def fit(self, log: ClickLog, catalog: Catalog) -> Floats:
        error = catalog.draws(RandomKey(self.variant)).normal("perturbed")
        return catalog.incumbent + self.noise * catalog.incumbent_spread * error


@register
class TrueRelevance(FixedRanker, Oracle):
    """Ranks by true relevance, with the best item where users look most."""

    type: Literal["oracle"] = "oracle"
    reference = "oracle"

    def fit(self, log: ClickLog, catalog: Catalog) -> Scorer:
        return self.truth.scorer


@register
class Random(FixedRanker):
    """A new random order at each retraining."""

    type: Literal["random"] = "random"
    stochastic = True
    reads_incumbent = False

    def fit(self, log: ClickLog, catalog: Catalog) -> Floats:
        return log.rng("random ranker").random(catalog.pairs)


@register
class RunFile(FixedRanker):
    """The ranking in a TREC run file. Candidates that it does not list go last."""

    type: Literal["run_file"] = "run_file"
    reads_incumbent = False
    path: InputFile
    """The run: `query Q0 item rank score tag` on each line."""

    @cached_property
    def ranked(self) -> dict[str, list[str]]:
        """Each query's items, best first. Read once, so that it travels to workers with the ranker."""
        return read_run(self.path)

    def listed(self) -> dict[str, list[str]]:
        return self.ranked

    def check(self, catalog: Catalog) -> None:
        self._scores(catalog)

    def fit(self, log: ClickLog, catalog: Catalog) -> Scores:
        return self._scores(catalog)

    def _scores(self, catalog: Catalog) -> Scores:
        place = {(query, item): k for query, items in self.ranked.items() for k, item in enumerate(items)}
        pairs = zip(catalog.query.tolist(), catalog.item.tolist(), strict=True)
        scores = -np.array([place.get((catalog.queries[q], catalog.items[i]), np.inf) for q, i in pairs], float)
        matched = int(np.isfinite(scores).sum())
        if not matched:
            theirs, ours = next(iter(place)), (catalog.queries[0], catalog.items[catalog.item[0]])
            raise InputError(
                f"{self.path}: no (query, item) of this run is in the world; the run has {theirs}, the world has {ours}"
            )
        skipped = len(place) - matched
        note = f"{skipped} of the run's {len(place)} rows are not candidates, and are skipped"
        return Scores(scores, note=note if skipped else "")
