"""Where a table begins in a file, and what separates its cells."""

import re
from collections.abc import Callable
from contextlib import suppress
from itertools import dropwhile, islice
from operator import ge
from pathlib import Path

from simclick.errors import InputError
from simclick.formats.table import CELL_END, SPACES, DelimitedTable, plain_name, split_rows
from simclick.formats.text import numbered_lines, quote

SEPARATORS = ("\t", ";", "|", ",", SPACES)
"""In order of preference: a comma or a space is the likeliest to be part of a value."""
TOP_LINES = 200
"""Lines, from the first with any text, in which the layout is looked for."""
MAX_COLUMNS = 20_000
NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?\d+)?"


def find_header(path: Path, is_header: Callable[[list[str]], bool]) -> DelimitedTable | None:
    """The table under the first row whose cells, each as a `plain_name`, pass ``is_header``."""
    for separator, rows in _top_rows(path).items():
        for at, (line, cells) in enumerate(rows):
            if separator == SPACES:
                # Any sentence splits at spaces, so a header must also be as wide as the rows.
                cells = " ".join(cells).lstrip("# ").split()
                below = [len(row) for _, row in rows[at + 1 :] if not _is_remark(row)]
                if 2 * below.count(len(cells)) < len(below):
                    continue
            if is_header([plain_name(cell) for cell in cells]):
                shapes = {_shape(row) for _, row in rows[at + 1 :]}
                if early := next((above for above, row in rows[:at] if _is_data(row, shapes)), None):
                    raise InputError(
                        f"{path}:{early}: this looks like a row, but the header is on line {line}; put the header first"
                    )
                return _table(path, separator, cells, line + "".join(cells).count("\n") + 1)
    return None


def find_rows(path: Path, is_row: Callable[[list[str]], bool]) -> tuple[DelimitedTable, list[int]] | None:
    """A table with no header, and the positions of its columns that are not empty.

    The first row and at least half of those near it must pass ``is_row``, which sees those columns.
    Only comments and one-cell titles may come before, so a row that is faulty, or has another separator, is never
    skipped.
    """
    best, most = None, 0
    readings = _top_rows(path)
    for separator, rows in readings.items():
        passed = [is_row([cell for cell in cells if cell]) for _, cells in rows]
        body = [at for at, (_, cells) in enumerate(rows) if passed[at] or not _is_remark(cells)]
        if sum(passed) <= most or 2 * sum(passed) < len(body):
            continue
        model = rows[passed.index(True)][1]
        filled = [at for at, cell in enumerate(model) if cell]
        line, first = rows[body[0]]
        titles = (cells for others in readings.values() for above, cells in others if above < line)
        if any(_is_data(cells, {_shape(model)}) for cells in titles):
            continue
        if passed[body[0]] or [at for at, cell in enumerate(first) if cell] == filled[:-1]:  # A blank end.
            best, most = (_table(path, separator, [""] * (filled[-1] + 1), line), filled), sum(passed)
    return best


def unrecognised(path: Path, expected: str) -> InputError:
    """The error for a file in which no table was found."""
    top = top_lines(path)
    line, text = next((row for row in top if row[1].strip() and not row[1].startswith("#")), top[0])
    return InputError(f"{path}:{line}: cannot tell the columns from {quote(text)}; expected {expected}")


def top_lines(path: Path) -> list[tuple[int, str]]:
    """The numbered lines in which the layout is looked for."""
    if top := list(islice(dropwhile(lambda row: not row[1].strip(' \t,;|"'), numbered_lines(path)), TOP_LINES)):
        return top
    raise InputError(f"{path}: the file is empty")


def _top_rows(path: Path) -> dict[str, list[tuple[int, list[str]]]]:
    """Under each separator that the file may have, the first rows that hold any text, each with its line."""
    top = top_lines(path)
    start, lines = top[0][0], [text for _, text in top]
    declared = re.fullmatch(r'(?i)"?sep=([\t !#-~])"?[\t,; ]*', lines[0])
    found: dict[str, list[tuple[int, list[str]]]] = {}
    for separator in [declared[1]] if declared else SEPARATORS:
        rows = found[separator] = []
        if separator == SPACES:  # Here a comment may be the header.
            rows += [(line, text.split()) for line, text in top[bool(declared) :] if text.strip()]
            continue
        with suppress(InputError):  # Quotes make no sense under the wrong separator, and are reported under the right.
            for batch in split_rows(path, [(start, lines)], separator, start + bool(declared)):
                split = ((line, [cell.strip() for cell in text.split(CELL_END)]) for line, text in batch.iter_rows())
                rows += [(line, cells) for line, cells in split if any(cells)]
    return found


def _table(path: Path, separator: str, header: list[str], first_line: int) -> DelimitedTable:
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{path}: the table has over {MAX_COLUMNS:,} columns; delete those not needed")
    return DelimitedTable(path, separator, tuple(header), first_line)


def _shape(cells: list[str]) -> tuple[bool, ...]:
    """Which of the cells that are filled hold numbers."""
    return tuple(bool(re.fullmatch(NUMBER, cell)) for cell in cells if cell)


def _is_data(cells: list[str], shapes: set[tuple[bool, ...]]) -> bool:
    """Whether a row has as many cells as some row of data, and numbers wherever that has them."""
    own = _shape(cells)
    alike = (shape for shape in shapes if len(shape) == len(own) and any(shape))
    return not _is_remark(cells) and any(all(map(ge, own, shape)) for shape in alike)


def _is_remark(cells: list[str]) -> bool:
    return sum(map(bool, cells)) <= 1 or cells[0].startswith("#")
