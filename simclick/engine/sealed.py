"""Functions that a plug-in may call, although they hold the truth.

A closure or a partial lays its contents open to whoever holds it. A sealed function has no attributes: what it
stands for stays on the engine's side. That stops mistakes and shortcuts. It is no sandbox, as Python has none.
"""

from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

from simclick.ranking import Scorer

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_FUNCTIONS: WeakKeyDictionary[object, Any] = WeakKeyDictionary()


class Sealed(Generic[Arguments, Result]):
    def __init__(self, function: Callable[Arguments, Result]) -> None:
        _FUNCTIONS[self] = function

    def __call__(self, *arguments: Arguments.args, **keys: Arguments.kwargs) -> Result:
        result: Result = _FUNCTIONS[self](*arguments, **keys)
        return result

    def __deepcopy__(self, memo: object) -> "Sealed[Arguments, Result]":
        return self


class SealedScorer(Scorer):
    """The scores of a scorer, without what they were made from."""

    def __init__(self, scorer: Scorer) -> None:
        self.personal, self.evidence, self._score = scorer.personal, scorer.evidence, Sealed(scorer.score)

    def score(self, *arguments: Any, **keys: Any) -> Any:
        return self._score(*arguments, **keys)
