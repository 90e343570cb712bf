"""Which shown items make up a page, and the log's arrays built from them."""

import numpy as np
import polars as pl

from simclick.core.arrays import Floats, Ints, distinct
from simclick.errors import InputError
from simclick.formats.logs.shown import ShownItems
from simclick.formats.table import LINE
from simclick.log import Counts, Pages

MOST_CLASHES = 0.1
"""The share of pages that may have two items at one rank before the page ids are taken to be wrong."""
_SAME_ON_A_PAGE = ("version", "segment", "page_number", "intervention")
_IDS = ("page_id", "session", "moment")
_ROWS_AT_ONCE = 2_000_000


def number_pages(shown: ShownItems) -> None:
    """Sort the rows by page and rank, with each rank once, and add ``page``. Without ids, leave them be."""
    rows, account = shown.rows, shown.account
    context: list[str] = [name for name in ("query", "page_number") if name in rows.columns]
    if "impressions" in rows.columns and (rows["impressions"] > 1).any():
        shown.lacks_pages("Each row is a total over several impressions, so there are no whole pages.")
    elif "page_id" in rows.columns and not rows["page_id"].is_null().all():
        rows = account.keep(rows, rows["page_id"].is_not_null(), "with no page id")
        shown.rows = _one_row_a_rank(shown, _sorted(rows, ["page_id", *context], keep=True))
        _note_shared_ids(shown)
    elif "session" in rows.columns and not rows["session"].has_nulls():
        _pages_of_sessions(shown, context)
    else:
        shown.lacks_pages(f"There is no page id; {_NEEDS_IDS}")


_NEEDS_IDS = "estimators that read whole pages need --column page_id=NAME."


def _note_shared_ids(shown: ShownItems) -> None:
    tops = shown.rows.select(pl.col("page_id", "query").filter(pl.col("page").diff().fill_null(1) > 0)).unique()
    shared = tops["page_id"].filter(tops["page_id"].is_duplicated()).n_unique()
    shown.account.count("Found {} with two or more queries, and read a page for each query.", "page id", shared)
    shown.rows = shown.rows.drop(_IDS, strict=False)


def _pages_of_sessions(shown: ShownItems, context: list[str]) -> None:
    """A session may repeat a search, and merging those pages would lose impressions. A repeated row is merged."""
    rows, key = _sorted(shown.rows, ["session", *context], keep=True), ["session", *context]
    if "moment" in rows.columns and (repeat := _repeats(rows)).any():
        # Times may differ down a page, so they are read only where a rank recurs.
        recurs = pl.col("page").is_in(rows["page"].filter(repeat).implode())
        key = ["session", "moment", *context]
        rows = _sorted(rows.with_columns(moment=pl.when(recurs).then("moment")), key, keep=True)
    if len(again := _searched_again(rows)) > MOST_CLASHES * (rows["page"][-1] + 1):
        shown.lacks_pages(f"Sessions repeat a rank for one query, so they are not pages; {_NEEDS_IDS}")
        return
    told = " and ".join(key).replace("moment", "time")
    shown.account.remarks.append(f"There is no page id, so a page is the rows of one {told}.")
    if len(again):
        shown.account.count("Split {} by the order of the rows, where a session repeated a search.", "page", len(again))
        turn = pl.when(pl.col("page").is_in(again.implode())).then(pl.int_range(pl.len()).over("page", "rank"))
        rows = _sorted(rows.with_columns(turn=turn), ["page", "turn"]).drop("turn")
    shown.rows = _one_row_a_rank(shown, rows.drop(_IDS, strict=False))


def _searched_again(rows: pl.DataFrame) -> pl.Series:
    """The pages that are really several: with two items at a rank or, where no time is given, their top twice."""
    if not (repeat := _repeats(rows)).any():
        return rows["page"].clear()
    untimed = pl.col("moment").is_null().all() if "moment" in rows.columns else pl.lit(True)
    ranks, again = pl.col("rank").n_unique(), pl.col("repeat")
    top_twice = pl.col("rank").filter(again & (pl.col("rank") <= 2)).n_unique() >= ranks.clip(None, 2)
    only_clicks = (pl.col("click").filter(again) > 0).all() & (ranks > 1)
    marked = rows.with_columns(repeat=repeat, clash=repeat & (rows["item"].diff() != 0))
    suspects = marked.filter(pl.col("page").is_in(rows["page"].filter(repeat).implode())).group_by("page")
    return suspects.agg(several=pl.col("clash").any() | (untimed & top_twice & ~only_clicks)).filter("several")["page"]


def _sorted(rows: pl.DataFrame, key: list[str], keep: bool = False) -> pl.DataFrame:
    """Rows in order of page and rank. The ids that made the pages are dropped, unless told to ``keep`` them."""
    page = rows.select(key).hash_rows()
    rows = rows.drop(() if keep else _IDS, strict=False).with_columns(page=page.rle_id())
    in_order = not rows.select(((pl.col("page").diff() == 0) & (pl.col("rank").diff() < 0)).any()).item()
    if in_order and page.filter(rows["page"].diff().fill_null(1) > 0).is_unique().all():
        return rows
    return rows.with_columns(page=page).sort("page", "rank", LINE).with_columns(pl.col("page").rle_id())


