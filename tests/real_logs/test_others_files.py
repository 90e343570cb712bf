"""Not even ``--overwrite`` replaces or deletes a file that simclick did not write."""

import pytest

import simclick
from simclick import InputError
from tests.helpers import SMALL

QUICK = {"estimators": ["pbm_em"], "figures": False}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_refused(mine, command):
    mine.write_text("seed: 1\n")
    before = contents(mine.parent)
    with pytest.raises(InputError, match=f"{mine.name}: simclick did not write this file"):
        command()
    assert contents(mine.parent) == before
    mine.unlink()


@pytest.mark.parametrize("format", ["qrels", "ratings"])
def test_export_replaces_judgments_and_nothing_else(shop, tmp_path, format):
    simclick.estimate(shop(2000), tmp_path / "e", **QUICK)
    out = tmp_path / "out"
    assert_refused(out, lambda: simclick.export(tmp_path / "e", format, out, overwrite=True))
    first = simclick.export(tmp_path / "e", format, out).text
    assert simclick.export(tmp_path / "e", format, out, top_grade=9, overwrite=True).text == out.read_text() != first


def test_estimate_keeps_a_file_that_has_the_name_of_a_new_table(shop, tmp_path):
    simclick.estimate(shop(500), tmp_path, **QUICK)
    log = shop(500, moved=1).with_columns(placement_probability=1 / 3)
    assert_refused(tmp_path / "uniform_policy.csv", lambda: simclick.estimate(log, tmp_path, overwrite=True, **QUICK))


def test_a_run_and_its_export_keep_files_that_have_the_names_of_new_ones(tmp_path):
    scenario = SMALL | {"replicates": 1, "save_log": True}
    results = simclick.run(scenario, tmp_path / "run", figures=False)
    simclick.export(results.folder, "lightgbm", out := tmp_path / "train", arm="naive")
    assert_refused(
        out / "groups.txt", lambda: simclick.export(results.folder, "xgboost", out, arm="naive", overwrite=True)
    )

    simclick.run(scenario | {"estimators": []}, bare := tmp_path / "bare", figures=False)
    assert_refused(bare / "limits.parquet", lambda: results.save(bare, overwrite=True))
    (bare / "limits.parquet").write_text("mine")
    with pytest.raises(InputError, match="did not write this file"):
        simclick.run(scenario, bare, figures=False, overwrite=True)
    assert (bare / "limits.parquet").read_text() == "mine"


def test_only_simclicks_own_unfinished_files_are_cleared_away(shop, tmp_path):
    (mine := tmp_path / ".thesis.partial").write_text("mine")
    with pytest.raises(InputError, match="not empty"):
        simclick.estimate(shop(500), tmp_path, **QUICK)
    simclick.estimate(shop(500), out := tmp_path / "e", **QUICK)
    mine = mine.rename(out / mine.name)
    (ours := out / ".fit.csv.123.partial").write_text("half")
    simclick.estimate(shop(500), out, overwrite=True, **QUICK)
    assert mine.exists() and not ours.exists()
