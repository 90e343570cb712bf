"""What logged placement probabilities say: the click rate that a uniformly random policy would have had."""

import numpy as np
import polars as pl

from simclick.catalog import Catalog
from simclick.core.statistics import effective_sample_size
from simclick.evaluation.means import Sample

COLLAPSED = 0.01
"""An effective sample size under this share of the rows is a collapse."""
LEAST_MEAN_WEIGHT = 0.8
"""Weights average 1 if the logging policy could put any candidate at any rank."""


def uniform_policy(placements: pl.DataFrame | None, catalog: Catalog) -> pl.DataFrame | None:
    """One row. Each impression has the weight (1 / its query's candidates) / its placement probability."""
    if placements is None or (placements["placement_probability"] >= 1).all():
        return None
    pair, chance, views, clicks = (
        placements[name].to_numpy() for name in ("pair", "placement_probability", "impressions", "clicks")
    )
    candidates = np.bincount(catalog.query)[catalog.query[pair]]
    weight = 1 / (candidates * np.maximum(chance, 1e-100))
    # Each placement is two rows of the sample: its clicks, and its skips.
    sample = Sample(np.append(clicks, views - clicks), np.full(2 * len(pair), -1))
    clicked, weights = np.repeat([1, 0], len(pair)), np.tile(weight, 2)
    ips, normalised = (sample.mean(clicked, weights, normalise) for normalise in (False, True))
    figures = {
        "impressions": views.sum(),
        "logged_click_rate": clicks.sum() / views.sum(),
        "ips": ips.value,
        "low": ips.margin and max(ips.value - ips.margin, 0.0),
        "high": ips.margin and ips.value + ips.margin,
        "self_normalised": normalised.value,
        "ess": effective_sample_size(weight, views),
        "mean_weight": np.average(weight, weights=views),
        "largest_weight": weight.max(),
    }
    return pl.DataFrame([figures], dict.fromkeys(figures, pl.Float64))


def sentences(table: pl.DataFrame) -> tuple[str, str]:
    """A finding and a warning, of which either may be empty."""
    row = table.row(0, named=True)
    ess = f"effective sample size {row['ess']:,.0f} of {row['impressions']:,.0f} impressions"
    warning = ""
    if row["ess"] < COLLAPSED * row["impressions"]:
        warning = (
            f"The placement weights have collapsed ({ess}; the largest is {row['largest_weight']:,.0f}), "
            "so figures weighted by them rest on a few rows."
        )
    if row["mean_weight"] < LEAST_MEAN_WEIGHT:
        return (
            f"Placement weights average {row['mean_weight']:.2f} rather than 1 ({ess}): some items never reach some "
            "ranks, so the log cannot say how a uniformly random policy would do."
        ), warning
    interval = "" if row["low"] is None else f" ({row['low']:.3g} to {row['high']:.3g})"
    return (
        f"By the logged placement probabilities, a uniformly random policy would have a click rate of "
        f"{row['ips']:.3g}{interval} by IPS, or {row['self_normalised']:.3g} self-normalised, against the logged "
        f"{row['logged_click_rate']:.3g}; {ess}."
    ), warning
