"""The ``evaluate`` block of a scenario."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from simclick.core.settings import Abbreviated, Count, IdleKeys, Settings, Surroundings, fault, one_or_many
from simclick.evaluation.base import AnyMethod, Method, Offline, SessionCount
from simclick.evaluation.offline.click_metrics import NaiveNDCG, WeightedDCG
from simclick.evaluation.online.ab_test import ABTest
from simclick.evaluation.online.interleaving import TeamDraft
from simclick.rankers.base import AnyRanker

_Many = BeforeValidator(one_or_many)
_LADDER = 100, 300, 1000, 3000, 10_000, 30_000
MOST_TRIAL_SESSIONS = 1e10
"""Trials times the sum of the amounts of traffic."""


class Sensitivity(Settings):
    """Repeats each method on fresh traffic, for the first cycle that is judged in replicate 1."""

    sessions: Annotated[tuple[SessionCount, ...], Field(min_length=1, max_length=100), _Many] = _LADDER
    """The amounts of traffic to try. A method stops climbing once every trial names the same winner."""
    trials: Annotated[Count, Field(le=100_000)] = 100
    """Repetitions at each amount."""
    better_by: Literal["ndcg", "clicks_per_page", "success"] = "ndcg"
    """The true measure that decides which ranker is the better one."""

    @field_validator("sessions")
    @classmethod
    def _ascending(cls, sessions: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(sorted(set(sessions)))

    @model_validator(mode="after")
    def _affordable(self) -> Self:
        if (total := self.trials * sum(self.sessions)) > MOST_TRIAL_SESSIONS:
            cause = f"trials x sessions is {total:.3g} for each method; the limit is {MOST_TRIAL_SESSIONS:.0e}"
            raise fault(("sessions",), cause)
        return self


class Evaluate(Abbreviated):
    """Judges candidates against the live ranker, on sessions of its own. It changes no other result."""

    bare_key: ClassVar[str] = "methods"

    methods: Annotated[tuple[AnyMethod, ...], Field(min_length=1), _Many] = (
        NaiveNDCG(),
        WeightedDCG(),
        TeamDraft(),
        ABTest(),
    )
    """The ways of judging. A list in place of the whole block is taken as this key."""
    candidates: dict[str, AnyRanker] = {}
    """Rankers, by name, that are trained on the arm's log and never deployed. By default the arm's own is judged."""
    arms: Annotated[tuple[str, ...], Field(min_length=1), _Many] | None = None
    """The arms in which to judge; by default all but the references and those with a `split`."""
    cycles: Annotated[tuple[Count, ...], Field(min_length=1), _Many] | None = None
    """The cycles at whose end to judge. By default all but the last, or the only one."""
    sessions: SessionCount | None = None
    """The traffic that each method gets; by default as much as one cycle has."""
    sensitivity: Sensitivity | None = None
    """Measure each method's power and false positives. `true` takes the defaults."""

    @field_validator("sensitivity", mode="before", json_schema_input_type=Sensitivity | bool | None)
    @classmethod
    def _switch(cls, value: Any) -> Any:
        switches: dict[str, Any] = {"true": {}, "yes": {}, "on": {}, "false": None, "no": None, "off": None}
        return switches.get(str(value).lower(), value) if isinstance(value, str | bool) else value

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        labels = [method.label for method in self.methods]
        for index, label in enumerate(labels):
            if label in labels[:index]:
                raise fault(("methods", index), f'two methods are called "{label}"; give one a "name"')
        return self

    def idle_keys(self, around: Surroundings) -> IdleKeys:
        if all(method.sessions or on_training_clicks(method) for method in self.methods):
            yield "sessions", "every method has sessions of its own, or reads the training clicks"
        if all(map(on_training_clicks, self.methods)):
            yield "sensitivity", "every method reads the training clicks, which cannot be drawn afresh"

    def judged_cycles(self, cycles: int) -> list[int]:
        return sorted(set(self.cycles or range(1, max(cycles, 2))))


def on_training_clicks(method: Method | None) -> bool:
    return isinstance(method, Offline) and method.clicks == "training"


def log_readers(gate: Method | None, evaluate: Evaluate | None) -> tuple[Settings | None, ...]:
    """The methods and candidates that read the arm's own log, and so decide what it must keep."""
    methods = tuple(filter(on_training_clicks, (gate, *(evaluate.methods if evaluate else ()))))
    return (*methods, *(evaluate.candidates.values() if evaluate else ()))
