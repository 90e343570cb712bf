"""TREC run files: a ranking for each query."""

import re
from pathlib import Path

import polars as pl

from simclick.errors import InputError
from simclick.formats.judgments import ITEM_NAMES, QUERY_NAMES, unguarded
from simclick.formats.table import LINE, InputTable
from simclick.formats.table_layout import NUMBER, find_header, find_rows, unrecognised
from simclick.formats.text import check_length, quote

_NAMES = {"query": QUERY_NAMES, "item": ITEM_NAMES, "score": ("score", "sim", "similarity")}


def read_run(path: Path) -> dict[str, list[str]]:
    r"""Each query's items, best first, from rows of ``query Q0 item rank score tag``.

    As in trec_eval, the rank column is ignored: the higher score comes first, and then the item whose
    id sorts last as text.

    Args:
        path: A TREC run, or a table whose header names a query, an item and a score.

    Returns:
        The ids of each query's items.

    Example:
        >>> from pathlib import Path
        >>> from simclick.formats.trec_run import read_run
        >>> _ = Path("live.run").write_text("301 Q0 a 1 0.5 bm25\n301 Q0 b 2 0.7 bm25\n")
        >>> read_run(Path("live.run"))
        {'301': ['b', 'a']}
    """
    check_length(path)
    table, columns = _layout(path)
    rows = unguarded(table, table.read(columns))
    table.require(rows, *columns)
    rows = rows.with_columns(table.numbers(rows, "score"))
    repeats = rows.filter(~pl.struct("query", "item").is_first_distinct())
    if repeats.height:
        query, item, line = repeats.select("query", "item", LINE).row(0)
        raise InputError(
            f"{path}:{line}: item {quote(item)} of query {quote(query)} is already ranked on line "
            f"{rows.filter(query=query, item=item)[LINE][0]}; keep one row for each pair"
        )
    best_first = pl.col("item").sort_by("score", "item", descending=True)
    return dict(rows.group_by("query", maintain_order=True).agg(best_first).iter_rows())


def _layout(path: Path) -> tuple[InputTable, dict[str, int]]:
    if table := find_header(path, lambda names: all(set(known) & set(names) for known in _NAMES.values())):
        return table, {role: at for role, known in _NAMES.items() if (at := table.find(known)) is not None}
    if found := find_rows(path, _is_run_row):
        table, positions = found
        return table, {"query": positions[0], "item": positions[2], "score": positions[4]}
    raise unrecognised(
        path,
        'run rows such as "301 Q0 doc7 1 12.5 bm25", or a header that names a query, an item and a score',
    )


def _is_run_row(cells: list[str]) -> bool:
    return len(cells) in (5, 6) and all(re.fullmatch(NUMBER, cell) for cell in cells[3:5])
