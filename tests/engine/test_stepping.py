"""The engine's callers: one's own, and the loop's two schedules."""

from datetime import timedelta

import pytest
from polars.testing import assert_frame_equal

from simclick import load_scenario
from simclick.engine.loop import simulate
from simclick.engine.serving import TrainedRanker
from simclick.engine.simulation import Simulation
from simclick.experiment.tasks import Experiment
from simclick.rankers.fixed import Incumbent
from simclick.ranking import Scores
from tests.helpers import ABC

HOUR = timedelta(hours=1)


def first_run(**keys):
    traffic = {"sessions_per_day": 240, "arrivals": "regular", "dwell_time": "1s"}
    plan = Experiment(load_scenario({"world": ABC, "traffic": traffic, "estimators": ["naive"], **keys}))
    return plan.run(plan.tasks[0])


@pytest.mark.parametrize("engine", ["batch", "per_user"])
def test_a_caller_steps_the_clock_and_deploys_when_it_likes(engine):
    run = first_run(engine=engine, loop={"cycles": 1}, arms={"arm": "incumbent"}, page={"size": 1})
    simulation = Simulation(run)
    simulation.advance(5 * HOUR)
    assert (simulation.now, simulation.log.counts.impressions.sum()) == (5 * HOUR, 50)
    simulation.deploy([TrainedRanker(Incumbent(), Scores(-run.world.catalog.incumbent))], delay=2 * HOUR)
    result = simulation.finish()
    counts = result.log.by_version()
    shown = [result.catalog.items[item] for item in result.catalog.item[counts.pair]]
    assert list(zip(counts.version, shown, counts.impressions, strict=True)) == [(1, "A", 70), (2, "C", 170)]


def test_measuring_on_another_schedule_leaves_the_training_as_it_was():
    run = first_run(loop={"cycles": 3}, arms={"arm": {"ranker": "table", "policy": {"type": "shuffle", "share": 0.3}}})
    daily, uneven = simulate(run).tables, simulate(run, measure_at=[HOUR, 10 * HOUR, 50 * HOUR]).tables
    assert uneven["cycles"]["sessions"].to_list() == [10, 90, 400, 220]
    assert_frame_equal(daily["estimates"], uneven["estimates"])
