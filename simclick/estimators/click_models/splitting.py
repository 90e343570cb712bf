"""A random split of a log into a part to fit and a part to evaluate on."""

from dataclasses import replace
from typing import Literal

import numpy as np

from simclick.core.arrays import Floats
from simclick.errors import InputError
from simclick.log import ClickLog, Period


def split(
    log: ClickLog, held_out: float = 0.2, by: Literal["counts", "pages"] | None = None
) -> tuple[ClickLog, ClickLog]:
    """The training part and the held-out part, each a log of one period. The log's seed decides the draw.

    Each page is held out with chance ``held_out``. Where the log has no whole pages, or ``by`` is "counts",
    each impression is. Expected counts, which are not whole numbers, are divided in proportion.
    """
    if not 0 < held_out < 1:
        raise InputError(f"the share of the log to hold out must lie between 0 and 1, not {held_out}")
    rng = log.rng("held out")

    def thinned(*amounts: Floats) -> list[Floats]:
        if all(whole(amount) for amount in amounts):
            return [rng.binomial(amount.astype(np.int64), held_out).astype(float) for amount in amounts]
        return [amount * held_out for amount in amounts]

    def of_pages(weight: Floats) -> ClickLog:
        pages = replace(log.pages, weight=weight).take(weight > 0)
        return log.with_periods([Period(log.now, pages.counts(), pages)])

    def of_counts(clicks: Floats, skips: Floats) -> ClickLog:
        cells = replace(log.counts, impressions=clicks + skips, clicks=clicks, seen=None).take(clicks + skips > 0)
        return replace(log, counts=cells, periods=(Period(log.now, cells),))

    has_pages = len(log.counts) and all(period.pages is not None for period in log.periods if len(period.counts))
    if by == "pages" or (by is None and has_pages):
        [weight] = thinned(log.pages.weight)
        return of_pages(log.pages.weight - weight), of_pages(weight)
    all_skips = np.maximum(log.counts.impressions - log.counts.clicks, 0)
    clicks, skips = thinned(log.counts.clicks, all_skips)
    return of_counts(log.counts.clicks - clicks, all_skips - skips), of_counts(clicks, skips)


def whole(amounts: Floats) -> bool:
    """Whether these are observed counts rather than expected ones."""
    return bool((amounts == np.rint(amounts)).all())
