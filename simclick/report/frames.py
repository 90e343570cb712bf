"""The frames of the report's slider: for each sweep point, arm and cycle, a Lorenz curve and one query's page."""

from typing import Any

import polars as pl

from simclick.report import series, style
from simclick.report.canvas import evenly
from simclick.report.figures.inequality import lorenz_means
from simclick.results import Results
from simclick.results.summary import held_out_first, metric_title

_MOST_FRAMES = 3000
_MOST_CYCLES = 60
_MOST_CURVE_POINTS = 51
_MOST_RANKS = 20


def frames(*runs: Results) -> dict[str, Any]:
    """Plain data for JSON. ``points[p]["arms"][a]["frames"][c]`` is one frame; large runs are thinned evenly."""
    found = [_points(results) for results in runs]
    return {
        "choice": "Scenario" if len(runs) > 1 else "Sweep",
        "points": [point for points, _ in found for point in points],
        "thinned": "; ".join(thinned for _, thinned in found if thinned),
    }


def _points(results: Results) -> tuple[list[dict[str, Any]], str]:
    """The frames of each sweep point, and words on what was left out."""
    keys = [*results.sweep, "arm", "cycle"]
    all_cycles = results.cycles["cycle"].unique().sort().to_list()
    cycles = evenly(all_cycles, _MOST_CYCLES)

    stride = (pl.len() - 1 + _MOST_CURVE_POINTS - 2) // (_MOST_CURVE_POINTS - 1)
    kept = (pl.int_range(pl.len()) % stride == 0) | (pl.col("item_share") == 1)
    curves = lorenz_means(results).group_by(keys).agg(curve=pl.concat_list("item_share", "share").filter(kept))
    first = pl.col("replicate") == pl.col("replicate").min().over(keys)
    pages = results.tables["sample_page"].filter(first, pl.col("rank") <= _MOST_RANKS)
    pages = pages.group_by(keys).agg(pl.col("query").first(), "item", "relevance", "ideal_rank")
    table = results.cycles.filter(pl.col("cycle").is_in(cycles)).group_by(keys, maintain_order=True)
    quality = {name: metric_title(results.cycles, name) for name in held_out_first(results.cycles, ["ndcg"])}
    joined = table.agg(pl.col(*quality).mean(), gini=pl.col("exposure_gini").mean())
    for other in (curves, pages):
        joined = joined.join(other, on=keys, how="left", nulls_equal=True, maintain_order="left")

    every = series.facets(joined, results.sweep)
    shown = evenly(every, max(2, _MOST_FRAMES // (len(cycles) * len(results.arms))))
    looks, points = style.looks(results.arms, results.references), []
    for title, point in shown:
        arms = [
            {"name": arm, "colour": looks[arm].colour, "frames": [_frame(row, quality) for row in rows.to_dicts()]}
            for (arm,), rows in point.group_by("arm", maintain_order=True)
        ]
        points.append({"name": title or results.name, "arms": arms, "oracle": results.references.get("oracle")})
    counts = ((len(shown), len(every), "sweep points"), (len(cycles), len(all_cycles), "cycles"))
    thinned = " and ".join(f"{some} of {total} {what}" for some, total, what in counts if some < total)
    return points, thinned


def _frame(row: dict[str, Any], quality: dict[str, str]) -> dict[str, Any]:
    shown = {name: None if row[name] is None else f"{row[name]:.3f}" for name in (*quality, "gini")}
    page = zip(row["item"] or (), row["relevance"] or (), row["ideal_rank"] or (), strict=True)
    return {
        "cycle": row["cycle"],
        "quality": ", ".join(f"{title} {shown[name] or 'undefined'}" for name, title in quality.items()),
        "gini": shown["gini"],
        "curve": " ".join(f"{1000 * x:.0f},{1000 * (1 - y):.0f}" for x, y in row["curve"] or ()),
        "query": row["query"],
        "page": [(item, round(relevance, 4), ideal) for item, relevance, ideal in page],
    }
