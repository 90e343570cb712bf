"""Things that change at a given time."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from simclick.core.arrays import Bools
from simclick.core.randomness import RandomKey, name_keys
from simclick.core.settings import Count, Duration, NonNegative, Probability, Span
from simclick.errors import InputError
from simclick.plugins import Named, Plugin, register
from simclick.policies.base import AnyPolicy, Policy
from simclick.world.behaviours.base import AnyBehaviour
from simclick.world.surface import Surface
from simclick.world.truth import World, shift_odds

_LOG_ODDS_LIMIT = 6
"""Drift treats an attractiveness of 0 or 1 as this many log odds from a half."""


@dataclass(frozen=True, eq=False)
class Conditions:
    """Everything that an event can change."""

    world: World
    surfaces: tuple[Surface, ...]
    policy: Policy


class Event(Plugin):
    """A change to the site or the world. Sessions that have begun keep what they met on arrival."""

    kind: ClassVar[str] = "event"
    affects_references: ClassVar[bool] = True

    at: Duration
    """When it happens, from the start of the run."""
    arms: tuple[str, ...] | None = None
    """The arms in which it happens; all by default."""

    def times(self, horizon: timedelta) -> Iterable[timedelta]:
        return [self.at]

    def prepare(self, conditions: Conditions, random_key: RandomKey) -> Conditions:
        """Set the stage, before the run starts."""
        return conditions

    @abstractmethod
    def apply(self, conditions: Conditions, now: timedelta, random_key: RandomKey) -> Conditions:
        """The conditions after the event. ``noise`` is the same in every arm, and in ``prepare``."""


AnyEvent = Annotated[Event, Named(("event",))]


@register
class Redesign(Event):
    """A new layout, such as an answer box above the results, changes how users examine the page."""

    type: Literal["redesign"] = "redesign"
    behaviour: AnyBehaviour | None = None
    """The behaviour from now on."""
    fold: Count | None = None
    """The hard fold from now on."""
    segments: tuple[str, ...] | None = None
    """The segments that it reaches; all by default."""

    def apply(self, conditions: Conditions, now: timedelta, random_key: RandomKey) -> Conditions:
        def redesigned(surface: Surface) -> Surface:
            if self.segments is not None and surface.name not in self.segments:
                return surface
            page = surface.page.model_copy(update={"fold": self.fold or surface.page.fold})
            return replace(surface, behaviour=self.behaviour or surface.behaviour, page=page)

        return replace(conditions, surfaces=tuple(map(redesigned, conditions.surfaces)))


@register
class ChangePolicy(Event):
    """The site starts to serve with another policy. Reference arms stay greedy."""

    type: Literal["policy"] = "policy"
    affects_references: ClassVar[bool] = False
    policy: AnyPolicy
    """The policy from now on."""

    def apply(self, conditions: Conditions, now: timedelta, random_key: RandomKey) -> Conditions:
        return replace(conditions, policy=self.policy)


@register
class NewItems(Event):
    """Some of the world's items are launched only now. They have no history, and the incumbent puts them last."""

    type: Literal["new_items"] = "new_items"
    share: Probability = 0.1
    """The share of the world's items, drawn at random."""
    items: tuple[str, ...] | None = None
    """The items by name instead."""

    def prepare(self, conditions: Conditions, random_key: RandomKey) -> Conditions:
        world, catalog = conditions.world, conditions.world.catalog
        if self.items is None:
            luck = random_key.each(name_keys(catalog.items)).uniform("new")
            luck[catalog.item[~world.exists]] = 2  # Already claimed by another launch.
            chosen = np.argsort(np.argsort(luck)) < round(self.share * len(luck))
        else:
            if unknown := set(self.items) - set(catalog.items):
                raise InputError(f'new_items names "{min(unknown)}", which is not an item of the world')
            chosen = np.isin(catalog.items, self.items)
        new = chosen[catalog.item] & world.exists
        world = replace(
            world,
            catalog=replace(catalog, incumbent=np.where(new, -np.inf, catalog.incumbent)),
            launch_day=np.where(new, self.at / timedelta(days=1), world.launch_day),
        )
        return replace(conditions, world=_with_items(world, world.exists & ~new))

    def apply(self, conditions: Conditions, now: timedelta, random_key: RandomKey) -> Conditions:
        world = conditions.world
        launched = world.launch_day <= now / timedelta(days=1)
        return replace(conditions, world=_with_items(world, world.exists | launched))


def _with_items(world: World, exists: Bools) -> World:
    return replace(world, exists=exists, catalog=replace(world.catalog, available=exists & world.retrieved))


@register
class Drift(Event):
    """Attractiveness moves, keeping its mean and spread in log odds. The features do not follow it."""

    type: Literal["drift"] = "drift"
    amount: Annotated[NonNegative, Field(le=1)] = 0.1
    """The share of the variance between pairs that is drawn anew: 1 forgets the past."""
    every: Span | None = None
    """Repeat at this interval."""

    def times(self, horizon: timedelta) -> Iterable[timedelta]:
        if self.every is None:
            return [self.at]
        return (self.at + step * self.every for step in range(-((self.at - horizon) // self.every)))

    def prepare(self, conditions: Conditions, random_key: RandomKey) -> Conditions:
        """Grades will go out of date, so nDCG takes true relevance as its gain throughout."""
        return replace(conditions, world=replace(conditions.world, gain=None))

    def apply(self, conditions: Conditions, now: timedelta, random_key: RandomKey) -> Conditions:
        world = conditions.world
        edge = 1 / (1 + np.exp(_LOG_ODDS_LIMIT))
        chance = np.clip(world.attractiveness, edge, 1 - edge)
        log_odds = np.log(chance / (1 - chance))
        fresh = world.catalog.draws(random_key.child(str(now))).normal("drift") * log_odds.std()
        step = (np.sqrt(1 - self.amount) - 1) * (log_odds - log_odds.mean()) + np.sqrt(self.amount) * fresh
        return replace(conditions, world=replace(world, attractiveness=shift_odds(chance, np.exp(step))))
