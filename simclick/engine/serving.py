"""Serving: sessions in, the pages that they may see out. Both drivers use it.

Most sessions with the same query get the same page, so pages are held once in a table (a ``Sheet``)
and each session has a row number.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from simclick.catalog import Catalog
from simclick.core.arrays import Bools, Floats, Ints, distinct
from simclick.log import Serving
from simclick.plugins import blame
from simclick.policies.base import Policy
from simclick.rankers.base import Ranker
from simclick.ranking import Lists, Scorer, rank
from simclick.world.audience import Sessions
from simclick.world.events import Conditions
from simclick.world.law import ClickLaw
from simclick.world.surface import Surface


@dataclass(frozen=True, eq=False)
class Model:
    """A trained ranker."""

    ranker: Ranker
    scorer: Scorer
    share: float = 1.0
    """Its weight in the arm's traffic."""


@dataclass(frozen=True, eq=False)
class Sheet:
    """Distinct pages, all with the same page number, segment and version."""

    version: int
    segment: int
    surface: Surface
    page_number: int
    pair: Ints
    """[pages, slots]"""
    original_rank: Ints
    """[pages, slots]"""
    intervention: Ints
    """[pages]"""
    altered: Bools
    """[pages]"""
    plain: Ints
    """[pages] The row that the same session would have had without randomisation."""
    turn: Floats
    """[pages] The chance that a user still reading at the foot opens a further page."""
    law: ClickLaw
    placement: Callable[[], Floats]
    """Gives [pages, slots]: the chance that the policy put each item where it is."""


@dataclass(frozen=True, eq=False)
class Visits:
    """Sessions, with the pages that they will see if they go that far."""

    sessions: Sessions
    row: Ints
    """[sessions] Each one's row in every sheet."""
    sheets: list[Sheet]
    cycle: int


class Deployment:
    """One model under one set of conditions, serving one segment. It never changes."""

    def __init__(self, version: int, segment: int, model: Model, conditions: Conditions, slice_code: int) -> None:
        self.version, self.segment, self.model, self.slice_code = version, segment, model, slice_code
        self.world, self.policy = conditions.world, conditions.policy
        self.surface = conditions.surfaces[segment]
        self.layout = self.surface.page.layout

    def _rank(self, query: Ints | None = None, user: Ints | None = None) -> Lists:
        with blame(self.model.ranker):
            return rank(self.model.scorer, self.world.catalog, query, user, self.segment)

    @cached_property
    def _by_query(self) -> Lists:
        return self._rank()

    def retire(self) -> None:
        """Free the ranked lists. They are made again if asked for."""
        self.__dict__.pop("_by_query", None)

    def record(self) -> Serving:
        """What the log keeps about this deployment."""
        scorer = self.model.scorer
        placement = partial(_placement_by_pair, scorer, self.world.catalog, self.policy, self.surface, self.segment)
        learned = self.model.ranker.reads_clicks
        return Serving(
            self.version, self.segment, self.layout.page_size, learned, None if scorer.personal else placement
        )

    def serve(self, sessions: Sessions, cycle: int) -> Visits:
        example, row = distinct([sessions.query, sessions.user] if self.world.tastes else [sessions.query])
        query, user = sessions.query[example], sessions.user[example]
        lists = self._rank(query, user) if self.model.scorer.personal else self._by_query.take(query)
        plain = np.arange(len(lists))
        positions = np.broadcast_to(np.arange(self.layout.depth), (len(lists), self.layout.depth))
        if share := self.policy.share_in(self.surface.name):
            chosen = np.flatnonzero((sessions.draws.uniform("explore") < share) & (lists.length > 0)[row])
            if len(chosen):
                drawn = self.policy.serve(lists.take(row[chosen]), self.layout, sessions.draws.take(chosen))
                plain, positions = np.concatenate([plain, row[chosen]]), np.concatenate([positions, drawn])
                row[chosen] = len(lists) + np.arange(len(chosen))
        pages = min(self.surface.page.pages, max(1, -(-int(lists.length.max()) // self.layout.page_size)))
        sheets = [self._sheet(number, lists, user, plain, positions) for number in range(1, pages + 1)]
        return Visits(sessions, row, sheets, cycle)

    def _sheet(self, number: int, lists: Lists, user: Ints, plain: Ints, positions: Ints) -> Sheet:
        page = self.surface.page
        slots = np.arange((number - 1) * page.size, number * page.size)
        positions = positions[:, slots[0] : slots[-1] + 1]
        pair = lists.take(plain).at(positions)
        randomised = (np.arange(len(plain)) >= len(lists)) & (number == 1 or not self.policy.first_page_only)

        def placement() -> Floats:
            table = self.policy.placement_overall(lists, self.layout, self.surface.name)
            entry = (np.cumsum(lists.length) - lists.length)[plain, None] + positions
            return table[np.minimum(entry, len(table) - 1), slots] if len(table) else np.zeros(pair.shape)

        return Sheet(
            self.version,
            self.segment,
            self.surface,
            number,
            pair,
            original_rank=positions + 1,
            intervention=randomised * self.slice_code,
            altered=(positions != slots).any(axis=1),
            plain=plain,
            turn=page.next_page * ((lists.length[plain] > number * page.size) & (number < page.pages)),
            law=self.surface.law(self.world, pair, user[plain]),
            placement=placement,
        )


def _placement_by_pair(scorer: Scorer, catalog: Catalog, policy: Policy, surface: Surface, segment: int) -> Floats:
    lists = rank(scorer, catalog, segment=segment)
    table = np.zeros((catalog.pairs, surface.page.layout.depth))
    table[lists.pair] = policy.placement_overall(lists, surface.page.layout, surface.name)
    return table
