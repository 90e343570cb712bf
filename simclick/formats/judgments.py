"""Relevance judgments: TREC qrels, or a table of query, item and grade."""

import re
from pathlib import Path

import polars as pl

from simclick.core.files import without_guard
from simclick.formats.delimited import SPACES
from simclick.formats.labels import Labels, counted, labels_from_rows, two_texts
from simclick.formats.table import LINE, InputTable
from simclick.formats.table_layout import NUMBER, find_header, find_rows, unrecognised
from simclick.formats.text import check_length, quote

# Each list is in order of preference. Ids come before texts, since run files hold ids.
QUERY_NAMES = (
    *("queryid", "qid", "topicid", "topic", "query", "querytext", "querystring", "searchquery"),
    *("searchterm", "keywords", "keyword", "question", "q"),
)
ITEM_NAMES = (
    *("docid", "documentid", "docno", "itemid", "productid", "productuid", "corpusid", "passageid", "pid"),
    *("did", "item", "doc", "document", "sku", "product", "url", "id"),
)
GRADE_NAMES = (
    *("grade", "rating", "relevance", "relevancegrade", "relevancelabel", "relevancescore", "judgment"),
    *("judgement", "label", "rel", "relevant", "gain", "score"),
)
_NAMES = {"query": QUERY_NAMES, "item": ITEM_NAMES, "grade": GRADE_NAMES}

ITERATION = r"[Qq]?\d+(?:\.\d+)?"
"""The unused second column of TREC files."""
_NO_GRADE = ("na", "n/a", "nan", "null", "none")


def read_judgments(path: Path) -> Labels:
    r"""Read qrels (``query 0 item grade``), or query, item and grade columns with or without a header.

    Args:
        path: A text file, which may be gzipped.

    Returns:
        Each distinct pair's ``query``, ``item`` and ``grade`` [pairs], and ``notes`` on what was left out or merged.

    Example:
        >>> from pathlib import Path
        >>> from simclick.formats.judgments import read_judgments
        >>> _ = Path("qrels.txt").write_text("301 0 a 2\n301 0 b -1\n")
        >>> read_judgments(Path("qrels.txt")).grade.tolist()
        [2.0, 0.0]
    """
    check_length(path)
    table, columns, notes = _layout(path)
    rows = unguarded(table, table.read(columns))
    unrated = rows["item"].is_null() & rows["grade"].is_null() & any(table.header)  # As Quepid lists its queries.
    if unrated.any():
        notes.append(f"Left out {counted(int(unrated.sum()), 'row')} with neither an item nor a grade, as unrated.")
        rows = rows.filter(~unrated)
    table.require(rows, "query", "item")
    if "text" in columns:
        notes += two_texts(rows.select(id="query", text="text"), "read each as one query")
    if "iteration" in columns:
        shifted = ~rows["iteration"].str.contains(f"^{ITERATION}$")
        table.refuse(rows, "iteration", shifted, 'is not 0 or Q0; a qrels row is "query 0 item grade"')
    text = rows["grade"]
    rows = rows.with_columns(text.set(text.str.to_lowercase().is_in(_NO_GRADE).fill_null(False), None))
    grade = table.numbers(rows, "grade").to_numpy()
    query, item = rows["query"].to_list(), rows["item"].to_list()
    return labels_from_rows(path, rows[LINE].to_numpy(), query, item, grade, notes=notes)


def unguarded(table: InputTable, rows: pl.DataFrame) -> pl.DataFrame:
    """The ids without the apostrophe that an exported table has before text that a spreadsheet would run."""
    return rows.with_columns(without_guard(pl.col("query", "item"))) if any(table.header) else rows


def _layout(path: Path) -> tuple[InputTable, dict[str, int], list[str]]:
    """The table, the position of each column, and a note wherever there was a choice of columns."""
    if table := find_header(path, lambda names: all(set(known) & set(names) for known in _NAMES.values())):
        columns, notes = {}, []
        for role, known in _NAMES.items():
            chosen, *others = table.named(known)
            columns[role] = chosen
            if others:
                unused = " or ".join(quote(table.header[at]) for at in others)
                notes.append(f"Took the {role} from column {quote(table.header[chosen])}, not {unused}.")
        text = table.find(QUERY_NAMES[QUERY_NAMES.index("query") :])
        if text is not None and text != columns["query"]:
            columns["text"] = text
        return table, columns, notes

    # "iphone 12<tab>A<tab>3" could pass for qrels, so an unusual iteration is tried last.
    found = find_rows(path, lambda cells: _is_qrel(cells) and cells[1].upper() in ("0", "Q0"))
    found = found or find_rows(path, lambda cells: len(cells) == 3 and _is_grade(cells[2]))
    # With other separators, four such columns are more likely a row number, a query, an item and a grade.
    if not found and (unusual := find_rows(path, _is_qrel)) and unusual[0].separator == SPACES:
        found = unusual
    if not found:
        raise unrecognised(
            path,
            'a header such as "query,docid,rating", those three columns with a number in the last, '
            'or qrels rows such as "301 0 doc7 2"',
        )
    table, positions = found
    roles = ["query", "item", "grade"] if len(positions) == 3 else ["query", "iteration", "item", "grade"]
    return table, dict(zip(roles, positions, strict=True)), []


def _is_qrel(cells: list[str]) -> bool:
    return len(cells) == 4 and bool(re.fullmatch(ITERATION, cells[1])) and _is_grade(cells[3])


def _is_grade(cell: str) -> bool:
    return cell.lower() in _NO_GRADE or bool(re.fullmatch(NUMBER, cell))
