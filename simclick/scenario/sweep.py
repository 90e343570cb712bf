"""The points of a sweep: one scenario for each combination of values."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from simclick.core.settings import Settings, parse_number
from simclick.errors import InputError
from simclick.plugins import Plugin
from simclick.scenario.editing import assign, unfold
from simclick.scenario.messages import validate
from simclick.scenario.schema import Scenario

MOST_POINTS = 2000
CASE = "case"
"""The sweep's key for labelled sets of keys that change together."""
_FIXED = ("sweep", "name", "description", "metrics", "memory_limit_gb")

Label = str | int | float | None


@dataclass(frozen=True, eq=False)
class SweepPoint:
    labels: dict[str, Label]
    """The value of each swept key, as the tables show it."""
    scenario: Scenario


def points(scenario: Scenario) -> list[SweepPoint]:
    """The first key varies slowest. Without a sweep there is one point, the scenario itself."""
    if not scenario.sweep:
        return [SweepPoint({}, scenario)]
    for key in _swept_keys(scenario.sweep):
        if str(key).partition(".")[0] in _FIXED:
            raise InputError(f'{place_of(key)}: "{key}" cannot be swept')
    axes = {key: _axis(key, values) for key, values in scenario.sweep.items()}
    if (count := math.prod(map(len, axes.values()))) > MOST_POINTS:
        raise InputError(f"{place_of(next(iter(axes)))}: {count:,} combinations; the limit is {MOST_POINTS:,}")
    found = []
    for combination in product(*axes.values()):
        chosen = dict(zip(axes, combination, strict=True))
        tree = unfold(scenario) | {"sweep": {}}
        values = {key: value for key, (_, value) in chosen.items()}
        values = values.pop(CASE, {}) | values
        for key in sorted(values, key=lambda key: key.count(".")):  # A whole block before any key inside it.
            tree = assign(tree, key, values[key])
        labels = {str(key): label for key, (label, _) in chosen.items()}
        where = ", ".join(f"{key} = {label}" for key, label in labels.items())
        try:
            found.append(SweepPoint(labels, validate(Scenario, tree, place_of(next(iter(axes))))))
        except InputError as error:
            raise InputError(f"{error} (in the sweep, at {where})") from None
    return found


def overwrites(sweep: Mapping[Any, Any], key: str) -> bool:
    """Whether the sweep sets ``key``, or a block that holds it."""
    return any(f"{key}.".startswith(f"{name}.") for name in _swept_keys(sweep))


def _swept_keys(sweep: Mapping[Any, Any]) -> list[Any]:
    cases = sweep[CASE].values() if isinstance(sweep.get(CASE), Mapping) else ()
    return [*sweep, *(name for case in cases if isinstance(case, Mapping) for name in case)]


def place_of(key: str) -> str:
    return getattr(key, "place", "") or "sweep"


def _axis(key: str, values: Any) -> list[tuple[Label, Any]]:
    """Each value of a swept key, with its label."""
    if not isinstance(values, Mapping | list | tuple) or not values or "type" in values:
        raise InputError(f'{place_of(key)}: the sweep of "{key}" needs a list of values, or labels with values')
    if key == CASE and not (isinstance(values, Mapping) and all(isinstance(case, dict) for case in values.values())):
        raise InputError(f'{place_of(key)}: "case" needs labels, each with dotted keys and their values, or {{}}')
    labels: Sequence[Label]
    if isinstance(values, Mapping):
        labels, values = [str(label) for label in values], list(values.values())
    else:
        labels = _labels(values)
    if len(set(labels)) < len(labels):
        raise InputError(f'{place_of(key)}: the sweep of "{key}" has a value twice')
    return list(zip(labels, values, strict=True))


def _labels(values: Sequence[Any]) -> Sequence[Label]:
    """Numbers if all can be, so that figures get a numeric axis. Else the shortest words that tell them apart."""
    try:
        numbers = [None if value is None else float(parse_number(value)) for value in values]  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        short = [_words(value, full=False) for value in values]
        return short if len(set(short)) == len(short) else [_words(value, full=True) for value in values]
    if all(number is None or (number.is_integer() and abs(number) < 2**53) for number in numbers):
        return [None if number is None else int(number) for number in numbers]
    return numbers


def _words(value: Any, full: bool) -> str:
    if isinstance(value, Settings):
        value = unfold(value) | {"type": value.type} if isinstance(value, Plugin) else unfold(value)
    if isinstance(value, Mapping):
        if "type" in value and not full:
            return str(value["type"])
        return "{" + ", ".join(f"{name}: {_words(entry, full)}" for name, entry in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(_words(entry, full) for entry in value) + "]"
    return "none" if value is None else str(value)
