"""What varies between replicates by default, and so what their intervals cover."""

import numpy as np
import polars as pl
from pytest import approx

import simclick
from simclick.engine.setup import Setup

LEARNED_INCUMBENT = {
    "world": {"queries": 30, "items": 300, "candidates": 8, "features": 12, "feature_noise": 3, "incumbent_share": 0},
    "page": {"size": 8},
    "traffic": {"sessions_per_day": 5000},
    "loop": {"cycles": 2},
    "arms": {"naive": "linear", "ips": {"ranker": {"type": "linear", "estimator": {"type": "ips", "using": "pbm"}}}},
    "estimators": [],
    "references": False,
    "replicates": 3,
}


def test_default_intervals_cover_the_mean_over_seeds():
    gains = simclick.run(LEARNED_INCUMBENT | {"sweep": {"seed": list(range(24))}}).differences(["ndcg"]).data
    covered = (gains["low"] <= gains["mean"].mean()) & (gains["mean"].mean() <= gains["high"])
    # The gain is skewed, so t-intervals hold it 93% of the time, and fall short of this once in 1,000 sets of seeds.
    assert covered.sum() >= 18


def test_across_worlds_the_bias_and_noise_of_each_pair_match_their_closed_forms():
    # Every pair has attractiveness 1/2, and is shown 400 times at a rank that differs from world to world.
    site = {
        "world": {"queries": 1, "items": 4, "candidates": 4, "base": 0, "quality": 0, "fit": 0},
        "page": {"size": 4},
        "traffic": {"sessions_per_day": 400, "arrivals": "regular"},
        "loop": {"cycles": 1},
        "arms": {"site": "incumbent"},
        "estimators": ["naive", {"type": "ips", "using": "pbm"}],
        "references": False,
        "replicates": 16,
    }
    results = simclick.run(site)
    assert results.tables["sample_page"].filter(rank=1)["item"].n_unique() > 1
    naive, ips = results.compare().data.to_dicts()
    rank = np.arange(1, 5)
    variance = 0.5 / rank * (1 - 0.5 / rank) / 400
    # 64 differences give a standard deviation to within 9%, or 11% where the weights are uneven.
    assert naive["bias"] == approx(np.sqrt(np.mean((0.5 / rank - 0.5) ** 2)), abs=0.006)
    assert naive["sd"] == approx(np.sqrt(variance.mean()), rel=0.27)
    assert ips["sd"] == approx(np.sqrt(np.mean(variance * rank**2)), rel=0.33)
    assert ips["bias"] ** 2 < 4 * np.sqrt(np.mean((variance * rank**2) ** 2) / 64)  # Four standard errors from 0.
    assert naive["rmse"] ** 2 == approx(naive["bias"] ** 2 + naive["sd"] ** 2)


def test_the_second_draw_changes_no_other_result():
    site = {"world": {"queries": 4}, "traffic": {"sessions_per_day": 500}, "loop": {"cycles": 2}, "references": False}
    alone, first = (simclick.run(site | {"replicates": count}).estimates.filter(replicate=1) for count in (1, 2))
    assert alone.drop("second_error").equals(first.drop("second_error"))
    drawn = first.filter(pl.col("second_error").is_not_null())
    assert len(drawn) and drawn["item"].null_count() == 0


def test_given_the_same_users_the_second_draw_repeats_the_first(monkeypatch):
    site = {
        "world": {"queries": 4},
        "traffic": {"sessions_per_day": 1500},
        "loop": {"cycles": 3, "deploy_delay": "1h", "window": "36h"},
        "users": {"count": 50, "taste": 1},
        "segments": {"desktop": {}, "phone": {"page": {"size": 4}}},
        "timeline": [{"type": "drift", "at": "12h", "every": "1d"}, {"type": "new_items", "at": "1d", "share": 0.2}],
        "arms": {"site": {"ranker": "table", "policy": {"type": "swap", "share": 0.5}, "gate": "ab_test"}},
        "evaluate": {"methods": ["ab_test"], "sessions": 100},
        "estimators": [
            {"type": "naive", "window": "30h", "per_segment": True},
            {"type": "ips", "using": {"type": "swap", "until": "2d"}},
            "pbm_em",
        ],
        "references": False,
        "replicates": 2,
    }
    user_key = Setup.user_key
    monkeypatch.setattr(Setup, "user_key", lambda setup, replicate: user_key(setup, abs(replicate)))
    drawn = simclick.run(site, overrides={"arms.site.launch_if": "ahead"}).estimates.drop_nulls(["item", "estimate"])
    assert drawn["estimator"].n_unique() == 3
    assert drawn["second_error"].to_list() == approx((drawn["estimate"] - drawn["truth"]).to_list(), abs=1e-6)


def test_the_work_that_check_announces_counts_the_second_draws():
    site = {"traffic": {"sessions_per_day": 100}, "loop": {"cycles": 1}, "arms": {"site": "table"}, "replicates": 2}
    assert "6 runs, about 800 sessions" in str(simclick.check(site))
    for once in ({"vary_world": False}, {"estimators": ["rank_ctr"]}):
        assert "6 runs, about 600 sessions" in str(simclick.check(site | once))
