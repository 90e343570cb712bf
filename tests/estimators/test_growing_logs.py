"""An estimator that runs in every cycle remembers old periods, and must give what a first reading gives."""

from dataclasses import replace

import pytest
from pytest import approx

from simclick.estimators.click_models.pbm import PositionModel
from simclick.estimators.examination.checks import Validated
from simclick.estimators.examination.harvesting import AllPairs, HarvestPivot
from simclick.log import Period
from tests.helpers import SMALL, simulate


@pytest.fixture(scope="module")
def run():
    return simulate(4000, 8, "table", {"type": "swap", "share": 0.3}, world=SMALL["world"], page=SMALL["page"])


def unread(log):
    return replace(log, periods=tuple(Period(period.end, period.counts) for period in log.periods))


@pytest.mark.parametrize("estimator", [HarvestPivot(), AllPairs(), PositionModel(held_out=False), Validated()])
def test_reading_a_log_as_it_grows_gives_the_same_as_reading_it_once(run, estimator):
    log, catalog = unread(run.log), run.run.world.catalog
    for period in log.periods[1:]:
        grown = estimator.run(log.between(None, period.end), catalog)[0]
    once = estimator.run(unread(log), catalog)[0]
    assert [*grown.values, *grown.high] == approx([*once.values, *once.high], rel=1e-12)
    assert grown.diagnostics == approx(once.diagnostics)


def test_a_check_of_one_more_period_splits_only_that_period(run, monkeypatch):
    from simclick.estimators.click_models import splitting

    log, catalog, split = unread(run.log), run.run.world.catalog, []
    Validated().run(log.with_periods(log.periods[:-1]), catalog)
    halves = splitting._parts
    monkeypatch.setattr(splitting, "_parts", lambda period, *rest: split.append(period) or halves(period, *rest))
    Validated().run(log, catalog)
    assert split == [log.periods[-1]]
