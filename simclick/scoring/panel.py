"""The visits on which a ranker's first pages are judged, free of sampling noise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simclick.core.arrays import Floats, Ints
from simclick.core.statistics import dcg
from simclick.ranking import Context, Lists, Scorer, rank
from simclick.scoring.estimands import TrueScorer
from simclick.world.audience import Audience
from simclick.world.surface import Surface
from simclick.world.truth import World

_MOST_SCORES = 1_000_000
"""With returning users, the panel takes as many as can have all their pairs scored within this number."""


@dataclass(frozen=True, eq=False)
class JudgedPages(Scorer):
    """Every query of one segment, for each of some users, user by user. As a scorer it gives the gain."""

    world: World
    surfaces: Sequence[Surface]
    segment: int
    users: int
    query: Ints
    user: Ints
    weight: Floats
    """[visits] Shares of all traffic."""
    test_weight: Floats
    """[visits] The same, were held-out queries to have equal traffic and the others none."""

    @property
    def surface(self) -> Surface:
        return self.surfaces[self.segment]

    def score(self, pairs: Ints, context: Context) -> Floats:
        return self.gain(pairs, context.user)

    def gain(self, pair: Ints, user: Ints) -> Floats:
        """The gain of each pair in nDCG, and 0 for an empty slot."""
        world = self.world
        if world.gain is None or (world.tastes is not None and world.tastes.reorder):
            return self.surface.relevance(world, pair, user) * (pair >= 0)
        return world.gain[pair] * (pair >= 0)

    def ranked(self, scorer: Scorer) -> Lists:
        if scorer.personal:
            return rank(scorer, self.world.catalog, self.query, self.user, self.segment)
        return rank(scorer, self.world.catalog, segment=self.segment).take(self.query)

    def first_page(self, scorer: Scorer) -> Ints:
        return self.ranked(scorer).top(self.surface.page.size)

    @cached_property
    def oracle_page(self) -> Ints:
        return self.first_page(TrueScorer(self.world, self.surfaces))

    @cached_property
    def ideal_dcg(self) -> Floats:
        """[visits] The best DCG from all that exists, whether or not the candidate generator finds it."""
        everything = replace(self.world.catalog, available=self.world.exists)
        best = rank(self, everything, self.query, self.user).top(self.surface.page.size)
        return dcg(self.gain(best, self.user[:, None]))


def panels(world: World, surfaces: Sequence[Surface], audience: Audience) -> list[JudgedPages]:
    """A panel for each segment that has any traffic."""
    made = []
    most = max(2, _MOST_SCORES // world.catalog.pairs)
    for segment in range(len(surfaces)):
        queries, users = np.arange(len(world.traffic)), np.arange(audience.users)
        share = float(audience.shares[segment])
        if audience.segment_of_query is not None:
            queries, share = queries[audience.segment_of_query == segment], 1.0
        elif audience.users:
            users = users[audience.segment_of_user == segment]
            share = len(users) / audience.users
        users = users[:most] if audience.users else np.array([-1])
        if len(users) and len(queries):
            query, each = np.tile(queries, len(users)), share / len(users)
            weights = each * world.traffic[query], each * world.held_out[query]
            made.append(JudgedPages(world, surfaces, segment, len(users), query, users.repeat(len(queries)), *weights))
    return made
