"""Policies that randomise without regard to scores."""

from typing import ClassVar, Literal

import numpy as np

from simclick.core.arrays import Floats, Ints
from simclick.core.randomness import Draws
from simclick.core.settings import Count, IdleKeys, Surroundings
from simclick.plugins import register
from simclick.policies.base import Layout, Policy, exchanged, unmoved
from simclick.ranking import Lists


class TopPolicy(Policy):
    """A policy that reorders the top of the first page."""

    depth: Count | None = None
    """The deepest rank that takes part; the whole page by default."""

    def idle_keys(self, around: Surroundings) -> IdleKeys:
        yield from super().idle_keys(around)
        if self.depth and self.depth > around.ranks:
            yield "depth", f"a page has at most {around.ranks} results"

    def reach(self, lists: Lists, layout: Layout) -> Ints:
        """[lists] How many ranks take part."""
        return np.minimum(lists.length, self.deepest(layout))

    def deepest(self, layout: Layout) -> int:
        return min(self.depth or layout.page_size, layout.page_size)


@register
class Swap(TopPolicy):
    """Exchanges rank 1 with a uniformly drawn rank. Drawing rank 1 itself leaves the page as it is."""

    type: Literal["swap"] = "swap"
    intervention: ClassVar[str] = "swap"

    def draw(self, lists: Lists, layout: Layout, draws: Draws) -> Ints:
        return exchanged(0, draws.below(self.reach(lists, layout), "swap"), layout)

    def placement(self, lists: Lists, layout: Layout) -> Floats:
        reach = self.reach(lists, layout)[lists.row][:, None]
        position, slot = lists.position[:, None], np.arange(layout.depth)
        chance = np.where((position == 0) | (slot == 0), 1 / reach, (position == slot) * (1 - 1 / reach))
        return np.where((position < reach) & (slot < reach), chance, unmoved(lists, layout))

    def outcomes(self, length: int, layout: Layout) -> tuple[Ints, Floats]:
        partner = np.arange(min(length, self.deepest(layout)))
        return exchanged(0, partner, layout), np.full(len(partner), 1 / len(partner))


@register
class Shuffle(TopPolicy):
    """Permutes the shown top `depth` uniformly."""

    type: Literal["shuffle"] = "shuffle"
    intervention: ClassVar[str] = "shuffle"

    def draw(self, lists: Lists, layout: Layout, draws: Draws) -> Ints:
        return _sample(self.reach(lists, layout), layout, draws)

    def placement(self, lists: Lists, layout: Layout) -> Floats:
        return _uniform_placement(self.reach(lists, layout), lists, layout)

    def shuffled(self, length: int, layout: Layout) -> int:
        return min(length, self.deepest(layout))


@register
class EpsilonGreedy(Policy):
    """Draws the page uniformly from all candidates, so that items below the page are seen too."""

    type: Literal["epsilon_greedy"] = "epsilon_greedy"
    intervention: ClassVar[str] = "epsilon_greedy"
    first_page_only: ClassVar[bool] = False

    def draw(self, lists: Lists, layout: Layout, draws: Draws) -> Ints:
        return _sample(lists.length, layout, draws)

    def placement(self, lists: Lists, layout: Layout) -> Floats:
        return _uniform_placement(lists.length, lists, layout)

    def shuffled(self, length: int, layout: Layout) -> int:
        return length


def _sample(reach: Ints, layout: Layout, draws: Draws) -> Ints:
    """Fill the slots from the first ``reach`` positions, uniformly and without replacement (Fisher-Yates)."""
    rows = np.arange(len(reach))
    width = max(layout.depth, int(reach.max(initial=0)))
    positions = np.tile(np.arange(width, dtype=np.int32), (len(reach), 1))
    for slot in range(min(layout.depth, int(reach.max(initial=0)))):
        other = slot + draws.below(np.maximum(reach - slot, 1), "sample", slot)
        positions[rows, slot], positions[rows, other] = positions[rows, other], positions[rows, slot]
    return positions[:, : layout.depth]


def _uniform_placement(reach: Ints, lists: Lists, layout: Layout) -> Floats:
    among = reach[lists.row][:, None]
    drawn = (lists.position[:, None] < among) & (np.arange(layout.depth) < among)
    return np.where(drawn, 1 / among, unmoved(lists, layout))
