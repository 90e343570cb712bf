from datetime import timedelta

import polars as pl
import pytest

import simclick
from simclick.engine import batch, per_user
from simclick.engine.clock import END_OF_TIME
from simclick.engine.serving import TrainedRanker
from simclick.engine.simulation import Simulation
from simclick.experiment.tasks import Experiment
from simclick.rankers.fixed import Incumbent
from tests.helpers import ABC, assert_same_tables, saved_log

# Cycles so short that many sessions straddle a retraining or a deployment.
BUSY = {
    "replicates": 1,
    "references": False,
    "save_log": True,
    "world": {"queries": 6, "items": 40, "candidates": 11, "base": -0.5, "satisfaction_spread": 1, "conspicuous": 0.2},
    "page": {"size": 4, "next_page": 0.5},
    "traffic": {"sessions_per_day": 2e5},
    "loop": {"cycles": 4, "retrain_every": "3m", "deploy_delay": "40s"},
    "arms": {"arm": {"ranker": {"estimator": "ips"}, "policy": {"type": "swap", "share": 0.4}}},
}
LIFELIKE = {
    "users": {"count": 20, "spread": 0.5},
    "estimators": ["rank_ctr"],
    "segments": {"phone": {"behaviour": "dbn", "page": {"size": 3, "fold": 2}}, "desk": {"share": 2}},
    "loop.window": "4m",
    "arms.arm.policy": {"type": "epsilon_greedy", "share": {"desk": 0.3}},
    "timeline": [
        {"type": "new_items", "at": "4m", "share": 0.2},
        {"type": "drift", "at": "1m", "every": "5m"},
        {"type": "redesign", "at": "6m", "behaviour": "ubm", "segments": ["desk"]},
        {"type": "policy", "at": "7m", "policy": {"type": "shuffle", "share": 0.5}},
    ],
}


def assert_engines_agree(overrides):
    first, second = (simclick.run(BUSY, overrides={**overrides, "engine": engine}) for engine in ("batch", "per_user"))
    log = saved_log(first)
    assert log["ranker_version"].n_unique() > 1
    assert log["page_number"].max() > 1
    assert log.filter(pl.col("end_time") // 180 > pl.col("time") // 180).height > 0
    assert log.equals(saved_log(second))
    assert_same_tables(first, second)


@pytest.mark.parametrize("behaviour", ["pbm", "cascade", "dcm", "dbn", "trust", "ubm", "ccm", "outlier"])
def test_both_engines_give_the_identical_log(behaviour):
    assert_engines_agree({"behaviour": behaviour, "page.log_seen": True})


def test_both_engines_agree_with_returning_users_segments_and_a_timeline():
    assert_engines_agree(LIFELIKE)


def test_both_engines_agree_when_frozen_rankers_split_the_traffic():
    assert_engines_agree({"arms.arm": {"split": [{"ranker": "incumbent"}, {"ranker": "random", "share": 2}]}})


@pytest.mark.parametrize("engine", ["batch", "per_user"])
def test_the_batch_size_changes_nothing(monkeypatch, engine):
    whole = simclick.run(BUSY, overrides={"engine": engine})
    monkeypatch.setattr(batch, "BATCH", 97)
    monkeypatch.setattr(per_user, "_BLOCK", 97)
    pieces = simclick.run(BUSY, overrides={"engine": engine})
    assert saved_log(whole).equals(saved_log(pieces))
    assert_same_tables(whole, pieces)


def test_leaving_early_sessions_untimed_changes_nothing():
    slow = {"loop.retrain_every": "5h", "traffic.sessions_per_day": 20_000}
    assert_same_tables(simclick.run(BUSY, overrides=slow), simclick.run(BUSY, overrides={**slow, "save_log": False}))


def test_per_user_ranks_a_session_only_once_it_has_arrived():
    asked = []

    class Watched(simclick.Scorer):
        def score(self, pairs, context):
            asked.extend(set(context.user.tolist()))
            return pairs

    keys = {"world": ABC, "users": {"count": 1000}, "traffic": {"sessions_per_day": 240, "arrivals": "regular"}}
    plan = Experiment(simclick.load_scenario({**keys, "engine": "per_user"}))
    simulation = Simulation(plan.run(plan.tasks[0]))
    arrivals = simulation.audience.upcoming(10, END_OF_TIME)
    simulation.deploy([TrainedRanker(Incumbent(), Watched())])
    simulation.advance(timedelta(hours=1))
    assert asked[:10] == arrivals.user.tolist()
    assert set(asked) == set(asked[:10])
