import numpy as np
import polars as pl
import pytest
from pytest import approx

import simclick
from benchmarks.filtered_logs import FILTERED, HONEST, LAST_CLICK, found, site
from simclick.estimators.click_models.pbm import PositionModel
from simclick.real_logs.filtered import find_filter


def rows_of(seed=0, **site_keys):
    return site(np.random.default_rng(seed), **site_keys)


@pytest.mark.parametrize("name", FILTERED)
def test_each_filter_is_named(name):
    code, kept = FILTERED[name]
    assert found(rows_of(users="dbn", appeal=0.25, slots=8).filter(kept)) == code


@pytest.mark.parametrize("name", ["cut at the last click", "cut two rows below it", "a fifth of the non-clicks"])
def test_a_filter_shows_without_page_ids(name):
    code, kept = FILTERED[name]
    assert found(rows_of(slots=8).filter(kept).drop("page_id")) == code


def test_missing_clickless_pages_show_without_page_ids_in_the_queries_asked_once():
    assert found(rows_of(queries=5000).filter(LAST_CLICK > 0).drop("page_id")) == "no_clickless_pages"


@pytest.mark.parametrize("site_keys", [{"users": "cascade", "appeal": 0.9, "slots": 10}, {"pages": 12}])
@pytest.mark.parametrize("name", HONEST)
def test_an_honest_log_raises_no_alarm(name, site_keys):
    assert found(rows_of(**site_keys).filter(HONEST[name])) in (None, "always_clicked")


def test_a_log_that_cannot_show_whether_it_lost_its_clickless_pages_says_so_and_withholds_nothing():
    rows = rows_of(users="dbn", appeal=0.5, slots=20, pages=1000)
    assert found(rows) is None
    filtering = find_filter(simclick.read_log(rows.filter(LAST_CLICK > 0)))
    assert "If the clickless pages were dropped" in str(filtering) and not filtering.spoils


def test_users_who_read_short_lists_from_the_foot_are_no_filter():
    rows = rows_of(queries=40).filter(HONEST["lists as long as the query allows"])
    assert found(rows.with_columns(rank=pl.len().over("page_id") + 1 - pl.col("rank"))) is None


@pytest.mark.parametrize("file", ["yandex/train.tsv", "open_bandit/bts_men.csv", "ubi/ubi_queries_events.ndjson"])
def test_public_logs_raise_no_alarm(public_data, file):
    assert find_filter(simclick.read_log(public_data / file)) is None


def test_a_filter_on_one_device_is_found_and_the_device_named():
    phone = pl.col("page_id") % 5 == 0
    rows = rows_of().filter(~phone | (LAST_CLICK > 0)).with_columns(segment=pl.when(phone).then(pl.lit("phone")))
    filtering = find_filter(simclick.read_log(rows))
    assert filtering.code == "no_clickless_pages" and '"phone"' in filtering.cause


def test_sampled_non_clicks_are_corrected_to_the_curve_and_rates_of_the_whole_log():
    whole = rows_of(pages=20_000)
    filtering = find_filter(simclick.read_log(whole.filter(FILTERED["a fifth of the non-clicks"][1])))
    log, catalog = filtering.corrected.log, filtering.corrected.catalog
    rates = log.by_rank(log.counts.clicks) / log.by_rank(log.counts.impressions)
    # A rank keeps 2,000 non-clicks or more, so its rate has a standard error of about 2%.
    assert rates == approx(whole.group_by("rank").agg(pl.mean("click")).sort("rank")["click"].to_numpy(), rel=0.06)
    assert PositionModel().fit(log, catalog).examination == approx(1 / np.arange(1, 6), rel=0.15)
    assert filtering.spoils == {"level", "pages"}


def test_missing_clickless_pages_are_put_back_where_orders_differ_widely_in_appeal():
    rng = np.random.default_rng(0)
    item = rng.permuted(np.tile(np.arange(5), (20_000, 1)), axis=1)
    click = rng.random(item.shape) < np.array([0.4, 0.05, 0.05, 0.05, 0.05])[item] / np.arange(1, 6)
    page, slot = np.indices(item.shape).reshape(2, -1)
    rows = pl.DataFrame({"page_id": page, "item": item.ravel(), "rank": slot + 1, "click": click.ravel() * 1})
    data = simclick.read_log(rows.filter(LAST_CLICK > 0))
    assert PositionModel().fit(data.log, data.catalog).examination[-1] > 0.25  # The truth is 0.2.
    filtering = find_filter(data)
    # Rank 5 has about 480 clicks, so its standard error is 5%.
    assert PositionModel().fit(filtering.corrected.log, data.catalog).examination[-1] == approx(0.2, rel=0.15)
    assert filtering.spoils == {"level", "pages"}


def test_clickless_pages_of_cascade_users_are_not_made_up():
    filtering = find_filter(simclick.read_log(rows_of(users="cascade", appeal=0.1).filter(LAST_CLICK > 0)))
    assert filtering.corrected is None and "curve" in filtering.spoils
