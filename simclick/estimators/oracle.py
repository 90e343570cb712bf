"""The one door through which the truth reaches a learner. Results label whatever uses it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from pydantic import PrivateAttr

from simclick.core.arrays import Floats
from simclick.core.settings import walk
from simclick.errors import UnsupportedError
from simclick.plugins import Plugin
from simclick.ranking import Scorer


@dataclass(frozen=True, eq=False)
class Disclosure:
    """What an oracle is told of the truth."""

    parameters: tuple[Mapping[str, Floats], ...]
    """For each segment, the true value of each estimand on the absolute scale."""
    scorer: Scorer
    """Scores by true relevance."""
    note: str = ""
    """Where the parameters cannot be right for every page, why."""

    def __deepcopy__(self, memo: object) -> "Disclosure":
        return self  # It never changes, and holds the whole world.


class Oracle(Plugin):
    """A plug-in that is handed the truth before it is used."""

    kind: ClassVar[str] = "oracle"
    _truth: Disclosure | None = PrivateAttr(None)

    @property
    def truth(self) -> Disclosure:
        if self._truth is None:
            raise UnsupportedError("there is no oracle outside a simulation")
        return self._truth


def uses_oracle(settings: object) -> bool:
    return any(isinstance(part, Oracle) for _, part in walk(settings))
