"""What must not change a number, and how plug-ins join a run."""

import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats

import simclick
from simclick.errors import PluginError
from tests.helpers import SMALL, assert_same_tables, saved_log


@pytest.fixture(scope="module")
def results():
    return simclick.run(SMALL, overrides={"save_log": True})


def test_the_worker_count_changes_nothing(results):
    other = simclick.run(SMALL, overrides={"save_log": True}, jobs=4)
    assert_same_tables(results, other)
    assert saved_log(results, "debiased", 2).equals(saved_log(other, "debiased", 2))


def test_any_executor_serves(results):
    with ThreadPoolExecutor(2) as threads:
        other = simclick.run(SMALL, overrides={"save_log": True}, executor=threads)
    assert_same_tables(results, other)
    assert saved_log(results, "naive").equals(saved_log(other, "naive"))


def test_adding_an_arm_an_estimator_or_a_replicate_changes_no_other_number(results):
    scenario = simclick.load_scenario(SMALL)
    estimators = [{"type": "naive", "window": "7h", "name": "extra"}, "dbn_em", *scenario.estimators]
    overrides = {"arms": {"extra": "random", **scenario.arms}, "estimators": estimators, "replicates": 3}
    larger = simclick.run(scenario, overrides=overrides)
    for name in ("cycles", "lorenz", "errors", "estimates"):
        table = larger.tables[name].filter(pl.col("arm") != "extra", pl.col("replicate") < 3)
        if "estimator" in table.columns:
            table = table.filter(~pl.col("estimator").is_in(["extra", "dbn_em"]))
        assert table.equals(results.tables[name])


def test_arms_meet_the_same_users_and_replicates_do_not(results):
    first = results.cycles.filter(cycle=1)
    assert first.filter(arm="naive")["clicks"].to_list() == first.filter(arm="oracle")["clicks"].to_list()
    assert first.filter(arm="naive")["clicks"].n_unique() == 2
    assert first["ndcg"].n_unique() == 2
    assert simclick.run(SMALL, overrides={"vary_world": False}).cycles.filter(cycle=1)["ndcg"].n_unique() == 1


def test_a_sweep_point_equals_the_same_scenario_run_alone():
    swept = simclick.run({**SMALL, "sweep": {"behaviour": ["pbm", "cascade"], "page.size": [3, 5]}})
    alone = simclick.run(SMALL, overrides={"behaviour": "cascade", "page.size": 3})
    point = (pl.col("behaviour") == "cascade") & (pl.col("page.size") == 3)
    for name in ("cycles", "errors", "estimates"):
        assert swept.tables[name].filter(point).drop(swept.sweep).equals(alone.tables[name])


def test_reference_arms_are_added_only_where_missing(results):
    assert results.arms == ["naive", "debiased", "incumbent", "oracle"]
    assert set(results.errors["arm"]) == {"naive", "debiased"}
    assert list(simclick.load_scenario({"arms": {"best": "oracle"}}).all_arms) == ["best", "incumbent"]
    assert list(simclick.load_scenario({"arms": {"a": "table"}, "references": False}).all_arms) == ["a"]
    assert "oracle (reference)" in simclick.load_scenario({"arms": {"oracle": "table"}}).all_arms


def test_summary_intervals_agree_with_scipys_t_tests():
    results = simclick.run(SMALL, overrides={"replicates": 5, "estimators": []})
    naive, debiased = (results.cycles.filter(arm=arm, cycle=2)["ndcg"] for arm in ("naive", "debiased"))
    mean = results.summary().data.filter(arm="naive", metric="ndcg")
    assert mean.select("low", "high").row(0) == approx(stats.ttest_1samp(naive, 0).confidence_interval())
    paired = results.differences().data.filter(arm="debiased", minus="naive", metric="ndcg")
    assert paired.select("low", "high").row(0) == approx(stats.ttest_rel(debiased, naive).confidence_interval())


def test_a_plugin_from_a_file_reaches_workers_and_equals_the_built_in(tmp_path):
    (tmp_path / "mine.py").write_text(
        textwrap.dedent("""
        from __future__ import annotations
        from typing import Literal
        import numpy as np
        import simclick

        def rate(clicks, views):
            return np.divide(clicks, views, out=np.full(len(views), -np.inf), where=views > 0)

        @simclick.register
        class ClickRate(simclick.Ranker):
            type: Literal["click_rate_from_a_file"] = "click_rate_from_a_file"
            prior: int = 5

            def fit(self, log, catalog):
                views = log.by_pair(log.counts.impressions, catalog.pairs)
                return rate(log.by_pair(log.counts.clicks, catalog.pairs), views * self.prior / 1000)
        """)
    )
    overrides = ["arms.mine={ranker: {type: click_rate_from_a_file, prior: 1e3}}"]
    results = simclick.run(SMALL, overrides=overrides, plugins=[tmp_path / "mine.py"], jobs=2)
    assert results.cycles.filter(arm="mine").drop("arm").equals(results.cycles.filter(arm="naive").drop("arm"))


@pytest.mark.parametrize(
    ("fit", "cause"),
    [
        (lambda catalog: [1, 2], r"shape \(2,\)"),
        (lambda catalog: np.full(catalog.pairs, np.nan), "NaN"),
        (lambda catalog: None, "returned None"),
        (lambda catalog: 1 / 0, "ZeroDivisionError"),
        (lambda catalog: catalog.incumbent.sort(), "read-only"),
    ],
)
def test_a_ranker_that_breaks_its_contract_is_named(fit, cause):
    class Careless(simclick.Ranker):
        def fit(self, log, catalog):
            return fit(catalog)

    with pytest.raises(PluginError, match=f'ranker "Careless" failed: .*{cause}'):
        simclick.run({**SMALL, "arms": {"mine": Careless()}})


def test_a_plugin_cannot_take_a_built_ins_name():
    class Impostor(simclick.Ranker):
        type: str = "table"

        def fit(self, log, catalog):
            return catalog.incumbent

    with pytest.raises(PluginError, match='"table" is taken'):
        simclick.register(Impostor)


def test_state_in_a_plugin_does_not_reach_the_next_run():
    class Hoarder(simclick.Ranker):
        _calls: list = []

        def fit(self, log, catalog):
            self._calls.append(None)
            return catalog.incumbent * (-1) ** len(self._calls)

    cycles = simclick.run({**SMALL, "vary_world": False, "arms": {"mine": Hoarder()}}).cycles
    assert cycles.filter(arm="mine", cycle=2)["ndcg"].n_unique() == 1


def test_a_file_that_forgets_to_register_is_told_so(tmp_path):
    (tmp_path / "shy.py").write_text("import simclick\nclass Shy(simclick.Ranker): ...\n")
    with pytest.raises(PluginError, match=r"put @simclick\.register above class Shy"):
        simclick.check(SMALL, plugins=tmp_path / "shy.py")


def test_a_ranker_that_never_goes_live_is_named_unless_it_is_there_to_be_judged():
    assert not simclick.check("evaluation-ladder").notes
    assert simclick.check("evaluation-ladder", overrides={"evaluate": None}).notes[0].endswith("serves: debiased")
