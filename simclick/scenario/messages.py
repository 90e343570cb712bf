"""Turns pydantic's errors into messages with the place, the cause and the way out."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from simclick.core.settings import Location, Settings
from simclick.errors import InputError
from simclick.scenario.editing import unfold

Model = TypeVar("Model", bound=Settings)

_MOST_ERRORS = 10
_EXPECTED = {
    "model_type": "expected keys with values, such as {key: value}",
    "dict_type": "expected names with values, such as {name: value}",
    "tuple_type": "expected a list, such as [a, b]",
    "string_type": "expected text",
    "float_type": "expected a number",
    "int_type": "expected a whole number",
    "int_from_float": "expected a whole number",
    "int_parsing_size": "the number is too large",
    "bool_parsing": "expected true or false",
    "bool_type": "expected true or false",
    "too_short": "needs at least one entry",
}


def validate(model: type[Model], tree: Any, source: str) -> Model:
    try:
        return model.model_validate(tree)
    except ValidationError as failure:
        errors = failure.errors()
        # A list whose entry is bad is also reported as too short.
        errors = [e for e in errors if e["type"] != "too_short"] or errors
        lines = list(dict.fromkeys(_describe(error, tree, source) for error in errors[:_MOST_ERRORS]))
        more = [f"and {len(errors) - _MOST_ERRORS} more"] if len(errors) > _MOST_ERRORS else []
        raise InputError("\n".join([*lines, *more])) from None


def locate(tree: Any, location: Location, source: str) -> tuple[str, str]:
    """Where the nearest thing to ``location`` was written, and its dotted name."""
    place, names = source, []
    for step in location:
        tree = unfold(tree)
        if isinstance(tree, dict) and step in tree:
            key = next(key for key in tree if key == step)
            tree, place = tree[key], getattr(key, "place", "") or place
            names.append(str(step))
        elif isinstance(tree, list) and isinstance(step, int) and step < len(tree):
            tree = tree[step]
            first = next(iter(tree), None) if isinstance(tree, Mapping | list) else tree
            place = getattr(first, "place", "") or place
            names.append(str(step + 1))
        elif isinstance(step, str) and not step.startswith("(") and not isinstance(tree, str | list):
            names.append(step)
    return place, ".".join(names)


def _describe(error: ErrorDetails, tree: Any, source: str) -> str:
    context = error.get("ctx", {})
    location = (*error["loc"], *context.get("at", ()))
    place, name = locate(tree, location, source)
    if error["type"] == "unknown_key":
        block = locate(tree, location[:-1], source)[1] or "the scenario"
        return f'{place}: unknown key "{location[-1]}" in {block}; {context["hint"]}'
    if error["type"] == "missing":
        return f'{place}: {locate(tree, location[:-1], source)[1]} needs the key "{location[-1]}"'
    if error["type"] in ("fault", "value_error"):
        cause = error["msg"].removeprefix("Value error, ")
    else:
        cause = _EXPECTED.get(error["type"], error["msg"].replace("Input should", "must"))
        cause = cause.replace("less than or equal to", "at most").replace("greater than or equal to", "at least")
        if error["input"] is None or isinstance(error["input"], str | float | int):
            cause += f", not {'an empty value' if error['input'] is None else str(error['input'])[:60]}"
    return f"{place}: {name}: {cause}" if name else f"{place}: {cause}"
