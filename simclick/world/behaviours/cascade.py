"""The cascade model (Craswell et al. 2008)."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from simclick.core.arrays import Floats
from simclick.plugins import register
from simclick.world.behaviours.base import Behaviour
from simclick.world.law import ClickLaw, TruePage


@register
class Cascade(Behaviour):
    """Reads from the top, and stops at the first click."""

    type: Literal["cascade"] = "cascade"

    def law(self, page: TruePage) -> ClickLaw:
        return ClickLaw(click=page.attractiveness, after_click=0.0)

    def parameters(self, slots: int) -> Mapping[str, Floats]:
        return {"continue_after_click": np.zeros(slots), "continuation": np.ones(slots)}
