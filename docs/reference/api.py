"""The page on the Python API, made from the source's signatures and docstrings."""

import ast
import importlib
import inspect
import re
import textwrap
from itertools import pairwise
from typing import get_type_hints

import simclick
import simclick.testing
from simclick.core.settings import Settings
from simclick.log import Counts, Pages
from simclick.plugins import Plugin

MODULES = {
    "simclick": simclick.__all__,
    "simclick.testing": simclick.testing.__all__,
    "simclick.estimators.click_models.dbn": ["BayesianModel"],
    "simclick.estimators.click_models.pbm": ["PositionModel"],
    "simclick.estimators.click_models.splitting": ["split"],
    "simclick.estimators.ips": ["InversePropensity"],
    "simclick.formats.judgments": ["read_judgments"],
    "simclick.formats.letor": ["read_letor"],
    "simclick.formats.trec_run": ["read_run"],
    "simclick.rankers.adapter": ["ModelRanker"],
    "simclick.world.behaviours.cascade": ["Cascade"],
}
"""The public names, by the module from which to import them."""

PUBLIC = {
    f"{module}.{name}": getattr(importlib.import_module(module), name)
    for module, names in MODULES.items()
    for name in names
}
SECTION = re.compile(r"^(Args|Attributes|Returns|Yields|Raises|Examples?):\n((?:(?: {4}.*)?(?:\n|\Z))+)", re.MULTILINE)


def markdown(docstring):
    """A Google-style docstring as Markdown."""

    def section(match):
        title, body = match[1], textwrap.dedent(match[2]).strip()
        if title.startswith("Example"):
            return f"```pycon\n{body}\n```\n\n"
        if title in ("Returns", "Yields"):
            return f"**{title}:** {' '.join(body.split())}\n\n"
        return f"**{title}:**\n\n" + re.sub(r"(?m)^(\S[^:\n]*):", r"- `\1`:", body) + "\n\n"

    return SECTION.sub(section, inspect.cleandoc(docstring or "")).strip() + "\n"


class Plain(ast.NodeTransformer):
    """Takes from annotations what a reader has no use for: validators, and the quotes of forward references."""

    def visit_Subscript(self, node):
        wrapper = ast.unparse(node.value)
        if wrapper == "Literal":
            return node
        return self.visit(node.slice.elts[0]) if wrapper == "Annotated" else self.generic_visit(node)

    def visit_Constant(self, node):
        return ast.parse(node.value, mode="eval").body if isinstance(node.value, str) else node


def annotation(node):
    """As the source has it, since at run time an alias such as `Floats` has lost its name."""
    return ast.unparse(Plain().visit(node))


def definition(thing):
    return ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]


def signature(name, function):
    def written(argument, default=None, stars=""):
        text = stars + argument.arg + (f": {annotation(argument.annotation)}" if argument.annotation else "")
        return text + (f" = {ast.unparse(default)}" if default else "")

    given = function.args
    positional = [argument for argument in (*given.posonlyargs, *given.args) if argument.arg not in ("self", "cls")]
    parts = list(map(written, positional, [None] * (len(positional) - len(given.defaults)) + given.defaults))
    parts += [written(given.vararg, stars="*")] if given.vararg else ["*"] * bool(given.kwonlyargs)
    parts += map(written, given.kwonlyargs, given.kw_defaults)
    parts += [written(given.kwarg, stars="**")] if given.kwarg else []
    if len(inside := ", ".join(parts)) > 80:
        inside = "".join(f"\n    {part}," for part in parts) + "\n"
    returns = "" if function.name == "__init__" else f" -> {annotation(function.returns)}"
    return f"```text\n{name}({inside}){returns}\n```\n"


def handed_over():
    """The classes that users meet but never import: the tables of a log, and what plug-ins' methods take and give."""
    found = {"Counts": Counts, "Pages": Pages}
    for cls in filter(inspect.isabstract, PUBLIC.values()):
        for method in (getattr(cls, name) for name in cls.__abstractmethods__):
            for hint in get_type_hints(getattr(method, "fget", method)).values():
                if inspect.isclass(hint) and hint.__module__.startswith("simclick.") and hint not in PUBLIC.values():
                    found[hint.__name__] = hint
    return dict(sorted(found.items()))


def members(cls):
    """The syntax and docstring of each public field and method, with those inherited from bases that are not public."""
    found = {}
    for base in reversed(cls.__mro__):
        hidden = base.__module__.startswith("simclick.") and base not in (Plugin, Settings, *PUBLIC.values())
        if base is not cls and not hidden:
            continue
        for node, following in pairwise([*definition(base).body, None]):
            if isinstance(node, ast.FunctionDef):
                name, text = node.name, ast.get_docstring(node)
            elif isinstance(node, ast.AnnAssign):
                below = following.value if isinstance(following, ast.Expr) else None
                name, text = node.target.id, below.value if isinstance(below, ast.Constant) else None
            else:
                continue
            found[name] = node, text or found.get(name, (None, ""))[1]
    left_out = ("kind", "type") if issubclass(cls, Plugin) else ()
    return {name: member for name, member in found.items() if not name.startswith("_") and name not in left_out}


def class_section(name, cls):
    own = [node for node in definition(cls).body if getattr(node, "name", None) == "__init__"]
    lines = [signature(name, node) for node in own]
    if bases := [base.__name__ for base in cls.__mro__[1:] if base in PUBLIC.values()]:
        lines.append(f"Derived from [`{bases[0]}`](#api-{bases[0]}).\n")
    lines.append(markdown(cls.__doc__))
    fields, methods = [], []
    for member, (node, text) in members(cls).items():
        decorators = [ast.unparse(each) for each in getattr(node, "decorator_list", ())]
        if isinstance(node, ast.AnnAssign) or any(each.endswith("property") for each in decorators):
            if text or isinstance(node, ast.AnnAssign):
                hint = annotation(node.annotation if isinstance(node, ast.AnnAssign) else node.returns)
                cells = [f"`{member}`", f"`{hint}`", " ".join(text.split())]
                fields.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
        elif text or "abstractmethod" in decorators:
            duty = "A subclass must define it.\n\n" * ("abstractmethod" in decorators)
            methods += [f"#### `{name}.{member}`\n", signature(member, node), duty + markdown(text)]
    return [*lines, *(["| field | type | meaning |", "| --- | --- | --- |", *fields, ""] if fields else []), *methods]


def api_page(notice):
    groups = {f"`{module}`": {name: PUBLIC[f"{module}.{name}"] for name in names} for module, names in MODULES.items()}
    groups["What plug-ins are handed"] = handed_over()
    lines = [
        "# Python API\n",
        notice,
        "The examples assume `import simclick`, `import numpy as np` and an empty folder. `Floats`, `Ints` and `Bools`",
        "are NumPy arrays, with their shapes in brackets. The [glossary](../glossary.md) defines the terms.\n",
        *(f"- {title}: " + ", ".join(f"[`{name}`](#api-{name})" for name in group) for title, group in groups.items()),
        "",
    ]
    for title, group in groups.items():
        lines.append(f"## {title}\n")
        for name, thing in group.items():
            lines.append(f'### <a id="api-{name}"></a>`{name}`\n')
            if inspect.isclass(thing):
                lines += class_section(name, thing)
            else:
                lines += [signature(name, definition(thing)), markdown(thing.__doc__)]
    return "\n".join(lines)
