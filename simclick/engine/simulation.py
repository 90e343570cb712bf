"""The engine: one site on a SimPy clock, which its caller steps and deploys rankers to."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from itertools import repeat
from pathlib import Path

import polars as pl
import simpy

from simclick.catalog import Catalog
from simclick.core.settings import walk
from simclick.engine.batch import BatchDriver
from simclick.engine.clock import END_OF_TIME, Phase, Process, tick
from simclick.engine.log_builder import LogBuilder
from simclick.engine.log_rows import LogWriter
from simclick.engine.page_views import PageViews
from simclick.engine.per_user import PerUserDriver
from simclick.engine.run import Run
from simclick.engine.server import Server
from simclick.engine.serving import Deployment, TrainedRanker
from simclick.engine.tallies import Tallies
from simclick.estimators.base import needs_pages
from simclick.log import NO_INTERVENTION, ClickLog, Counts
from simclick.policies.base import Policy
from simclick.rankers.fixed import Incumbent
from simclick.ranking import Scores
from simclick.scoring.estimands import Estimands
from simclick.scoring.truth import Truth
from simclick.world.audience import Audience, microseconds
from simclick.world.events import Conditions
from simclick.world.truth import World


@dataclass(frozen=True, eq=False)
class RunResult:
    """All that a finished run leaves. Only ``log`` and ``catalog`` are free of the truth."""

    run: Run
    log: ClickLog
    true_values: Estimands
    """What estimates from the whole log aim at."""
    audience: Audience
    deployments: Sequence[tuple[timedelta, Sequence[Deployment]]]
    """The time of each change, and what was live from then on."""
    period_ends: Sequence[timedelta]
    """Every time at which the clock stopped, in order, from 0."""
    writer: LogWriter | None
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)

    @property
    def world(self) -> World:
        """As it was at the end."""
        return self.true_values.world

    @property
    def catalog(self) -> Catalog:
        return self.world.catalog

    def estimands(self, window: timedelta | None = None) -> Estimands:
        return self.true_values.latest(window)


class Simulation:
    """Users arrive and the timeline unfolds by themselves. Training and measuring are for the caller to do.

    Wherever the clock stops, for the caller or for a change to the site, one period of the log ends.
    """

    def __init__(self, run: Run, scratch: Path | None = None, keep_pages: bool = False) -> None:
        """The log's rows are streamed to the folder ``scratch``, if one is given."""
        self.run, self._env = run, simpy.Environment()
        setup, conditions = run.setup, run.first_conditions()
        catalog, surfaces = conditions.world.catalog, conditions.surfaces
        random_keys = setup.world_key(run.replicate), setup.user_key(run.replicate)
        shares = [surface.share for surface in surfaces]
        self.audience = Audience(conditions.world, setup.traffic, shares, setup.segment_by == "query", random_keys)
        policies = [part for _, part in walk((run.arm, tuple(run.events))) if isinstance(part, Policy)]
        log = ClickLog.of(
            Counts.of([], [], [], []),
            slots=max(surface.page.size for surface in surfaces),
            segments=tuple(surface.name for surface in surfaces),
            interventions=(NO_INTERVENTION, *sorted({policy.logged_as for policy in policies if policy.share})),
            users=self.audience.users,
            seed=random_keys[1].child("learners").key,
        ).with_periods([])
        # Where users return, the estimators' intervals resample them.
        keep_pages = keep_pages or needs_pages(run.log_readers) or bool(log.users and run.estimators)
        self.log_builder = LogBuilder(log, keep_pages)
        self.tallies = Tallies(catalog, len(surfaces), log.slots)
        self._writer = LogWriter(scratch, catalog, bool(log.users), surfaces[0].page.log_seen) if scratch else None
        self.server = Server(conditions, self._first_rankers(conditions), log.interventions)
        self._truth: tuple[Conditions, Truth] | None = None
        parts = self.server, self.audience, self.record, microseconds(setup.loop.horizon)
        self._driver = (
            BatchDriver(*parts, needs_times=scratch is not None)
            if setup.engine == "batch"
            else PerUserDriver(self._env, *parts)
        )
        self.next_event = 0
        """The microsecond at which the timeline next changes anything."""
        self._env.process(self._timeline())

    def advance(self, until: timedelta, phase: Phase = Phase.TRAIN) -> None:
        """Move the clock to ``until``, and bring the log up to date. By default, events at that very time happen."""
        if (stop := tick(microseconds(until), phase)) != self._env.now:
            self._env.run(stop)
        self._settle(microseconds(until), until)

    def deploy(self, rankers: Sequence[TrainedRanker], delay: timedelta = timedelta(0)) -> None:
        """Have these rankers share the traffic that arrives from ``delay`` from now on."""
        self._env.process(self._deploy(rankers, self.now + delay))

    def end_cycle(self) -> int:
        """Tally later arrivals under the next cycle. Returns the number of the one that ends."""
        self.server.cycle += 1
        return self.server.cycle - 1

    def finish(self) -> RunResult:
        """Run to the horizon, and on until the sessions that have begun are finished."""
        self._env.run()
        self._settle(END_OF_TIME, self.run.setup.loop.horizon)
        ends = sorted({end for end, _ in self.tallies.attention.periods})
        return RunResult(self.run, self.log, self.estimands(), self.audience, self.server.history, ends, self._writer)

    def record(self, finished: Sequence[PageViews]) -> None:
        """Log and tally some pages that users have finished with."""
        finished = [views for views in finished if len(views.row)]
        for views in finished:
            self.log_builder.add(views)
            self.tallies.add(views)
        if self._writer and finished:
            self._writer.write(finished)

    @property
    def log(self) -> ClickLog:
        """The pages that were finished when the clock last stopped."""
        return self.log_builder.log

    @property
    def now(self) -> timedelta:
        return self.log.now

    @property
    def truth(self) -> Truth:
        """What rankings are scored against now."""
        conditions = self.server.conditions
        if self._truth is None or self._truth[0] is not conditions:
            self._truth = conditions, Truth(conditions.world, conditions.surfaces, self.audience)
        return self._truth[1]

    def estimands(self, window: timedelta | None = None) -> Estimands:
        """What estimates from the latest ``window`` of the log aim at."""
        world, surfaces = self.server.conditions.world, self.server.conditions.surfaces
        return Estimands(world, surfaces, self.tallies.attention.latest(window), self.server.designs)

    def _first_rankers(self, conditions: Conditions) -> list[TrainedRanker]:
        log, catalog = self.log, conditions.world.catalog
        inform = Estimands(conditions.world, conditions.surfaces, self.tallies.attention).inform
        split = [
            TrainedRanker(part.ranker, inform(part.ranker).train(replace(log, seed=seed), catalog), part.share)
            for seed, part in enumerate(self.run.arm.split, log.seed)
        ]
        return split or [TrainedRanker(Incumbent(), Scores(catalog.incumbent))]

    def _settle(self, before: int, now: timedelta) -> None:
        """Serve pending arrivals and end the log's period. Nothing live may change before this is done."""
        self._driver.catch_up(before)
        builder, server = self.log_builder, self.server
        builder.log = replace(builder.log, servings=tuple(server.servings), interventions=tuple(server.interventions))
        builder.end_period(now)
        self.tallies.end_period(now)

    def _wait_until(self, time: timedelta, phase: Phase) -> Process:
        yield self._env.timeout(tick(microseconds(time), phase) - self._env.now)
        self._settle(microseconds(time), time)

    def _deploy(self, rankers: Sequence[TrainedRanker], time: timedelta) -> Process:
        yield from self._wait_until(time, Phase.DEPLOY)
        self.server.deploy(self.server.conditions, rankers, time)

    def _timeline(self) -> Process:
        horizon = self.run.setup.loop.horizon
        for time, index in heapq.merge(*(zip(e.times(horizon), repeat(i)) for i, e in self.run.events)):
            self.next_event = microseconds(time)
            yield from self._wait_until(time, Phase.EVENT)
            self.server.deploy(self.run.after_event(index, self.server.conditions, time), self.server.rankers, time)
        self.next_event = END_OF_TIME
