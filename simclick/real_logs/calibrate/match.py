"""How closely a twin's clicks match its log's."""

from pathlib import Path

import numpy as np
import polars as pl

from simclick.core.arrays import Floats, ratio, sum_by
from simclick.engine.loop import Simulation
from simclick.experiment.tasks import Experiment
from simclick.log import Pages
from simclick.scenario import load_scenario

RESULTS = 2_000_000
"""How many shown results are simulated."""
MEASURES = ("click rate by rank", "clicks per page", "last clicked rank")


def match(scenario: Path, logged: Pages) -> pl.DataFrame:
    """measure, at, log, twin. The twin is the written file, run by the engine like any other scenario.

    Its click rates are expected ones, given the simulated pages. The other two measures are shares of pages.
    """
    sessions = RESULTS // logged.pair.shape[1]
    plan = Experiment(load_scenario(scenario, {"sweep": {}, "estimators": [], "traffic.sessions_per_day": sessions}))
    run = plan.run(plan.tasks[0])
    pages = Simulation(run, keep_pages=True).simulate().ledger.log.pages
    expected = run.setup.surfaces[0].law(run.world, pages.pair, pages.user).clicks
    parts = [
        pl.DataFrame({"measure": name, "at": np.arange(len(own)) + (name == MEASURES[0]), "log": own, "twin": its})
        for name, own, its in zip(
            MEASURES, _measures(logged, logged.click * 1.0), _measures(pages, expected), strict=True
        )
    ]
    return pl.concat(parts).fill_nan(None)


def _measures(pages: Pages, clicks: Floats) -> list[Floats]:
    slots, share = pages.pair.shape[1], pages.weight / pages.weight.sum()
    last = (pages.click * np.arange(1, slots + 1)).max(axis=1)
    return [
        ratio(share @ clicks, share @ pages.shown),
        sum_by(pages.click.sum(axis=1), share, slots + 1),
        sum_by(last, share, slots + 1),
    ]
