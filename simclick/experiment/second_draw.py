"""Tells an estimator's bias from its noise, pair by pair, where each replicate has a world of its own.

That takes two errors against one truth, so the run is done once more in its world, with other users.
"""

from dataclasses import replace

import polars as pl

from simclick.engine.loop import simulate
from simclick.engine.run import Run
from simclick.estimators.base import BY_PAIR

_ENTRY = ("estimator", "estimand", "segment", "query", "item")


def with_second_errors(run: Run, tables: dict[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    """The run's tables, with the column ``second_error`` of ``estimates`` filled in where that is called for."""
    by_pair = tuple(estimator for estimator in run.estimators if set(estimator.estimands) & set(BY_PAIR))
    if not (by_pair and run.second_draw):
        return tables
    setup = run.setup.model_copy(update={"estimators": by_pair, "evaluate": None, "metrics": (), "engine": "batch"})
    again = simulate(replace(run, setup=setup, replicate=-run.replicate), measure_at=()).tables["estimates"]
    errors = again.drop_nulls("item").select(*_ENTRY, second_error=pl.col("estimate") - pl.col("truth"))
    first = tables["estimates"].drop("second_error")
    return tables | {"estimates": first.join(errors, _ENTRY, "left", nulls_equal=True, maintain_order="left")}
