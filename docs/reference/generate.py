"""Writes the reference pages from the schemas and docstrings: python -m docs.reference.generate [--check]"""

import inspect
import json
import sys
from pathlib import Path

from pydantic_core import to_jsonable_python

from docs.reference.api import api_page
from simclick.core.settings import ByRank, Settings, format_duration
from simclick.plugins import Plugin, registered
from simclick.results.saved_tables import table_file
from simclick.results.schema import COLUMNS, OPTIONAL
from simclick.scenario.json_schema import KINDS
from simclick.scenario.schema import Scenario

FOLDER = Path(__file__).parent
NOTICE = "<!-- Written by generate.py in this folder. Change the docstrings, not this page. -->\n"


def one_line(text):
    return " ".join((text or "").split()).replace("|", r"\|")


def as_yaml(value):
    if isinstance(value, ByRank):
        value = value.model_dump()
    elif isinstance(value, Settings):
        fields = type(value).model_fields
        changed = {key: getattr(value, key) for key, field in fields.items() if getattr(value, key) != field.default}
        value = ({"type": value.type, **changed} if changed else value.type) if isinstance(value, Plugin) else changed
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {as_yaml(entry)}" for key, entry in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(as_yaml, value)) + "]"
    if hasattr(value, "total_seconds"):
        return format_duration(value)
    return value if isinstance(value, str) else json.dumps(to_jsonable_python(value)).removesuffix(".0")


def keys(model, inherited=None):
    rows = []
    for name, field in model.model_fields.items():
        shared = inherited and inherited.model_fields.get(name)
        if name != "type" and not (
            shared and (shared.default, shared.description) == (field.default, field.description)
        ):
            default = "required" if field.is_required() else as_yaml(field.get_default(call_default_factory=True))
            default = "" if default in ("null", "{}", "[]", "") else f"`{default}`"
            rows.append(f"| `{name}` | {default} | {one_line(field.description)} |")
    return ["| key | default | meaning |", "| --- | --- | --- |", *rows, ""] if rows else []


def blocks(annotation):
    """The blocks of settings, other than plug-ins, that a field can hold."""
    if inspect.isclass(annotation) and issubclass(annotation, Settings):
        return [] if issubclass(annotation, Plugin | ByRank) else [annotation]
    return [block for argument in getattr(annotation, "__args__", ()) for block in blocks(argument)]


def sections(model, path, seen):
    for name, field in model.model_fields.items():
        for block in blocks(field.annotation):
            where = f"{path}{name}" + (".NAME" if getattr(field.annotation, "__origin__", None) is dict else "")
            if block not in seen:
                seen.add(block)
                yield from [f"## `{where}`\n", one_line(block.__doc__) + "\n", *keys(block)]
                yield from sections(block, f"{where}.", seen)


def scenario_page():
    lines = [
        "# Scenario keys\n",
        NOTICE,
        "How values are written is in [scenarios](../scenarios.md).\n",
        *keys(Scenario),
    ]
    lines += sections(Scenario, "", set())
    for kind in KINDS:
        types = registered(kind)
        base = next(cls for cls in reversed(next(iter(types.values())).__mro__) if vars(cls).get("kind") == kind)
        lines += [f"## Types of {kind}\n", *(["Keys that all of them take:\n", *keys(base)] if keys(base) else [])]
        for name, plugin in types.items():
            lines += [
                f"### {kind} `{name}`\n",
                inspect.cleandoc(plugin.__doc__).partition("\n\nExample:")[0] + "\n",
                *keys(plugin, base),
            ]
    return "\n".join(lines)


def columns_page():
    lines = [
        "# Output columns\n",
        NOTICE,
        "The folder that holds these tables is described in [results](../results.md).",
    ]
    lines.append("Each also has `arm`, `replicate`, and a column for each key of the sweep.\n")
    for table, columns in COLUMNS.items():
        lines += [f"## `{table_file(table)}`\n", *(["Written only if it has rows.\n"] if table in OPTIONAL else [])]
        lines += ["| column | meaning |", "| --- | --- |"]
        lines += [*(f"| `{name}` | {one_line(meaning)} |" for name, (_, meaning) in columns.items()), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    pages = {"scenario.md": scenario_page(), "columns.md": columns_page(), "api.md": api_page(NOTICE)}
    for file, text in pages.items():
        if "--check" not in sys.argv:
            (FOLDER / file).write_text(text, encoding="utf-8")
        elif (FOLDER / file).read_text(encoding="utf-8") != text:
            sys.exit(f"docs/reference/{file} is out of date; run: python -m docs.reference.generate")
