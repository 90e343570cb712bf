"""Launch rehearsals: verdicts beside the truth, the gates' decisions, and power against traffic."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from simclick.report import series, style
from simclick.report.canvas import Canvas
from simclick.report.figures import Chart, register
from simclick.results import Results, launch
from simclick.results.display import PrintedTable

_TARGETS = {
    "ndcg": "nDCG",
    "clicks_per_page": "clicks per page",
    "success": "success",
    "attractiveness_dcg": "DCG",
    "relevance_dcg": "DCG",
}
_VERDICTS = {
    "prefers the candidate": style.Look(style.BLUE, "^"),
    "prefers the live ranker": style.Look(style.RED, "v"),
    "undecided or split": style.Look(style.MUTED, "o"),
}


def _contests(results: Results, table: pl.DataFrame, most: int) -> tuple[list[tuple[str, pl.DataFrame]], str]:
    """A title and the rows for each sweep point, arm and candidate that is drawn, and a sentence on the rest."""
    keys = [key for key in (*results.sweep, "arm", "candidate") if key in table]
    found = []
    for _, rows in table.group_by(keys, maintain_order=True):
        first = rows.row(0, named=True)
        point = series.SweepSlice({key: first[key] for key in results.sweep})
        names = [
            first.get("candidate"),
            first["arm"] if table["arm"].n_unique() > 1 or not first.get("candidate") else "",
        ]
        found.append((", ".join(filter(None, [*names, str(point)])), rows))
    return series.evenly(found, most), series.some_of(min(most, len(found)), len(found), "candidates")


def _method(row: dict[str, Any]) -> str:
    return str(row["method"] + " (oracle)" * row["oracle"])


def _dots(ax: Axes, x: Any, y: Any, look: style.Look, name: str, hollow: bool = False) -> None:
    face = "white" if hollow else look.colour
    (dots,) = ax.plot(x, y, linestyle="", marker=look.marker, color=look.colour, markerfacecolor=face, zorder=5)
    dots.set_markersize(dots.get_markersize() * 1.6)
    style.name(dots, name)


@register
class Verdicts(Chart[Results]):
    """What each way of judging makes of the candidate, beside the true change in the quantity that it aims at."""

    name = "verdicts"
    order = 20

    def table(self) -> pl.DataFrame:
        found = launch.verdicts(self.results.tables, self.results.sweep)
        return pl.DataFrame() if found is None else found.data

    def tables(self) -> list[PrintedTable]:
        return [self.results.verdicts()]

    def findings(self) -> list[str]:
        sentences = []
        for title, rows in _contests(self.results, self.data, 4)[0]:
            if (gain := rows["true_ndcg_difference"][0]) is not None:
                sides = {name: [r["method"] for r in rows.to_dicts() if _leaning(r) == name] for name in _VERDICTS}
                told = "; ".join(f"{name}: {', '.join(methods)}" for name, methods in sides.items() if methods)
                sentences.append(f"The candidate of “{title}” changes true nDCG by {gain:+.3f} ({told}).")
        return sentences

    def draw(self, canvas: Canvas) -> None:
        contests, rest = _contests(self.results, self.data, 4)
        methods = {_method(row): row["target"] for row in self.data.iter_rows(named=True)}
        axes = canvas.panels(
            [title for title, _ in contests], 2, sharex=True, sharey=True, height=3.6 * len(methods) + 4
        )
        for ax, (_, rows) in zip(axes, contests, strict=True):
            ax.axvline(0, color=style.MUTED, linewidth=0.8)
            for row in rows.iter_rows(named=True):
                self._draw_row(ax, row, list(methods).index(_method(row)))
            names = [f"{canvas.fit(name, 0.33)}\n({_TARGETS.get(t, t)})" for name, t in methods.items()]
            ax.set_yticks(range(len(methods)), names)
            ax.set_ylim(len(methods) - 0.5, -0.5)
            ax.xaxis.set_major_locator(MaxNLocator(4))
            style.percent(ax, "x")
        canvas.label_axes("Change from the live ranker", "")
        canvas.legend()
        detail = "Means over replicates; a bar is the method's own 95% interval in one."
        if (self.data["live"].is_null() & self.data["difference"].is_not_null()).any():
            detail += " Interleaving shows net wins per session, so only its sign can be held against the truth."
        canvas.title("What each method makes of the candidate", detail + rest)

    def _draw_row(self, ax: Axes, row: dict[str, Any], place: int) -> None:
        if row["true_live"]:
            truth = style.Look(style.INK, "|")
            _dots(ax, [row["true_difference"] / row["true_live"]], [place], truth, "true change in its target")
            ax.lines[-1].set(markersize=ax.lines[-1].get_markersize() * 2.4, markeredgewidth=1.5)
        if row["difference"] is None:
            ax.text(0.02, place, "no verdict", transform=ax.get_yaxis_transform(), color=style.MUTED, va="bottom")
            return
        base, look = row["live"] or 1, _VERDICTS[_leaning(row)]
        if row["margin"] is not None:
            ends = (row["difference"] + np.array([-1, 1]) * row["margin"]) / base
            ax.plot(ends, [place, place], color=look.colour, alpha=0.5)
        _dots(ax, [row["difference"] / base], [place], look, _leaning(row))


def _leaning(row: dict[str, Any]) -> str:
    """The verdict of most replicates."""
    half = sum(row[name] for name in ("candidate_wins", "live_wins", "undecided", "no_verdict")) / 2
    candidate, live, neither = _VERDICTS
    return candidate if row["candidate_wins"] > half else live if row["live_wins"] > half else neither


@register
class Gates(Chart[Results]):
    """Each candidate that met a launch gate: its true gain in nDCG, and whether it was launched."""

    name = "gates"
    order = 21

    def applies(self) -> bool:
        return "verdicts" in self.results.tables

    def table(self) -> pl.DataFrame:
        columns = ("arm", "replicate", "cycle", "method", "launched", "true_ndcg_difference")
        return self.results.tables["verdicts"].select(*self.results.sweep, *columns).drop_nulls("launched")

    def tables(self) -> list[PrintedTable]:
        return [self.results.gates()]

    def findings(self) -> list[str]:
        return [
            f"The gate of “{row['arm']}” ({row['method']}) launched {row['launched']} of {row['candidates']} "
            f"candidates; it held back {row['held_back_better']} that were truly better."
            for row in ([] if self.results.sweep else self.results.gates().data.head(4).to_dicts())
        ]

    def draw(self, canvas: Canvas) -> None:
        contests, rest = _contests(self.results, self.data, series.MOST_PANELS)
        for ax, (_, rows) in zip(canvas.panels([t for t, _ in contests], sharey=True), contests, strict=True):
            ax.axhline(0, color=style.MUTED, linewidth=0.8)
            for launched, name, look in ((True, "launched", style.look(1)), (False, "held back", style.look(0))):
                some = rows.filter(launched=launched).drop_nulls("true_ndcg_difference")
                aside = ((some["replicate"] - 0.5) / rows["replicate"].max() - 0.5) * 0.4
                _dots(ax, some["cycle"] + aside, some["true_ndcg_difference"], look, name, hollow=not launched)
            style.whole_numbers(ax, "", 5)
            ax.set_xlim(0.5, rows["cycle"].to_numpy().max() + 0.5)
        canvas.label_axes("Cycle", "Candidate's true gain in nDCG")
        canvas.legend()
        canvas.title(
            "What the launch gates let through",
            f"A mark for each retraining in each replicate. One held back above the line is a gain forgone.{rest}",
        )


@register
class Power(Chart[Results]):
    """The chance that each method names the truly better ranker, with 95% confidence, against its traffic."""

    name = "power"
    order = 22

    def applies(self) -> bool:
        return "sensitivity" in self.results.tables

    def table(self) -> pl.DataFrame:
        return launch.power(self.results.tables["sensitivity"]).drop_nulls("better")

    def tables(self) -> list[PrintedTable]:
        return [self.results.sensitivity()]

    def findings(self) -> list[str]:
        needs = self.results.sensitivity().data
        if needs["method"].is_duplicated().any():  # Several contests have no one answer.
            return []
        return [
            f"{_method(row)} needs about {float(f'{row_sessions:.2g}'):,.0f} sessions for {launch.POWER:.0%} power"
            + (
                f", {row['ratio']:.2g} times an A/B test's."
                if row["ratio"] and row["method"] != launch.BASELINE
                else "."
            )
            for row in needs.to_dicts()
            if (row_sessions := row["sessions"])
        ]

    def draw(self, canvas: Canvas) -> None:
        contests, rest = _contests(self.results, self.data, 4)
        looks = style.looks(map(_method, self.data.to_dicts()))
        titles: Sequence[str] | int = [title for title, _ in contests] if len(contests) > 1 else 1
        for ax, (_, rows) in zip(canvas.panels(titles, sharex=True, sharey=True), contests, strict=True):
            ax.axhline(launch.POWER, color=style.MUTED, linewidth=0.8)
            for _, curve in rows.group_by("method", maintain_order=True):
                name = _method(curve.row(0, named=True))
                style.line(ax, curve["sessions"], curve["right"], looks[name], curve["low"], curve["high"], name)
            ax.set(xscale="log", ylim=(-0.02, 1.02))
            style.percent(ax)
        canvas.label_axes("Sessions", "Trials that name the better ranker")
        canvas.legend()
        wrong = self.data.filter(pl.col("wrong") >= launch.POWER)["method"].unique(maintain_order=True).to_list()
        misled = f" Settling on the worse ranker: {canvas.fit(', '.join(wrong), 0.6, 1)}." if wrong else ""
        canvas.title(
            "How much traffic each way of judging needs",
            f"Bands are 95% Monte Carlo intervals, and the rule marks {launch.POWER:.0%} power. A line ends once "
            f"every trial agrees.{misled}{rest}",
        )
