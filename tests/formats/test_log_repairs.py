"""Logs with the faults that real exports have."""

import numpy as np
import polars as pl
import pytest

from simclick import InputError, read_log
from tests.formats.test_log_tables import CLEAN, FRAME, PAGES, by_rank, pages

col = pl.col
SWAPS = pl.DataFrame(
    [
        (page, "abc"[origin - 1], rank, 0, origin, "swap" if page else "none")
        for page, order in enumerate([(1, 2, 3), (1, 2, 3), (2, 1, 3), (3, 2, 1)])
        for rank, origin in enumerate(order, 1)
    ],
    ["page_id", "item", "rank", "click", "original_rank", "intervention"],
    orient="row",
)
MANY = pl.DataFrame(
    {"page_id": np.arange(600) // 3, "item": ["a", "b", "c"] * 200, "rank": [1, 2, 3] * 200, "click": [1, 0, 0] * 200}
)


def origins(rows):
    cells = read_log(rows).log.counts
    return np.bincount(cells.original_rank * 4 + cells.rank, cells.impressions, 16).tolist()


@pytest.mark.parametrize("rank_from", [0, 1])
@pytest.mark.parametrize(
    "known", [pl.lit(True), col("page_id") > 0, col("rank") != col("original_rank")], ids=["all", "marked", "moved"]
)
def test_original_ranks_count_from_their_own_base(rank_from, known):
    wanted = origins(clean := SWAPS.with_columns(original_rank=pl.when(known).then("original_rank")))
    rows = clean.with_columns(col("rank") - 1 + rank_from)
    assert origins(rows) == origins(rows.with_columns(col("original_rank") - 1)) == wanted
    assert origins(rows.with_columns(col("original_rank").fill_null(0))) == wanted


@pytest.mark.parametrize("timed", [False, True])
def test_rows_repeated_in_a_session_are_merged_and_counted(timed):
    rows = pl.concat([FRAME, FRAME[0], FRAME[3]]).rename({"page_id": "session_id"})
    data = read_log(rows.with_columns(timestamp=col("session_id")) if timed else rows)
    assert pages(data) == PAGES
    assert "Merged 2 rows with an earlier one for the same page, rank and item." in data.notes


@pytest.mark.parametrize("time", [None, "2024-03-01", "20240301", "01/02/2024", "3"])
def test_one_repeated_search_without_a_time_of_day_is_a_page_of_its_own(time):
    rows = pl.concat([MANY, MANY[:3].with_columns(col("click") * 0)]).rename({"page_id": "session"})
    data = read_log(rows.with_columns(date=pl.lit(time, pl.String)))
    assert by_rank(data) == [[201] * 3, [200, 0, 0]] and data.log.pages.weight.sum() == 201


def test_rounded_ids_are_refused_where_they_collide(write):
    path = write(CLEAN.replace("007", "1.23457E+14").replace(",7,", ",1.23457E+14,"))
    for columns in ({}, {"page_id": ""}):
        with pytest.raises(InputError, match=r':3: item "1.23457E\+14" is a long number that a spreadsheet'):
            read_log(path, columns=columns)
    with pytest.raises(InputError, match=r':4: page_id "1.2E\+14" is a long number'):
        read_log(write(CLEAN.replace("\n1,", "\n1.2E+14,").replace("\n2,", "\n1.2E+14,")))
    alone = read_log(write(CLEAN.replace("007", "1.23457E+14")))
    assert by_rank(alone) == [[3, 2], [1, 1]] and alone.notes[0].startswith("Kept 1 item id like")
    assert not read_log(write(CLEAN.replace("007", "1e+05"))).notes[:-1]


def test_an_item_twice_on_a_page_does_not_change_rank():
    data = read_log(MANY.with_columns(item=pl.when(page_id=7, rank=3).then(pl.lit("a")).otherwise("item")))
    assert len(data.log.counts.merged("pair", "rank")) == 3 and by_rank(data)[0] == [200, 200, 199]
    assert "Found an item at two ranks on 1 page." in data.notes


def test_totals_are_recognised_by_their_usual_names_or_refused(write):
    totals = "item,rank,{},clicks\na,1,900,300\nb,2,800,40\n"
    for name in ("views", "Impr.", "num_impressions"):
        assert by_rank(read_log(write(totals.format(name)))) == [[900, 800], [300, 40]]
    with pytest.raises(InputError, match=r"340 clicks fall on only 2 rows.*--column impressions=NAME"):
        read_log(path := write(totals.format("n")))
    assert by_rank(read_log(path, columns={"impressions": ""})) == [[1, 1], [1, 1]]


def test_the_views_of_an_item_on_a_page_are_not_impressions():
    assert pages(read_log(FRAME.with_columns(views=500).rename({"click": "clicks"}))) == PAGES


@pytest.mark.parametrize(("name", "count"), [("Anonymous", 20), ("u0", 120), ("u0", 60)])
def test_each_page_of_a_placeholder_user_is_a_new_user(name, count):
    user = pl.when(col("page_id") < count).then(pl.lit(name)).otherwise(pl.format("p{}", col("page_id") // 2))
    data = read_log(MANY.with_columns(user=user))
    assert data.log.users == count + (200 - count) // 2
    assert any(f'"{name}", on {count} of 200 pages, for a placeholder' in note for note in data.notes)


def test_unknown_interventions_are_listed_and_control_is_none():
    note = read_log(SWAPS.with_columns(col("intervention") == "swap")).notes[-2]
    assert 'intervention "true"' in note and "swap, adjacent_swap, shuffle, epsilon_greedy and none" in note
    assert read_log(SWAPS.with_columns(intervention=pl.lit("Control"))).log.interventions == ("none",)


def test_yandex_ids_may_be_written_as_floats(write):
    data = read_log(write("1\t0.0\tQ\t8\t0.0\t7.0\t10.0\n1\t5.0\tC\t10\t\t\t\n"))
    assert pages(data) == {("8", ("7", "10"), (0, 1)): 1}
