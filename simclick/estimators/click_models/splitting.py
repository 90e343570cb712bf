"""A random split of a log into a part to fit and a part to evaluate on."""

from dataclasses import replace
from typing import Literal

import numpy as np

from simclick.core.arrays import Floats, ratio
from simclick.errors import InputError
from simclick.log import ClickLog, Counts, Period


def split(
    log: ClickLog, held_out: float = 0.2, by: Literal["counts", "pages"] | None = None
) -> tuple[ClickLog, ClickLog]:
    """Split a log at random into two independent parts, both with its periods and versions.

    The log's seed decides the draw. Each period is split once and keeps its parts, so that a fit in every cycle
    splits only what is new. Expected counts, which are not whole numbers, are divided in proportion.

    Args:
        log: The log to split.
        held_out: The chance that each page is held out.
        by: With "counts", or where the log has no whole pages, single impressions are held out instead.

    Returns:
        The part to fit, and the part that is held out.

    Example:
        >>> from simclick.estimators.click_models.splitting import split
        >>> from simclick.log import Counts
        >>> log = simclick.ClickLog.of(Counts.of(pair=[0, 1], rank=[1, 2], impressions=1000, clicks=[300, 100]))
        >>> train, test = split(log, 0.2)
        >>> (train.counts.clicks + test.counts.clicks).tolist()
        [300.0, 100.0]
    """
    if not 0 < held_out < 1:
        raise InputError(f"the share of the log to hold out must lie between 0 and 1, not {held_out}")
    name = "held out", held_out, by != "counts", log.seed
    for period in log.periods:
        if name not in period.summaries:
            rng = replace(log, now=period.end).rng("held out")
            period.summaries[name] = _parts(period, held_out, by != "counts", rng)
    train, test = (_grown(log, [period.summaries[name][part] for period in log.periods]) for part in (0, 1))
    return train, test


def _parts(period: Period, share: float, by_page: bool, rng: np.random.Generator) -> list[Period]:
    def some(amounts: Floats) -> Floats:
        return rng.binomial(amounts.astype(np.int64), share).astype(float) if whole(amounts) else amounts * share

    if by_page and (pages := period.pages) is not None:
        held = some(pages.weight)
        parts = [replace(pages, weight=weight).take(weight > 0) for weight in (pages.weight - held, held)]
        return [Period(period.end, part.counts(), part) for part in parts]

    def of_counts(clicks: Floats, skips: Floats) -> Period:
        # Every click was seen, and the skips keep their cell's share.
        seen = None if cells.seen is None else clicks + skips * ratio(cells.seen - cells.clicks, all_skips, empty=0)
        part = replace(cells, clicks=clicks, impressions=clicks + skips, seen=seen)
        return Period(period.end, part.take(part.impressions > 0))

    cells = period.counts
    all_skips = np.maximum(cells.impressions - cells.clicks, 0)
    clicks, skips = some(cells.clicks), some(all_skips)
    return [of_counts(cells.clicks - clicks, all_skips - skips), of_counts(clicks, skips)]


def _grown(log: ClickLog, periods: list[Period]) -> ClickLog:
    """``log.with_periods``, going on from the last total that was made from the same first period."""
    if not periods:
        return log
    name, parts = ("total since", periods[0]), []
    for period in reversed(periods):
        if name in period.summaries:
            parts.append(period.summaries.pop(name))
            break
        parts.append(period.counts)
    total = periods[-1].summaries[name] = Counts.join(parts).pooled()
    return replace(log, counts=total, periods=tuple(periods), whole=log.whole or log)


def whole(amounts: Floats) -> bool:
    """Whether these are observed counts rather than expected ones."""
    return bool((amounts == np.rint(amounts)).all())
