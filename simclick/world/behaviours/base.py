"""What a behaviour is, and its exact probabilities on one page."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Annotated, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from simclick.core.arrays import Floats
from simclick.core.settings import Probability
from simclick.errors import InputError
from simclick.plugins import Named, Plugin, blame
from simclick.world.law import ClickLaw, TruePage


class Behaviour(Plugin):
    """How users read a page and click on it."""

    kind: ClassVar[str] = "behaviour"
    uses_satisfaction: ClassVar[bool] = False
    """Whether true relevance is attractiveness times satisfaction, rather than attractiveness alone."""

    snippet_pull: Probability = 0
    """Presentation bias: the chance that a conspicuous item draws a click which it had not earned."""

    @abstractmethod
    def law(self, page: TruePage) -> ClickLaw: ...

    def parameters(self, slots: int) -> Mapping[str, Floats]:
        """The numbers that define it, by estimand: the truth for estimators, or a correction's assumption."""
        return {}

    def checked_law(self, page: TruePage) -> ClickLaw:
        """``law``, checked, with presentation bias added."""
        with blame(self):
            law = self.law(page)
            if not isinstance(law, ClickLaw):
                raise ValueError(f"it returned {type(law).__name__}, not a ClickLaw")
            for part in fields(law):
                if (chance := getattr(law, part.name)) is None:
                    continue
                if not 0 <= np.min(chance, initial=0) <= np.max(chance, initial=0) <= 1 + 1e-12:
                    raise ValueError(f'its "{part.name}" is not a probability')
                by_last_click = part.name == "look_by_last_click"
                np.broadcast_to(chance, (page.slots, page.slots) if by_last_click else page.attractiveness.shape)
        click = np.broadcast_to(law.click, page.attractiveness.shape)
        if not self.snippet_pull:
            return replace(law, click=click)
        pulled = click + (1 - click) * self.snippet_pull * page.conspicuous
        earned = np.divide(click, pulled, out=np.ones(click.shape), where=pulled > 0)
        return replace(law, click=pulled, satisfied=law.satisfied * earned)


AnyBehaviour = Annotated[Behaviour, Named(("behaviour",), default="pbm")]


def _law(behaviour: Behaviour, attractiveness: ArrayLike, satisfaction: ArrayLike, marks: ArrayLike) -> ClickLaw:
    given = np.atleast_2d(np.asarray(attractiveness, float)), np.asarray(satisfaction, float)
    if not all(((chance >= 0) & (chance <= 1)).all() for chance in given):
        raise InputError("attractiveness and satisfaction must lie between 0 and 1")
    return behaviour.checked_law(TruePage(*np.broadcast_arrays(*given, np.asarray(marks, bool))))


def click_probabilities(
    behaviour: Behaviour,
    attractiveness: ArrayLike,
    satisfaction: ArrayLike = 0.6,
    conspicuous: ArrayLike = False,
) -> Floats:
    """The exact chance of a click at each rank, for one page [slots] or several [pages, slots]."""
    return _law(behaviour, attractiveness, satisfaction, conspicuous).clicks.reshape(np.shape(attractiveness))


def examination_probabilities(
    behaviour: Behaviour,
    attractiveness: ArrayLike,
    satisfaction: ArrayLike = 0.6,
    conspicuous: ArrayLike = False,
) -> Floats:
    """The exact chance that each rank is examined, for one page [slots] or several [pages, slots]."""
    law = _law(behaviour, attractiveness, satisfaction, conspicuous)
    return law.examination.reshape(np.shape(attractiveness)).copy()
