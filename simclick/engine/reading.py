"""Pages as users read them, and the walk down many pages at once."""

from dataclasses import dataclass, replace

import numpy as np

from simclick.core.arrays import Bools, Ints
from simclick.core.randomness import Draws
from simclick.engine.serving import Sheet, Visits
from simclick.world.audience import Sessions, Traffic, microseconds
from simclick.world.law import ClickLaw


@dataclass(frozen=True, eq=False)
class Read:
    """One page of a sheet for each of some sessions, with what they did on it."""

    sheet: Sheet
    cycle: int
    sessions: Sessions
    row: Ints
    click: Bools
    """[slots, sessions]"""
    seen: Bools | None
    """[slots, sessions] None where nothing needs it."""
    start: Ints
    end: Ints
    """In microseconds. Both are the session's arrival where nothing needs the times."""

    def take(self, which: Ints | Bools) -> "Read":
        return replace(
            self,
            sessions=self.sessions.take(which),
            row=self.row[which],
            click=self.click[:, which],
            seen=None if self.seen is None else self.seen[:, which],
            start=self.start[which],
            end=self.end[which],
        )


def walk(
    law: ClickLaw, row: Ints, draws: Draws, page_number: int, see: bool, satisfied: Bools | None = None
) -> tuple[Bools, Bools | None, Bools]:
    """Clicks and (if ``see``) examinations as [slots, sessions], and who is still reading at the foot.

    If an array ``satisfied`` of False is given, it is marked with the clicks that met the user's need.
    """
    bounds, sessions = law.bounds, len(row)
    click = np.zeros((law.click.shape[1], sessions), bool)
    seen = np.zeros_like(click) if see else None
    stops_on_skip, always_looks = bool(np.any(law.after_skip != 1)), bool(np.all(law.look == 1))
    who = np.arange(sessions)  # The sessions that the arrays below still follow.
    reading, last_click = np.ones(sessions, bool), np.zeros(sessions, np.intp)

    def mark(target: Bools, marks: Bools) -> None:
        target[slice(None) if len(who) == sessions else who] = marks

    for slot in range(len(click)):
        if law.stops and np.count_nonzero(reading) < len(who) / 2:
            left = np.flatnonzero(reading)
            who, row, draws, reading = who[left], row[left], draws.take(left), reading[left]
            last_click = last_click[left]
        chance = draws.uniform("read", page_number, slot)
        if law.look_by_last_click is not None:
            with np.errstate(divide="ignore", over="ignore"):
                chance /= law.look_by_last_click[slot].take(last_click)
        clicked = (chance < bounds.click[slot].take(row)) & reading
        mark(click[slot], clicked)
        if satisfied is not None:
            mark(satisfied[slot], clicked & (chance >= bounds.satisfied[slot].take(row)))
        if seen is not None or stops_on_skip:
            looked = (chance < (1 if always_looks else bounds.look[slot].take(row))) & reading
            if seen is not None:
                mark(seen[slot], looked)
            if stops_on_skip:
                reading &= ~(looked & ~clicked & (chance >= bounds.skip_on[slot].take(row)))
        if law.stops:
            reading &= ~(clicked & (chance >= bounds.click_on[slot].take(row)))
        if law.look_by_last_click is not None:
            last_click[clicked] = slot + 1
    at_the_foot = np.zeros(sessions, bool)
    mark(at_the_foot, reading)
    return click, seen, at_the_foot


def read_all(visits: Visits, traffic: Traffic, timed: bool) -> list[Read]:
    """Every page that the sessions open. Without ``timed``, their reading takes no time."""
    reads = []
    sessions, row, start = visits.sessions, visits.row, visits.sessions.arrival
    for sheet in visits.sheets:
        number = sheet.page_number
        click, seen, reading = walk(sheet.law, row, sessions.draws, number, timed or sheet.surface.page.log_seen)
        end = start
        if timed:
            assert seen is not None
            end = start + seen.sum(axis=0) * microseconds(traffic.reading_time)
            for slot, clicked in enumerate(click):
                who = np.flatnonzero(clicked)
                end[who] += traffic.dwell(sessions.draws.take(who), number, slot)
        reads.append(Read(sheet, visits.cycle, sessions, row, click, seen, start, end))
        if not sheet.turn.any():
            break
        turns = np.flatnonzero(reading & (sessions.draws.uniform("turn", number) < sheet.turn[row]))
        sessions, row, start = sessions.take(turns), row[turns], end[turns]
    return reads
