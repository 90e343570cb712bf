"""Turns the state of a run at each cycle's end into rows of the results."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl

from simclick.core.arrays import Floats
from simclick.core.statistics import lorenz
from simclick.engine.ledger import UNIT, Ledger
from simclick.engine.site import Site
from simclick.estimators.base import Estimator
from simclick.plugins import blame
from simclick.results.schema import conform
from simclick.scoring.errors import score
from simclick.scoring.estimands import Estimands
from simclick.scoring.metrics.base import Exposure, Metric, measure
from simclick.scoring.metrics.effects import catalogue
from simclick.scoring.metrics.selection import for_run
from simclick.scoring.truth import Ranking, Truth
from simclick.world.audience import Audience
from simclick.world.events import Conditions


@dataclass(frozen=True, eq=False)
class _CycleEnd:
    """What a cycle's metrics need from the moment that it ended, kept until its last sessions have finished."""

    labels: dict[str, Any]
    rankings: list[Ranking]
    examinations_so_far: Floats
    day: float


class Recorder:
    def __init__(
        self,
        site: Site,
        ledger: Ledger,
        audience: Audience,
        estimators: Sequence[Estimator],
        metrics: Sequence[Metric | str] = (),
    ) -> None:
        self.site, self.ledger, self.audience, self.estimators = site, ledger, audience, estimators
        self.rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
        self.frames: dict[str, list[pl.DataFrame]] = defaultdict(list)
        self._metrics = [for_run(metrics) for _ in site.models]
        self._truth: tuple[Conditions, Truth] | None = None
        self._open: dict[int, _CycleEnd] = {}

    @property
    def truth(self) -> Truth:
        conditions = self.site.conditions
        if self._truth is None or self._truth[0] is not conditions:
            self._truth = conditions, Truth(conditions.world, conditions.surfaces, self.audience)
        return self._truth[1]

    def estimands(self, window: timedelta | None) -> Estimands:
        conditions = self.site.conditions
        return Estimands(conditions.world, conditions.surfaces, self.ledger.attention.latest(window), self.site.designs)

    def measure(self, cycle: int, last: bool, labels: dict[str, Any]) -> None:
        """Record the live rankings, and score the estimators. The cycle's metrics wait for ``total``."""
        rankings = []
        for model in self.site.models:
            with blame(model.ranker):
                rankings.append(self.truth.rank(model.scorer))
        self._open[cycle] = _CycleEnd(labels, rankings, self.ledger.exposure, self.ledger.log.now / timedelta(days=1))
        self.rows["sample_page"] += [{"cycle": cycle, **row} for row in _sample_page(rankings[0])]
        for estimator in self.estimators:
            scored, seconds = score(estimator, self.ledger.log, self.estimands(estimator.window))
            self.rows["timings"].append({"cycle": cycle, "estimator": estimator.label, "seconds": seconds})
            for each in scored:
                self.rows["errors"].append({"cycle": cycle, **each.errors()})
                self.rows["diagnostics"] += [{"cycle": cycle, **row} for row in each.diagnostics()]
                if last:
                    self.frames["estimates"].append(each.values(self.site.conditions.world))

    def total(self, through: int) -> None:
        """Write the rows of the cycles up to ``through``, whose sessions must all have finished."""
        for cycle in [cycle for cycle in self._open if cycle <= through]:
            end, tally = self._open.pop(cycle), self.ledger.tally(cycle)
            del self.ledger.tallies[cycle]
            exposure = Exposure(
                impressions=tally.impressions,
                examinations=tally.exposure / UNIT,
                clicks=tally.clicks,
                sessions=tally.sessions,
                pages=tally.pages,
                randomised=tally.randomised,
                clicks_lost=tally.clicks_lost / UNIT,
                examinations_so_far=end.examinations_so_far,
                day=end.day,
            )
            self._record(cycle, end, exposure)

    def _record(self, cycle: int, end: _CycleEnd, exposure: Exposure) -> None:
        truth, shares = end.rankings[0].truth, [model.share for model in self.site.models]
        measured = [measure(own, truth, each, exposure) for own, each in zip(self._metrics, end.rankings, strict=True)]
        row = {"cycle": cycle, **end.labels}
        for name in dict.fromkeys(name for values in measured for name in values):
            # With a split, the mean over its rankers. Averaging differences keeps exact what they all agree on.
            values = np.array([each.get(name) for each in measured], float)
            mean = float(values[0] + np.average(values - values[0], weights=shares))
            row[name] = None if np.isnan(mean) else mean
        self.rows["cycles"].append(row)
        counted = catalogue(truth.world)
        amounts = {"impressions": exposure.impressions, "exposure": exposure.examinations, "clicks": exposure.clicks}
        for quantity, by_item in amounts.items():
            if curve := lorenz(by_item[counted]):
                points = {"cycle": cycle, "quantity": quantity, "item_share": curve[0], "share": curve[1]}
                self.frames["lorenz"].append(pl.DataFrame(points))

    def tables(self) -> dict[str, pl.DataFrame]:
        parts = {name: [pl.DataFrame(rows, infer_schema_length=None)] for name, rows in self.rows.items() if rows}
        return {
            name: conform(name, pl.concat(frames, how="diagonal_relaxed"))
            for name, frames in (parts | self.frames).items()
        }


def _sample_page(ranking: Ranking) -> Iterator[dict[str, Any]]:
    """The first page for the busiest query, as one example of the loop at work."""
    truth, catalog = ranking.truth, ranking.truth.world.catalog
    usable = (ranking.lists.length > 1) & (truth.gain(truth.ideal.top(1)[:, 0]) > 0)
    request = np.array([np.argmax(truth.weight * (1e-9 + usable))])
    ranked = ranking.lists.take(request)
    candidates = truth.relevance(ranked.pair[ranked.entries][None], request)
    page = ranking.page[request]
    for slot, (pair, relevance) in enumerate(zip(page[0], truth.relevance(page, request)[0], strict=True)):
        if pair >= 0:
            names = {"query": catalog.queries[catalog.query[pair]], "item": catalog.items[catalog.item[pair]]}
            yield {"rank": slot + 1, **names, "relevance": relevance, "ideal_rank": (candidates > relevance).sum() + 1}
