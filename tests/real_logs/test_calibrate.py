import numpy as np
import polars as pl
import pytest
from pytest import approx

import simclick
from simclick import InputError
from simclick.engine.loop import Simulation
from simclick.formats.logs.assemble import LogData
from simclick.policies.replay import completed
from simclick.real_logs.calibrate import match
from simclick.real_logs.calibrate.twin import candidates
from simclick.real_logs.estimate.model_choice import contest
from tests.helpers import simulate


@pytest.fixture(autouse=True)
def short_simulation(monkeypatch):
    monkeypatch.setattr(match, "RESULTS", 300_000)


@pytest.mark.parametrize("behaviour", ["pbm", "trust", "cascade", "dcm", "dbn"])
def test_the_generating_behaviour_is_named(behaviour):
    keys = {"world": {"queries": 3, "candidates": 5}, "page": {"size": 5}, "behaviour": behaviour}
    done = simulate(400_000, policy={"type": "shuffle", "share": 0.3}, **keys)
    data = LogData("simulated", done.ledger.log, done.run.world.catalog)
    assert contest(data, candidates()).chosen.behaviour == behaviour


def test_a_twin_has_the_logs_traffic_rankings_and_truth_wherever_it_is_moved(shop, tmp_path):
    rare = shop(5000, moved=0, names=("C", "no", "007")).with_columns(query=pl.lit("1e3"))
    log = pl.concat([shop(), rare.filter(pl.col("rank") < 3)])
    twin = simclick.calibrate(log, tmp_path / "made/twin.yaml")
    assert twin.behaviour == "pbm" and (tmp_path / "made/twin-report/figures/match.png").is_file()
    plan = simclick.check((tmp_path / "made").rename(tmp_path / "moved") / "twin.yaml")
    assert len(plan.points) == 1 + len(twin.rivals)
    assert [type(point.scenario.behaviour)().type for point in plan.points] == [twin.behaviour, *twin.rivals]
    assert plan.scenario.behaviour.examination.at(3) == approx([1, 0.5, 0.25], abs=0.02)

    run = plan.run(plan.tasks[0])
    catalog, again = run.world.catalog, Simulation(run).simulate().ledger.log
    placement = again.servings[0].placement()
    for (query, item, rank), rows in log.group_by("query", "item", "rank"):
        [pair] = np.flatnonzero(
            (catalog.query == catalog.queries.index(query)) & (catalog.item == catalog.items.index(item))
        )
        assert placement[pair, rank - 1] == approx(rows.height / (20_000 if query == "shoes" else 5000))
        shown = again.counts.impressions[(again.counts.pair == pair) & (again.counts.rank == rank)].sum()
        assert shown == approx(rows.height, abs=4 * rows.height**0.5)


def test_a_log_with_one_kind_of_randomisation_gets_that_policy(shop, tmp_path):
    shuffled = shop(2000, moved=1).with_columns(pl.col("page_id") + 10**6, intervention=pl.lit("shuffle"))
    twin = simclick.calibrate(
        pl.concat([shop(8000, moved=0), shuffled], how="diagonal"), tmp_path / "t.yaml", figures=False
    )
    results = simclick.run(twin.scenario, overrides={"replicates": 1, "estimators": ["shuffle"]})
    policy = results.manifest["scenario"]["arms"]["as_logged"]["policy"]
    assert (policy["type"], policy["share"]) == ("shuffle", 0.2) and results.errors["rmse"][0] < 0.05


def test_the_twin_of_fixed_rankings_says_that_it_is_one_of_many(shop, tmp_path):
    twin = simclick.calibrate(shop(2000, moved=0), tmp_path / "t.yaml", figures=False)
    assert any("one of many" in warning for warning in twin.warnings)


def test_the_yandex_twin_has_the_logs_click_rate_at_each_rank(public_data, tmp_path):
    twin = simclick.calibrate(public_data / "yandex/train.tsv", tmp_path / "t.yaml", figures=False)
    rates = twin.match.filter(measure="click rate by rank")
    assert rates["twin"].to_list() == approx(rates["log"].to_list(), rel=0.05) and rates["log"][0] == approx(
        8999 / 35064
    )


def test_a_short_page_goes_on_with_the_best_places_that_it_lacks():
    assert completed(np.array([[2, 0, -1], [7, 1, 0]]), 4).tolist() == [[2, 0, 1, 3], [7, 1, 0, 2]]


def test_nothing_is_replaced_unasked_and_an_input_never(shop, tmp_path):
    shop(50).write_parquet(log := tmp_path / "t.data.parquet")
    with pytest.raises(InputError, match="this is an input"):
        simclick.calibrate(log, tmp_path / "t.yaml", overwrite=True)
    (tmp_path / "mine.yaml").write_text("seed: 1")
    with pytest.raises(InputError, match="already exists"):
        simclick.calibrate(log, tmp_path / "mine.yaml")
    with pytest.raises(InputError, match="--column page_id=NAME"):
        simclick.calibrate(shop(50).drop("page_id"), tmp_path / "new.yaml")
    with pytest.raises(InputError, match="not the data file of a twin"):
        simclick.check({"world": {"type": "twin", "path": str(log)}})
