"""What the tests of judging share."""

import numpy as np
from pydantic import TypeAdapter

from simclick.evaluation.base import AnyMethod

method = TypeAdapter(AnyMethod).validate_python


def pattern_chance(law, clicks):
    """The chance of one pattern of clicks on a law's first page, by following every branch."""
    look, click, after_click, after_skip = (
        np.broadcast_to(part, law.click.shape)[0] for part in (law.look, law.click, law.after_click, law.after_skip)
    )

    def onward(slot, last):
        if slot == len(clicks):
            return 1.0
        looks = look[slot] * (1 if law.look_by_last_click is None else law.look_by_last_click[slot, last])
        stopped = not any(clicks[slot + 1 :])
        if clicks[slot]:
            rest = after_click[slot] * onward(slot + 1, slot + 1) + (1 - after_click[slot]) * stopped
            return looks * click[slot] * rest
        rest = onward(slot + 1, last)
        return (1 - looks) * rest + looks * (1 - click[slot]) * (
            after_skip[slot] * rest + (1 - after_skip[slot]) * stopped
        )

    return onward(0, 0)
