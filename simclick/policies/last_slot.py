"""The randomisation of Oosterhuis and de Rijke (2020) for pages that show only the top k."""

from typing import ClassVar, Literal

import numpy as np

from simclick.core.arrays import Floats, Ints
from simclick.core.randomness import Draws
from simclick.core.settings import Count, IdleKeys, Surroundings
from simclick.plugins import register
from simclick.policies.base import Layout, Policy, Share, unmoved
from simclick.ranking import Lists


@register
class LastSlot(Policy):
    """Exchanges the page's last item with a uniform draw from it and all candidates below it."""

    type: Literal["last_slot"] = "last_slot"
    first_page_only: ClassVar[bool] = False
    share: Share = 1.0
    """The share of sessions that are randomised, all by default: one number, or one for each segment."""
    rank: Count | None = None
    """The rank to fill instead, such as the last above a fold."""

    def idle_keys(self, around: Surroundings) -> IdleKeys:
        yield from super().idle_keys(around)
        if around.candidates <= min(self.rank or around.ranks, around.ranks):
            yield from ((key, "no query has a candidate below that rank") for key in ("share", "rank"))
        elif self.rank and self.rank > around.ranks:
            yield "rank", f"a page has at most {around.ranks} results"

    def _slot(self, layout: Layout) -> int:
        return min(self.rank or layout.page_size, layout.page_size) - 1

    def _exchanged(self, steps_down: Ints, layout: Layout) -> Ints:
        last, positions = self._slot(layout), np.tile(np.arange(layout.depth), (len(steps_down), 1))
        positions[positions == last + steps_down[:, None]] = last
        positions[:, last] = last + steps_down
        return positions

    def draw(self, lists: Lists, layout: Layout, draws: Draws) -> Ints:
        return self._exchanged(draws.below(np.maximum(lists.length - self._slot(layout), 1), "last slot"), layout)

    def outcomes(self, length: int, layout: Layout) -> tuple[Ints, Floats]:
        choices = max(length - self._slot(layout), 1)
        return self._exchanged(np.arange(choices), layout), np.full(choices, 1 / choices)

    def placement(self, lists: Lists, layout: Layout) -> Floats:
        last, position, slot = self._slot(layout), lists.position[:, None], np.arange(layout.depth)
        length = lists.length[lists.row][:, None]
        each = 1 / np.maximum(length - last, 1)
        chance = np.where((position == last) | (slot == last), each, (position == slot) * (1 - each))
        return np.where((position >= last) & (slot >= last) & (slot < length), chance, unmoved(lists, layout))
