"""The live state of the site, and the rule that guards it."""

from collections.abc import Sequence
from datetime import timedelta
from enum import IntEnum

import numpy as np

from simclick.engine.serving import Deployment, Model, Visits
from simclick.log import Serving
from simclick.world.audience import Sessions
from simclick.world.events import Conditions


class Phase(IntEnum):
    """The order of things within one microsecond. Each has a tick of its own, so they never tie."""

    MEASURE = 0
    EVENT = 1
    TRAIN = 2
    DEPLOY = 3
    USER = 4


TICKS_PER_MICROSECOND = len(Phase)


def tick(microsecond: int, phase: Phase) -> int:
    return microsecond * TICKS_PER_MICROSECOND + phase


class Site:
    """What a session meets on arrival. Only a control process that has called ``settle`` may change it."""

    def __init__(self, conditions: Conditions, models: Sequence[Model], interventions: Sequence[str]) -> None:
        self.cycle = 1
        self.servings: list[Serving] = []
        self.history: list[tuple[timedelta, list[Deployment]]] = []
        """Each change of what is served: its time, and the deployments of all segments and models from then on."""
        self.designs = [(timedelta(0), conditions.surfaces)]
        """Each change of behaviour or layout."""
        self._interventions = interventions
        self._versions = 0
        self.deploy(conditions, models, timedelta(0))

    def deploy(self, conditions: Conditions, models: Sequence[Model], now: timedelta) -> None:
        """Serve with these from now on, under new version numbers."""
        self.conditions, self.models = conditions, models
        if conditions.surfaces != self.designs[-1][1]:
            self.designs.append((now, conditions.surfaces))
        for deployment in self.history[-1][1] if self.history else ():
            deployment.retire()
        code = self._interventions.index(conditions.policy.logged_as) if conditions.policy.share else 0
        self._live = [
            [
                Deployment(self._versions + number, segment, model, conditions, code)
                for number, model in enumerate(models, 1)
            ]
            for segment in range(len(conditions.surfaces))
        ]
        self._versions += len(models)
        live = [deployment for deployments in self._live for deployment in deployments]
        self.history.append((now, live))
        self.servings += [deployment.record() for deployment in live]

    def serve(self, sessions: Sessions) -> list[Visits]:
        if len(self._live) == len(self.models) == 1:
            return [self._live[0][0].serve(sessions, self.cycle)]
        cuts = np.cumsum([model.share for model in self.models])
        model = np.searchsorted(cuts[:-1] / cuts[-1], sessions.draws.uniform("split"))
        return [
            deployment.serve(sessions.take(here), self.cycle)
            for segment, deployments in enumerate(self._live)
            for index, deployment in enumerate(deployments)
            if (here := (sessions.segment == segment) & (model == index)).any()
        ]

    @property
    def depth(self) -> int:
        """The most results that one session can be shown."""
        return max(surface.page.layout.depth for surface in self.conditions.surfaces)

    @property
    def longest_list(self) -> int:
        """The most entries that serving one session can touch."""
        return max(self.depth, int(self.conditions.world.catalog.sizes.max()))
