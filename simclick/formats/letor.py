"""LETOR (SVMlight, RankLib, LightGBM) files: rows of ``grade qid:QUERY index:value ... # comment``."""

import math
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import numpy as np

from simclick.errors import InputError
from simclick.formats.labels import Labels, counted, labels_from_rows
from simclick.formats.letor_features import FeatureBlocks, check_size
from simclick.formats.text import blocks, check_length, numbered_lines, quote

REPEATED_IDS = 0.05
"""The largest share of rows that may repeat a comment within a query, if comments are to be ids."""

_START = re.compile(r"\s*(?:([^\s:]++)(?:\s+|$))?(?:(?i:qid):\s*([^\s]*)\s*)?")
_DOCUMENT_ID = re.compile(r"(?i)(?:^id|\bdoc(?:ument)?[_ -]?(?:id|no))\s*[=:]\s*(\S+)")
_ROW = 'a LETOR row looks like "2 qid:7 1:0.5 2:0.1 # doc3"'


@dataclass
class _LetorRows:
    """One file as it is written, with an entry in each list for each row."""

    path: Path
    features: FeatureBlocks
    line: list[int] = field(default_factory=list)
    grade: list[float] = field(default_factory=list)
    qid: list[str] = field(default_factory=list)
    """Empty text where the row has none."""
    comment: list[str] = field(default_factory=list)


def read_letor(paths: Sequence[Path]) -> list[Labels]:
    r"""Read the parts of one data set, such as its training and test files.

    Every part has a column for each feature index that occurs in any part, in rising order. Queries
    without a qid are numbered from 1, and items without an id are called ``QUERY:N``; both counts run on
    from one part to the next, so that no name that is made up is used twice.

    Args:
        paths: Files of rows such as ``2 qid:7 1:0.5 2:0.1 # doc3``, which may be gzipped.

    Returns:
        For each file, its pairs' ``query``, ``item``, ``grade`` [pairs] and ``features`` [pairs, features].

    Example:
        >>> from pathlib import Path
        >>> from simclick.formats.letor import read_letor
        >>> _ = Path("train.txt").write_text("2 qid:7 1:0.5 3:1\n0 qid:7 3:4\n")
        >>> read_letor([Path("train.txt")])[0].features.tolist()
        [[0.5, 1.0], [0.0, 4.0]]
    """
    files = [_read_rows(path) for path in paths]
    indices = np.array(sorted({index for rows in files for index in rows.features.indices}), np.int64)
    check_size(", ".join(map(str, paths)), sum(len(rows.line) for rows in files), len(indices))

    qids = {qid for rows in files for qid in rows.qid}
    unused_names = (name for name in map(str, count(1)) if name not in qids)
    queries = [rows.qid if rows.qid[0] else _grouped_queries(rows, unused_names) for rows in files]
    ids = [_document_ids(rows, query) for rows, query in zip(files, queries, strict=True)]
    taken = {name for names, _ in ids for name in names}
    numbered: Counter[str] = Counter()

    def new_item(query: str) -> str:
        while True:
            numbered[query] += 1
            if (name := f"{query}:{numbered[query]}") not in taken:
                return name

    parts = []
    for rows, query, (names, id_notes) in zip(files, queries, ids, strict=True):
        item = [name or new_item(its_query) for name, its_query in zip(names, query, strict=True)]
        features, notes = rows.features.take_matrix(indices)
        grade = np.array(rows.grade)
        parts.append(labels_from_rows(rows.path, rows.line, query, item, grade, features, id_notes + notes))
    return parts


def letor_files(path: Path) -> list[Path]:
    """The files that `read_letor` reads for ``path``: itself and, if it has no qid, its group sizes."""
    for line, text in numbered_lines(path):
        if body := text.partition("#")[0].strip():
            _, qid, _ = _split_row(path, line, body)
            return [path] if qid else [path, _group_file(path, line)]
    return [path]


def _read_rows(path: Path) -> _LetorRows:
    check_length(path)
    rows = _LetorRows(path, FeatureBlocks(path))
    for first, lines in blocks(path):
        features = []
        for line, text in enumerate(lines, first):
            body, _, comment = text.partition("#")
            if not (body := body.strip()):
                continue
            grade, qid, pairs = _split_row(path, line, body)
            if rows.qid and bool(qid) != bool(rows.qid[0]):
                raise InputError(
                    f"{path}:{line}: this row has {'a' if qid else 'no'} qid, unlike line {rows.line[0]}; "
                    "give every row one"
                )
            rows.line.append(line)
            rows.grade.append(grade)
            rows.qid.append(sys.intern(qid))
            rows.comment.append(comment.lstrip("#").strip())
            features.append(pairs)
        rows.features.add(rows.line[rows.features.rows :], features)
    if not rows.line:
        raise InputError(f"{path}: the file is empty, or holds only comments; {_ROW}")
    return rows


