"""Reads YAML into dicts, lists and ``Text``, which keeps every scalar as typed and knows its line.

``yaml.safe_load`` would read ``1e6`` as text, ``no`` as false and ``010`` as 8, and keep the last of two
equal keys. Building the tree from the parser's events avoids that, and lets limits apply as it grows.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from simclick.core.settings import Text
from simclick.errors import InputError

MOST_BYTES = 1_000_000
MOST_DEPTH = 40
MOST_VALUES = 100_000
"""With aliases expanded."""

_NULLS = ("", "~", "null", "Null", "NULL")
_PARSER = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader


def read_file(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(data) > MOST_BYTES:
        raise InputError(f"{path}: over the limit of {MOST_BYTES:,} bytes; put labels in a judgments file")
    return parse(data, str(path), path.parent)


def parse(data: bytes | str, source: str, folder: Path = Path(), lines: bool = True) -> Any:
    """``source`` names the text in errors, followed by line and column if ``lines``."""
    reader = _Reader(yaml.parse(data, _PARSER), source, folder, lines)
    try:
        return reader.document()
    except yaml.MarkedYAMLError as error:
        cause = _cause(error, (data.encode() if isinstance(data, str) else data).splitlines())
        raise InputError(f"{reader.place(error.problem_mark)}: not valid YAML: {cause}") from None
    except yaml.reader.ReaderError as error:
        line_number = data.count(b"\n", 0, error.position) + 1 if isinstance(data, bytes) else 1
        raise InputError(f"{source}:{line_number}: not text ({error.reason}); save the file as UTF-8") from None


def _cause(error: Any, lines: list[bytes]) -> str:
    """The parser's account of an error, unless a character that cannot be seen explains it."""
    number = error.problem_mark.line
    if re.match(rb"\s*\t", b"".join(lines[number : number + 1])):
        return "a tab in the indentation; indent with spaces"
    if "\N{NO-BREAK SPACE}".encode() in b"".join(lines[max(number - 1, 0) : number + 1]):
        return "a no-break space here or on the line above, as pasted text often has; retype the spaces"
    cause = f"{error.problem} {error.context or ''}".strip()
    start = error.context_mark.line if error.context_mark else number
    return cause if start == number else f"{cause} that starts on line {start + 1}"


class _Reader:
    def __init__(self, events: Iterator[Any], source: str, folder: Path, lines: bool) -> None:
        self._events, self._source, self._folder, self._lines = events, source, folder.absolute(), lines
        self._anchors: dict[str, Any] = {}
        self._values = 0

    def place(self, mark: Any) -> str:
        return f"{self._source}:{mark.line + 1}:{mark.column + 1}" if self._lines else self._source

    def _refuse(self, event: Any, cause: str) -> InputError:
        return InputError(f"{self.place(event.start_mark)}: {cause}")

    def document(self) -> Any:
        tree = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and (found := self._node(event, 1)) is not None:
                if tree is not None:
                    raise self._refuse(event, 'a second document starts here; remove the "---"')
                tree = found
        return tree

    def _count(self, event: Any, depth: int, repeated: Any = None) -> None:
        """Count a node against the limits, and for an alias all that it repeats."""
        self._values += 1
        if depth > MOST_DEPTH:
            raise self._refuse(event, f"nested deeper than the limit of {MOST_DEPTH} levels")
        if self._values > MOST_VALUES:
            raise self._refuse(event, f"over the limit of {MOST_VALUES:,} values, with aliases expanded")
        if isinstance(repeated, dict | list):
            for child in [*repeated, *repeated.values()] if isinstance(repeated, dict) else repeated:
                self._count(event, depth + 1, child)

    def _node(self, event: Any, depth: int, is_key: bool = False) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._refuse(event, f"*{event.anchor} refers to no anchor that is complete by here")
            self._count(event, depth, self._anchors[event.anchor])
            return self._anchors[event.anchor]
        if event.tag and not event.tag.endswith((":str", ":int", ":float", ":bool", ":map", ":seq")):
            raise self._refuse(event, f"the tag {event.tag} is not allowed; a scenario never loads code")
        self._count(event, depth)
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event, is_key)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._node(child, depth + 1) for child in self._children()]
        else:
            value = self._mapping(depth)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _scalar(self, event: Any, is_key: bool) -> Text | None:
        if not is_key and not event.style and not event.tag and event.value in _NULLS:
            return None
        text = Text(event.value)
        text.place, text.folder = self.place(event.start_mark), self._folder
        return text

    def _mapping(self, depth: int) -> dict[Text, Any]:
        own: dict[Text, Any] = {}
        merged: dict[Text, Any] = {}
        for event in self._children():
            key = self._node(event, depth + 1, is_key=True)
            value = self._node(next(self._events), depth + 1)
            if not isinstance(key, Text):
                raise self._refuse(event, "a key must be a name, not a list or a mapping")
            if key == "<<" and not getattr(event, "style", None):
                for source in value if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise self._refuse(event, '"<<" merges mappings only')
                    merged |= {name: entry for name, entry in source.items() if name not in merged}
            elif key in own:
                first = next(name for name in own if name == key)
                raise self._refuse(event, f'the key "{key}" is given twice; the first is at {first.place}')
            else:
                own[key] = value
        return {key: value for key, value in merged.items() if key not in own} | own
