"""Time, versions and the order of rows, as a log's periods."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import simclick
from simclick import read_log
from tests.formats.test_log_tables import pages

col = pl.col
PAGE = np.arange(2 * 280) // 2
MONTH = pl.DataFrame(
    {"page_id": PAGE, "query": PAGE % 2, "item": ["a", "b"] * 280, "rank": [1, 2] * 280, "click": (PAGE < 10) * 1}
).with_columns(time=pl.lit(datetime(2024, 2, 1, 1)) + col("page_id") * timedelta(minutes=144))
"""Ten pages a day for 28 days, clicked only on the first."""
UNTIMED = MONTH.drop("time")


def by_period(data, amount="impressions"):
    return [getattr(period.counts, amount).sum() for period in data.log.periods]


@pytest.mark.parametrize(
    "spelling",
    [
        col("time"),
        col("time").dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo").dt.to_string("%+"),
        col("time").dt.epoch("s") / 86_400 + 25_569,
        *(col("time").dt.epoch(unit) for unit in ("s", "ms", "ns")),
        col("time").dt.to_string("%Y%m%d").cast(pl.Float64),
        *(col("time").dt.to_string(form) for form in ("%FT%TZ", "%F %T%.3f UTC", "%F", "%Y%m%d", "%d.%m.%Y %R")),
        *(col("time").dt.to_string(form) for form in ("%d/%m/%Y %T", "%-m/%-d/%y %-I:%M %p", "%d %b %Y")),
    ],
)
def test_a_month_is_28_days_in_any_spelling_and_order(write, spelling):
    rows = MONTH.with_columns(time=spelling).sample(fraction=1, shuffle=True, seed=0)
    for data in (read_log(rows), read_log(write(rows.write_csv()))):
        assert [period.end for period in data.log.periods] == [timedelta(days=day) for day in range(1, 29)]
        assert by_period(data) == [20] * 28 and by_period(data, "clicks") == [20] + [0] * 27
        assert (data.log.ordered_by, data.log.now, data.notes) == ("time", timedelta(days=28), ())


def test_a_page_that_runs_over_midnight_lies_in_one_period():
    data = read_log(MONTH.with_columns(col("time") + (col("rank") - 1) * timedelta(hours=3)))
    assert by_period(data) == [20] * 28 and pages(data) == pages(read_log(UNTIMED))


@pytest.mark.parametrize("stray", [None, "1970-01-01", "2099-01-01", "soon", "1e300", "NaN"])
def test_a_stray_time_does_not_stretch_the_log(stray):
    time = pl.when(page_id=15).then(pl.lit(stray, pl.String)).otherwise(col("time").cast(pl.String))
    data = read_log(MONTH.with_columns(time=time))
    assert by_period(data) == [20] * 28 and data.notes[0].startswith("Gave 1 page with a blank, unreadable or far")


@pytest.mark.parametrize(
    ("time", "cause"),
    [
        (pl.format("0{}/02/2024", col("page_id") // 100 + 1), "day/month or month/day"),
        (pl.lit("2024-02-01"), "all the same"),
        (col("page_id") % 7 * 1000, "neither dates nor seconds that rise"),
        (pl.lit("morning"), "not dates"),
    ],
)
def test_an_unusable_time_gives_way_to_the_order_of_the_rows(time, cause):
    data = read_log(MONTH.with_columns(time=time))
    assert data.log.ordered_by == "rows" and cause in data.notes[0] and "stands in for time" in data.notes[-1]


@pytest.mark.parametrize("ids", [True, False])
def test_without_times_each_query_is_cut_by_its_own_share_of_the_rows(ids):
    rows = UNTIMED.sort("query", maintain_order=True)
    data = read_log(rows if ids else rows.drop("page_id"))
    assert len(data.log.periods) == 32 and data.log.now == timedelta(days=32)
    assert all(len(set(data.catalog.query[period.counts.pair])) == 2 for period in data.log.periods)
    assert sum(by_period(data, "clicks")[:2]) == 20


def test_rows_that_were_sorted_take_their_order_from_the_page_ids_or_have_none():
    rows = UNTIMED.with_columns(item=(col("rank") + col("page_id") // 3) % 2)
    by_item = rows.sort("query", "item", "click")
    assert by_period(read_log(by_item), "clicks") == by_period(read_log(rows), "clicks")
    for data in (read_log(by_item.drop("page_id")), read_log(rows.sort("click").drop("page_id"))):
        assert len(data.log.periods) == 1 and "says nothing of time" in data.notes[-1]


@pytest.mark.parametrize(
    "names", [("2", "10", "11"), ("v1.9", "v1.10", "v2"), ("30/01/2024", "31/01/2024", "01/02/2024")]
)
def test_versions_without_times_are_in_natural_order(names):
    data = read_log(UNTIMED.with_columns(ranker_version=pl.Series(names).gather(PAGE // 100)).reverse())
    assert data.versions == names and data.log.ordered_by == "version"
    assert [period.versions for period in data.log.periods] == [[1]] * 11 + [[2]] * 11 + [[3]] * 9


def test_other_versions_are_in_order_of_time_or_else_of_the_rows():
    rows = MONTH.with_columns(ranker=pl.Series(["old", "new", "best"]).gather(PAGE // 100)).reverse()
    assert read_log(rows).versions == ("old", "new", "best")
    assert read_log(rows.drop("time")).versions == ("best", "new", "old")


def test_a_saved_log_written_as_csv_is_the_same_log(tmp_path):
    scenario = {
        "world": {"type": "synthetic", "queries": 5},
        "loop": {"cycles": 11},
        "replicates": 1,
        "traffic": {"sessions_per_day": 60},
        "segments": {"desk": {"share": 0.5}, "phone": {"share": 0.5}},
        "arms": {"a": {"ranker": {"type": "table", "estimator": "naive"}, "policy": {"type": "swap", "share": 0.3}}},
        "save_log": True,
    }
    simclick.run(scenario, out=tmp_path / "run")
    (path,) = (tmp_path / "run").rglob("logs/**/*.parquet")
    pl.read_parquet(path).write_csv(tmp_path / "log.csv")

    def described(data):
        log, catalog = data.log, data.catalog
        names = {
            "pair": [(catalog.queries[q], catalog.items[i]) for q, i in zip(catalog.query, catalog.item, strict=True)],
            "segment": log.segments,
            "intervention": log.interventions,
            "version": [None, *data.versions],
        }
        found = []
        for rows in (log.by_version(), log.pages):
            columns = {name: values.tolist() for name, values in vars(rows).items() if values is not None}
            for name, known in names.items():
                columns[name] = np.array(list(map(str, known)))[columns[name]].tolist()
            found.append(sorted(zip(*columns.values(), strict=True)))
        return found

    saved, plain = read_log(path), read_log(tmp_path / "log.csv")
    assert len(plain.versions) > 9 and plain.log.ordered_by == "time"
    assert np.array_equal(
        plain.log.by_version().merged("version").impressions, saved.log.by_version().merged("version").impressions
    )
    assert described(plain) == described(saved)


def test_the_arms_of_an_untimed_test_share_their_periods():
    data = read_log(UNTIMED.with_columns(ranker_version=col("page_id") // 2 % 2))
    assert data.log.ordered_by == "rows" and [period.versions for period in data.log.periods] == [[1, 2]] * 32
    assert sum(by_period(data, "clicks")[:2]) == 20


def test_a_launch_is_not_taken_for_a_test_when_its_pages_are_shuffled_or_sorted_by_query():
    rows = UNTIMED.with_columns(ranker_version=col("page_id") // 140)
    for order in (col("page_id") * 37 % 280, col("query")):
        assert read_log(rows.sort(order, maintain_order=True)).log.ordered_by == "version"
