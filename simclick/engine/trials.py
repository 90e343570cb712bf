"""Sessions that exist only to judge a candidate: the arm's users and conditions, off its clock and out of its log."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

import numpy as np

from simclick.core.arrays import Ints, distinct
from simclick.core.randomness import RandomKey
from simclick.engine.ledger import Ledger
from simclick.engine.reading import read_all, walk
from simclick.engine.recorder import Recorder
from simclick.errors import UnsupportedError
from simclick.evaluation.base import Logged, Method, Observed, Offline, Online, Verdict, Visitors
from simclick.evaluation.offline.logging_policy import Logger
from simclick.evaluation.rankers import RankerPair
from simclick.evaluation.settings import on_training_clicks
from simclick.plugins import blame
from simclick.ranking import Scorer
from simclick.scoring.estimands import Estimands
from simclick.world.audience import Sessions

_BATCH = 32_768
"""The most sessions served at once. It changes speed and memory, and no result."""
_MOST_ENTRIES = 2_000_000


@dataclass(frozen=True)
class Finding:
    """A method's verdict, or the reason that it has none."""

    verdict: Verdict | None
    sessions: int
    reason: str = ""
    scale: float = 1.0
    """The factor that puts a true value on the verdict's scale."""


class Trials:
    """Runs methods on one candidate, under the conditions that hold now."""

    def __init__(self, recorder: Recorder, candidate: Scorer, window: timedelta | None) -> None:
        self.site, self.audience, self.ledger = recorder.site, recorder.audience, recorder.ledger
        self.conditions, self._training = self.site.conditions, self.ledger.log.latest(window)
        self._training_truth = recorder.estimands(window)
        sizes = [surface.page.size for surface in self.conditions.surfaces]
        self.contest = RankerPair(self.conditions.world.catalog, self.site.models[0].scorer, candidate, sizes)
        self._loggers: Mapping[tuple[int, int], Logger] = {
            (each.version, each.segment): Logger(
                each.model.scorer,
                each.world.catalog,
                each.policy,
                each.layout,
                each.segment,
                each.policy.share_in(each.surface.name),
            )
            for _, deployments in self.site.history
            for each in deployments
        }

    def run(self, methods: Sequence[Method], sessions: int, random_key: RandomKey) -> list[Finding]:
        """One trial. Offline methods read one held-out log, and online ones meet the same users as each other."""
        fresh = [method for method in methods if isinstance(method, Offline) and not on_training_clicks(method)]
        held_out = self._held_out(sessions, random_key.child("offline")) if fresh else None
        findings = []
        for method in methods:
            used, truth = sessions, self._training_truth
            try:
                with blame(method):
                    if isinstance(method, Online):
                        verdict = method.judge(self._visitors(sessions, random_key.child("online")))
                    else:
                        logged, truth = held_out if held_out and method in fresh else (self._on_training(), truth)
                        used = logged.sessions
                        if not used:
                            raise UnsupportedError("the log is empty")
                        assert isinstance(method, Offline)
                        verdict = truth.inform(method).judge(logged)
                    _check(verdict)
            except UnsupportedError as reason:
                findings.append(Finding(None, used, str(reason)))
                continue
            examination = truth.absolute("examination", None) if verdict.relative else None
            findings.append(Finding(verdict, used, scale=1.0 if examination is None else float(examination[0])))
        return findings

    def _on_training(self) -> Logged:
        return Logged(self.contest, self._training, self._loggers)

    def _batches(self, count: int, random_key: RandomKey) -> Iterator[Sessions]:
        size = max(1, min(_BATCH, _MOST_ENTRIES // self.site.longest_list))
        for start in range(0, count, size):
            ids = np.arange(start, min(start + size, count))
            yield self.audience.sessions(ids, np.zeros_like(ids), random_key)

    def _held_out(self, count: int, random_key: RandomKey) -> tuple[Logged, Estimands]:
        """A log of fresh sessions, served by the live ranker and policy."""
        own, live = self.ledger, {each.version for each in self.site.history[-1][1]}
        # Whatever the live ranker learned from, it was not these clicks.
        servings = tuple(replace(each, learned=False) for each in self.site.servings if each.version in live)
        empty = replace(own.log.with_periods([]), servings=servings, seed=random_key.child("learners").key)
        ledger = Ledger(empty, own.item, own.items, keep_pages=True, log_seen=own.log_seen, writer=None)
        for sessions in self._batches(count, random_key):
            served = self.site.serve(sessions)
            ledger.add([read for visits in served for read in read_all(visits, self.audience.traffic, timed=False)])
        ledger.close(own.log.now)
        truth = Estimands(self.conditions.world, self.conditions.surfaces, ledger.attention)
        return Logged(self.contest, ledger.log, self._loggers, self._training), truth

    def _visitors(self, count: int, random_key: RandomKey) -> Iterator[Visitors]:
        has_items = self.contest.catalog.sizes > 0
        for batch in self._batches(count, random_key):
            for segment in range(len(self.conditions.surfaces)):
                if not len(sessions := batch.take((batch.segment == segment) & has_items[batch.query])):
                    continue
                example, visit = distinct([sessions.query, sessions.user])
                live, candidate = self.contest.first_pages(sessions.query[example], sessions.user[example], segment)
                # The method's coins come from other noise than the users' own, so it cannot foresee a click.
                coins = random_key.child("coins").each(sessions.id)
                user_coins = random_key.child("user coins").each(sessions.user if self.audience.users else sessions.id)
                show = partial(self._show, sessions, segment)
                yield Visitors(live, candidate, visit, sessions.user, coins, user_coins, show)

    def _show(self, sessions: Sessions, segment: int, pages: Ints, row: Ints) -> Observed:
        world, surface = self.conditions.world, self.conditions.surfaces[segment]
        example, kind = distinct([row, sessions.user])
        shown = pages[row[example]]
        query = sessions.query[example][:, None]
        if shown.shape[1] != surface.page.size or ((world.catalog.query[shown] != query) & (shown >= 0)).any():
            raise ValueError(f"a page must have {surface.page.size} slots, holding pairs of the session's query")
        satisfied = np.zeros((surface.page.size, len(row)), bool)
        click, _, _ = walk(surface.law(world, shown, sessions.user[example]), kind, sessions.draws, 1, False, satisfied)
        return Observed(click.T, satisfied.T)


def _check(verdict: object) -> None:
    if not isinstance(verdict, Verdict):
        raise ValueError(f"it returned {type(verdict).__name__}, not a Verdict")
    if not np.isfinite([verdict.difference, verdict.margin or 0]).all():
        raise ValueError("its difference or margin is not a finite number")
