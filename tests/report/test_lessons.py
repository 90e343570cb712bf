import re

import polars as pl
import pytest
from pytest import approx

from simclick import InputError, api, click_probabilities, examination_probabilities
from simclick.cli import main
from simclick.cli.lessons import NAMES
from simclick.lessons import LESSONS, chosen
from simclick.lessons.behaviours import visits
from tests.text_layout import text_faults


@pytest.fixture(scope="module")
def lesson():
    runs = {}
    return lambda name: chosen(name)[0](runs)


def test_a_lesson_is_found_by_number_or_name_however_typed():
    assert chosen(6) == chosen("Lock In") == chosen("6-lock-in") == chosen("lock_in") == [LESSONS[5]]
    assert {each.name[0] for each in chosen(None)} == set("123456789")
    assert all(each.name[2:] in NAMES for each in LESSONS)
    with pytest.raises(InputError, match='did you mean "weights"'):
        chosen("weigths")


def test_the_command_writes_a_lesson_and_keeps_it_from_a_second_run(tmp_path, capsys):
    main(["lessons", "1", "--out", str(tmp_path)])
    table = pl.read_csv(tmp_path / "figures/1-position-bias.csv")
    assert table["clicked"][[0, 9]].to_list() == approx([0.8 * 0.1, 0.05 * 0.9], abs=4 * (0.08 / 1e5) ** 0.5)
    quoted = f"click rate is {table['clicked'][0]:.1%}"
    assert quoted in " ".join(capsys.readouterr().out.split())
    assert quoted in (tmp_path / "report.html").read_text()
    with pytest.raises(SystemExit, match="2"):
        main(["lessons", "2", "--out", str(tmp_path)])


def test_the_five_behaviours_rates_are_the_exact_ones(lesson):
    rates, page = lesson(3).data.filter(pl.col("user").is_null()), [0.3, 0.6, 0.2, 0.5, 0.3, 0.4]
    for point in api.check("lessons/behaviours").points:
        rows, behaviour = rates.filter(**point.labels), point.scenario.behaviour
        margin = 4 * (0.25 / 2e4) ** 0.5
        assert rows["clicked"].to_numpy() == approx(click_probabilities(behaviour, page), abs=margin)
        assert rows["seen"].to_numpy() == approx(examination_probabilities(behaviour, page), abs=margin)


def test_the_visits_drawn_last_as_long_as_the_per_user_engines(tmp_path):
    changes = {"behaviour": "dbn", "engine": "per_user", "save_log": True, "traffic.sessions_per_day": 100}
    api.run("lessons/behaviours", tmp_path, overrides=changes, figures=False)
    log = pl.read_parquet(next(tmp_path.glob("logs/*.parquet"))).filter(rank=1).sort("session").head(20)
    plan = api.check("lessons/behaviours", overrides=changes)
    drawn = visits(plan.run(plan.tasks[0]), 20).filter(rank=6)
    assert drawn["left"].to_numpy() == approx((log["end_time"] - log["time"]).to_numpy())


@pytest.mark.slow
@pytest.mark.parametrize("name", [each.name for each in LESSONS])
def test_a_lesson_is_legible_at_both_sizes_and_fills_a_slide(lesson, name):
    made = lesson(name)
    slide = made.figure(size="slide")
    assert text_faults(made.figure()) == text_faults(slide) == []
    assert slide.get_figwidth() / slide.get_figheight() == approx(16 / 9)
    assert not re.search(r"\b(nan|None|inf)\b", made.paragraph())


@pytest.mark.slow
def test_the_runs_bear_out_what_the_lessons_say_in_words(lesson):
    foot = lesson(4).data.filter(rank=10).select("method", pl.col("mean") / pl.col("truth"))
    ratios = dict(foot.iter_rows())
    assert ratios.pop("click rate") < 0.5
    assert list(ratios.values()) == approx([1] * 4, abs=0.1)

    raw, weighted, clipped = lesson(5).data.filter(rank=10).to_dicts()
    theta = 10**-1.5
    assert [raw["mean"], weighted["mean"], clipped["mean"]] == approx([0.3 * theta, 0.3, 0.3 * theta / 0.1], rel=0.1)
    assert weighted["ess_share"] < clipped["ess_share"] < raw["ess_share"] == approx(1)

    tops = lesson(6).data.filter(cycle=6, rank=1).unique(["arm", "item"], maintain_order=True)
    assert tops["item"].to_list() == ["A", "D", "H"]

    popular, exploring, oracle = lesson(7).data.filter(cycle=8, item_share=1)["gini"]
    assert popular > exploring > popular - 0.05 > 2 * oracle

    errors = (
        lesson(8)
        .data.group_by("case", "estimator")
        .agg(
            missing=pl.col("estimate").is_null().mean(),
            error=(pl.col("estimate").fill_null(0) - pl.col("truth")).abs().mean(),
        )
    )
    assert errors.filter(pl.col("missing") > 0).drop("error").rows() == [("unshown", "ips", 0.5)]
    assert errors.filter(estimator="ips")["error"].min() > 4 * errors.filter(estimator="remedy")["error"].max()

    gate = lesson("launch-gate").data
    assert gate.filter(method="naive_ndcg")["high"].item() < 0
    assert (gate.filter(pl.col("method") != "naive_ndcg")["low"] > 0).all()
    ladder = {row["method"]: row for row in lesson("ladder").data.to_dicts()}
    assert ladder["naive_ndcg"]["wrong_at_most"] > 0.8
