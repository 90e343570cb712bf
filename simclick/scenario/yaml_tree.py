"""Reads YAML into dicts, lists and ``Text``, which keeps every scalar as typed and knows its line.

``yaml.safe_load`` would read ``1e6`` as text, ``no`` as false and ``010`` as 8, and keep the last of two
equal keys. Building the tree from the parser's events avoids that, and lets limits apply as it grows.
"""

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
        mark = error.problem_mark
        assert mark is not None
        raw = data.encode() if isinstance(data, str) else data
        line = b"".join(raw.splitlines()[mark.line : mark.line + 1])
        cause = f"{error.problem} {error.context or ''}".strip()
        if b"\t" in line[: len(line) - len(line.lstrip())]:
            cause = "a tab in the indentation; indent with spaces"
        elif "\N{NO-BREAK SPACE}".encode() in b"".join(raw.splitlines()[max(mark.line - 1, 0) : mark.line + 1]):
            cause = "a no-break space here or on the line above, as pasted text often has; retype the spaces"
        elif error.context_mark and error.context_mark.line != mark.line:
            cause += f" that starts on line {error.context_mark.line + 1}"
        raise InputError(f"{reader.place(mark)}: not valid YAML: {cause}") from None
    except yaml.reader.ReaderError as error:
        line_number = data.count(b"\n", 0, error.position) + 1 if isinstance(data, bytes) else 1
        raise InputError(f"{source}:{line_number}: not text ({error.reason}); save the file as UTF-8") from None


class _Reader:
    def __init__(self, events: Iterator[Any], source: str, folder: Path, lines: bool) -> None:
        self._events, self._source, self._folder, self._lines = events, source, folder.absolute(), lines
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._values = self._deepest = 0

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

    def _grow(self, event: Any, values: int, depth: int) -> None:
        self._values, self._deepest = self._values + values, max(self._deepest, depth)
        if depth > MOST_DEPTH:
            raise self._refuse(event, f"nested deeper than the limit of {MOST_DEPTH} levels")
        if self._values > MOST_VALUES:
            raise self._refuse(event, f"over the limit of {MOST_VALUES:,} values, with aliases expanded")

    def _node(self, event: Any, depth: int, is_key: bool = False) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._refuse(event, f"*{event.anchor} refers to no anchor that is complete by here")
            value, size, levels = self._anchors[event.anchor]
            self._grow(event, size, depth + levels)
            return value
        if event.tag and not event.tag.endswith((":str", ":int", ":float", ":bool", ":map", ":seq")):
            raise self._refuse(event, f"the tag {event.tag} is not allowed; a scenario never loads code")
        values_before, deepest_before, self._deepest = self._values, self._deepest, depth
        self._grow(event, 1, depth)
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event, is_key)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._node(child, depth + 1) for child in self._children()]
        else:
            value = self._mapping(depth)
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - values_before, self._deepest - depth
        self._deepest = max(self._deepest, deepest_before)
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
