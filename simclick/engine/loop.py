"""The feedback loop of one arm and replicate, as SimPy processes."""

from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import polars as pl
import simpy

from simclick.catalog import Catalog
from simclick.core.settings import walk
from simclick.engine.batch import BatchDriver
from simclick.engine.launch import Launch
from simclick.engine.ledger import Ledger
from simclick.engine.log_rows import LogWriter
from simclick.engine.per_user import PerUserDriver, Process
from simclick.engine.recorder import Recorder
from simclick.engine.run import Run as Run
from simclick.engine.serving import Model
from simclick.engine.site import TICKS_PER_MICROSECOND, Phase, Site, tick
from simclick.estimators.base import Estimator, needs_pages
from simclick.estimators.oracle import uses_oracle
from simclick.evaluation.settings import log_readers
from simclick.log import MICROSECOND, NO_INTERVENTION, ClickLog, Counts
from simclick.plugins import blame
from simclick.policies.base import Policy
from simclick.rankers.fixed import Incumbent
from simclick.ranking import Scorer, Scores
from simclick.scoring.estimands import Estimands
from simclick.world.audience import Audience, microseconds
from simclick.world.events import Conditions
from simclick.world.truth import World

_END_OF_TIME = 2**60


class Simulation:
    """Retraining, deployment, events and measurement are processes; a driver supplies the users."""

    def __init__(self, run: Run, scratch: Path | None = None, keep_pages: bool = False) -> None:
        """The log is streamed to the folder ``scratch``, if one is given."""
        self.run, self.loop, self.env = run, run.setup.loop, simpy.Environment()
        self.window = run.arm.window or self.loop.window
        self._readers = (
            run.arm.model_copy(update={"gate": None}),
            run.estimators,
            log_readers(run.arm.gate, run.evaluate),
        )
        setup, conditions = run.setup, run.first_conditions()
        world, surfaces = conditions.world, conditions.surfaces
        random_keys = setup.world_key(run.replicate), setup.user_key(run.replicate)
        shares = [surface.share for surface in surfaces]
        self.audience = Audience(world, setup.traffic, shares, setup.segment_by == "query", random_keys)
        policies = [part for _, part in walk((run.arm, tuple(run.events))) if isinstance(part, Policy)]
        log = ClickLog.of(
            Counts.of([], [], [], []),
            slots=max(surface.page.size for surface in surfaces),
            segments=tuple(surface.name for surface in surfaces),
            interventions=(NO_INTERVENTION, *sorted({policy.logged_as for policy in policies if policy.share})),
            users=self.audience.users,
            seed=random_keys[1].child("learners").key,
        ).with_periods([])
        log_seen = all(surface.page.log_seen for surface in surfaces)
        writer = None if scratch is None else LogWriter(scratch, world.catalog, log, log_seen)
        # Where users return, the estimators' intervals resample them.
        keep_pages = keep_pages or needs_pages(self._readers) or bool(self.audience.users and run.estimators)
        self.ledger = Ledger(log, world.catalog.item, len(world.catalog.items), keep_pages, log_seen, writer)
        self.site = Site(conditions, self._first_models(conditions), log.interventions)
        self.recorder = Recorder(self.site, self.ledger, self.audience, run.estimators, setup.metrics)
        self.launch = Launch(self.recorder, setup, run.arm, run.evaluate, run.replicate)
        parts = self.site, self.audience, self.ledger, microseconds(self.loop.horizon)
        self.driver = BatchDriver(*parts) if setup.engine == "batch" else PerUserDriver(self.env, *parts)
        self._notes: dict[int, str] = {}

    @property
    def log(self) -> ClickLog:
        return self.ledger.log

    @property
    def world(self) -> World:
        return self.site.conditions.world

    @property
    def catalog(self) -> Catalog:
        return self.world.catalog

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        return self.recorder.tables()

    @property
    def writer(self) -> LogWriter | None:
        return self.ledger.writer

    def estimands(self, window: timedelta | None = None) -> Estimands:
        return self.recorder.estimands(window)

    def _first_models(self, conditions: Conditions) -> list[Model]:
        log, catalog = self.ledger.log, conditions.world.catalog
        if not self.run.arm.split:
            return [Model(Incumbent(), Scores(catalog.incumbent))]
        inform = Estimands(conditions.world, conditions.surfaces, self.ledger.attention).inform
        return [
            Model(
                part.ranker,
                inform(part.ranker).train(replace(log, seed=log.seed + index), catalog),
                part.share,
            )
            for index, part in enumerate(self.run.arm.split)
        ]

    def simulate(self, on_cycle: Callable[[], None] = lambda: None) -> "Simulation":
        for process in (self._cycles(on_cycle), self._cut_periods()):
            self.env.process(process)
        timeline = sorted((at, index) for index, event in self.run.events for at in event.times(self.loop.horizon))
        self.env.process(self._timeline(timeline))
        self.env.run()  # Until nothing is left, so that sessions which have begun are finished.
        self.settle(final=True)
        self._measure(self.loop.cycles)
        self.launch.review(deployable=False)
        on_cycle()
        return self

    def settle(self, final: bool = False) -> None:
        """Serve pending arrivals and bring the log up to date. Call it before touching any live state."""
        now = int(self.env.now) // TICKS_PER_MICROSECOND
        self.driver.catch_up(_END_OF_TIME if final else now)
        self.ledger.close(self.loop.horizon if final else now * MICROSECOND)
        self.ledger.log = replace(self.ledger.log, servings=tuple(self.site.servings))

    def _until(self, time: timedelta, phase: Phase) -> Process:
        yield self.env.timeout(tick(microseconds(time), phase) - self.env.now)
        self.settle()

    def _cycles(self, on_cycle: Callable[[], None]) -> Process:
        for cycle in range(1, self.loop.cycles):
            end = cycle * self.loop.retrain_every
            yield from self._until(end, Phase.MEASURE)
            self._measure(cycle)
            on_cycle()
            yield from self._until(end, Phase.TRAIN)
            scorer, self._notes[cycle + 1] = self.launch.review(end + self.loop.deploy_delay < self.loop.horizon)
            self.site.cycle += 1
            if scorer is not None:
                self.env.process(self._deploy(scorer, end + self.loop.deploy_delay))

    def _measure(self, cycle: int) -> None:
        last = cycle == self.loop.cycles
        labels = {"oracle": uses_oracle(self.run.arm), "note": self._notes.pop(cycle, None) or None}
        self.recorder.measure(cycle, last, labels)
        lag = self.audience.traffic.longest_session(self.site.depth) // microseconds(self.loop.retrain_every) + 1
        self.recorder.total(cycle if last else cycle - lag)

    def _deploy(self, scorer: Scorer, time: timedelta) -> Process:
        yield from self._until(time, Phase.DEPLOY)
        self.site.deploy(self.site.conditions, [Model(self.run.arm.ranker, scorer)], time)

    def _timeline(self, timeline: list[tuple[timedelta, int]]) -> Process:
        random_key = self.run.setup.world_key(self.run.replicate)
        for time, index in timeline:
            yield from self._until(time, Phase.EVENT)
            with blame(event := self.run.setup.timeline[index]):
                conditions = event.apply(self.site.conditions, time, random_key.child("event", index))
            self.site.deploy(conditions, self.site.models, time)

    def _cut_periods(self) -> Process:
        """End a period of the log wherever a window will start, so that windows are exact."""
        readers = [part for _, part in walk(self._readers) if isinstance(part, Estimator)]
        ends = {cycle * self.loop.retrain_every for cycle in range(1, self.loop.cycles + 1)}
        ends |= {reader.until for reader in readers if reader.until}
        windows = {timedelta(0), *filter(None, [self.window, *(reader.window for reader in readers)])}
        for time in sorted({end - window for end in ends for window in windows}):
            if timedelta(0) < time < self.loop.horizon:
                yield from self._until(time, Phase.MEASURE)


def simulate(
    run: Run, *, scratch: Path | None = None, keep_pages: bool = False, on_cycle: Callable[[], None] = lambda: None
) -> Simulation:
    """Run one arm to its end."""
    return Simulation(run, scratch, keep_pages).simulate(on_cycle)
