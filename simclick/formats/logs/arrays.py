"""The arrays of a `ClickLog`, built from rows of shown items."""

import numpy as np
import polars as pl

from simclick.core.arrays import Floats, Ints, distinct
from simclick.log import Counts, Pages

_SAME_ON_A_PAGE = ("version", "segment", "page_number", "intervention")
_ROWS_AT_ONCE = 2_000_000


def counts_of(rows: pl.DataFrame) -> Counts:
    """From rows with the columns of `Counts`."""
    if rows.height > _ROWS_AT_ONCE:
        return Counts.join([counts_of(part) for part in rows.iter_slices(_ROWS_AT_ONCE)]).merged()
    columns = {column.name: column.to_numpy() for column in rows}
    known = {name: columns[name] for name in (*_SAME_ON_A_PAGE, "length", "altered", "seen") if name in columns}
    amounts, original = (columns.get("impressions", 1), columns["click"]), columns.get("original_rank", 0)
    return Counts.of(columns["pair"], columns["rank"], *amounts, original_rank=original, **known).merged()


def pages_of(rows: pl.DataFrame, slots: int) -> Pages:
    """From rows that are sorted by page and rank, and leave no rank out."""
    columns = {column.name: column.to_numpy() for column in rows}
    slot = columns["rank"] - 1
    first: Ints = np.flatnonzero(slot == 0)
    page = np.cumsum(slot == 0, dtype=np.int32) - 1

    def by_slot(name: str, empty: int | bool) -> np.ndarray:
        grid = np.full((len(first), slots), empty, bool if isinstance(empty, bool) else np.int32)
        if name in columns:
            grid[page, slot] = columns[name]
        return grid

    def by_page(name: str, default: int) -> Ints:
        values = columns[name][first] if name in columns else np.full(len(first), default)
        return values.astype(np.int32)

    return Pages(
        version=by_page("version", 1),
        segment=by_page("segment", 0),
        page_number=by_page("page_number", 1),
        intervention=by_page("intervention", 0),
        user=by_page("user", -1),
        pair=by_slot("pair", -1),
        original_rank=by_slot("original_rank", 0),
        click=by_slot("click", False),
        weight=np.ones(len(first)),
        altered=by_page("altered", 0).astype(bool),
        seen=by_slot("seen", False) if "seen" in columns else None,
    ).merged()


def describe_pages(rows: pl.DataFrame, page_size: pl.Expr | int) -> pl.DataFrame:
    """Add each page's ``length``, whether it is ``whole``, and whether it was ``altered``."""
    page, rank = rows["page"].rle_id().to_numpy(), rows["rank"].to_numpy()
    length = np.bincount(page).astype(np.int32)
    last = np.cumsum(length) - 1
    whole = rank[last] == length
    rows = rows.with_columns(length=(length * whole)[page], whole=whole[page])
    if "intervention" in rows.columns:  # Some sites mark only the rows that moved.
        rows = rows.with_columns(
            intervention=np.maximum.reduceat(rows["intervention"].to_numpy(), last + 1 - length)[page]
        )
    if "original_rank" not in rows.columns:
        return rows
    above = (pl.col("page_number") - 1) * page_size if "page_number" in rows.columns else 0
    moved = (pl.col("original_rank") > 0) & (pl.col("original_rank") != pl.col("rank") + above)
    return rows.with_columns(altered=(np.bincount(page, rows.select(moved).to_series().to_numpy()) > 0)[page])


def above_last(rows: pl.DataFrame, slots: int) -> Floats:
    """[slots, 3] Of the pages that go deeper than each rank: those with a click there, with none, and with no row."""
    slot, click = rows["rank"].to_numpy() - 1, rows["click"].to_numpy() > 0
    last = (rows["page"] != rows["page"].shift(-1)).fill_null(True).to_numpy()
    deeper = last.sum() - np.cumsum(np.bincount(slot[last], minlength=slots))
    clicked, unclicked = (np.bincount(slot[~last & marks], minlength=slots) for marks in (click, ~click))
    return np.column_stack([clicked, unclicked, deeper - clicked - unclicked]).astype(float)


def with_likely_lengths(rows: pl.DataFrame, query: Ints) -> pl.DataFrame:
    """Where a page's ``length`` is unknown, the deepest rank of its query. ``query`` is by pair.

    Only long lists reach the deep ranks, so an experiment must not compare them with short ones at the top.
    """
    same = [name for name in ("version", "segment", "page_number") if name in rows.columns]
    deepest = pl.col("rank").max().over("query", *same)
    length = pl.when(pl.col("length") > 0).then("length").otherwise(deepest) if "length" in rows.columns else deepest
    return rows.with_columns(query=query[rows["pair"].to_numpy()]).with_columns(length=length).drop("query")


def pair_index(query: Ints, item: Ints, known_query: Ints, known_item: Ints) -> Ints:
    """Where each (query, item) stands among distinct known ones; -1 if nowhere."""
    example, group = distinct([np.concatenate([known_query, query]), np.concatenate([known_item, item])])
    position = np.full(len(example), -1, np.int32)
    position[group[: len(known_query)]] = np.arange(len(known_query))
    return position[group[len(known_query) :]]
