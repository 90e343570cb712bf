"""Estimated examination curves beside the true one."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from simclick.core.arrays import Floats
from simclick.report import series, style
from simclick.report.canvas import Canvas
from simclick.report.figures import Chart, register
from simclick.results import Results
from simclick.results.summary import marking_oracles

_SAME_TRUTH = 0.005


@register
class Examination(Chart[Results]):
    """How often users look at each rank, as estimated from each arm's log at the last cycle. An estimator that
    the log cannot support is left out of that arm's panel.
    """

    name = "examination"
    order = 60

    def table(self) -> pl.DataFrame:
        rows = marking_oracles(self.results.estimates.filter(estimand="examination")).drop_nulls("rank")
        keys = [*self.results.sweep, "arm", "segment", "estimator", "oracle", "rank"]
        own = rows.group_by(keys, maintain_order=True).agg(pl.col("low", "high", "truth").mean())
        table = series.means(rows, keys, "estimate").with_columns(own["truth"])
        if rows["replicate"].n_unique() == 1:
            table = table.with_columns(own["low"], own["high"])
        return table.filter(pl.col("mean").is_not_null().any().over(keys[:-1]))

    def draw(self, canvas: Canvas) -> None:
        looks = series.estimator_looks(self.results, "examination")
        top = float(np.nanmax([1, *self.data["mean"].to_numpy()]))
        for ax, rows in canvas.facets(series.facets(self.data, self.results.sweep, "arm", "segment"), sharey=True):
            series.lines(ax, rows, "rank", "estimator", looks)
            _truths(ax, rows)
            style.whole_numbers(ax, "", 10 // canvas.columns + 1)
            ax.set_ylim(0, min(top, 2) * 1.05)
        canvas.label_axes("Rank", "Examination, relative to rank 1")
        canvas.name_lines()
        one = self.results.cycles["replicate"].n_unique() == 1
        bands = "Bands are the estimators' own 95% intervals." if one else series.bands(self.results)
        canvas.title("Estimated against true examination", f"Each panel is one arm's log. {bands}")


def _truths(ax: Axes, rows: pl.DataFrame) -> None:
    """Estimators that read different windows of the log can have different truths: each is drawn."""
    drawn: list[Floats] = []
    for _, curve in rows.group_by("estimator", maintain_order=True):
        truth = curve["truth"].to_numpy()
        if not any(len(each) == len(truth) and np.allclose(each, truth, 0, _SAME_TRUTH, True) for each in drawn):
            name = f"truth for {curve['estimator'][0]}" if drawn else "truth"
            style.line(ax, curve["rank"], truth, style.TRUTH, label=name)
            drawn.append(truth)