def _split_row(path: Path, line: int, body: str) -> tuple[float, str, str]:
    """A row's grade (NaN if blank), its qid (empty if none), and its features between single spaces."""
    start = _START.match(body)
    assert start is not None  # Every part of the pattern is optional.
    grade, qid = start.groups()
    if qid == "" or (qid and ":" in qid and body[start.start(2) - 1].isspace()):
        raise InputError(f'{path}:{line}: nothing follows "qid:"; {_ROW}')
    value = math.nan
    if grade is not None:
        try:
            value = float(grade)
        except ValueError:
            value = math.inf
        if math.isinf(value):
            raise InputError(f"{path}:{line}: {quote(grade)} is not a grade; {_ROW}")
    pairs = body[start.end() :]
    if "\t" in pairs or not pairs.isascii() or "  " in pairs:
        pairs = " ".join(pairs.split())
    return value, qid or "", pairs


def _group_file(path: Path, line: int) -> Path:
    """LightGBM's ``FILE.query`` or XGBoost's ``FILE.group``."""
    name = path.name.removesuffix(".gz")
    for stem in (path.name, name):
        for ending in (".query", ".query.gz", ".group", ".group.gz"):
            if (side := path.with_name(stem + ending)).exists():
                return side
    raise InputError(
        f"{path}:{line}: the row has no qid, and there is no {name}.query beside the file; "
        "put qid:QUERY after each grade, or list each query's number of rows in that file"
    )


def _grouped_queries(rows: _LetorRows, names: Iterator[str]) -> list[str]:
    side = _group_file(rows.path, rows.line[0])
    sizes = []
    for line, text in numbered_lines(side):
        for word in text.partition("#")[0].split():
            # numpy.savetxt writes 12 as 1.200000000000000000e+01.
            if not re.fullmatch(r"\d{1,12}(\.\d*)?([eE]\+?\d\d?)?", word) or not float(word).is_integer():
                raise InputError(f"{side}:{line}: {quote(word)} is not a number of rows; give one for each query")
            sizes.append(int(float(word)))
    if sum(sizes) != len(rows.line):
        raise InputError(
            f"{side}: the group sizes add up to {sum(sizes):,}, but {rows.path.name} has "
            f"{counted(len(rows.line), 'row')}; check that the two files belong together"
        )
    return [name for size, name in zip(sizes, names, strict=False) for _ in range(size)]


def _document_ids(rows: _LetorRows, query: list[str]) -> tuple[list[str], list[str]]:
    """Each row's id, or empty text, and a note if comments were not taken for ids."""
    stated = [found[1] if (found := _DOCUMENT_ID.search(text)) else "" for text in rows.comment]
    if any(stated) or not any(rows.comment):
        return stated, []
    words = [text.split(maxsplit=1)[0] if text else "" for text in rows.comment]
    if _are_ids(words, rows.comment, query):
        return words, []
    return stated, [
        f"Ignored the comments on {counted(sum(map(bool, words)), 'row')}, since their first words do not "
        'tell a query\'s items apart; write "# docid = X" to name an item.'
    ]


def _are_ids(words: list[str], comments: list[str], query: list[str]) -> bool:
    """Whether the comments' first words are ids, as in RankLib's ``# 7555 rambo``, and not remarks.

    Ids are on most rows and differ within a query. A few rows may repeat a whole comment, if the word
    has a digit as ids mostly do: those are duplicates. Anything else would merge rows on a guess.
    """
    named = [row for row, word in enumerate(words) if word]
    if 2 * len(named) <= len(words):
        return False
    compared = len(named) - len({query[row] for row in named})
    if not compared:  # No query has two comments, so only the whole file can show that they differ.
        return len({words[row] for row in named}) == len(named)
    first_row: dict[tuple[str, str], int] = {}
    repeats = 0
    for row in named:
        earlier = first_row.setdefault((query[row], words[row]), row)
        if earlier != row:
            if comments[row] != comments[earlier] or not re.search(r"\d", words[row]):
                return False
            repeats += 1
    return repeats <= REPEATED_IDS * compared
