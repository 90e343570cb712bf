"""An estimator's error against the truth, as rows of the results."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from simclick.core.arrays import Bools, Floats
from simclick.core.statistics import rank_correlation
from simclick.errors import UnsupportedError
from simclick.estimators.base import BY_PAIR, Estimate, Estimator
from simclick.estimators.oracle import uses_oracle
from simclick.log import ClickLog
from simclick.results.comparison import AGAINST_RANK_ONE, RELATIVE_CURVES, ROUNDING
from simclick.scoring.estimands import Estimands
from simclick.world.truth import World


@dataclass(frozen=True, eq=False)
class Scored:
    """One estimate beside its truth."""

    estimate: Estimate
    truth: Floats
    wanted: Bools
    """The entries that a complete estimate would cover."""
    labels: dict[str, Any]

    def errors(self) -> dict[str, Any]:
        estimate, wanted = self.estimate, self.wanted.copy()
        if estimate.estimand in AGAINST_RANK_ONE or (estimate.relative and estimate.estimand in RELATIVE_CURVES):
            wanted.flat[0] = False  # Rank 1 is right by definition, and would flatter every figure.
        judged = wanted & estimate.supported & ~np.isnan(self.truth)
        notes = [estimate.note]
        support = float(estimate.supported[wanted].mean()) if wanted.any() else None
        row: dict[str, Any] = {**self.labels, "support": support, "ess": estimate.ess}
        if judged.any():
            values, truth = estimate.values[judged], self.truth[judged]
            row["mean_error"] = float((values - truth).mean())
            row["rmse"] = float(np.sqrt(((values - truth) ** 2).mean()))
            row["rank_correlation"] = rank_correlation(values, truth.round(8))
            if estimate.low is not None and estimate.high is not None:
                low, high = estimate.low[judged], estimate.high[judged]
                if (given := ~np.isnan(low) & ~np.isnan(high)).any():
                    row["coverage"] = float(((low - ROUNDING <= truth) & (truth <= high + ROUNDING))[given].mean())
        elif estimate.supported.any() and np.isnan(self.truth).all():
            notes.append(f"these users have no true {estimate.estimand} to compare with")
        return {**row, "note": "; ".join(filter(None, notes)) or None}

    def diagnostics(self) -> list[dict[str, Any]]:
        return [
            {**self.labels, "name": name, "value": float(value) if np.isfinite(value) else None}
            for name, value in self.estimate.diagnostics.items()
        ]

    def values(self, world: World) -> pl.DataFrame:
        """A row for each wanted entry."""
        estimate, catalog = self.estimate, world.catalog
        index = np.nonzero(self.wanted)
        columns: dict[str, Any] = {}
        if estimate.by == "pair":
            columns["query"] = pl.Series(catalog.queries).gather(catalog.query[index])
            columns["item"] = pl.Series(catalog.items).gather(catalog.item[index])
        elif estimate.by != "all":
            columns = {"rank": index[0] + 1, **({"last_click": index[1]} if len(index) > 1 else {})}
        blank = np.where(estimate.supported, 0, np.nan)
        for name, values in (("estimate", estimate.values), ("low", estimate.low), ("high", estimate.high)):
            if values is not None:
                columns[name] = pl.Series((values + blank)[index], nan_to_null=True)
        columns["truth"] = pl.Series(self.truth[index], nan_to_null=True)
        return pl.DataFrame(columns).with_columns(**{k: pl.lit(v) for k, v in self.labels.items()})


def score(
    estimator: Estimator, log: ClickLog, estimands: Estimands, intervals: bool = True
) -> tuple[list[Scored], float]:
    """Run an estimator. Returns its estimates beside the truth, and the CPU seconds that it took."""
    world = estimands.world
    informed = estimands.inform(estimator)
    started = time.process_time()
    try:
        estimates = informed.run(log, world.catalog, intervals)
    except UnsupportedError as reason:
        estimates = [_nothing(name, log, world, str(reason)) for name in estimator.estimands]
    seconds = time.process_time() - started
    scored = []
    for estimate in estimates:
        labels = {
            "estimator": estimator.label,
            "estimand": estimate.estimand,
            "segment": None if estimate.segment is None else log.segments[estimate.segment],
            "oracle": uses_oracle(estimator),
        }
        scored.append(Scored(estimate, estimands.of(estimate), _wanted(estimate, estimands), labels))
    return scored, seconds


def _nothing(estimand: str, log: ClickLog, world: World, reason: str) -> Estimate:
    if estimand in BY_PAIR:
        return Estimate(estimand, "pair", np.full(world.catalog.pairs, np.nan), note=reason)
    return Estimate(estimand, "rank", np.full(log.slots, np.nan), note=reason)


def _wanted(estimate: Estimate, estimands: Estimands) -> Bools:
    world = estimands.world
    if estimate.by == "pair":
        return world.catalog.available & (world.traffic > 0)[world.catalog.query]
    if estimate.by == "all":
        return np.ones(1, bool)
    surfaces = estimands.surfaces if estimate.segment is None else [estimands.surfaces[estimate.segment]]
    deepest = min(max(surface.page.size for surface in surfaces), int(world.catalog.sizes.max()))
    ranks = np.arange(len(estimate.values)) < deepest
    return ranks if estimate.by == "rank" else np.tri(len(ranks), dtype=bool) & ranks[:, None]
