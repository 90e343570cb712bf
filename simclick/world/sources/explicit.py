"""A world written out in the scenario."""

from dataclasses import replace
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from simclick.catalog import Catalog
from simclick.core.randomness import RandomKey
from simclick.core.settings import Abbreviated, NonNegative, Probability, fault
from simclick.errors import suggest
from simclick.plugins import register
from simclick.world.sources.base import Draft, WorldSource


class Item(Abbreviated):
    """One item under one query. A bare number is its attractiveness."""

    bare_key: ClassVar[str] = "attractiveness"

    attractiveness: Probability
    """P(click | examined)."""
    satisfaction: Probability | None = None
    """P(satisfied | click); the world's by default."""
    conspicuous: bool = False
    """Whether it stands out."""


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
        for query in self.traffic:
            if query not in self.queries:
                raise fault(("traffic", query), f'unknown query "{query}"; {suggest(query, self.queries)}')
        return self

    def draft(self, random_key: RandomKey) -> Draft:
        rows = [
            (query, name, item, place)
            for query, items in self.queries.items()
            for place, (name, item) in enumerate(items.items())
        ]
        catalog, source = Catalog.from_names([row[0] for row in rows], [row[1] for row in rows], random_key)
        items = [rows[index][2] for index in source]
        return Draft(
            replace(catalog, incumbent=-np.array([rows[index][3] for index in source], float)),
            attractiveness=np.array([item.attractiveness for item in items]),
            satisfaction=np.array([item.satisfaction for item in items], float),
            traffic=np.array([self.traffic.get(query, 1.0) for query in catalog.queries]),
            conspicuous=np.array([item.conspicuous for item in items]),
        )
