"""The scenario's own metrics by cycle, and metrics against a swept value."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from simclick.report import series, style
from simclick.report.canvas import Canvas
from simclick.report.figures import Chart, register
from simclick.results import Results
from simclick.results.schema import COLUMNS
from simclick.results.summary import held_out_first, label, last_cycle

_DRAWN_ELSEWHERE = ("ndcg", "test_ndcg", "exposure_gini")
_MOST_CATEGORIES = 12
_LOG_RANGE = 30


class _OfMetric(Chart[Results]):
    def __init__(self, results: Results, metric: str) -> None:
        super().__init__(results)
        self.metric, self.name = metric, f"{self.name}-{metric.replace('_', '-')}"
        self.words = series.metric_name(results, metric)

    @property
    def caption(self) -> str:
        _, meaning = COLUMNS["cycles"].get(self.metric, (None, ""))
        return f"The column {self.metric} of the cycles table. {meaning}".strip()


@register
class MetricByCycle(_OfMetric):
    name = "cycles"
    order = 40

    @classmethod
    def of(cls, results: Results) -> Sequence[Self]:
        return [cls(results, metric) for metric in results.metrics if metric not in _DRAWN_ELSEWHERE]

    def table(self) -> pl.DataFrame:
        return series.metric_means(self.results, [self.metric])

    def draw(self, canvas: Canvas) -> None:
        largest = self.data["mean"].drop_nulls().abs().to_numpy().max()
        values = ",.0f" if largest >= 100 else "z.1f" if largest >= 10 else "z.3f"
        detail = series.by_cycle(canvas, self.results, self.data, self.words, values)
        canvas.title(f"{self.words} by cycle and arm", detail)


@register
class MetricBySweep(_OfMetric):
    name = "sweep"
    order = 5

    @classmethod
    def of(cls, results: Results) -> Sequence[Self]:
        return [cls(results, metric) for metric in results.metrics or held_out_first(results.cycles, ["ndcg"])]

    def applies(self) -> bool:
        # With no retraining, the sweep is about the estimators, and every arm's quality is the incumbent's.
        retrained = series.has_cycles(self.results) or bool(self.results.metrics)
        return len(series.points(self.results)) > 1 and retrained

    def table(self) -> pl.DataFrame:
        return last_cycle(series.metric_means(self.results, [self.metric]), self.results.sweep)

    def draw(self, canvas: Canvas) -> None:
        table, looks = series.with_arm_looks(self.results, self.data)
        key, detail = _against_sweep(canvas, self.results, table, "arm", looks, self.words)
        canvas.title(f"{self.words} at the last cycle, by {key}", detail)


def _against_sweep(
    canvas: Canvas, results: Results, table: pl.DataFrame, by: str, looks: dict[str, style.Look], measure: str
) -> tuple[str, str]:
    """Draw ``means`` against the swept key with most values; other keys get panels.

    Returns that key, and the sentences that say how to read the figure.
    """
    key = max(results.sweep, key=lambda key: (table[key].n_unique(), table[key].dtype.is_numeric()))
    others = [other for other in results.sweep if other != key]
    rows = table.select(others).unique(maintain_order=True).iter_rows(named=True) if others else [dict[str, str]()]
    every = [series.SweepSlice(row) for row in rows]
    shown, detail = series.evenly(every, series.MOST_PANELS), series.bands(results)
    if table[key].dtype.is_numeric() and not table[key].has_nulls():
        values = table[key].unique().sort().to_numpy()
        for ax, point in zip(canvas.panels(list(map(str, shown)), sharey=True), shown, strict=True):
            if values[0] > 0 and values[-1] > _LOG_RANGE * values[0]:
                ax.set_xscale("log")
            else:
                ax.locator_params(axis="x", nbins=8 // canvas.columns + 1)
                ax.xaxis.set_major_formatter(style.plain_number)
            series.lines(ax, point.of(table).sort(key, maintain_order=True), key, by, looks)
        canvas.label_axes(key, measure)
        canvas.name_lines()
    else:
        names = table[key].unique(maintain_order=True).to_list()
        drawn = series.evenly(names, _MOST_CATEGORIES)
        axes = canvas.panels(list(map(str, shown)), 2, sharex=True, sharey=True, height=2.8 * len(drawn) + 4)
        for ax, point in zip(axes, shown, strict=True):
            _dots(ax, point.of(table), key, drawn, by, looks)
            ax.locator_params(axis="x", nbins=6 // canvas.columns)
        axes[0].set_yticks(range(len(drawn)), [canvas.fit(label(name), 0.2) for name in drawn])
        axes[0].set_ylim(len(drawn) - 0.5, -0.5)
        canvas.label_axes(measure, key)
        canvas.legend()
        detail = detail.replace("bands", "intervals") + series.some_of(len(drawn), len(names), "values")
    return key, detail + series.some_of(len(shown), len(every), "panels")


def _dots(ax: Axes, table: pl.DataFrame, key: str, names: list[object], by: str, looks: dict[str, style.Look]) -> None:
    """A row for each value that is not a number, and in it a dot for each series."""
    groups = table.drop_nulls("mean").partition_by(by, maintain_order=True)
    dotted = [name for name, look in looks.items() if look.marker]
    offsets = dict(zip(dotted, np.linspace(-0.4, 0.4, len(dotted) + 2)[1:-1], strict=True))
    for rows in groups:
        name = rows[by][0]
        rows, look = rows.filter(pl.Series([value in names for value in rows[key]])), looks[name]
        y = np.array([names.index(value) for value in rows[key]]) + offsets.get(name, 0)
        if look.marker:
            ax.hlines(y, rows["low"].to_numpy(), rows["high"].to_numpy(), color=look.colour, alpha=0.6)
            style.name(ax.plot(rows["mean"], y, look.marker, color=look.colour)[0], name)
        else:  # A reference is a rule across its row.
            ends = np.column_stack([y - 0.45, y + 0.45, y * np.nan]).ravel()
            style.line(ax, rows["mean"].to_numpy().repeat(3), ends, look, label=name)
    ax.grid(False)
    ax.grid(axis="x")
    for row in range(0, len(names), 2):
        ax.axhspan(row - 0.5, row + 0.5, color=style.FAINT, alpha=0.4, linewidth=0, zorder=0)
