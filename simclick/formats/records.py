"""Tables that are not delimited text: JSON Lines, Parquet, and frames in memory."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from simclick.errors import InputError
from simclick.formats.table import LINE, InputTable
from simclick.formats.text import MAX_LINE, check_count, chunks, quote

BATCH = 500_000
"""Rows of a frame or a Parquet file that are converted at once."""
MAX_DEPTH = 100
"""Levels of nesting in one JSON object."""
ONE_EACH = "that layout is not read: give one row for each shown item, with its rank and whether it was clicked"

_GAP = re.compile(r"(?:[\s,\[\]]+|(?:#|//).*)*+")
"""What may lie between objects: an array's brackets and commas, and comment lines."""
# Numbers stay as typed, so that the id 1.10 is not 1.1.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)


def json_objects(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object with its first line, and its numbers as text. They may also be the elements of one array."""
    text, line = "", 1
    for _, more in chunks(path):
        text, done = text + more, 0
        while (start := _gap_end(text, done)) < len(text):
            try:
                record, end = _DECODER.raw_decode(text, start)
            except (ValueError, RecursionError):
                break  # The rest of it may be in the next block.
            if not isinstance(record, dict):
                break
            yield line + text.count("\n", done, start), record
            line, done = line + text.count("\n", done, end), end
        line, text = line + text.count("\n", done, start), text[start:]
        if len(text) > MAX_LINE:
            raise InputError(
                f"{path}:{line}: no JSON object ends within {MAX_LINE:,} characters of here; give one for each shown "
                "item, on a line of its own or in one array"
            )
    if text:
        start_of_it = quote(text.partition("\n")[0])
        raise InputError(f"{path}:{line}: {start_of_it} is not one whole JSON object; mend or delete that record")


def is_json(path: Path) -> bool:
    """Whether the top of a file opens an object."""
    _, top = next(chunks(path, 65_536), (1, ""))
    return bool(re.match(r'\{\s*["}]', top[_gap_end(top, 0) :]))


def _gap_end(text: str, start: int) -> int:
    found = _GAP.match(text, start)
    assert found is not None  # It matches empty text.
    return found.end()


def flattened(record: dict[str, Any], depth: int = 0) -> dict[str, Any]:
    """``{"doc": {"id": 7}}`` as ``{"doc.id": 7}``."""
    if dict not in map(type, record.values()) or depth == MAX_DEPTH:
        return record
    flat: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{inner}": each for inner, each in flattened(value, depth + 1).items()}
        else:
            flat[key] = value
    return flat


class JsonTable(InputTable):
    """An object on each line. A key that a line lacks is a blank cell."""

    @staticmethod
    def open(path: Path) -> "JsonTable":
        keys: dict[str, Any] = {}
        for _, record in json_objects(path):
            keys |= flattened(record)
        return JsonTable(path=path, header=tuple(keys), lists=tuple(key for key in keys if isinstance(keys[key], list)))

    def cells(self, columns: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        schema = pl.Schema({**dict.fromkeys(columns, pl.String()), LINE: pl.UInt32()})
        return json_frames(self.path, self._rows([self.header[at] for at in columns.values()]), schema)

    def _rows(self, keys: list[str]) -> Iterator[list[Any]]:
        for line, record in json_objects(self.path):
            cells = list(map(flattened(record).get, keys))
            for at, cell in enumerate(cells):
                if isinstance(cell, bool):
                    cells[at] = str(cell)
                elif isinstance(cell, list | dict):
                    raise InputError(f"{self.path}:{line}: {quote(keys[at])} is a list; {ONE_EACH}")
            yield [*cells, line]


def json_frames(path: Path, rows: Iterator[list[Any]], schema: pl.Schema) -> Iterator[pl.DataFrame]:
    """Rows of values from a JSON file, a batch at a time."""
    while batch := list(islice(rows, 50_000)):
        try:
            yield pl.DataFrame([_plain(column) for column in pl.DataFrame(batch, schema, orient="row")])
        except (UnicodeEncodeError, pl.exceptions.PolarsError):
            raise InputError(f"{path}: an escape such as \\ud83d is half a character; mend it") from None


@dataclass(frozen=True, eq=False)
class FrameTable(InputTable):
    """A polars or pandas frame, or a Parquet file. Its "lines" are its rows, from 1."""

    data: Any

    @staticmethod
    def of(data: Any, name: str = "frame") -> "FrameTable":
        if isinstance(data, pl.DataFrame | pl.LazyFrame):
            types = data.collect_schema()
            lists = tuple(column for column, dtype in types.items() if dtype.is_nested())
            return FrameTable(data.lazy(), path=Path(name), header=tuple(types), lists=lists)
        if not hasattr(data, "iloc") or not hasattr(data, "columns"):
            raise InputError(f"a log is a path, or a pandas or polars frame, not {type(data).__name__}")
        data = data.reset_index(drop=not any(data.index.names), allow_duplicates=True)
        return FrameTable(data, path=Path(name), header=tuple(map(str, data.columns)))

    @staticmethod
    def parquet(path: Path) -> "FrameTable":
        try:
            return FrameTable.of(pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False), str(path))
        except (pl.exceptions.PolarsError, OSError):
            raise InputError(f"{path}: the Parquet file is cut short or damaged; copy or write it again") from None

    def cells(self, columns: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        """Numbers and times keep their type."""
        if isinstance(self.data, pl.LazyFrame):
            whole = self.data.select(pl.nth(at).alias(name) for name, at in columns.items())
        else:
            whole = pl.LazyFrame({name: _from_pandas(self.data.iloc[:, at]) for name, at in columns.items()})
        for name, dtype in whole.collect_schema().items():
            if dtype.is_nested() or dtype == pl.Object:
                raise InputError(f"{self.path}: {quote(self.header[columns[name]])} holds lists; {ONE_EACH}")
        try:
            # A query of the user's may give its rows in another order each time that it is run.
            whole = whole if self.path.is_file() else whole.collect().lazy()
            check_count(self.path, count := whole.select(pl.len()).collect().item(), "rows")
            for start in range(0, count, BATCH):
                rows = whole.slice(start, BATCH).collect()
                yield rows.with_columns(_plain(column) for column in rows).with_row_index(LINE, start + 1)
        except pl.exceptions.PolarsError as error:
            raise InputError(f"{self.path}: cannot be read ({quote(str(error))}); write it again") from None


def _from_pandas(column: Any) -> pl.Series:
    """Without pyarrow, which polars would otherwise need."""
    if (values := column.to_numpy()).dtype.kind in "biuf":
        return pl.Series(values)
    if values.dtype.kind == "M":
        return pl.Series(values.astype("datetime64[us]"))
    blank = column.isna().tolist()
    return pl.Series([None if gap else str(cell) for cell, gap in zip(column, blank, strict=True)], dtype=pl.String)


def _plain(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        return column.fill_nan(None)
    if column.dtype.is_integer() or column.dtype in (pl.Datetime, pl.Date):
        return column
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    if isinstance(column.dtype, pl.Duration):
        return column.dt.total_microseconds() / 1e6
    return column.cast(pl.String).str.replace_all("\N{NO-BREAK SPACE}", " ", literal=True)
