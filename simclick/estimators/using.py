"""Where a correction gets its parameters: from the oracle, an estimator, or an assumed behaviour."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Protocol, runtime_checkable

import numpy as np

from simclick.catalog import Catalog
from simclick.core.arrays import Floats
from simclick.errors import InputError, UnsupportedError
from simclick.estimators.base import BY_PAIR, Axis, Estimate, Estimator
from simclick.estimators.oracle import Oracle
from simclick.log import ClickLog
from simclick.plugins import Named, Plugin, blame, register, registered

Using = Annotated[Plugin, Named(("estimator", "behaviour", "oracle"))]

Model = tuple[str, ...]
"""A model of the bias, as the estimands that define it."""
POSITION: Model = ("examination",)
TRUST: Model = ("click_slope", "click_offset")
DCM: Model = ("continue_after_click",)
DBN: Model = ("continuation", "satisfaction")
CCM: Model = ("continuation", "continue_after_irrelevant", "continue_after_relevant")
UBM: Model = ("examination_after_click",)
CHAINS = (UBM, CCM, DCM, DBN)
"""The models in which examination depends on what is above."""

_DEFAULTS = {
    POSITION: ("clicks_per_examination", "swap", "adjacent_swap", "shuffle", "pbm_em", "all_pairs"),
    TRUST: ("trust_em",),
    DCM: ("dcm_em",),
}
"""For each model, the estimators to try, best first."""


@register
class TrueParameters(Oracle):
    """The true parameters, which no real system has."""

    type: Literal["oracle"] = "oracle"


@runtime_checkable
class Assumption(Protocol):
    """A behaviour, seen from below: just the numbers that define it."""

    def parameters(self, slots: int) -> Mapping[str, Floats]: ...


@dataclass(frozen=True, eq=False)
class Parameters:
    """Estimates from one source, each for one segment or for all."""

    source: str
    estimates: Sequence[Estimate]

    def get(self, estimand: str, segment: int) -> Estimate | None:
        wanted = (e for e in self.estimates if e.estimand == estimand and e.segment in (None, segment))
        return next(wanted, None)


def sources(using: Plugin | None, models: Sequence[Model]) -> list[Plugin]:
    """``using``, or else the default estimators of the last of ``models`` that has any."""
    if using is not None:
        return [using]
    known = registered("estimator")
    names = next(_DEFAULTS[model] for model in reversed(models) if model in _DEFAULTS)
    kinds = [known[name] for name in names]
    # Nobody reads a default's held-out fit, which would double its cost.
    return [kind.model_validate({"held_out": False} if "held_out" in kind.model_fields else {}) for kind in kinds]


def offered(source: Plugin) -> Sequence[str] | None:
    """The estimands that a source can give. None for the oracle, where that depends on the users."""
    if isinstance(source, Estimator):
        return source.estimands
    if isinstance(source, Assumption):
        with blame(source):
            return list(source.parameters(1))
    return None


def first_model(models: Sequence[Model], estimands: Sequence[str]) -> Model | None:
    return next((model for model in models if set(model) <= set(estimands)), None)


def check_source(user: str, using: Plugin | None, models: Sequence[Model]) -> None:
    """Refuse a source that can never give the parameters of any of ``models``."""
    if using is None or (given := offered(using)) is None or first_model(models, given):
        return
    fitting = [name for name, kind in registered("estimator").items() if _fits(kind, models)]
    raise InputError(
        f'"{user}" cannot use "{using.type}", which gives {_listed(given) or "no parameters"}; it needs '
        f"{described(models)}, so set `using` to one of: {', '.join([*fitting, 'oracle'])}"
    )


def _fits(kind: type[Plugin], models: Sequence[Model]) -> bool:
    return issubclass(kind, Estimator) and first_model(models, kind.estimands) is not None


def _listed(estimands: Sequence[str]) -> str:
    return " and ".join(estimands)


def described(models: Sequence[Model]) -> str:
    return ", or ".join(map(_listed, models))


def parameters(
    source: Plugin,
    log: ClickLog,
    catalog: Catalog,
    needed: Sequence[str] = (),
    intervals: bool = True,
) -> Parameters:
    """All that one source gives, which must include the estimands ``needed``."""
    if isinstance(source, Estimator):
        found = Parameters(source.label, source.run(log, catalog, intervals))
    elif isinstance(source, Oracle):
        told = [e for segment, known in enumerate(source.truth.parameters) for e in _exact(known, segment)]
        found = Parameters("oracle", [estimate.noting(source.truth.note) for estimate in told])
    else:
        assert isinstance(source, Assumption)
        with blame(source):
            found = Parameters(f"assumed {source.type}", _exact(source.parameters(log.slots), None))
    if missing := [name for name in needed if all(each.estimand != name for each in found.estimates)]:
        raise UnsupportedError(f"{found.source} does not give {_listed(missing)}")
    return found


def _exact(known: Mapping[str, Floats], segment: int | None) -> list[Estimate]:
    estimates = []
    for name, given in known.items():
        values = np.asarray(given, float)
        by: Axis = "pair" if name in BY_PAIR else "rank and last click" if values.ndim == 2 else "rank"
        estimates.append(Estimate(name, by, values, relative=False, segment=segment))
    return estimates
