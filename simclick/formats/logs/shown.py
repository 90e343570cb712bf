"""Shown items: the form that every log layout is brought into, with an account of what was changed."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import SupportsInt

import numpy as np
import polars as pl

from simclick.errors import InputError
from simclick.formats.labels import counted
from simclick.formats.text import check_count

NAMED = ("query", "item", "user", "segment", "ranker_version", "intervention")
"""The columns of text, which are held as indices into their distinct values."""
FEED = "(no query)"
TWO_TEXTS = "Found {} with two or more query texts, and kept the texts apart as queries."


@dataclass
class ReadingNotes:
    """What reading left out, merged or assumed."""

    remarks: list[str] = field(default_factory=list)
    tallies: Counter[tuple[str, str]] = field(default_factory=Counter)

    def count(self, sentence: str, noun: str, number: SupportsInt) -> None:
        """Add to the number in a sentence such as "Left out {} with no rank."."""
        if number:
            self.tallies[sentence, noun] += int(number)

    def keep(self, rows: pl.DataFrame, kept: pl.Series, reason: str, noun: str = "row") -> pl.DataFrame:
        """The ``kept`` rows. The others are counted as left out."""
        self.count(f"Left out {{}} {reason}.", noun, lost := rows.height - kept.sum())
        return rows.filter(kept) if lost else rows

    @property
    def notes(self) -> list[str]:
        said = [sentence.replace("{}", counted(number, noun), 1) for (sentence, noun), number in self.tallies.items()]
        return [*self.remarks, *said]


@dataclass
class ShownItems:
    """A row for each shown item.

    ``rows`` has line, query, item, rank and click, and may have page_id and the other columns of a log.
    """

    source: str
    rows: pl.DataFrame
    names: dict[str, pl.Series]
    """The sorted values of each column in `NAMED`."""
    account: ReadingNotes
    time_unit: int = 1
    """Seconds in one unit of ``time``, where that is a number which does not count from 1970."""
    why_no_pages: str | None = None

    def lacks_pages(self, reason: str) -> None:
        self.why_no_pages = reason
        self.account.remarks.append(reason)

    @staticmethod
    def gather(source: str, batches: Iterable[pl.DataFrame], account: ReadingNotes) -> "ShownItems":
        """Join batches, replacing text as each arrives, so that a long log never holds its ids many times."""
        parts, count = [], 0
        for rows in batches:
            check_count(source, count := count + rows.height, "shown items")
            names = {name: rows[name].drop_nulls().unique() for name in NAMED if name in rows.columns}
            coded = rows.with_columns(_positions(rows[name], values) for name, values in names.items())
            parts.append(ShownItems(source, coded, names, account))
        if not parts:
            raise InputError(f"{source}: no shown item is left to read. {' '.join(account.notes)}")
        share_names(parts)
        rows = pl.concat([part.rows for part in parts], how="diagonal", rechunk=False)
        return ShownItems(source, rows, parts[0].names, account)


def share_names(parts: Sequence[ShownItems]) -> None:
    """Make all parts index the same sorted names."""
    for name in NAMED:
        if len(parts) == 1 and name in parts[0].names and parts[0].names[name].is_sorted():
            continue
        if having := [part for part in parts if name in part.names]:
            every = pl.concat([part.names[name] for part in having])
            names = every.unique().sort()
            moved, start = _positions(every, names), 0
            for part in having:
                part.rows = part.rows.with_columns(moved.gather(part.rows[name] + start))
                start += len(part.names[name])
                part.names[name] = names


def merge_spellings(parts: Sequence[ShownItems]) -> None:
    """Join the queries that only encode an accent differently, and the segments that differ in case as well.

    The commonest spelling stands. Queries that differ in case may have had other results, so they stay apart.
    """
    for name in ("query", "segment"):
        if not (having := [part for part in parts if name in part.names]):
            continue
        names, account = having[0].names[name], having[0].account
        key = names.str.normalize("NFC")
        if name == "segment":
            key = key.str.normalize("NFKC").str.to_lowercase()
        elif apart := key.n_unique() - key.str.to_lowercase().n_unique():
            account.count("Kept {} of a query apart from another that differs only in case.", "spelling", apart)
        if key.is_unique().all():
            continue
        uses = np.bincount(having[0].rows[name].to_numpy(), minlength=len(names))
        usual = pl.col("name").sort_by("uses", maintain_order=True).last().over("key")
        spelt = pl.DataFrame({"name": names, "key": key, "uses": uses}).select(usual).to_series()
        kept = spelt.unique().sort()
        account.count(f"Merged {{}} of a {name} into the usual one.", "other spelling", len(names) - len(kept))
        for part in having:
            part.rows = part.rows.with_columns(_positions(spelt, kept).gather(part.rows[name]).alias(name))
            part.names[name] = kept


def _positions(text: pl.Series, names: pl.Series) -> pl.Series:
    index = names.to_frame("name").with_row_index("at")
    found = text.to_frame("name").join(index, on="name", how="left", maintain_order="left")
    return found["at"].cast(pl.Int32).alias(text.name)
