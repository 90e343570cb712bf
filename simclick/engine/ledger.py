"""Finished pages in; the click log, and the tallies that only the simulator can keep, out."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Generic, TypeVar

import numpy as np

from simclick.core.arrays import Bools, Floats, Ints, distinct
from simclick.engine.log_rows import LogWriter
from simclick.engine.reading import Read
from simclick.log import ClickLog, Counts, Pages, Period
from simclick.scoring.attention import Attention

UNIT = 2**30
"""Expectations are summed as whole multiples of 1/UNIT, so that the order of summing changes nothing."""

Table = TypeVar("Table", Counts, Pages)


def _fixed(values: Floats) -> Ints:
    return np.rint(values * UNIT).astype(np.int64)


class _Pile(Generic[Table]):
    """Rows that are merged whenever the new ones outnumber the old, which keeps time and memory linear."""

    def __init__(self) -> None:
        self._parts: list[Table] = []
        self._new_rows = 0

    def add(self, part: Table) -> None:
        self._parts.append(part)
        self._new_rows += len(part)
        if self._new_rows > max(300_000, 2 * len(self._parts[0])):
            self._parts, self._new_rows = [type(part).join(self._parts).merged()], 0

    def empty_out(self) -> Table | None:
        parts, self._parts, self._new_rows = self._parts, [], 0
        return type(parts[0]).join(parts).merged() if parts else None


@dataclass
class CycleTally:
    """Totals over the sessions that arrived in one cycle. Arrays are [items]."""

    impressions: Ints
    exposure: Ints
    clicks: Ints
    sessions: int = 0
    pages: int = 0
    randomised: int = 0
    clicks_lost: int = 0
    """Expected first-page clicks that randomisation cost, in 1/UNIT."""


@dataclass
class Ledger:
    log: ClickLog
    """Up to the last ``close``."""
    item: Ints
    """[pairs]"""
    items: int
    keep_pages: bool
    log_seen: bool
    writer: LogWriter | None
    tallies: dict[int, CycleTally] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._counts: _Pile[Counts] = _Pile()
        self._pages: _Pile[Pages] = _Pile()
        self._exposure = np.zeros(len(self.item), np.int64)
        self._attention = np.zeros((2, len(self.log.segments), self.log.slots), np.int64)
        self._attention_by_period: list[Floats] = []

    @property
    def needs_times(self) -> bool:
        return self.writer is not None

    @property
    def exposure(self) -> Floats:
        """[pairs] Expected examinations so far."""
        return self._exposure / UNIT

    @property
    def attention(self) -> Attention:
        return Attention(self.log, tuple(self._attention_by_period), self.log.now)

    def tally(self, cycle: int) -> CycleTally:
        if cycle not in self.tallies:
            impressions, exposure, clicks = np.zeros((3, self.items), np.int64)
            self.tallies[cycle] = CycleTally(impressions, exposure, clicks)
        return self.tallies[cycle]

    def add(self, reads: Sequence[Read]) -> None:
        reads = [read for read in reads if len(read.row)]
        for read in reads:
            self._count(read)
            if self.keep_pages:
                self._pages.add(self._distinct_pages(read))
        if self.writer is not None and reads:
            self.writer.write(reads)

    def close(self, now: timedelta) -> None:
        """End a period: the log now holds all that was added."""
        self.log = replace(self.log, now=now)
        if (counts := self._counts.empty_out()) is not None and len(counts):
            periods = (*self.log.periods, Period(now, counts, self._pages.empty_out()))
            self.log = replace(self.log, counts=Counts.join([self.log.counts, counts]).pooled(), periods=periods)
            self._attention_by_period.append(self._attention / np.array([UNIT, 1])[:, None, None])
            self._attention = np.zeros_like(self._attention)

    def _count(self, read: Read) -> None:
        sheet = read.sheet
        rows = len(sheet.pair)
        times = np.bincount(read.row, minlength=rows)
        shown = (sheet.pair >= 0) & (times > 0)[:, None]
        row, slot = np.nonzero(shown)

        def by_cell(marks: Bools) -> Ints:
            counted: Ints = np.transpose(
                [np.bincount(read.row.take(np.flatnonzero(m)), minlength=rows) for m in marks]
            )[shown]
            return counted

        pair, impressions, clicks = sheet.pair[shown], times[row], by_cell(read.click)
        counts = Counts.of(
            pair,
            slot + 1,
            impressions,
            clicks,
            seen=by_cell(read.seen) if self.log_seen and read.seen is not None else None,
            version=sheet.version,
            segment=sheet.segment,
            page_number=sheet.page_number,
            original_rank=sheet.original_rank[shown],
            length=shown.sum(axis=1)[row],
            intervention=sheet.intervention[row],
            altered=sheet.altered[row],
        )
        self._counts.add(counts)

        tally, item = self.tally(read.cycle), self.item[pair]
        exposure = _fixed(sheet.law.examination[shown]) * impressions
        np.add.at(self._exposure, pair, exposure)
        np.add.at(self._attention[0, sheet.segment], slot, exposure)
        np.add.at(self._attention[1, sheet.segment], slot, impressions)
        np.add.at(tally.impressions, item, impressions)
        np.add.at(tally.exposure, item, exposure)
        np.add.at(tally.clicks, item, clicks)
        tally.pages += len(read.row)
        if sheet.page_number == 1:
            tally.sessions += len(read.row)
            tally.randomised += int(times[sheet.intervention > 0].sum())
            expected = _fixed(sheet.law.clicks).sum(axis=1)
            tally.clicks_lost += int((times * (expected[sheet.plain] - expected)).sum())

    def _distinct_pages(self, read: Read) -> Pages:
        sheet, seen = read.sheet, read.seen if self.log_seen else None
        marks = read.click if seen is None else np.concatenate([read.click, seen])
        example, kind = distinct([read.row, *np.packbits(marks, axis=0)])
        row, padding = read.row[example], ((0, 0), (0, self.log.slots - sheet.pair.shape[1]))
        pair = sheet.pair[row].astype(np.int32)
        return Pages(
            version=np.full(len(row), sheet.version, np.int32),
            segment=np.full(len(row), sheet.segment, np.int32),
            page_number=np.full(len(row), sheet.page_number, np.int32),
            intervention=sheet.intervention[row].astype(np.int32),
            user=read.sessions.user[example].astype(np.int32),
            pair=np.pad(pair, padding, constant_values=-1),
            original_rank=np.pad((sheet.original_rank[row] * (pair >= 0)).astype(np.int32), padding),
            click=np.pad(read.click[:, example].T, padding),
            weight=np.bincount(kind).astype(float),
            altered=sheet.altered[row],
            seen=None if seen is None else np.pad(seen[:, example].T, padding),
        )
