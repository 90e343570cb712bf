"""What logged placement probabilities say: the click rate that a uniformly random policy would have had."""

import numpy as np
import polars as pl

from simclick.catalog import Catalog
from simclick.estimators.uncertainty.intervals import Z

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
    weight, rows = 1 / (candidates * np.maximum(chance, 1e-100)), views.sum()
    value = weight @ clicks / rows
    half = Z * np.sqrt(max(weight**2 @ clicks / rows - value**2, 0) / rows)
    figures = {
        "impressions": rows,
        "logged_click_rate": clicks.sum() / rows,
        "ips": value,
        "low": max(value - half, 0.0) if clicks.any() else None,
        "high": value + half if clicks.any() else None,
        "self_normalised": weight @ clicks / (weight @ views),
        "ess": (weight @ views) ** 2 / (weight**2 @ views),
        "mean_weight": weight @ views / rows,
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
