"""Turns the state of a run at each cycle's end into rows of the results."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl

from simclick.core.arrays import Bools
from simclick.core.statistics import gini, lorenz
from simclick.engine.ledger import UNIT, Ledger
from simclick.engine.site import Site
from simclick.estimators.base import Estimator
from simclick.plugins import blame
from simclick.results.schema import conform
from simclick.scoring.errors import score
from simclick.scoring.estimands import Estimands
from simclick.scoring.panel import JudgedPages, panels
from simclick.scoring.quality import Judge, catalogue
from simclick.world.audience import Audience
from simclick.world.events import Conditions


class Recorder:
    def __init__(self, site: Site, ledger: Ledger, audience: Audience, estimators: Sequence[Estimator]) -> None:
        self.site, self.ledger, self.audience, self.estimators = site, ledger, audience, estimators
        self.rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
        self.frames: dict[str, list[pl.DataFrame]] = defaultdict(list)
        self._judges = [Judge() for _ in site.models]
        self._panels: tuple[Conditions, list[JudgedPages]] | None = None
        self._open: dict[int, tuple[dict[str, Any], Bools]] = {}

    @property
    def panels(self) -> list[JudgedPages]:
        conditions = self.site.conditions
        if self._panels is None or self._panels[0] is not conditions:
            self._panels = conditions, panels(conditions.world, conditions.surfaces, self.audience)
        return self._panels[1]

    def estimands(self, window: timedelta | None) -> Estimands:
        conditions = self.site.conditions
        return Estimands(conditions.world, conditions.surfaces, self.ledger.attention.latest(window), self.site.designs)

    def measure(self, cycle: int, last: bool, labels: dict[str, Any]) -> None:
        """Judge the live ranker and the estimators. The cycle's totals wait for ``total``."""
        self._open[cycle] = (
            {"cycle": cycle, **self._quality(), **labels},
            catalogue(self.site.conditions.world),
        )
        self._sample_page(cycle)
        for estimator in self.estimators:
            scored, seconds = score(estimator, self.ledger.log, self.estimands(estimator.window))
            self.rows["timings"].append({"cycle": cycle, "estimator": estimator.label, "seconds": seconds})
            for each in scored:
                self.rows["errors"].append({"cycle": cycle, **each.errors()})
                self.rows["diagnostics"] += [{"cycle": cycle, **row} for row in each.diagnostics()]
                if last:
                    self.frames["estimates"].append(each.values(self.site.conditions.world))

    def _quality(self) -> dict[str, float | None]:
        """The live ranker's measures; with a split, their mean by share of traffic."""
        models, day = self.site.models, self.ledger.log.now / timedelta(days=1)
        measured = []
        for judge, model in zip(self._judges, models, strict=True):
            with blame(model.ranker):
                measured.append(judge.measure(self.panels, model.scorer, self.ledger.exposure, day))
        means = {}
        for name in measured[0]:
            values = np.array([each[name] for each in measured], float)
            mean = float(np.average(values, weights=[model.share for model in models]))
            means[name] = None if np.isnan(mean) else mean
        return means

    def _sample_page(self, cycle: int) -> None:
        """The first page for the busiest query, as one example of the loop at work."""
        panel = max(self.panels, key=lambda panel: float(panel.weight.max()))
        catalog = panel.world.catalog
        usable = (catalog.sizes[panel.query] > 1) & (panel.ideal_dcg > 0)
        visit = int(np.argmax(panel.weight * (1e-9 + usable)))
        ranked = panel.ranked(self.site.models[0].scorer).take(np.array([visit]))
        pairs = ranked.pair[ranked.entries]
        relevance = panel.surface.relevance(panel.world, pairs, panel.user[visit : visit + 1])
        for slot, pair in enumerate(pairs[: panel.surface.page.size].tolist()):
            names = {"query": catalog.queries[catalog.query[pair]], "item": catalog.items[catalog.item[pair]]}
            truth = {"relevance": relevance[slot], "ideal_rank": int((relevance > relevance[slot]).sum()) + 1}
            self.rows["sample_page"].append({"cycle": cycle, "rank": slot + 1, **names, **truth})

    def total(self, through: int) -> None:
        """Write the rows of the cycles up to ``through``, whose sessions must all have finished."""
        for cycle in [cycle for cycle in self._open if cycle <= through]:
            row, counted = self._open.pop(cycle)
            tally = self.ledger.tally(cycle)
            del self.ledger.tallies[cycle]
            row |= {"sessions": tally.sessions, "pages": tally.pages, "clicks": int(tally.clicks.sum())}
            row["randomised"] = tally.randomised
            row["exploration_cost"] = tally.clicks_lost / UNIT / tally.sessions if tally.sessions else None
            row["catalogue_coverage"] = float((tally.impressions[counted] > 0).mean()) if counted.any() else None
            for quantity, name, amounts in (
                ("impressions", "impression_gini", tally.impressions),
                ("exposure", "exposure_gini", tally.exposure),
                ("clicks", "popularity_gini", tally.clicks),
            ):
                row[name] = gini(amounts[counted])
                if curve := lorenz(amounts[counted]):
                    points = {"cycle": cycle, "quantity": quantity, "item_share": curve[0], "share": curve[1]}
                    self.frames["lorenz"].append(pl.DataFrame(points))
            self.rows["cycles"].append(row)

    def tables(self) -> dict[str, pl.DataFrame]:
        parts = {name: [pl.DataFrame(rows, infer_schema_length=None)] for name, rows in self.rows.items() if rows}
        return {
            name: conform(name, pl.concat(frames, how="diagonal_relaxed"))
            for name, frames in (parts | self.frames).items()
        }
