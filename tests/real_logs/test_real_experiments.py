"""Experiments as real sites run and log them. Users follow PBM, with examination 1/k."""

import numpy as np
import polars as pl
import pytest
import yaml

import simclick
from simclick import InputError
from simclick.real_logs.calibrate import twin

col = pl.col
APPEAL = np.array([0.7, 0.6, 0.5, 0.2, 0.1])


def experiment(policy, ranks=range(5), short=False, pages=12_000):
    """Half of the pages are randomised. With ``short``, query 0 has three items, and five times the clicks."""
    rng, ranks = np.random.default_rng(3), np.array(ranks)
    query = rng.integers(2, size=pages) * short
    length, marked = np.where(query | (not short), 5, 3), rng.random(pages) < 0.5
    item = np.tile(np.arange(5), (pages, 1))
    for page in np.flatnonzero(marked):
        among = ranks[ranks < length[page]]
        among = among if policy == "shuffle" else np.array([0, rng.choice(among)])
        item[page, among] = rng.permutation(among) if policy == "shuffle" else among[::-1]
    click = rng.random(item.shape) < APPEAL[item] * np.where(query, 0.2, 1)[:, None] / np.arange(1, 6)
    page, slot = np.indices(item.shape).reshape(2, -1)
    columns = {"page_id": page, "query": query[page], "item": item.ravel(), "rank": slot + 1, "click": click.ravel()}
    marks = {"intervention": np.where(marked[page], policy, "none"), "original_rank": item.ravel() + 1}
    return pl.DataFrame(columns | marks).filter(slot < length[page])


def right_at(rows, estimator):
    """The ranks that have an estimate. Each must be within 3.5 standard errors of 1/k."""
    curve = simclick.estimate(rows, estimators=[estimator]).curves().drop_nulls("estimate")
    rank, value, high = curve.select("rank", "estimate", "high").to_numpy().T
    assert (abs(np.log(value * rank)) <= 3.5 / 1.96 * np.log(high / value)).all()
    return rank.tolist()


@pytest.mark.parametrize("ranks", [[0, 1, 2], [0, 1, 3, 4]])
@pytest.mark.parametrize("dropped", [[], ["original_rank"]])
def test_only_the_ranks_that_were_shuffled_have_an_estimate(ranks, dropped):
    assert right_at(experiment("shuffle", ranks).drop(dropped), "shuffle") == [rank + 1 for rank in ranks]


@pytest.mark.parametrize("estimators", [None, ["dbn_em"]])
def test_a_pinned_top_result_leaves_no_curve(estimators):
    found = simclick.estimate(experiment("shuffle", range(1, 5), pages=3000), estimators=estimators)
    assert found.curves().is_empty() and "no item shown there is ever shown at another rank" in found.findings[0]


def test_queries_may_be_shuffled_to_different_depths():
    shallow = experiment("shuffle", range(2)).with_columns(col("page_id") + 10**6, query=col("query") + 7)
    rows = pl.concat([experiment("shuffle", short=True).filter(query=1), shallow])
    assert right_at(rows, "shuffle") == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("policy", ["swap", "shuffle"])
@pytest.mark.parametrize("query", [col("query"), col("page_id"), pl.lit(0)], ids=["common", "unrepeated", "feed"])
def test_short_lists_do_not_bend_the_curve_without_page_ids(policy, query):
    rows = experiment(policy, short=True).with_columns(item=col("item") + 10 * col("query"), query=query)
    assert right_at(rows.drop("page_id"), policy) == [1, 2, 3, 4, 5]


def test_shuffles_of_unrepeated_queries_need_original_ranks():
    rows = experiment("shuffle", range(3)).with_columns(query="page_id")
    assert right_at(rows, "shuffle") == [1, 2, 3]
    found = simclick.estimate(rows.drop("original_rank"), estimators=["shuffle"])
    assert found.curves().is_empty() and "without original ranks" in found.skipped["shuffle"]


@pytest.mark.parametrize(
    ("change", "estimator", "cause"),
    [
        ({"rank": col("rank") + 1}, "pbm_em", "ranks start at 2"),
        ({"original_rank": None}, "swap", "needs original ranks"),
        ({"intervention": col("intervention") == "swap"}, "swap", 'mark them "swap" in the column intervention'),
    ],
)
def test_a_missing_curve_is_given_its_real_cause(change, estimator, cause):
    found = simclick.estimate(experiment("swap", pages=2000).with_columns(**change), estimators=[estimator])
    assert cause in found.findings[0]


def test_unknown_marks_do_not_count_as_randomised():
    rows = experiment("swap", pages=2000).with_columns(col("intervention") == "swap")
    assert simclick.estimate(rows, estimators=["all_pairs"]).curve["evidence"][0] == "observed"


def test_one_placeholder_user_leaves_the_curve():
    assert right_at(experiment("swap").with_columns(user_id=pl.lit("x")), "swap") == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("ranks", "dropped", "wanted"),
    [(range(1, 5), [], ("replay", None)), (range(3), ["original_rank"], ("shuffle", 3))],
)
def test_a_twin_moves_only_the_ranks_that_the_log_moved(tmp_path, ranks, dropped, wanted):
    simclick.calibrate(
        experiment("shuffle", ranks, pages=1500).drop(dropped), out := tmp_path / "t.yaml", figures=False
    )
    policy = yaml.safe_load(out.read_text())["arms"]["as_logged"]["policy"]
    assert (policy["type"], policy.get("depth")) == wanted


def test_a_page_with_an_item_twice_has_a_twin_and_a_failure_leaves_no_files(shop, tmp_path, monkeypatch):
    rows = shop(1500).with_columns(item=pl.when(page_id=7).then(pl.lit("A")).otherwise("item"))

    def fail(*_):
        raise InputError("no match")

    with monkeypatch.context() as patch, pytest.raises(InputError, match="no match"):
        patch.setattr(twin, "match", fail)
        simclick.calibrate(rows, tmp_path / "t.yaml", figures=False)
    assert not list(tmp_path.iterdir())
    assert "Found an item at two ranks on 1 page." in simclick.calibrate(rows, tmp_path / "t.yaml", figures=False).notes


def test_two_users_who_differ_are_named_as_too_few():
    user = col("page_id") % 2
    rows = experiment("shuffle", pages=4000).with_columns(
        user=user, click=col("click") & ((user == 0) | (col("rank") == 1) | (col("item") == 0))
    )
    assert "too few users" in simclick.estimate(rows, estimators=["shuffle"]).findings[0]
