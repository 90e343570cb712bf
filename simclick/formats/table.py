"""Tables in a user's files and frames. `simclick.formats.table_layout` finds where one begins in a text file."""

import csv
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice, repeat
from operator import add
from pathlib import Path

import polars as pl

from simclick.errors import InputError
from simclick.formats.text import blocks, quote

LINE = "line"
"""The column that holds each row's line number."""
SPACES = " "
"""The separator that stands for any run of spaces and tabs. It has no quoting, and ``#`` starts a comment."""
MAX_ROW_LINES = 1_000
"""Lines that the quoted cells of one row may span."""
CELL_END = "\0"
"""No text file holds it."""


def plain_name(name: str) -> str:
    """A column's name without case, spacing or punctuation: ``Doc ID`` and ``doc_id`` give ``docid``."""
    return re.sub(r"[\W_]+", "", name.casefold())


@dataclass(frozen=True, eq=False)
class InputTable(ABC):
    """Named columns in a file or a frame, of which the chosen ones are read a batch at a time."""

    path: Path
    separator: str
    header: tuple[str, ...]
    """Each column's name as typed; empty text for a column without one."""
    first_line: int
    """Where the rows begin."""

    def lists(self) -> list[str]:
        """The columns that hold lists or records."""
        return []

    @abstractmethod
    def cells(self, columns: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        """`batches`, before they are tidied."""

    def batches(self, columns: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        """Yield the columns at these positions under these names, and `LINE`.

        Text has no padding, and is null when blank. Empty rows and repeats of the header are left out.
        A table with no other row is an error.
        """
        found = False
        for rows in map(_trimmed, self.cells(columns)):
            if any(self.header) and all(rows.schema[name] == pl.String for name in columns):
                is_header = (pl.col(name).eq_missing(self.header[at]) for name, at in columns.items())
                rows = rows.filter(~pl.all_horizontal(is_header))
            if rows.height:
                found = True
                yield rows
        if not found:
            raise InputError(f"{self.place}: there are no rows below the header")

    def read(self, columns: Mapping[str, int]) -> pl.DataFrame:
        """All of `batches` in one frame."""
        return pl.concat(self.batches(columns))

    @property
    def place(self) -> str:
        """The file, and the line of its header if it has one."""
        return f"{self.path}:{self.first_line - 1}" if self.first_line > 1 else str(self.path)

    def find(self, synonyms: Iterable[str]) -> int | None:
        """The position of the column called by the earliest of these names, however it is spelt."""
        names = [plain_name(name) for name in self.header]
        for synonym in map(plain_name, synonyms):
            if synonym and synonym in names:
                if names.count(synonym) > 1:
                    raise InputError(
                        f"{self.place}: {names.count(synonym)} columns are called "
                        f"{quote(self.header[names.index(synonym)])}; rename or delete all but one"
                    )
                return names.index(synonym)
        return None

    def require(self, rows: pl.DataFrame, *names: str) -> None:
        """Refuse a blank cell in any of these columns."""
        for name in names:
            if rows[name].has_nulls():
                line = rows.filter(pl.col(name).is_null())[LINE][0]
                raise InputError(f"{self.path}:{line}: the row has no {name}; fill it in or delete the row")

    def numbers(self, rows: pl.DataFrame, name: str, totals: bool = False) -> pl.Series:
        """A column as finite numbers, with a decimal point or comma. Blank cells stay null.

        Spreadsheets separate with semicolons just where the comma is the decimal mark. In other files, a comma
        before three digits parts the thousands of ``totals``. Wherever it or a point could be either, it is refused.
        """
        text = rows[name]
        values = text.cast(pl.Float64, strict=False)
        if text.dtype == pl.String and (totals or values.null_count() > text.null_count()):
            if totals:
                marks = "[' \u202f]" if self.separator == ";" else "[' \u202f,]"
                grouped = text.str.contains(rf"^[1-9]\d?\d?({marks}\d\d\d)+$").fill_null(False)
                text = text.str.replace_all(marks, "").zip_with(grouped, text)
            if totals or self.separator != ";":
                unclear = text.str.contains(rf"^[-+]?[1-9]\d?\d?({'[.,]' if totals else ','}\d\d\d)+$")
                cause = "is ambiguous: it may hold a decimal or a thousands mark; write the number without"
                self.refuse(rows, name, unclear, cause)
            values = text.str.replace_many([",", "\N{MINUS SIGN}"], [".", "-"]).cast(pl.Float64, strict=False)
        bad = text.is_not_null() & ~values.is_finite().fill_null(False)
        self.refuse(rows, name, bad, "is not a finite number; write one such as 2 or 0.5")
        return values

    def refuse(self, rows: pl.DataFrame, name: str, bad: pl.Series, cause: str) -> None:
        """Raise an error that names the line and the cell of the first ``bad`` row, if there is one."""
        if bad.any():
            line, cell = rows.filter(bad).select(LINE, pl.col(name).cast(pl.String)).row(0)
            raise InputError(f"{self.path}:{line}: {name} {quote(cell)} {cause}")


def _trimmed(rows: pl.DataFrame) -> pl.DataFrame:
    """No padding and no empty rows."""
    rows = rows.with_columns(pl.col(pl.String).str.strip_chars().replace("", None))
    return rows.filter(pl.any_horizontal(pl.exclude(LINE).is_not_null()))


class DelimitedTable(InputTable):
    """Text with a separator between its cells."""

    def cells(self, columns: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        width = len(self.header)
        for rows in split_rows(self.path, blocks(self.path), self.separator, self.first_line):
            if self.separator == "\t" and not any(self.header):  # TREC files with tabs and with spaces get joined.
                spaced = pl.col("text").str.strip_chars().str.replace_all(" +", CELL_END)
                fits = ~pl.col("text").str.contains(CELL_END) & (spaced.str.count_matches(CELL_END) == width - 1)
                rows = rows.with_columns(text=pl.when(fits).then(spaced).otherwise("text"))
            cells = rows["text"].str.splitn(CELL_END, width + 1).struct
            if (extra := cells[width].str.contains(r"[^\s\x00]")).any():
                line, text = rows.filter(extra).row(0)
                raise InputError(
                    f"{self.path}:{line}: {quote(text.replace(CELL_END, self.separator))} has more than the {width} "
                    f"cells of the first row; delete the extra ones, or quote a value that holds {self.separator!r}"
                )
            yield pl.DataFrame({**{name: cells[at] for name, at in columns.items()}, LINE: rows[LINE]})


def split_rows(
    path: Path, numbered: Iterable[tuple[int, list[str]]], separator: str, start: int
) -> Iterator[pl.DataFrame]:
    """Given `blocks` of lines, the rows from line ``start``: `LINE`, and ``text`` with `CELL_END` between its cells.

    The standard library's reader does the parsing, since polars refuses a lone quote and counts no lines.
    """
    first, block = start, [""]

    def lines() -> Iterator[Iterator[str]]:
        nonlocal first, block
        for first, block in numbered:
            yield map(add, block[max(start - first, 0) :], repeat("\n"))

    if separator == SPACES:
        for each in lines():
            text = pl.Series("text", list(each), pl.String).str.strip_chars().str.replace(r"^#.*", "")
            yield text.str.replace_all(r"\s+", CELL_END).to_frame().with_row_index(LINE, max(start, first))
        return
    reader = csv.reader(chain.from_iterable(lines()), delimiter=separator, skipinitialspace=True, strict=True)
    line = start
    while True:
        texts: list[str] = []
        while len(texts) < len(block):
            before, done = start + reader.line_num, len(texts)
            try:
                texts.extend(map(CELL_END.join, islice(reader, len(block))))
            except csv.Error as error:
                faulty = before + sum(1 + text.count("\n") for text in texts[done:])
                if start + reader.line_num > faulty + 1 or "expected after" not in str(error):
                    yield _numbered(path, texts, line)
                    raise _open_quote(path, faulty) from None
                texts.append(CELL_END.join(_as_typed(block[faulty - first], separator)))
            if len(texts) == done:
                break
        if not texts:
            return
        yield _numbered(path, texts, line)
        line = start + reader.line_num


def _numbered(path: Path, texts: list[str], first: int) -> pl.DataFrame:
    text = pl.Series("text", texts, pl.String)
    breaks = text.str.count_matches("\n", literal=True)
    line = (breaks + 1).cum_sum() - breaks + first - 1
    if (endless := breaks >= MAX_ROW_LINES).any():
        raise _open_quote(path, line.filter(endless)[0])
    return pl.DataFrame({LINE: line, "text": text})


def _as_typed(line: str, separator: str) -> list[str]:
    """Text follows a closing quote. Unless it is padding, the quotes belong to the cell: ``"new york" hotel``."""
    cells, typed = next(csv.reader([line], delimiter=separator, skipinitialspace=True)), line.split(separator)
    if len(cells) != len(typed):
        return cells
    return [cell if raw.strip() == f'"{cell.strip()}"' else raw for cell, raw in zip(cells, typed, strict=True)]


def _open_quote(path: Path, line: int) -> InputError:
    return InputError(
        f"{path}:{line}: a quoted cell is not closed where it should end; "
        'put quotes around the whole cell, and write a quote within it as ""'
    )
