"""The per-user driver: each session is a SimPy process that waits while it reads and dwells."""

import math
from collections import deque
from collections.abc import Callable, Sequence

import numpy as np
import simpy

from simclick.engine.clock import TICKS_PER_MICROSECOND, Phase, Process, tick
from simclick.engine.page_views import PageViews
from simclick.engine.server import Server
from simclick.engine.serving import PageTable, ServedSessions
from simclick.world.audience import Audience, Traffic, microseconds

_BLOCK = 2048
"""Pages and random numbers are prepared for this many sessions ahead, since NumPy is slow one at a time."""


class _Script:
    """One table as plain Python numbers, with what each session has done on it so far."""

    def __init__(self, served: ServedSessions, table: PageTable, traffic: Traffic) -> None:
        self.served, self.table = served, table
        draws, number, bounds = served.sessions.draws, table.page_number, table.law.bounds
        slots = range(table.pair.shape[1])
        cuts = np.stack([bounds.click_on, bounds.click, bounds.skip_on, bounds.look])
        self.cuts = cuts.T.tolist()
        self.row = served.row.tolist()
        self.chance = served.sessions.reading_draws(len(slots), number).T.tolist()
        self.dwell = np.transpose([traffic.dwell(draws, number, slot) for slot in slots]) * TICKS_PER_MICROSECOND
        self.turns = (draws.uniform("turn", number) < table.turn[served.row]).tolist()
        by_last_click = table.law.look_by_last_click
        self.factor = None if by_last_click is None else by_last_click.tolist()
        self.click = np.zeros((len(slots), len(draws)), bool)
        self.seen = np.zeros_like(self.click)
        self.finished: list[tuple[int, float, float]] = []

    def collect(self) -> list[PageViews]:
        """The pages that have been finished since the last call."""
        finished, self.finished = sorted(self.finished), []
        if not finished:
            return []
        who, start, end = np.array(finished).T
        served, times = self.served, (start // TICKS_PER_MICROSECOND, end // TICKS_PER_MICROSECOND)
        marks = self.click[:, who], self.seen[:, who]
        return [PageViews(self.table, served.cycle, served.sessions.take(who), served.row[who], *marks, *times)]


class _Block:
    def __init__(self, scripts: list[list[_Script]]) -> None:
        self.scripts = scripts
        self.active = 0

    def collect(self) -> list[PageViews]:
        return [views for pages in self.scripts for script in pages for views in script.collect()]


class PerUserDriver:
    def __init__(
        self,
        env: simpy.Environment,
        server: Server,
        audience: Audience,
        record: Callable[[Sequence[PageViews]], None],
        horizon: int,
    ) -> None:
        self.env, self.server, self.audience, self.record, self.horizon = env, server, audience, record, horizon
        self._reading_time = microseconds(audience.traffic.reading_time) * TICKS_PER_MICROSECOND
        self._blocks: deque[_Block] = deque()
        self._stale = False
        env.process(self._arrivals())

    def catch_up(self, now: int) -> None:
        """Record every page that has finished, in order of session."""
        self._stale = True  # The site may be about to change, so pages prepared ahead no longer hold.
        for block in self._blocks:
            self.record(block.collect())

    def _arrivals(self) -> Process:
        env = self.env
        size = max(1, min(_BLOCK, 200_000 // self.server.longest_list))
        while len(sessions := self.audience.upcoming(size, self.horizon)):
            arrivals = [tick(arrival, Phase.USER) for arrival in sessions.arrival.tolist()]
            yield env.timeout(arrivals[0] - env.now)
            while self._blocks and not self._blocks[0].active:
                self.record(self._blocks.popleft().collect())
            self._stale = False
            groups = self.server.serve(sessions)
            block = _Block([[_Script(each, table, self.audience.traffic) for table in each.tables] for each in groups])
            self._blocks.append(block)
            places = {
                session: (pages, index)
                for served, pages in zip(groups, block.scripts, strict=True)
                for index, session in enumerate(served.sessions.id.tolist())
            }
            for session, arrival in zip(sessions.id.tolist(), arrivals, strict=True):
                yield env.timeout(arrival - env.now)
                if self._stale:
                    break
                block.active += 1
                env.process(self._session(block, *places[session]))
                self.audience.advance(1)

    def _session(self, block: _Block, pages: list[_Script], me: int) -> Process:
        env = self.env
        for page in pages:
            opened, last_click, reading = env.now, 0, True
            for slot, (click_on, click, skip_on, look) in enumerate(page.cuts[page.row[me]]):
                chance = page.chance[me][slot]
                if page.factor is not None:
                    factor = page.factor[slot][last_click]
                    chance = chance / factor if factor else math.inf
                if chance >= look:
                    continue
                page.seen[slot, me] = True
                yield env.timeout(self._reading_time)
                if chance < click:
                    page.click[slot, me], last_click = True, slot + 1
                    yield env.timeout(page.dwell.item(me, slot))
                reading = chance < (click_on if chance < click else skip_on)
                if not reading:
                    break
            page.finished.append((me, opened, env.now))
            if not (reading and page.turns[me]):
                break
        block.active -= 1
