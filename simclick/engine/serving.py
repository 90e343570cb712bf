"""Serving: sessions in, the pages that they may see out. Both drivers use it.

Most sessions with the same query get the same page, so pages are held once in a ``PageTable``,
and each session has a row number.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from simclick.catalog import Catalog
from simclick.core.arrays import Bools, Floats, Ints, distinct
from simclick.engine.sealed import Sealed, SealedScorer
from simclick.estimators.oracle import uses_oracle
from simclick.log import Serving
from simclick.plugins import blame
from simclick.policies.base import Layout, Policy
from simclick.rankers.base import Ranker
from simclick.ranking import Lists, RankingCache, Scorer, rank
from simclick.world.audience import Sessions
from simclick.world.events import Conditions
from simclick.world.law import ClickLaw


@dataclass(frozen=True, eq=False)
class TrainedRanker:
    ranker: Ranker
    scorer: Scorer
    share: float = 1.0
    """Its weight in the arm's traffic."""

    @cached_property
    def public_scorer(self) -> Scorer:
        """The scorer as other plug-ins may hold it."""
        return SealedScorer(self.scorer) if uses_oracle(self.ranker) else self.scorer


@dataclass(frozen=True, eq=False)
class PageTable:
    """Distinct pages, all of one deployment and with the same page number."""

    deployment: "Deployment"
    page_number: int
    pair: Ints
    """[pages, slots]"""
    original_rank: Ints
    """[pages, slots]"""
    randomised: Bools
    """[pages] Whether the page is in the policy's randomised slice."""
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
class ServedSessions:
    """Sessions, with the pages that they will see if they go that far."""

    sessions: Sessions
    row: Ints
    """[sessions] Each one's row in every table."""
    tables: list[PageTable]
    """By page number."""
    cycle: int


class Deployment:
    """One trained ranker under one set of conditions, serving one segment. It never changes."""

    def __init__(
        self, version: int, segment: int, trained: TrainedRanker, conditions: Conditions, intervention: int
    ) -> None:
        """``intervention`` is the policy's index in ``ClickLog.interventions``."""
        self.version, self.segment, self.trained, self.intervention = version, segment, trained, intervention
        self.world, self.policy = conditions.world, conditions.policy
        self.surface = conditions.surfaces[segment]
        self.layout = self.surface.page.layout
        self.forget_lists()

    def forget_lists(self) -> None:
        self._cache = RankingCache(self.trained.scorer, self.world.catalog)

    def lists(self, query: Ints, user: Ints) -> Lists:
        with blame(self.trained.ranker):
            return self._cache.lists(query, user, self.segment)

    def record(self) -> Serving:
        """What the log keeps about this deployment."""
        ranker, scorer = self.trained.ranker, self.trained.scorer
        placement: Callable[[], Floats] = partial(
            _placement_by_pair, scorer, self.world.catalog, self.policy, self.layout, self.segment, self.surface.name
        )
        known = None if scorer.personal else Sealed(placement) if uses_oracle(ranker) else placement
        return Serving(self.version, self.segment, self.layout.page_size, ranker.reads_clicks, known)

    def serve(self, sessions: Sessions, cycle: int) -> ServedSessions:
        example, row = distinct([sessions.query, sessions.user] if self.world.tastes else [sessions.query])
        user = sessions.user[example]
        return self._served(sessions, cycle, row, user, self.lists(sessions.query[example], user))

    def serve_given(self, sessions: Sessions, cycle: int, pair: Ints) -> ServedSessions:
        """The same, with the caller's [sessions, slots] first pages in place of the ranker's lists."""
        example, row = distinct([*pair.T, sessions.user])
        pages, slots = pair[example], pair.shape[1]
        start, score = np.arange(len(pages)) * slots, -np.tile(np.arange(float(slots)), len(pages))
        lists = Lists(pages.ravel(), score, None, start, (pages >= 0).sum(axis=1))
        return self._served(sessions, cycle, row, sessions.user[example], lists)

    def _served(self, sessions: Sessions, cycle: int, row: Ints, user: Ints, lists: Lists) -> ServedSessions:
        """Let the policy act. ``row`` is each session's list, and ``user`` each list's user."""
        plain = np.arange(len(lists))
        positions = np.broadcast_to(np.arange(self.layout.depth), (len(lists), self.layout.depth))
        if share := self.policy.share_in(self.surface.name):
            chosen = np.flatnonzero((sessions.draws.uniform("explore") < share) & (lists.length > 0)[row])
            if len(chosen):
                drawn = self.policy.serve(lists.take(row[chosen]), self.layout, sessions.draws.take(chosen))
                plain, positions = np.concatenate([plain, row[chosen]]), np.concatenate([positions, drawn])
                row[chosen] = len(lists) + np.arange(len(chosen))
        pages = min(self.surface.page.pages, max(1, -(-int(lists.length.max()) // self.layout.page_size)))
        tables = [self._table(number, lists, user, plain, positions) for number in range(1, pages + 1)]
        return ServedSessions(sessions, row, tables, cycle)

    def _table(self, number: int, lists: Lists, user: Ints, plain: Ints, positions: Ints) -> PageTable:
        page = self.surface.page
        slots = np.arange((number - 1) * page.size, number * page.size)
        positions = positions[:, slots[0] : slots[-1] + 1]
        pair = lists.take(plain).at(positions)

        def placement() -> Floats:
            table = self.policy.placement_overall(lists, self.layout, self.surface.name)
            entry = (np.cumsum(lists.length) - lists.length)[plain, None] + positions
            return table[np.minimum(entry, len(table) - 1), slots] if len(table) else np.zeros(pair.shape)

        return PageTable(
            self,
            number,
            pair,
            original_rank=positions + 1,
            randomised=(np.arange(len(plain)) >= len(lists)) & (number == 1 or not self.policy.first_page_only),
            altered=(positions != slots).any(axis=1),
            plain=plain,
            turn=page.next_page * ((lists.length[plain] > number * page.size) & (number < page.pages)),
            law=self.surface.law(self.world, pair, user[plain]),
            placement=placement,
        )


def _placement_by_pair(
    scorer: Scorer, catalog: Catalog, policy: Policy, layout: Layout, segment: int, name: str
) -> Floats:
    """Its arguments are within an estimator's reach, so none of them may hold the truth."""
    lists = rank(scorer, catalog, segment=segment)
    table = np.zeros((catalog.pairs, layout.depth))
    table[lists.pair] = policy.placement_overall(lists, layout, name)
    return table
