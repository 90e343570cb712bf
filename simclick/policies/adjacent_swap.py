"""The gentlest randomisation: neighbours change places."""

from typing import ClassVar, Literal

import numpy as np

from simclick.core.arrays import Floats, Ints
from simclick.core.randomness import Draws
from simclick.plugins import register
from simclick.policies.base import Layout, exchanged, unmoved
from simclick.policies.uniform import TopPolicy
from simclick.ranking import Lists


@register
class AdjacentSwap(TopPolicy):
    """Exchanges a uniformly drawn rank with the one above it. `depth: 2` swaps only ranks 1 and 2.

    Drawing rank 1 leaves the page as it is, so there are untouched pages to compare with at any share.
    """

    type: Literal["adjacent_swap"] = "adjacent_swap"
    intervention: ClassVar[str] = "adjacent_swap"

    def draw(self, lists: Lists, layout: Layout, draws: Draws) -> Ints:
        lower = draws.below(self.reach(lists, layout), "adjacent swap")
        return exchanged(np.maximum(lower - 1, 0), lower, layout)

    def placement(self, lists: Lists, layout: Layout) -> Floats:
        reach = self.reach(lists, layout)[lists.row][:, None]
        position, slot = lists.position[:, None], np.arange(layout.depth)
        moves = ((abs(position - slot) == 1) & (position < reach) & (slot < reach)) / reach
        return np.asarray(moves + unmoved(lists, layout) * (1 - moves.sum(axis=1, keepdims=True)))

    def outcomes(self, length: int, layout: Layout) -> tuple[Ints, Floats]:
        lower = np.arange(min(length, self.deepest(layout)))
        return exchanged(np.maximum(lower - 1, 0), lower, layout), np.full(len(lower), 1 / len(lower))
