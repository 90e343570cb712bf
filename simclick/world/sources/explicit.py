"""A world written out in the scenario."""

from dataclasses import replace
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from simclick.core.randomness import RandomKey
from simclick.core.settings import Abbreviated, IdleKeys, NonNegative, Probability, Surroundings, check_names
from simclick.plugins import register
from simclick.world.sources.base import UNNOTICED, UNSATISFIED, Draft, WorldSource


class Item(Abbreviated):
    """One item under one query. A bare number is its attractiveness."""

    bare_key: ClassVar[str] = "attractiveness"

    attractiveness: Probability
    """P(click | examined)."""
    satisfaction: Probability | None = None
    """P(satisfied | click); the world's by default."""
    conspicuous: bool = False
    """Whether it stands out."""

    def idle_keys(self, around: Surroundings) -> IdleKeys:
        if not around.satisfaction_matters:
            yield "satisfaction", UNSATISFIED
        if not around.conspicuous_matters:
            yield "conspicuous", UNNOTICED


@register
class Explicit(WorldSource):
    """Lists each query's items in the incumbent's order. An item named under two queries is one item."""

    type: Literal["explicit"] = "explicit"
    queries: Annotated[dict[str, Annotated[dict[str, Item], Field(min_length=1)]], Field(min_length=1)] = {
        "query": {"A": Item(attractiveness=0.8), "B": Item(attractiveness=0.5), "C": Item(attractiveness=0.2)}
    }
    """For each query, its items with their attractiveness."""
    traffic: dict[str, NonNegative] = {}
    """Each query's weight in traffic; 1 if left out."""

    @model_validator(mode="after")
    def _known_queries(self) -> Self:
        check_names(("traffic",), self.traffic, self.queries, "query")
        return self

    def idle_keys(self, around: Surroundings) -> IdleKeys:
        yield from super().idle_keys(around)
        if around.queries == 1:
            yield "traffic", "there is one query"
        if all(item.satisfaction is not None for items in self.queries.values() for item in items.values()):
            yield "satisfaction", "every item has its own"
            yield "satisfaction_spread", "every item has its own satisfaction"

    def draft(self, random_key: RandomKey) -> Draft:
        rows = [(query, name, item) for query, items in self.queries.items() for name, item in items.items()]
        queries, names, items = zip(*rows, strict=True)
        draft = Draft.from_names(
            queries,
            names,
            [item.attractiveness for item in items],
            random_key,
            incumbent=[-place for listed in self.queries.values() for place in range(len(listed))],
            satisfaction=[item.satisfaction for item in items],
            conspicuous=[item.conspicuous for item in items],
        )
        return replace(draft, traffic=np.array([self.traffic.get(query, 1.0) for query in draft.catalog.queries]))
