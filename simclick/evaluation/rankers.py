"""The two rankers under comparison, and the pages that they would show."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simclick.catalog import Catalog
from simclick.core.arrays import Ints, distinct
from simclick.ranking import RankingCache, Scorer


@dataclass(frozen=True, eq=False)
class RankerPair:
    """A candidate against the live ranker. Each is judged by its first page, without exploration."""

    catalog: Catalog
    live: Scorer
    candidate: Scorer
    page_sizes: Sequence[int]
    """For each segment."""

    @property
    def personal(self) -> bool:
        return self.live.personal or self.candidate.personal

    @cached_property
    def _rankings(self) -> list[RankingCache]:
        return [RankingCache(scorer, self.catalog) for scorer in (self.live, self.candidate)]

    def first_pages(self, query: Ints, user: Ints, segment: int) -> Ints:
        """[2, visits, slots] The live ranker's pages, then the candidate's."""
        example, visit = distinct([query, user] if self.personal else [query])
        lists = (each.lists(query[example], user[example], segment) for each in self._rankings)
        return np.stack([each.top(self.page_sizes[segment])[visit] for each in lists])