def _repeats(rows: pl.DataFrame) -> pl.Series:
    """Whether each row has the page and rank of the one before."""
    return ((rows["page"].diff() == 0) & (rows["rank"].diff() == 0)).fill_null(False)


def _one_row_a_rank(shown: ShownItems, rows: pl.DataFrame) -> pl.DataFrame:
    if not (repeat := _repeats(rows)).any():
        return rows
    clash = repeat & (rows["item"].diff() != 0)
    torn = rows["page"].filter(clash).unique()
    if len(torn) > MOST_CLASHES * (rows["page"][-1] + 1):
        at = int(rows[LINE].set(~clash, None).arg_min() or 0)
        raise InputError(
            f"{shown.source}:{rows[LINE][at]}: line {rows[LINE][at - 1]} has another item at this rank of the same "
            f"page, as on {len(torn):,} pages in all; name the column that tells pages apart with "
            "--column page_id=NAME, or do without pages with --column page_id="
        )
    whole = ~rows["page"].is_in(torn.implode())
    rows = shown.account.keep(rows, whole, "of pages that have two items at one rank")
    repeat = repeat.filter(whole)
    shown.account.count("Merged {} with an earlier one for the same page, rank and item.", "row", repeat.sum())
    starts = np.flatnonzero(~repeat.to_numpy())
    marks = {
        name: np.maximum.reduceat(rows[name].fill_null(0).to_numpy(), starts)
        for name in ("click", "seen")
        if name in rows.columns
    }
    return rows.filter(~repeat).with_columns(**marks)


def close_gaps(shown: ShownItems) -> None:
    """Count ranks without those that hold no item on any page of a segment, as an advertisement's slot does not.

    Gaps that fall here and there stay, since those rows were shown and then lost or filtered out. So does one at
    the top, where the log may simply begin lower down.
    """
    rows = shown.rows

    def broken(rank: pl.Series) -> int:
        gap = rank != rank.shift(1).fill_null(0) * (rows["page"].diff() == 0).fill_null(False) + 1
        return rows["page"].filter(gap).n_unique()

    if (before := broken(rows["rank"])) < 2:
        return
    segment = rows["segment"].to_numpy() if "segment" in rows.columns else np.zeros(rows.height, int)
    rank = rows["rank"].to_numpy()
    used = np.zeros((segment.max() + 1, rank.max() + 1), bool)
    used[segment, rank] = True
    so_far = np.cumsum(used, axis=1)
    gap = ~used & (so_far > 0) & (so_far < so_far[:, -1:])
    above = np.cumsum(gap, axis=1, dtype=np.int32)
    if broken(closed := rows["rank"] - pl.Series(above[segment, rank])) > before / 5:
        return
    shown.rows = rows.with_columns(rank=closed)
    if "original_rank" in rows.columns:
        origin = rows["original_rank"].fill_null(0).clip(0, rank.max()).to_numpy()
        if not gap[segment, origin].any():  # Else they count only the items already.
            shown.rows = shown.rows.with_columns(pl.col("original_rank") - pl.Series(above[segment, origin]))
    empty = np.flatnonzero(gap.any(axis=0)).tolist()
    listed = ", ".join(map(str, empty[:8])) + (" and others" if empty[8:] else "")
    where = " of some segments" if not gap[:, empty].all() else ""
    shown.account.remarks.append(
        f"No page{where} has an item at rank {listed}, so the ranks below are counted without it."
    )


def counts_of(rows: pl.DataFrame) -> Counts:
    """From rows with the columns of `Counts`."""
    parts = []
    for start in range(0, max(rows.height, 1), _ROWS_AT_ONCE):
        columns = {column.name: column.to_numpy() for column in rows.slice(start, _ROWS_AT_ONCE)}
        known = {name: columns[name] for name in (*_SAME_ON_A_PAGE, "length", "altered", "seen") if name in columns}
        amounts = columns.get("impressions", 1), columns["click"]
        original = columns.get("original_rank", 0)
        parts.append(Counts.of(columns["pair"], columns["rank"], *amounts, original_rank=original, **known).merged())
    return Counts.join(parts).merged()


def pages_of(rows: pl.DataFrame, slots: int) -> Pages:
    """From rows that are sorted by page and rank, and leave no rank out."""
    slot = rows["rank"].to_numpy() - 1
    first: Ints = np.flatnonzero(slot == 0)
    page = np.cumsum(slot == 0, dtype=np.int32) - 1

    def by_slot(name: str, empty: int | bool) -> np.ndarray:
        grid = np.full((len(first), slots), empty, bool if isinstance(empty, bool) else np.int32)
        if name in rows.columns:
            grid[page, slot] = rows[name].to_numpy()
        return grid

    def by_page(name: str, default: int) -> Ints:
        values = rows[name].gather(first).to_numpy() if name in rows.columns else np.full(len(first), default)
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
        seen=by_slot("seen", False) if "seen" in rows.columns else None,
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
