"""Each bundled scenario's headline effect, at reduced size. docs/effects.md and docs/papers.md give the full runs."""

import polars as pl
import pytest

import simclick


def run(name, *overrides):
    return simclick.run(name, overrides=["replicates=1", "references=false", *overrides])


def last(results, metric="ndcg"):
    """By arm, or by (arm, sweep label)."""
    rows = results.summary([metric]).data.select("arm", *results.sweep, "mean").rows()
    return {row[:-1] if results.sweep else row[0]: row[-1] for row in rows}


def error(results, estimator, **where):
    rows = results.errors.filter(pl.col("cycle") == pl.col("cycle").max(), estimator=estimator, **where)
    return rows["rmse"].mean()


def test_a_position_feature_spoils_a_good_incumbent_unless_there_are_swaps():
    results = run("position-feature", "world.incumbent_noise=0.5", "world.queries=50", "traffic.sessions_per_day=1e5")
    incumbent, ndcg = results.cycles["ndcg"][0], last(results)
    assert ndcg["no swaps"] < incumbent - 0.02
    assert ndcg["swaps"] > ndcg["no swaps"] + 0.02


def test_no_weights_bring_back_unshown_items_but_random_pages_and_features_do():
    results = run("selection-bias")
    ndcg, unexplored = last(results), last(results, "unexplored")
    assert unexplored["ips"] == unexplored["naive"] > 0.4
    assert min(ndcg["ips and random pages"], ndcg["ips and features"]) > ndcg["ips"] + 0.03


def test_a_curve_from_before_a_redesign_goes_on_being_used_and_harms_the_ranking():
    results = run("stale-curve", "timeline.drift.amount=0.5")
    assert not any("kept" in note for note in results.notes)
    assert error(results, "stale curve") > 5 * error(results, "fresh curve")
    assert last(results)["fresh"] > last(results)["stale"]


def test_a_pooled_curve_is_biased_only_where_the_mix_of_devices_differs_by_query():
    results = run("devices", "world.queries=30", "loop.cycles=1")
    assert error(results, "ips pooled", segment_by="query") > 2 * error(results, "ips per device", segment_by="query")
    assert error(results, "ips pooled", segment_by="user") < error(results, "ips per device", segment_by="user")


def test_greedy_never_finds_new_items_and_thompson_finds_them_for_less():
    results = run("cold-start")
    found, cost = last(results, "new_found"), last(results, "exploration_cost")
    assert found["greedy"] == 0
    assert min(found["thompson"], found["epsilon-greedy"]) > 0.4
    assert cost["thompson"] < 0.6 * cost["epsilon-greedy"]


def test_factorization_on_its_own_clicks_makes_users_alike_and_shows_little_of_the_catalogue():
    results = run("narrowing", "loop.cycles=4", "users.count=50", "traffic.sessions_per_day=2500")
    alike = last(results, "user_similarity")
    assert alike["own clicks"] > max(alike["no feedback"], last(results, "taste_similarity")["own clicks"]) + 0.05
    assert last(results, "catalogue_coverage")["own clicks"] < 0.4


def test_snippets_raise_clicks_and_lower_ndcg():
    results = run("presentation-bias", "loop.cycles=2", "sweep.behaviour.snippet_pull=[0, 0.3]")
    ndcg, clicks = last(results), last(results, "clicks_per_session")
    assert ndcg["ips", 0.3] < ndcg["ips", 0] - 0.03
    assert clicks["ips", 0.3] > clicks["ips", 0]


@pytest.mark.parametrize(
    "paper, setting, biased, unbiased",
    [
        ("joachims-2017", "traffic.sessions_per_day=3e4", "naive", "ips"),
        ("vardasbi-2020-affine", "traffic.sessions_per_day=3e4", "ips", "affine"),
        ("oosterhuis-2020-top-k", "traffic.sessions_per_day=1e5", "oblivious randomised", "policy-aware"),
        ("oosterhuis-2023-doubly-robust", "traffic.sessions_per_day=5000", "ips", "doubly robust"),
    ],
)
def test_a_papers_method_closes_most_of_its_baselines_gap_to_the_skyline(paper, setting, biased, unbiased):
    ndcg = last(run(f"papers/{paper}", setting), "test_ndcg")
    assert ndcg["skyline"] - ndcg[unbiased] < 0.5 * (ndcg["skyline"] - ndcg[biased])
    assert ndcg["skyline"] - ndcg[biased] > 0.01


def test_each_kind_of_ips_beats_raw_clicks_on_its_own_kind_of_users():
    ndcg = last(run("papers/vardasbi-2020-cascade", "traffic.sessions_per_day=2e4"), "test_ndcg")
    assert ndcg["cascade ips", "dcm"] > ndcg["naive", "dcm"]
    assert ndcg["position ips", "pbm"] > ndcg["naive", "pbm"]


@pytest.mark.parametrize("over", ["shown", "candidates"])
def test_on_mq2008_ips_beats_naive_and_comes_near_the_skyline(public_data, over):
    files = [public_data / "mq2008" / f"S{part}.txt" for part in (1, 2, 3, 5)]
    world = {"type": "letor", "path": files[:3], "test_path": files[3]}
    overrides = {"world": world, "replicates": 3, "references": False, "traffic.sessions_per_day": 100_000}
    overrides |= {"arms.naive.ranker.over": over, "arms.ips.ranker.over": over}
    ndcg = last(simclick.run("papers/joachims-2017", overrides=overrides), "test_ndcg")
    assert ndcg["ips"] > ndcg["naive"] + 0.03
    assert ndcg["ips"] > ndcg["skyline"] - 0.02
