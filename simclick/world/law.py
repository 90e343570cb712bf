"""The one click law that every behaviour fills in, and its exact probabilities."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simclick.core.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class TruePage:
    """The truth about some pages. Every array is [pages, slots]."""

    attractiveness: Floats
    satisfaction: Floats
    conspicuous: Bools

    @property
    def slots(self) -> int:
        return int(self.attractiveness.shape[1])


@dataclass(frozen=True, eq=False)
class ClickLaw:
    """What a user who reaches a rank does there: what a Behaviour returns. Each part broadcasts to [pages, slots].

    They look with probability ``look``, and move to the next rank if they do not. Having looked, they
    click with probability ``click``, and then go on with ``after_click`` or ``after_skip``. So

        examination_k = look_k prod_{j<k} (1 - look_j (click_j (1 - after_click_j) + (1 - click_j) (1 - after_skip_j)))

    Example:
        >>> cascade = simclick.ClickLaw(click=np.array([[0.8, 0.5, 0.2]]), after_click=0.0)
        >>> cascade.examination.round(3).tolist(), cascade.clicks.round(3).tolist()
        ([[1.0, 0.2, 0.1]], [[0.8, 0.1, 0.02]])
    """

    click: Floats
    look: Floats | float = 1.0
    after_click: Floats | float = 1.0
    after_skip: Floats | float = 1.0
    satisfied: Floats | float = 1.0
    """The chance that a click meets the user's need. Where users stop, satisfied ones stop first."""
    look_by_last_click: Floats | None = None
    """[slots, slots] A factor on ``look``, by rank (row) and last clicked rank (column; 0 for none)."""

    @cached_property
    def stops(self) -> bool:
        """Whether a user can stop before the foot of the page."""
        return bool(np.count_nonzero(self.after_click != 1) or np.count_nonzero(self.after_skip != 1))

    @cached_property
    def examination(self) -> Floats:
        """[pages, slots] The marginal chance that each rank is examined."""
        shape = self.click.shape
        look = np.broadcast_to(self.look, shape)
        if self.look_by_last_click is None:
            if not self.stops:
                return look
            stop = look * (self.click * (1 - self.after_click) + (1 - self.click) * (1 - self.after_skip))
            reach = np.ones(shape)
            np.cumprod(1 - stop[:, :-1], axis=1, out=reach[:, 1:])
            return np.asarray(reach * look)
        after_click, after_skip = (np.broadcast_to(p, shape) for p in (self.after_click, self.after_skip))
        examination = np.zeros(shape)
        reading = np.zeros((shape[1] + 1, shape[0]))  # The chance of still reading, by last clicked rank.
        reading[0] = 1
        for slot in range(shape[1]):
            click = self.click[:, slot]
            looked = reading[: slot + 1] * look[:, slot] * self.look_by_last_click[slot, : slot + 1, None]
            examination[:, slot] = looked.sum(axis=0)
            reading[: slot + 1] -= looked * (1 - (1 - click) * after_skip[:, slot])
            reading[slot + 1] = examination[:, slot] * click * after_click[:, slot]
        return examination

    @cached_property
    def clicks(self) -> Floats:
        """[pages, slots] The marginal chance that each rank is clicked."""
        return self.examination * self.click

    @cached_property
    def bounds(self) -> "Bounds":
        return Bounds(self)

    def sample(self, uniform: Floats, row: Ints) -> tuple[Bools, Bools, Bools]:
        """Clicks, satisfied clicks and examinations, from one uniform number for each rank of each session.

        ``row`` is [sessions]: the page that each is shown. The other arrays are [slots, sessions].
        """
        bounds = self.bounds
        cut = bounds.click[:, row]
        if self.look_by_last_click is not None:
            uniform, last_click = uniform.copy(), np.zeros(len(row), np.intp)
            for slot, chance in enumerate(uniform):
                with np.errstate(divide="ignore", over="ignore"):
                    chance /= self.look_by_last_click[slot, last_click]
                last_click[chance < cut[slot]] = slot + 1
        click, seen = uniform < cut, uniform < bounds.look[:, row]
        if self.stops:
            stops = seen & (uniform >= np.where(click, bounds.click_on[:, row], bounds.skip_on[:, row]))
            reached = stops.cumsum(axis=0) == stops
            click, seen = click & reached, seen & reached
        return click, click & (uniform >= bounds.satisfied[:, row]), seen


class Bounds:
    """The law as cuts of one uniform number for each rank, which both engines read. Each is [slots, pages].

    0 .. click_on .. click .. skip_on .. look .. 1 separate: a click and going on, a click and stopping,
    a skip and going on, a skip and stopping, and not looking. Clicks from ``satisfied`` up satisfy.
    """

    def __init__(self, law: ClickLaw) -> None:
        self._law = law
        self.click = self._by_slot(law.look * law.click)

    def _by_slot(self, chance: Floats | float) -> Floats:
        table = np.empty(self._law.click.shape[::-1])
        table.T[...] = chance
        return table

    @cached_property
    def look(self) -> Floats:
        return self._by_slot(self._law.look)

    @cached_property
    def click_on(self) -> Floats:
        return self.click * self._by_slot(self._law.after_click)

    @cached_property
    def skip_on(self) -> Floats:
        return self.look - (self.look - self.click) * self._by_slot(1 - self._law.after_skip)

    @cached_property
    def satisfied(self) -> Floats:
        return self.click * self._by_slot(1 - self._law.satisfied)
