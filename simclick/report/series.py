"""What the figures of a run share: means over replicates, panels for a sweep, and lines by cycle."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from simclick.core.settings import parse_duration
from simclick.report import style
from simclick.report.canvas import MOST_PANELS, Canvas, evenly
from simclick.results import Results
from simclick.results.display import printable
from simclick.results.schema import STANDARD_METRICS
from simclick.results.summary import by_metric, label, marking_oracles, mean_interval, metric_title


def means(table: pl.DataFrame, by: Sequence[str], value: str) -> pl.DataFrame:
    """``by``, then the ``mean`` over replicates and the ``low`` and ``high`` ends of its 95% interval."""
    return mean_interval(table, by, value).select(*by, "mean", "low", "high")


def metric_means(results: Results, metrics: Sequence[str]) -> pl.DataFrame:
    """``means`` of columns of ``cycles``, by sweep point, metric, arm and cycle, without those never measured."""
    long = by_metric(results.cycles, [*results.sweep, "arm", "cycle"], metrics)
    table = means(long, [*results.sweep, "metric", "arm", "cycle"], "value")
    return table.filter(pl.col("mean").is_not_null().any().over("metric"))


def metric_name(results: Results, metric: str) -> str:
    """For an axis or a title. A column that a plug-in added keeps its name as it is."""
    title = metric_title(results.cycles, metric)
    if metric in STANDARD_METRICS:
        title = "true nDCG" if title == "nDCG" else title.replace("_gini", " Gini").replace("_", " ")
    elif title == metric:
        return metric
    return title[0].upper() + title[1:]


def facets(table: pl.DataFrame, swept: Sequence[str], *by: str) -> list[tuple[str, pl.DataFrame]]:
    """The rows for each sweep point and each value of the columns ``by``, under a title.

    The title gives the first of those columns that has values, any other that differs between facets, and the point.
    """
    names = [name for name in by if name in table and table[name].is_not_null().any()]
    told = [name for name in names if name == names[0] or table[name].n_unique() > 1]
    short = {key.rsplit(".", 1)[-1]: key for key in swept}
    keys = short if len(short) == len(swept) else {key: key for key in swept}
    found = []
    for rows in table.partition_by([*swept, *names]) if swept or names else [table]:
        parts = [f"arm {rows[name][0]}" if name == "arm" else rows[name][0] for name in told]
        parts += [f"{name} = {label(rows[key][0])}" for name, key in keys.items()]
        found.append((printable(", ".join(filter(None, parts))), rows))
    return found


def some_facets(table: pl.DataFrame, most: int, swept: Sequence[str], *by: str) -> pl.DataFrame:
    """The rows of an even selection of ``facets``: at least one, and at most ``most``."""
    return pl.concat([table.clear(), *(rows for _, rows in evenly(facets(table, swept, *by), max(1, most)))])


def arm_names(results: Results) -> dict[str, str]:
    """Each arm's name, with "(oracle)" added where it was handed some of the truth and does not say so."""
    arms = results.cycles.group_by(name="arm", maintain_order=True).agg(pl.col("arm").first(), pl.col("oracle").any())
    return dict(marking_oracles(arms, "arm").select("name", "arm").rows())


def with_arm_looks(results: Results, table: pl.DataFrame) -> tuple[pl.DataFrame, dict[str, style.Look]]:
    """The table with its arms as ``arm_names`` calls them, and the look of each."""
    names, looks = arm_names(results), style.looks(results.arms, results.references)
    return table.with_columns(pl.col("arm").replace(names)), {names[arm]: look for arm, look in looks.items()}


def estimator_looks(results: Results, estimand: str) -> dict[str, style.Look]:
    """An estimator that was handed some of the truth is dashed, as the truth is."""
    table = marking_oracles(results.errors.filter(estimand=estimand))
    told = set(table.filter("oracle")["estimator"])
    looks = style.looks(table["estimator"].unique(maintain_order=True))
    return {name: replace(look, dashes=style.ORACLE.dashes) if name in told else look for name, look in looks.items()}


def has_cycles(results: Results) -> bool:
    """Whether anything was retrained. If not, there is nothing to draw by cycle."""
    return results.cycles["cycle"].n_unique() > 1


def bands(results: Results, drawn_as: str = "bands") -> str:
    """A sentence on what the bands cover."""
    if (replicates := results.cycles["replicate"].n_unique()) == 1:
        return f"One replicate, so no {drawn_as}."
    return f"Means of {replicates} replicates, with 95% {drawn_as}."


