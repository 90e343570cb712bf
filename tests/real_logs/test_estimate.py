import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

import simclick
from simclick import InputError
from simclick.cli import main
from simclick.real_logs.estimate.running import chosen_estimators
from simclick.report.figures import charts
from tests.text_layout import text_faults

CURVES = ["rank_ctr", "all_pairs", "pbm_em"]


@pytest.fixture(scope="module")
def analysis(shop):
    return simclick.estimate(shop())


def test_the_curve_and_relevance_of_a_known_log_are_recovered(analysis):
    for rows, truth in (
        (analysis.curve, [1, 0.5, 0.25]),
        (analysis.relevance.filter(estimator="recommended"), [0.3, 0.8, 0.5]),
        (analysis.curves().filter(estimator="pbm_em"), [1, 0.5, 0.25]),
        (analysis.relevance.filter(estimator="ips"), [0.3, 0.8, 0.5]),
    ):
        assert (abs(rows["estimate"].to_numpy() - truth) <= 0.8 * (rows["high"] - rows["low"]).to_numpy()).all()
    assert analysis.fit.filter("chosen")["estimator"].item() == "pbm_em"
    assert analysis.warnings == [] and "truth" not in str(analysis)


def test_every_estimator_runs_or_says_why_not(analysis):
    assert set(analysis.tables["estimators"]["estimator"]) >= {each.label for each in chosen_estimators(None)}
    assert "no swaps" in analysis.skipped["swap"] and "features" in analysis.skipped["dla"]
    assert analysis.examination.filter(estimator="swap")["estimate"].is_null().all()
    assert any("happened to change rank" in finding for finding in analysis.findings)


def test_a_log_in_which_no_item_moves_gives_no_curve(shop):
    fixed = simclick.estimate(shop(moved=0))
    assert fixed.findings[0].startswith("Examination cannot be identified")
    assert set(fixed.examination.drop_nulls("estimate")["estimator"]) == {"rank_ctr"}
    assert fixed.curves().is_empty() and not fixed.manifest["preferred"]


@pytest.mark.parametrize(
    "change", [{"click": 0}, {"click": 1}, {"rank": 1, "page_id": None}, {"rank": 3, "page_id": None}]
)
def test_a_log_that_identifies_nothing_is_a_finding(shop, change):
    found = simclick.estimate(shop(6).with_columns(**change))
    assert found.curves().is_empty() and found.findings and "rank" in str(found)


def test_segments_get_their_own_curves(shop):
    parts = {"desk": shop(), "phone": shop(look=(1, 0.2, 0.1), seed=1).with_columns(pl.col("page_id") + 10**6)}
    log = pl.concat(rows.with_columns(device=pl.lit(name)) for name, rows in parts.items())
    found = simclick.estimate(log, estimators=["pbm_em"])
    assert [found.curves(name)["estimate"][1] for name in ("desk", "phone", "all")] == approx(
        [0.5, 0.2, 0.35], abs=0.025
    )


def test_marked_shuffles_lead_and_expose_rank_changes_that_follow_appeal(shop):
    """B is promoted just when it is in demand, so harvesting credits rank 1 with its appeal."""
    usual = shop(moved=0, appeal=(0.3, 0.2, 0.5))
    trend = shop(moved=0, appeal=(0.9, 0.3, 0.5), names=("B", "A", "C"), seed=1)
    shuffled = shop(6000, moved=1, appeal=(0.3, 0.55, 0.5), seed=2)
    log = pl.concat(
        part.with_columns(pl.col("page_id") + n * 10**6, intervention=pl.lit(mark, pl.String))
        for n, (part, mark) in enumerate([(usual, None), (trend, None), (shuffled, "Shuffle")])
    )
    found = simclick.estimate(log, estimators=["all_pairs", "shuffle"])
    assert found.curves().row(1, named=True)["estimator"] == "shuffle"
    assert found.curves()["estimate"][1] == approx(0.5, abs=0.04)
    assert found.warnings[0].startswith("Estimators disagree")


def test_one_click_in_one_view_is_thin_and_has_an_interval():
    log = pl.DataFrame({"item": ["a", "b"], "rank": 1, "impressions": [1, 1000], "clicks": [1, 500]})
    rows = simclick.estimate(log, estimators=["naive"]).relevance
    assert rows["thin"].to_list() == [True, False]
    assert rows["low"].to_list() == approx([0.2065, 0.4691], abs=1e-4)  # Wilson's, from a table.


def test_users_who_differ_widen_the_intervals(shop):
    parts = [shop(50, appeal=(0.05 + 0.9 * (user % 3 == 0),) * 3, seed=user) for user in range(60)]
    log = pl.concat(part.with_columns(pl.col("page_id") + 100 * user, user=user) for user, part in enumerate(parts))
    by_user, alone = (simclick.estimate(log, estimators=["naive"], by_user=each).relevance for each in (None, False))
    assert ((by_user["high"] - by_user["low"]) > 3 * (alone["high"] - alone["low"])).all()


def test_one_tiny_placement_probability_is_reported_as_a_collapse():
    chance = np.append(np.full(9999, 0.1), 1e-6)
    log = pl.DataFrame({"item": np.arange(10_000) % 10, "rank": 1, "click": 0, "placement_probability": chance})
    found = simclick.estimate(log, estimators=["naive"])
    assert found.tables["uniform_policy"]["ess"].item() == approx((9999 + 1e5) ** 2 / (9999 + 1e10))
    assert "collapsed" in found.warnings[0]


