"""The lesson on inverse propensity weights, clipping and effective sample size."""

import numpy as np
import polars as pl

from simclick.lessons.base import Lesson
from simclick.report import series, style
from simclick.report.canvas import Canvas

_LOOKS = style.looks(["raw", "weighted", "clipped"])


class Weights(Lesson):
    name = "5-weights"
    heading = "Weights undo the bias, at a price"
    scenario = "lessons/weights"

    @property
    def _floor(self) -> float:
        return float(self.run.manifest["scenario"]["estimators"][-1]["clip"])

    def table(self) -> pl.DataFrame:
        """``low`` and ``high`` hold the middle 95% of replicates: the noise in one log, not in the mean."""
        results, estimate = self.run, pl.col("estimate")
        ranks = results.tables["sample_page"].filter(replicate=1).select("item", "rank")
        curve = results.estimates.filter(estimator="rank_ctr", replicate=1).select("rank", examination="truth")
        pairs = results.estimates.filter(estimand="attractiveness").drop("rank").join(ranks, on="item")
        table = pairs.group_by("estimator", "rank").agg(
            pl.col("truth").mean(), mean=estimate.mean(), low=estimate.quantile(0.025), high=estimate.quantile(0.975)
        )
        impressions = float(results.cycles["pages"].to_numpy().mean()) * len(ranks)
        sizes = results.errors.group_by("estimator").agg(ess_share=pl.col("ess").mean() / impressions)
        floor = pl.col("estimator").replace_strict({"raw": 1.0, "weighted": 0.0, "clipped": self._floor})
        table = table.join(curve, on="rank").join(sizes, on="estimator")
        table = table.with_columns(weight=1 / pl.max_horizontal("examination", floor))
        return table.sort(pl.col("estimator").cast(pl.Enum(list(_LOOKS))), "rank")

    def draw(self, canvas: Canvas) -> None:
        titles = ["Examination", "Weight: one over examination", "Clicks per page", "Effective sample size"]
        curve, weights, clicks, sizes = canvas.panels(titles, height=11)
        raw, colour = self.data.filter(estimator="raw"), _LOOKS["clipped"].colour
        style.line(curve, raw["rank"], raw["examination"], style.TRUTH)
        curve.axhline(self._floor, color=colour)
        curve.text(len(raw), self._floor + 0.03, f"floor {self._floor:g}", ha="right", va="bottom", color=colour)
        curve.set_ylim(0, 1.05)
        for name, look in _LOOKS.items():
            rows = self.data.filter(estimator=name)
            style.line(weights, rows["rank"], rows["weight"], look, label=name)
        series.lines(clicks, self.data, "rank", "estimator", _LOOKS)
        style.line(clicks, raw["rank"], raw["truth"], style.TRUTH, label="true quality")
        clicks.set_ylim(bottom=0)
        for ax in (curve, weights, clicks):
            style.whole_numbers(ax, "Rank")
        shares = self.data.unique("estimator", maintain_order=True)["ess_share"].to_numpy()
        bars = sizes.barh(list(_LOOKS), shares, color=[look.colour for look in _LOOKS.values()], height=0.65)
        sizes.bar_label(bars, fmt=" {:.0%}", weight="bold")
        sizes.set(xlim=(0, 1.2), xticks=np.linspace(0, 1, 3), xlabel="Share of the impressions")
        sizes.invert_yaxis()
        sizes.grid(False)
        style.percent(sizes, "x")
        canvas.legend()
        canvas.title(
            "Weights remove the bias and add noise; clipping does the reverse",
            "Equally good items, weighted by the true (oracle) curve. Bands hold 95% of replicates.",
        )

    def paragraph(self) -> str:
        raw, weighted, clipped = (self.data.filter(estimator=name).row(-1, named=True) for name in _LOOKS)
        return (
            f"Every item here has a true attractiveness of {raw['truth']:.2f}, but rank {raw['rank']} is seen on "
            f"{raw['examination']:.1%} of pages, so its raw click rate is {raw['mean']:.3f}. Inverse propensity "
            f"scoring (IPS) counts each click there {weighted['weight']:.0f} times, which gives {weighted['mean']:.2f} "
            f"on average, though one log may say anything from {weighted['low']:.2f} to {weighted['high']:.2f}. "
            f"The uneven weights leave an effective sample of {weighted['ess_share']:.0%} of the impressions. "
            f"Clipping examination at {self._floor:g} caps the weight at {clipped['weight']:.0f}: the effective sample "
            f"grows to {clipped['ess_share']:.0%} and the range narrows to {clipped['low']:.2f} to "
            f"{clipped['high']:.2f}, but it now lies around {clipped['mean']:.2f}. Noise shrinks with more data and "
            "this bias does not, so a floor suits a small log better than a large one."
        )
