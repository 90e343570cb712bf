"""Things that change at a given time."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from simclick.core.randomness import RandomKey, name_keys
from simclick.core.settings import Count, Duration, IdleKeys, NonNegative, Probability, Span, Surroundings
from simclick.errors import InputError
from simclick.plugins import Named, Plugin, register
from simclick.policies.base import AnyPolicy, Policy
from simclick.world.behaviours.base import AnyBehaviour
from simclick.world.surface import Surface
from simclick.world.truth import World, shift_odds

_EDGE = 1 / (1 + np.exp(6))
"""Drift treats an attractiveness of 0 or 1 as 6 log odds from a half."""


@dataclass(frozen=True, eq=False)
class Conditions:
    """Everything that an event can change. Make a changed copy with ``with_world`` or ``dataclasses.replace``.

    Example:
        >>> class Withdraw(simclick.Event):
        ...     def apply(self, conditions, now, random_key):
        ...         return conditions.with_world(exists=conditions.world.catalog.item > 0)
        >>> from simclick.testing import check_event
        >>> check_event(Withdraw(at="1h"))
    """

    world: World
    """The truth. Its queries, their traffic and its pairs stay as they are."""
    surfaces: tuple[Surface, ...]
    """For each segment, its ``behaviour`` and ``page``. The page's size and number stay as they are."""
    policy: Policy
    """How rankings become pages."""

    def with_world(self, **changes: Any) -> "Conditions":
        """These conditions with other [pairs] arrays in the world, and what depends on those brought into line.

        Args:
            **changes: Fields of ``World``. The catalog offers what ``exists``. A new ``attractiveness`` outdates
                any grades, so nDCG takes true relevance as its gain from then on.
        """
        if "attractiveness" in changes:
            changes.setdefault("gain", None)
        world = replace(self.world, **changes)
        if changes.keys() & {"exists", "retrieved"}:
            world = replace(world, catalog=replace(world.catalog, available=world.exists & world.retrieved))
        return replace(self, world=world)

    def checked(self, later: object) -> "Conditions":
        """What an event returned, or a ValueError if it cannot follow these conditions."""
        if not isinstance(later, Conditions):
            raise ValueError(f"it returned {type(later).__name__}, not Conditions")
        later.world.check()

        def fixed(conditions: Conditions) -> dict[str, Any]:
            world = conditions.world
            pages = [(s.name, s.share, s.page.layout, s.page.log_seen) for s in conditions.surfaces]
            return {
                "the catalog's pairs": (world.catalog.query, world.catalog.item),
                "the queries' traffic": (world.traffic, world.held_out),
                "the number of users": world.tastes and len(world.tastes.odds),
                "the segments, or the size or number of their pages": np.array(pages, object),
            }

        for (name, before), after in zip(fixed(self).items(), fixed(later).values(), strict=True):
            if not np.array_equal(before, after):
                raise ValueError(f"an event cannot change {name}")
        return later


class Event(Plugin):
    """A change to the site or the world, in a scenario's ``timeline``. Derive from it and define ``apply``.

    Sessions that have begun keep what they met on arrival. Each event starts a new version in the log.

    Example:
        >>> class Slump(simclick.Event):
        ...     def apply(self, conditions, now, random_key):
        ...         return conditions.with_world(attractiveness=conditions.world.attractiveness * 0)
        >>> scenario = {"timeline": [Slump(at="1d")], "loop": {"cycles": 2}, "replicates": 1, "estimators": []}
        >>> simclick.run(scenario).cycles.filter(arm="incumbent", cycle=2)["clicks"].item()
        0
    """

    kind: ClassVar[str] = "event"
    affects_references: ClassVar[bool] = True
    """False for a change to the site's own conduct, which the incumbent and oracle arms do not share."""

    at: Duration
    """When it happens, from the start of the run."""
    arms: tuple[str, ...] | None = None
    """The arms in which it happens; all by default."""

    @property
    def reached_segments(self) -> tuple[str, ...] | None:
        """The segments that it names, if it does not reach them all."""
        return None

    def times(self, horizon: timedelta) -> Iterable[timedelta]:
        """When it happens, in order and before ``horizon``. Yield them one by one: an Environment has no end."""
        return [self.at]

    def prepare(self, conditions: Conditions, random_key: RandomKey) -> Conditions:
        """Set the stage, before the run starts."""
        return conditions

    @abstractmethod
    def apply(self, conditions: Conditions, now: timedelta, random_key: RandomKey) -> Conditions:
        """The conditions after the event.

        Args:
            conditions: Those before it. Other arms share their arrays, so change none in place.
            now: The time since the start of the run.
            random_key: The same in every arm, in ``prepare`` and each time. For fresh numbers each time, draw
                from ``random_key.rng(str(now))``.
        """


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

    @property
    def reached_segments(self) -> tuple[str, ...] | None:
        return self.segments

    def idle_keys(self, around: Surroundings) -> IdleKeys:
        if self.behaviour is None and self.fold is None:
            yield (), "it sets neither a behaviour nor a fold"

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

    def idle_keys(self, around: Surroundings) -> IdleKeys:
        if self.items is not None:
            yield "share", "the items are named"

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
        return conditions.with_world(
            catalog=replace(catalog, incumbent=np.where(new, -np.inf, catalog.incumbent)),
            launch_day=np.where(new, self.at / timedelta(days=1), world.launch_day),
            exists=world.exists & ~new,
        )

    def apply(self, conditions: Conditions, now: timedelta, random_key: RandomKey) -> Conditions:
        world = conditions.world
        return conditions.with_world(exists=world.exists | (world.launch_day == now / timedelta(days=1)))


@register
class Drift(Event):
    """Attractiveness moves, keeping its mean and spread in log odds. The features do not follow it."""

    type: Literal["drift"] = "drift"
    amount: Annotated[NonNegative, Field(le=1)] = 0.1
    """The share of the variance between pairs that is drawn anew: 1 forgets the past."""
    every: Span | None = None
    """Repeat at this interval."""

    def idle_keys(self, around: Surroundings) -> IdleKeys:
        if not self.amount:
            yield "every", "amount is 0"
        elif self.every and self.at + self.every >= around.horizon:
            yield "every", "the run ends before it repeats"

    def times(self, horizon: timedelta) -> Iterable[timedelta]:
        if self.every is None:
            return [self.at]
        return (self.at + step * self.every for step in range(-((self.at - horizon) // self.every)))

    def prepare(self, conditions: Conditions, random_key: RandomKey) -> Conditions:
        """Grades will go out of date, so nDCG takes true relevance as its gain throughout."""
        return conditions.with_world(gain=None)

    def apply(self, conditions: Conditions, now: timedelta, random_key: RandomKey) -> Conditions:
        world = conditions.world
        chance = np.clip(world.attractiveness, _EDGE, 1 - _EDGE)
        log_odds = np.log(chance / (1 - chance))
        fresh = world.catalog.draws(random_key.child(str(now))).normal("drift") * log_odds.std()
        step = (np.sqrt(1 - self.amount) - 1) * (log_odds - log_odds.mean()) + np.sqrt(self.amount) * fresh
        return conditions.with_world(attractiveness=shift_odds(chance, np.exp(step)))
