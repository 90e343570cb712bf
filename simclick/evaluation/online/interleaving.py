"""Interleaving: each user sees one page that is made from both rankings."""

from abc import abstractmethod
from typing import ClassVar, Literal

import numpy as np

from simclick.core.arrays import Bools, Floats, Ints, distinct
from simclick.evaluation.base import Online, Verdict, Visitors
from simclick.evaluation.means import Sample
from simclick.plugins import register


class Interleaving(Online):
    """Shows one page made from both rankings. The difference is the candidate's wins less its losses, per session."""

    measures_target: ClassVar[bool] = False

    @abstractmethod
    def tosses(self, slots: int) -> int:
        """How many coins one page takes."""

    @abstractmethod
    def merge(self, rankings: Ints, coins: Bools) -> tuple[Ints, Ints]:
        """From [2, pages, slots] rankings (live first) and [pages, tosses] coins: the pages, and what ``credit`` needs.

        A coin that is True lets the candidate go first.
        """

    @abstractmethod
    def credit(self, marks: Ints, click: Bools) -> Ints:
        """[sessions] The candidate's credit less the live ranker's, from each session's marks and clicks."""

    def observe(self, visitors: Visitors) -> list[Ints | Bools]:
        coins = [visitors.coins.uniform("first", toss) < 0.5 for toss in range(self.tosses(visitors.live.shape[1]))]
        example, row = distinct([visitors.visit, *coins])
        rankings = np.stack([visitors.live, visitors.candidate])[:, visitors.visit[example]]
        pages, marks = self.merge(rankings, np.transpose(coins)[example])
        seen = visitors.show(pages, row)
        return [np.sign(self.credit(marks[row], seen.satisfied if self.outcome == "success" else seen.click))]

    def analyse(self, sample: Sample, records: list[Floats]) -> Verdict:
        return Verdict.of(sample.mean(records[0]))


class _Draft:
    """Pages that are filled slot by slot from two rankings, with no item twice."""

    def __init__(self, rankings: Ints) -> None:
        self.rankings, self.rows = rankings, np.arange(rankings.shape[1])
        self.slots: int = rankings.shape[2]
        self.pages = np.full((len(self.rows), self.slots), -1)
        self.unused = rankings >= 0

    def best_unused(self) -> Ints:
        """[2, pages] Each ranking's best position whose item is not on the page; ``slots`` if there is none."""
        return np.asarray(np.where(self.unused.any(axis=2), self.unused.argmax(axis=2), self.slots))

    def pick(self, slot: int, wanted: Bools, best: Ints) -> Ints:
        """Fill a slot from the ``wanted`` side, or from the other if it has run out. Returns the side that did."""
        side = np.where(best[wanted.astype(int), self.rows] < self.slots, wanted, ~wanted).astype(int)
        position = best[side, self.rows]
        item = np.where(position < self.slots, self.rankings[side, self.rows, position % self.slots], -1)
        self.pages[:, slot] = item
        self.unused &= self.rankings != item[:, None]
        return side


@register
class TeamDraft(Interleaving):
    """The rankers take turns to add their best unused item, and a coin decides who starts each round.

    The team with more clicks wins the session (Radlinski, Kurup and Joachims 2008). Clicks that ignore
    content favour neither, but the winner need not be the ranker that would get more clicks alone.
    """

    type: Literal["team_draft"] = "team_draft"

    def tosses(self, slots: int) -> int:
        return (slots + 1) // 2

    def merge(self, rankings: Ints, coins: Bools) -> tuple[Ints, Ints]:
        draft, team = _Draft(rankings), np.zeros(rankings.shape[1:], np.int8)
        for slot in range(rankings.shape[2]):
            best = draft.best_unused()
            side = draft.pick(slot, coins[:, slot // 2] ^ bool(slot % 2), best)
            team[:, slot] = (2 * side - 1) * (best < draft.slots).all(axis=0)  # No credit once a rival has run out.
        return draft.pages, team

    def credit(self, marks: Ints, click: Bools) -> Ints:
        return np.asarray((marks * click).sum(axis=1))


@register
class Balanced(Interleaving):
    """Takes the next item from whichever ranking has been read less far; one coin settles every tie.

    With k the better rank of the lowest clicked item, the ranker with more clicked items in its top k wins
    (Joachims 2002). It can prefer one ranker even when users click at random.
    """

    type: Literal["balanced"] = "balanced"

    def tosses(self, slots: int) -> int:
        return 1

    def merge(self, rankings: Ints, coins: Bools) -> tuple[Ints, Ints]:
        draft, slots = _Draft(rankings), rankings.shape[2]
        for slot in range(slots):
            live, candidate = best = draft.best_unused()
            draft.pick(slot, np.where(live == candidate, coins[:, 0], candidate < live), best)
        positions = np.full((len(draft.pages), 2, slots), slots, np.int16)  # Of each shown item, in each ranking.
        for position in range(slots):
            positions[draft.pages[:, None] == rankings[:, :, position].T[:, :, None]] = position
        return draft.pages, positions

    def credit(self, marks: Ints, click: Bools) -> Ints:
        lowest = click.shape[1] - 1 - click[:, ::-1].argmax(axis=1)
        depth = marks[np.arange(len(click)), :, lowest].min(axis=1)
        live, candidate = ((marks <= depth[:, None, None]) & click[:, None]).sum(axis=2).T
        return np.asarray(candidate - live)