def test_open_bandit_gives_the_reference_figures_and_no_curve(public_data):
    thompson, uniform = (
        simclick.estimate(public_data / f"open_bandit/{n}_men.csv", estimators=CURVES) for n in ("bts", "random")
    )
    figures = thompson.tables["uniform_policy"].row(0, named=True)
    assert (round(figures["ips"], 5), round(figures["self_normalised"], 5), round(figures["ess"])) == (
        0.00301,
        0.00319,
        656,
    )
    assert uniform.tables["uniform_policy"]["ips"].item() == approx(0.0046)
    for found in (thompson, uniform):
        assert "too few clicks for an examination curve" in found.findings[0] and found.curves().is_empty()


def test_the_baseline_by_rank_has_pyclicks_fit_on_yandex(public_data):
    found = simclick.estimate(
        public_data / "yandex/train.tsv", test=public_data / "yandex/test.tsv", estimators=["pbm_em"]
    )
    assert found.fit.filter(estimator="rank_ctr").row(0)[1:3] == approx((-0.385519, 1.487959), abs=2e-6)


SITES = {
    "segments and further pages": {
        "segments": {
            "desk": {"page": {"size": 4}},
            "phone": {"behaviour": "dbn", "page": {"size": 3, "next_page": 0.5}},
        },
        "arms": {"site": {"ranker": "table", "policy": {"type": "swap", "share": 0.3}}},
    },
    "returning users": {
        "users": {"count": 50},
        "page": {"size": 4, "log_seen": True},
        "arms": {"site": {"policy": {"type": "shuffle", "share": 0.3}}},
        "estimators": ["shuffle", "clicks_per_examination", "policy_aware"],
    },
}


@pytest.mark.parametrize("site", SITES)
def test_a_saved_log_gives_the_runs_estimates_in_a_new_process(tmp_path, site):
    every = [*(each.type for each in chosen_estimators(None)), "{type: ips, window: 7m, name: fresh}"]
    specs = SITES[site].get("estimators", every)
    scenario = {
        "world": {"queries": 4, "items": 30, "candidates": 6},
        "traffic": {"sessions_per_day": 3e5},
        "loop": {"cycles": 2, "retrain_every": "10m"},  # So that many pages run over the end of a cycle.
        "replicates": 1,
        "references": False,
        "save_log": True,
        **SITES[site],
        "estimators": chosen_estimators(specs),
    }
    inside = simclick.run(scenario, tmp_path / "run", figures=False).estimates.drop_nulls("estimate")
    command = [sys.executable, "-m", "simclick", "estimate", tmp_path / "run/logs/site-1.parquet", "--no-figures"]
    command += ["--out", tmp_path / "again", *(f"--estimator={spec}" for spec in specs)]
    subprocess.run(command, check=True, cwd=Path(simclick.__file__).parents[1], capture_output=True)

    tables = simclick.Analysis.load(tmp_path / "again").tables
    parts = [
        tables["examination"].with_columns(estimand=pl.lit("examination")),
        tables["relevance"],
        tables["parameters"],
    ]
    keys = ["estimator", "estimand", "rank", "last_click", "query", "item"]
    outside = pl.concat(parts, how="diagonal").filter(segment="all").select(*keys, "estimate", "low", "high")
    again = inside.select(keys).join(outside, on=keys, how="left", nulls_equal=True, maintain_order="left")
    assert inside["estimator"].n_unique() >= 0.75 * len(specs)
    assert_frame_equal(again, inside.select(again.columns), check_exact=False, rel_tol=1e-12, abs_tol=1e-12)


def test_a_saved_log_that_was_edited_is_not_mixed_with_its_context(tmp_path):
    scenario = {"traffic": {"sessions_per_day": 50}, "loop": {"cycles": 1}, "replicates": 1, "save_log": True}
    simclick.run({**scenario, "arms": {"a": {}}, "estimators": []}, tmp_path, figures=False)
    path = tmp_path / "logs/a-1.parquet"
    pl.read_parquet(path.read_bytes()).with_columns(item=pl.lit("other")).write_parquet(path)
    with pytest.raises(InputError, match=r"does not match a-1\.npz"):
        simclick.read_log(path)


def test_the_command_writes_safe_files_runs_plug_ins_and_keeps_earlier_results(shop, tmp_path, capsys):
    log, out, plugin = tmp_path / "log.csv", tmp_path / "out", tmp_path / "flat.py"
    shop(3000, names=("=1+1", "<script>", "$x$")).rename({"item": "asin"}).write_csv(log)
    plugin.write_text(
        "import numpy, simclick\n"
        "@simclick.register\nclass Flat(simclick.Estimator):\n    type: str = 'flat_for_a_log'\n    height: float\n"
        "    def estimate(self, log, catalog):\n"
        "        return simclick.Estimate('examination', 'rank', numpy.full(log.slots, self.height))\n"
    )
    before = log.read_bytes()
    command = ["estimate", str(log), "--out", str(out), "--column", "item=asin", "--plugin", str(plugin)]
    command += ["--estimator", "pbm_em", "--estimator", "{type: flat_for_a_log, height: 1, name: <b>}"]
    main(command)
    assert "Rank 3 is examined" in capsys.readouterr().out and log.read_bytes() == before
    assert (out / "examination.csv").read_text().startswith("estimator,segment,rank,estimate,low,high,note")
    assert "'=1+1" in (out / "relevance.csv").read_text()
    assert "&lt;b&gt; gives 1.00" in (out / "report.html").read_text(encoding="utf-8")
    with pytest.raises(SystemExit, match="2"):
        main(command)
    with pytest.raises(InputError, match="not empty"):
        simclick.estimate(log, tmp_path, overwrite=True)


def test_the_figures_have_no_overlapping_text(analysis):
    figures = charts(analysis)
    assert list(figures) == ["examination", "model-fit", "relevance"]
    assert [fault for chart in figures.values() for fault in text_faults(chart.figure())] == []
