"""Setting a dotted key, for ``--set`` and for sweeps."""

import re
from collections.abc import Mapping
from typing import Any

from simclick.core.settings import ByRank, Settings, Text
from simclick.errors import InputError, suggest
from simclick.plugins import Plugin
from simclick.scenario.schema import Scenario

_NAMED = ("arms", "segments")


def unfold(value: Any) -> Any:
    """One level of a tree as a new dict or list, whether it is as typed or already validated."""
    if isinstance(value, ByRank):
        return value.model_dump()
    if isinstance(value, Settings):
        given = {name: getattr(value, name) for name in type(value).model_fields if name in value.model_fields_set}
        return given | ({"type": type(value)} if isinstance(value, Plugin) else {})
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, list | tuple) else value


def assign(tree: Mapping[str, Any], key: str, value: Any) -> dict[str, Any]:
    """A copy of ``tree`` with one value set. A list's entry is named by its name, type or number from 1."""
    first = key.partition(".")[0]
    if first not in tree and first in Scenario.model_fields:
        tree = {**tree, first: Scenario.model_fields[first].default}
    changed: dict[str, Any] = _assign(tree, key, value, getattr(key, "place", "") or f'"{key}"', ())
    return changed


def _assign(node: Any, path: str, value: Any, place: str, above: tuple[str, ...]) -> Any:
    """``path`` is what remains of the key below the names ``above``, and ``place`` is where it was written."""
    node, in_arm = unfold(node), len(above) == 2 and above[0] == "arms"
    if isinstance(node, str) and re.match(r"[^\W\d]", node):
        node = {"ranker" if in_arm else "type": node}
    elif not isinstance(node, dict | list):
        node = {}
    if above == ("estimators",) and isinstance(node, dict):
        node = [node]
    names = list(node) if isinstance(node, dict) else [label_of(entry) for entry in node]
    # A name may hold dots itself, so the longest one that fits wins.
    fitting = [name for name in map(str, names) if f"{path}.".startswith(f"{name}.")]
    head = max(fitting, key=len, default=path.partition(".")[0])
    rest = path[len(head) + 1 :]
    if isinstance(node, list):
        index = names.index(head) if head in names else int(head) - 1 if head.isdecimal() else -1
        if not 0 <= index < len(node):
            known = [*names, *map(str, range(1, len(node) + 1))]
            raise InputError(f'{place}: {".".join(above)} has no entry "{head}"; {suggest(head, known)}')
        node[index] = _assign(node[index], rest, value, place, (*above, head)) if rest else value
        return node
    if rest and not fitting and len(above) == 1 and above[0] in _NAMED:
        raise InputError(f'{place}: {above[0]} has no entry "{head}"; {suggest(head, names)}')
    child = _assign(node.get(head), rest, value, place, (*above, head)) if rest else value
    name = Text(head)
    name.place = place
    return {(name if old == head and not rest else old): entry for old, entry in node.items()} | {name: child}


def label_of(entry: Any) -> str:
    if isinstance(entry, Plugin):
        return getattr(entry, "name", None) or entry.type
    return str(entry.get("name") or entry.get("type")) if isinstance(entry, Mapping) else str(entry)
