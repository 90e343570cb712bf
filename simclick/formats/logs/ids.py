"""Ids that do not name one thing: rounded by a spreadsheet, repeated or padding on a page, or standing for anyone."""

import numpy as np
import polars as pl

from simclick.errors import InputError
from simclick.formats.logs.shown import ShownItems
from simclick.formats.table import LINE
from simclick.formats.text import quote

ROUNDED = (
    "is a long number that a spreadsheet has rounded, so different ids have become one; export the log again, "
    "with that column as text"
)
_NO_USER = ("anonymous", "anon", "guest", "unknown", "undefined", "none", "null", "nan", "na", "n/a", "-", "-1")
_NO_ITEM = ("0", "0.0", "-1", "pad", "<pad>", "[pad]", "none", "null", "nan", "na", "n/a", "-")
_PAGES_TO_JUDGE = 100
"""With fewer pages, one real user may well have most of them."""


def rounded(ids: pl.Series) -> pl.Series:
    """Which ids are like 1.23457E+14: twelve digits or more, of which the last are lost."""
    if not (maybe := ids.str.contains(r"[eE]\+\d\d$").fill_null(False)).any():
        return maybe
    parts = ids.str.extract_groups(r"^[1-9](?:[.,](\d+))?[eE]\+(\d\d)$").struct
    decimals, exponent = parts[0].str.len_bytes().fill_null(0), parts[1].cast(pl.Int32)
    return ((exponent >= 11) & (decimals < exponent)).fill_null(False)


def check_items(shown: ShownItems) -> None:
    """Keep each item once on a page, where it is highest, so that a repeat is not taken for a change of rank."""
    rows, account = shown.rows, shown.account
    lost = {name: rounded(shown.names[name]) for name in ("query", "item", "user") if name in shown.names}
    for name, which in lost.items():
        sentence = "Kept {} like 1.23457E+14, which a spreadsheet has rounded; each may stand for several."
        account.count(sentence, f"{name} id", which.sum())
    if "page" not in rows.columns:
        if lost["item"].any():  # Without pages, two items under one id look just like one that moved.
            suspects = rows.filter(lost["item"].gather(rows["item"]))
            _refuse_rounded(shown, suspects.filter(pl.col("rank") != pl.col("rank").first().over("query", "item")))
        return
    key = rows["page"].cast(pl.Int64) * len(shown.names["item"]) + rows["item"]
    ordered = np.sort(key.to_numpy())
    if (ordered[1:] != ordered[:-1]).all():
        return
    repeats = rows.filter(~(first := key.is_first_distinct()))
    _refuse_rounded(shown, repeats.filter(lost["item"].gather(repeats["item"])))
    account.count("Found an item at two ranks on {}.", "page", repeats["page"].n_unique())
    shown.rows = account.keep(rows, first, "with an item that stands higher on the same page")


def drop_padding(shown: ShownItems) -> None:
    """Leave out an id that fills up short pages: it repeats at their ends, stands nowhere else, and has no click."""
    rows, names = shown.rows, shown.names["item"]
    item = rows["item"].to_numpy()
    suspect = np.bincount(item[rows["click"].to_numpy() > 0], minlength=len(names)) == 0
    padding = np.zeros(len(names), bool)
    if "page" in rows.columns:
        same_page, same_item = np.diff(rows["page"].to_numpy()) == 0, item[:-1] == item[1:]
        padding[item[:-1][same_page & same_item]] = True
        suspect[item[:-1][same_page & ~same_item]] = False
    uses, placeholder = np.bincount(item, minlength=len(names)), names.str.to_lowercase().is_in(_NO_ITEM).to_numpy()
    padding &= suspect & (placeholder | (uses >= 20))
    for index in np.flatnonzero(padding).tolist():
        reason = f"of item {quote(names[index])}, which is never clicked and only pads short pages"
        shown.rows = shown.account.keep(shown.rows, shown.rows["item"] != index, reason)
    for index in np.flatnonzero(suspect & placeholder & ~padding & (uses >= 20)).tolist():
        shown.account.remarks.append(
            f"Kept item {quote(names[index])}, which has no click in {uses[index]:,} rows; if it only pads short "
            "pages, make it blank."
        )


def _refuse_rounded(shown: ShownItems, rows: pl.DataFrame) -> None:
    if rows.height:
        line, item = rows.sort(LINE).select(LINE, "item").row(0)
        raise InputError(f"{shown.source}:{line}: item {quote(shown.names['item'][item])} {ROUNDED}")


def without_placeholders(shown: ShownItems, user: pl.Series) -> pl.Series:
    """Each page's user, blank where the id is a word such as "anonymous", or has far too many pages for one person."""
    names = shown.names["user"]
    pages = np.bincount(user.drop_nulls().to_numpy(), minlength=len(names))
    placeholder = names.str.to_lowercase().str.strip_chars("()<>[]").is_in(_NO_USER).to_numpy() & (pages > 0)
    if len(user) >= _PAGES_TO_JUDGE and len(names):
        rest = np.where(placeholder, 0, pages)
        runner_up, most = np.sort(np.append(rest, 0))[-2:]
        if most > 0.5 * len(user) or most > max(0.1 * len(user), 20 * runner_up):
            placeholder[rest.argmax()] = True
    for index in np.flatnonzero(placeholder).tolist():
        shown.account.remarks.append(
            f"Took the user {quote(names[index])}, on {pages[index]:,} of {len(user):,} pages, for a placeholder: "
            "each of those pages counts as a new user."
        )
    return user.set(user.is_in(np.flatnonzero(placeholder).tolist()).fill_null(False), None)
