"""The batch driver: when the clock stops, serve everyone who has arrived since it last did, as arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from simclick.engine.page_views import PageViews, browse
from simclick.engine.server import Server
from simclick.world.audience import Audience

BATCH = 131_072
"""The most sessions served at once. It changes speed and memory, and no result."""
_MOST_ENTRIES = 6_000_000


@dataclass(eq=False)
class BatchDriver:
    server: Server
    audience: Audience
    record: Callable[[Sequence[PageViews]], None]
    horizon: int
    needs_times: bool
    _unfinished: list[list[PageViews]] = field(default_factory=list)

    def catch_up(self, now: int) -> None:
        """Record every page that finished before ``now``, in order of session."""
        waiting, self._unfinished = self._unfinished, []
        for opened in waiting:
            self._record_finished(opened, now)
        traffic = self.audience.traffic
        size = max(1, min(BATCH, _MOST_ENTRIES // self.server.longest_list))
        # Whoever arrives early enough is sure to finish by now, so their reading need not be timed.
        early = 0 if self.needs_times else now - traffic.longest_session(self.server.depth)
        for before, timed in ((early, False), (now, True)):
            while len(sessions := self.audience.upcoming(size, max(0, min(before, self.horizon)))):
                self.audience.advance(len(sessions))
                opened = [views for served in self.server.serve(sessions) for views in browse(served, traffic, timed)]
                self._record_finished(opened, now)

    def _record_finished(self, opened: list[PageViews], now: int) -> None:
        finished, unfinished = [], []
        for views in opened:
            late = views.end >= now
            if late.any():
                unfinished.append(views.take(np.flatnonzero(late)))
            finished.append(views.take(~late) if late.any() else views)
        self.record(finished)
        if unfinished:
            self._unfinished.append(unfinished)
