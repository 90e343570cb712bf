"""The rank variation of a real log."""

from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from simclick.core.arrays import Floats, Ints
from simclick.core.randomness import Draws
from simclick.core.settings import InputFile
from simclick.errors import InputError
from simclick.formats.twin_file import TwinData
from simclick.plugins import register
from simclick.policies.base import Layout, Policy, Share
from simclick.ranking import Lists


@register
class Replay(Policy):
    """In a `twin` world, draws one of the query's logged pages, each as often as it was logged.

    A page is kept as places in the ranker's list, so another ranker gets the same variation about its own order.
    """

    type: Literal["replay"] = "replay"
    first_page_only: ClassVar[bool] = False
    path: InputFile
    """The data file of the twin."""
    share: Share = 1.0
    """The share of sessions that get a logged page rather than the ranker's own."""

    @cached_property
    def data(self) -> TwinData:
        return TwinData.read(self.path)

    def _queries(self, lists: Lists) -> Ints:
        """[lists] A catalog holds its pairs query by query, in the order of their names, as the file does."""
        sizes = self.data.sizes
        query = np.searchsorted(np.cumsum(sizes)[:-1], lists.pair.take(lists.start, mode="clip"), side="right")
        if (lists.length != sizes[query]).any():
            raise InputError(f"{self.path}: `replay` needs the twin world of this file, with all its candidates")
        return query

    def draw(self, lists: Lists, layout: Layout, draws: Draws) -> Ints:
        query, traffic = self._queries(lists), self.data.traffic
        page = np.cumsum(traffic)[query] - draws.uniform("replay") * traffic[query]
        return completed(self.data.rankings[np.searchsorted(np.cumsum(self.data.pages), page)], layout.depth)

    def placement(self, lists: Lists, layout: Layout) -> Floats:
        data, query = self.data, self._queries(lists)
        wanted = np.isin(data.ranking_query, query)
        of, positions = data.ranking_query[wanted], completed(data.rankings[wanted], layout.depth)
        ranking, slot = np.nonzero(positions < data.sizes[of, None])
        first, chance = np.cumsum(data.sizes) - data.sizes, data.pages[wanted] / data.traffic[of]
        table = np.zeros((len(data.items), layout.depth))
        np.add.at(table, (first[of[ranking]] + positions[ranking, slot], slot), chance[ranking])
        return table[first[query][lists.row] + lists.position]


def completed(rankings: Ints, depth: int) -> Ints:
    """[rankings, depth] A page that ends early goes on with the best places that it lacks."""
    if depth <= rankings.shape[1] and (rankings[:, depth - 1] >= 0).all():
        return rankings[:, :depth]
    spare = np.tile(np.arange(depth + 1), (len(rankings), 1))
    np.put_along_axis(spare, np.where((rankings >= 0) & (rankings < depth), rankings, depth), -1, axis=1)
    both = np.hstack([rankings, spare[:, :depth]])
    return np.take_along_axis(both, np.argsort(both < 0, axis=1, kind="stable")[:, :depth], axis=1)