def lines(ax: Axes, table: pl.DataFrame, x: str, by: str, looks: Mapping[str, style.Look]) -> None:
    """A named line with its band for each value of the column ``by``, from a table of ``means``."""
    for (name,), rows in table.group_by(by, maintain_order=True):
        if rows["mean"].is_not_null().any():
            style.line(ax, rows[x], rows["mean"], looks[name], rows["low"], rows["high"], name)


def cycle_axis(canvas: Canvas, results: Results) -> None:
    """Put whole cycles on every panel's x axis, and mark the timeline."""
    scenario, events = results.manifest["scenario"], dict[float, list[str]]()
    # A sweep of the schedule moves the events from panel to panel.
    if not any(key in ("loop", "loop.retrain_every") or _moves_events(key) for key in results.sweep):
        for event in scenario["timeline"]:
            # Cycle n is measured at its end, so an event at the start of cycle n + 1 is marked just after n.
            at = parse_duration(event["at"]) / parse_duration(scenario["loop"]["retrain_every"])
            words = event["type"].replace("_", " ")
            events.setdefault(int(at) + 0.5, []).append(f"{words} begins" if event.get("every") else words)
    names = {at: ", ".join(dict.fromkeys(words)) for at, words in sorted(events.items())}
    last = int(results.cycles.select(pl.col("cycle").max()).item())
    room = np.min(np.diff(list(names)) / last * 0.5, initial=0.2)  # For each label, as a share of the figure.
    for ax in canvas.axes:
        style.whole_numbers(ax, ax.get_xlabel(), (10 if last < 100 else 8) // canvas.columns + 1)
        ax.set_xlim(0.4 if 0.5 in names or last == 1 else 1 - 0.03 * last, last + (0.6 if last == 1 else 0.02 * last))
        for at, name in names.items():
            ax.axvline(at, color=style.MUTED, linewidth=0.8, alpha=0.7, zorder=1)
            if len(canvas.axes) == 1 and not ax.get_title("left") and room > 0.1:
                text, place = canvas.fit(name, room), ax.get_xaxis_transform()
                ax.text(at, 1.01, text, transform=place, ha="center", va="bottom", color=style.MUTED)
    if names:
        told = "; ".join(f"{name} in cycle {int(at + 0.5)}" for at, name in list(names.items())[:4])
        canvas.remarks.append(f"Upright lines are the timeline's events: {told}{' and more' * (len(names) > 4)}.")


def _moves_events(key: str) -> bool:
    return key.startswith("timeline") and (key.count(".") < 2 or key.endswith(".at"))


def metric_facets(canvas: Canvas, results: Results, table: pl.DataFrame) -> list[tuple[str, pl.DataFrame]]:
    """Of ``metric_means``: a title and the rows for each metric and sweep point that is drawn."""
    metrics = table["metric"].unique(maintain_order=True)
    points = canvas.some(facets(table, results.sweep), MOST_PANELS if len(metrics) == 1 else 3, "sweep points")
    if len(metrics) == 1:
        return points
    return [
        (metric_name(results, metric) + (point and f", {point}"), rows.filter(metric=metric))
        for metric in metrics
        for point, rows in points
    ]


def by_cycle(canvas: Canvas, results: Results, table: pl.DataFrame, y: str, values: str = ".3f") -> None:
    """Draw ``metric_means``: a line for each arm, a panel for each metric and sweep point."""
    table, looks = with_arm_looks(results, table)
    canvas.remarks.append(bands(results))
    shown, metrics = metric_facets(canvas, results, table), table["metric"].n_unique()
    for ax, rows in canvas.facets(shown, len(shown) // metrics if 1 < metrics < len(shown) else None, sharey=True):
        lines(ax, rows, "cycle", "arm", looks)
    least, most = np.nanmin(table["mean"].to_numpy()), np.nanmax(table["mean"].to_numpy())
    if most - least > 1e-9:  # Two replicates can give bands so wide that the lines would be lost in them.
        bottom, top = ax.get_ylim()
        ax.set_ylim(max(bottom, least - (most - least) / 2), min(top, most + (most - least) / 2))
    canvas.label_axes("Cycle", y)
    cycle_axis(canvas, results)
    canvas.name_lines(values=values)
