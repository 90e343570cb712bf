"""Relevance labels, and the rules for grades and repeated pairs that all label files share."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from simclick.core.arrays import Floats, Ints
from simclick.errors import InputError
from simclick.formats.text import quote, quote_some


@dataclass(frozen=True, eq=False)
class Labels:
    """One entry for each distinct (query, item) pair, in file order."""

    query: list[str]
    item: list[str]
    grade: Floats
    """[pairs], finite and at least 0."""
    features: Floats | None
    """[pairs, features], finite float32; None when the file has none."""
    notes: tuple[str, ...]
    """What reading changed or left out, as sentences with counts."""


def counted(count: int, noun: str) -> str:
    """``1 row``, ``1,200 rows``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def two_texts(queries: pl.DataFrame, outcome: str) -> list[str]:
    """A note, if any query's ``id`` goes with more than one ``text``."""
    torn = queries.drop_nulls().unique(maintain_order=True).filter(pl.col("id").is_duplicated())
    if not torn.height:
        return []
    name = torn["id"][0]
    example = f"{quote(name)} with {quote_some(torn.filter(id=name)['text'].to_list(), 2)}"
    return [
        f"Found {counted(torn['id'].n_unique(), 'query id')} with two or more texts, such as {example}, and {outcome}."
    ]


def labels_from_rows(
    path: Path,
    line: Sequence[int] | Ints,
    query: list[str],
    item: list[str],
    grade: Floats,
    features: Floats | None = None,
    notes: Sequence[str] = (),
) -> Labels:
    """Turn a file's rows into labels. A grade of NaN stands for a blank one."""
    judged: list[int] = np.flatnonzero(~np.isnan(grade)).tolist()
    if not judged:
        raise InputError(f"{path}: no row has a grade; give at least one query, item and grade")

    first_row: dict[tuple[str, str], int] = {}
    for row in judged:
        earlier = first_row.setdefault((query[row], item[row]), row)
        if earlier == row:
            continue
        if grade[row] != grade[earlier]:
            conflict = f"grade {grade[row]:g} here but {grade[earlier]:g}"
        elif features is not None and not np.array_equal(features[row], features[earlier]):
            conflict = "other features here than"
        else:
            continue
        raise InputError(
            f"{path}:{line[row]}: item {quote(item[row])} of query {quote(query[row])} has {conflict} "
            f"on line {line[earlier]}; keep one row for each pair"
        )

    kept = list(first_row.values())
    blank, repeated = len(grade) - len(judged), len(judged) - len(kept)
    if blank or repeated:
        query, item, grade = [query[row] for row in kept], [item[row] for row in kept], grade[kept]
        features = None if features is None else features[kept]
    changes = [
        (int((grade < 0).sum()), "Read {} as 0.", "negative grade"),
        (blank, "Left out {} with a blank grade, as unjudged.", "row"),
        (repeated, "Merged {} with an identical earlier one.", "duplicate row"),
    ]
    said = [sentence.format(counted(count, noun)) for count, sentence, noun in changes if count]
    return Labels(query, item, np.where(grade > 0, grade, 0.0), features, (*notes, *said))
