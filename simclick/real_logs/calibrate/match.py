"""How closely a twin's clicks match its log's."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from simclick.core.arrays import Floats, ratio, sum_by
from simclick.engine.simulation import RunResult
from simclick.log import Pages
from simclick.results.display import PrintedTable

MEASURES = ("click rate by rank", "clicks per page", "last clicked rank")
CLOSE_MATCH = 0.05
"""A larger gap in click rate at any rank, beyond the log's own noise, draws a warning."""
_MOST_ROWS = 21


def measures(pages: Pages, clicks: Floats | None = None) -> list[Floats]:
    """Click rate by rank, from [pages, slots] expected ``clicks`` if given; then the other two, as shares of pages."""
    slots, share = pages.pair.shape[1], pages.weight / pages.weight.sum()
    last = (pages.click * np.arange(1, slots + 1)).max(axis=1)
    return [
        ratio(share @ (pages.click if clicks is None else clicks), share @ pages.shown),
        sum_by(pages.click.sum(axis=1), share, slots + 1),
        sum_by(last, share, slots + 1),
    ]


def simulated_measures(done: RunResult) -> list[Floats]:
    """With the click rates that are expected on the simulated pages, which have far less noise."""
    pages = done.log.pages
    expected = np.zeros(pages.pair.shape)
    for segment, surface in enumerate(done.run.setup.surfaces):
        own, size = pages.segment == segment, surface.page.size
        expected[own, :size] = surface.law(done.world, pages.pair[own, :size], pages.user[own]).clicks
    return measures(pages, expected)


def match(logged: Pages, runs: Sequence[list[Floats]]) -> pl.DataFrame:
    """measure, at, log, twin."""
    parts = [
        pl.DataFrame(
            {"measure": name, "at": np.arange(len(own)) + (name == MEASURES[0]), "log": own, "twin": np.mean(its, 0)}
        )
        for name, own, *its in zip(MEASURES, measures(logged), *runs, strict=True)
    ]
    return pl.concat(parts).fill_nan(None)


def closeness(matched: pl.DataFrame, logged: Pages) -> tuple[str, str]:
    """A finding, and a warning if the match is poor."""
    own, its = matched.filter(measure=MEASURES[0]).select("log", "twin").to_numpy().T
    gap = np.abs(ratio(its, own, empty=1) - 1)
    noise = 3 / np.sqrt(np.maximum(logged.weight @ logged.click, 1))
    moved = [
        (rows["log"] - rows["twin"]).abs().to_numpy().sum() / 2
        for rows in (matched.filter(measure=measure) for measure in MEASURES[1:])
    ]
    finding = (
        f"The twin's click rate is within {np.nanmax(gap):.1%} of the log's at every rank that has clicks. "
        f"It misplaces {moved[0]:.1%} of pages by their number of clicks, "
        f"and {moved[1]:.1%} by their last clicked rank."
    )
    far = np.flatnonzero(gap > np.maximum(CLOSE_MATCH, noise)) + 1
    warning = f"The twin misses the log's click rate at rank {', '.join(map(str, far))}, so trust it less."
    return finding, warning if len(far) else ""


def match_table(matched: pl.DataFrame) -> PrintedTable:
    shown = pl.DataFrame({"k": range(min(_MOST_ROWS, int(matched["at"].to_numpy().max()) + 1))})
    for measure, title in zip(MEASURES, ("click rate at k", "k clicks", "last click at k"), strict=True):
        rows = matched.filter(measure=measure).iter_rows()
        cells = {at: f"{own:.4f} / {its:.4f}" for _, at, own, its in rows if own is not None and its is not None}
        shown = shown.with_columns(pl.Series(title, [cells.get(k, "-") for k in shown["k"]]))
    note = "The last two columns are shares of pages; a last click at 0 means no click."
    return PrintedTable("The log / its twin", matched, shown.cast(pl.String), (note,))
