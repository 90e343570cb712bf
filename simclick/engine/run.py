"""What the engine is asked to simulate."""

from dataclasses import dataclass, replace

from simclick.engine.setup import Arm, Setup
from simclick.estimators.base import Estimator
from simclick.evaluation.settings import Evaluate
from simclick.plugins import blame
from simclick.world.events import Conditions, Event
from simclick.world.truth import World


@dataclass(frozen=True, eq=False)
class Run:
    """One arm of one replicate: all that a worker needs."""

    setup: Setup
    world: World
    name: str
    arm: Arm
    replicate: int = 1
    reference: bool = False
    """A reference arm has no estimators and no saved log."""

    @property
    def estimators(self) -> tuple[Estimator, ...]:
        return () if self.reference else self.setup.estimators

    @property
    def evaluate(self) -> Evaluate | None:
        """The scenario's block, if it reaches this arm."""
        block = self.setup.evaluate
        reached = block and not self.reference and not self.arm.split and self.name in (block.arms or [self.name])
        return block if reached else None

    @property
    def events(self) -> list[tuple[int, Event]]:
        """The timeline's events that reach this arm, with their place in it."""
        return [
            (index, event)
            for index, event in enumerate(self.setup.timeline)
            if (event.arms is None or self.name in event.arms) and (event.affects_references or not self.reference)
        ]

    def first_conditions(self) -> Conditions:
        setup, world = self.setup, self.world
        world_key = setup.world_key(self.replicate)
        if setup.users is not None:
            world = replace(world, tastes=setup.users.tastes(world, world_key, setup.user_key(self.replicate)))
        conditions = Conditions(world, setup.surfaces, self.arm.policy)
        for index, event in self.events:
            with blame(event):
                conditions = event.prepare(conditions, world_key.child("event", index))
        return conditions
