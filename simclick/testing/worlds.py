"""The contracts of worlds and events."""

from dataclasses import fields
from itertools import islice
from typing import Any

import numpy as np

from simclick.core.randomness import RandomKey
from simclick.engine.run import Run
from simclick.engine.setup import Arm
from simclick.scenario import load_scenario
from simclick.testing.common import require, resolve, trying
from simclick.testing.logs import simulate
from simclick.world.events import Event
from simclick.world.sources.base import WorldSource
from simclick.world.truth import World

_REPEATABLE = "the same random key gave another result; keep no state, and draw from `random_key`"
_IN_ORDER = "its `times` must be in order, and before the horizon"
_MOST_TIMES = 20


def check_world(world: object) -> None:
    """Hold a source of worlds to its contract: it builds a valid world, the same each time, that users can search.

    Args:
        world: A name, mapping, class or instance.

    Example:
        >>> from simclick.testing import check_world
        >>> check_world({"type": "synthetic", "queries": 5})
    """
    source: WorldSource = resolve("world", world)
    with trying(source, "when built"):
        require(_alike(source.build(RandomKey(1)), source.build(RandomKey(1))), _REPEATABLE)
    with trying(source, "in a run"):
        simulate({"world": source, "traffic": {"sessions_per_day": 100}})


def check_event(event: object, *, scenario: Any = None) -> None:
    """Hold an event to its contract: it returns valid conditions, the same each time, at times that are in order.

    Args:
        event: A mapping with ``type`` and ``at``, or an instance.
        scenario: Where to try it, if it names items or segments; by default in a small synthetic world.

    Example:
        >>> from simclick.testing import check_event
        >>> check_event({"type": "drift", "at": "1d", "every": "12h"})
    """
    plugin: Event = resolve("event", event)
    given = load_scenario({"world": {"queries": 12, "items": 40, "candidates": 7}} if scenario is None else scenario)
    setup, horizon = given.model_copy(update={"timeline": (plugin,)}), max(given.loop.horizon, 2 * plugin.at)
    run = Run(setup, setup.world.build(setup.world_key(1)), plugin.arms[0] if plugin.arms else "", Arm())
    with trying(plugin, "over a run"):
        times = list(islice(plugin.times(horizon), _MOST_TIMES))
        require(times == sorted(times) and all(time < horizon for time in times), _IN_ORDER)
        conditions = run.first_conditions()
        require(_alike(conditions.world, run.first_conditions().world), _REPEATABLE)
        for time in times:
            conditions, again = (run.after_event(0, conditions, time) for _ in range(2))
            same_site = (conditions.surfaces, conditions.policy) == (again.surfaces, again.policy)
            require(same_site and _alike(conditions.world, again.world), _REPEATABLE)
        run.check()


def _alike(first: World, second: World) -> bool:
    def arrays(world: World) -> list[bytes]:
        parts = [getattr(each, field.name) for each in (world, world.catalog) for field in fields(each)]
        return [part.tobytes() for part in parts if isinstance(part, np.ndarray)]

    return arrays(first) == arrays(second) and first.catalog.items == second.catalog.items
