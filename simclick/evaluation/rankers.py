"""The two rankers under comparison, and the pages that they would show."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from simclick.catalog import Catalog
from simclick.core.arrays import Ints, distinct
from simclick.ranking import Scorer, rank


@dataclass(frozen=True, eq=False)
class RankerPair:
    """A candidate against the live ranker. Each is judged by its first page, without exploration."""

    catalog: Catalog
    live: Scorer
    candidate: Scorer
    page_sizes: Sequence[int]
    """For each segment."""
    _by_query: dict[tuple[int, int], Ints] = field(default_factory=dict, init=False)

    @property
    def personal(self) -> bool:
        return self.live.personal or self.candidate.personal

    def first_pages(self, query: Ints, user: Ints, segment: int) -> Ints:
        """[2, visits, slots] The live ranker's pages, then the candidate's."""
        pages, size = [], self.page_sizes[segment]
        for side, scorer in enumerate((self.live, self.candidate)):
            if scorer.personal:
                example, kind = distinct([query, user])
                pages.append(rank(scorer, self.catalog, query[example], user[example], segment).top(size)[kind])
                continue
            if (side, segment) not in self._by_query:
                self._by_query[side, segment] = rank(scorer, self.catalog, segment=segment).top(size)
            pages.append(self._by_query[side, segment][query])
        return np.stack(pages)
