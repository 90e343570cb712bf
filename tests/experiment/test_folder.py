"""The results folder: what it holds, and that nothing in it is lost."""

import errno
import json
import re
from pathlib import Path

import polars as pl
import pytest

import simclick
from simclick import InputError, Results
from simclick.errors import SimclickError
from simclick.results.display import PrintedTable
from tests.helpers import SMALL, assert_same_tables

AWKWARD = ["../up", "=SUM(A1)", "'=quoted", "007", "A", "a", 'x,"y"\nz', "<script>", "", "null"]


def run(out, scenario=SMALL, **options):
    return simclick.run(scenario, out, figures=False, **options)


def contents(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


def test_the_folder_has_the_documented_files_and_columns(tmp_path):
    run(tmp_path, overrides={"save_log": True})
    headers = {
        "cycles.csv": "arm,replicate,cycle,sessions,pages,clicks,ndcg,impression_gini,exposure_gini,popularity_gini",
        "lorenz.csv": "arm,replicate,cycle,quantity,item_share,share",
        "errors.csv": "arm,replicate,cycle,estimator,estimand,mean_error,rmse,coverage,support,ess,note",
        "estimates.parquet": "arm,replicate,estimator,estimand,rank,query,item,estimate,low,high,truth",
        "logs/naive-2.parquet": "page_id,session,user,segment,time,cycle,query,page_number,item,rank,click,"
        "ranker_version,intervention,original_rank,placement_probability",
    }
    for name, header in headers.items():
        table = (pl.read_csv if name.endswith(".csv") else pl.read_parquet)(tmp_path / name)
        assert ",".join(table.columns).startswith(header)
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    assert manifest["finished"] and manifest["format_version"] == 1
    assert {path.relative_to(tmp_path).as_posix() for path in contents(tmp_path)} == {
        *manifest["files"],
        "manifest.json",
    }


def test_any_name_survives_saving_and_stays_text(tmp_path):
    scenario = {**SMALL, "replicates": 1, "arms": dict.fromkeys(AWKWARD, "table"), "estimators": ["naive"]}
    results = run(None, scenario, overrides={"save_log": True})
    results.save(tmp_path / "[out]")
    loaded = Results.load(tmp_path / "[out]")
    assert loaded.arms[: len(AWKWARD)] == AWKWARD
    assert_same_tables(results, loaded)
    assert len({path.name.lower() for path in (tmp_path / "[out]" / "logs").glob("*.parquet")}) == len(AWKWARD)
    assert [path.name for path in tmp_path.iterdir()] == ["[out]"]
    assert "\n'=SUM(A1)," in (tmp_path / "[out]" / "cycles.csv").read_text()
    assert "<script>" not in loaded._repr_html_()


def test_a_table_escapes_names_for_each_format():
    frame = pl.DataFrame({"arm": ["a_b & $x$ | <i>\x1b"]})
    table = PrintedTable("title", frame, frame)
    assert r"a\_b \& \$x\$ \textbar{} \textless{}i\textgreater{}" in table.to_latex()
    assert r"a\_b \& \$x\$ \| \<i\>" in table.to_markdown()
    assert "\x1b" not in str(table)


def test_earlier_results_are_refused_unless_overwriting_is_asked_for(tmp_path):
    run(tmp_path, overrides={"save_log": True})
    for mine in ("notes.txt", "logs/mine.parquet"):
        (tmp_path / mine).write_text("keep me")
    before = contents(tmp_path)
    with pytest.raises(InputError, match="already holds results"):
        run(tmp_path)
    with pytest.raises(InputError, match="unknown key"):
        run(tmp_path, overrides={"sede": 1}, overwrite=True)
    assert contents(tmp_path) == before
    run(tmp_path, overrides={"replicates": 1}, overwrite=True)
    assert [path.name for path in (tmp_path / "logs").iterdir()] == ["mine.parquet"]
    assert (tmp_path / "notes.txt").exists() and not (tmp_path / "runs/naive-2.zip").exists()


@pytest.mark.parametrize("file", ["thesis.tex", "manifest.json"])
@pytest.mark.parametrize("option", ["overwrite", "resume"])
def test_a_folder_that_simclick_did_not_write_is_never_touched(tmp_path, file, option):
    (tmp_path / file).write_text("{}")
    with pytest.raises(InputError):
        run(tmp_path, **{option: True})
    assert [path.read_text() for path in tmp_path.iterdir()] == ["{}"]


def test_each_run_without_a_folder_gets_a_new_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folders = {run(True, overrides={"name": "../escape", "replicates": 1}).folder for _ in range(2)}
    assert len(folders) == 2 and {folder.parent for folder in folders} == {Path("results")}


def test_resuming_does_only_what_is_missing_or_damaged(tmp_path):
    whole = run(tmp_path)
    (tmp_path / "runs/naive-1.zip").unlink()
    (tmp_path / "runs/debiased-2.zip").write_bytes(b"PK")
    before = contents(tmp_path / "runs")
    assert_same_tables(whole, run(tmp_path, resume=True))
    redone = {path.name for path, state in contents(tmp_path / "runs").items() if before.get(path) != state}
    assert redone == {"naive-1.zip", "debiased-2.zip"}


def test_resuming_takes_no_run_that_was_copied_in_from_other_results(tmp_path):
    whole = run(out := tmp_path / "out")
    run(tmp_path / "other", overrides={"seed": 9})
    (tmp_path / "other/runs/naive-1.zip").replace(out / "runs/naive-1.zip")
    with pytest.raises(InputError, match=r"naive-1\.zip: it has changed since"):
        run(out, resume=True)
    (out / "runs/naive-1.zip").unlink()
    assert_same_tables(whole, run(out, resume=True))


def test_resuming_is_refused_once_anything_has_changed(tmp_path):
    labels, plugin, out = tmp_path / "labels.qrels", tmp_path / "mine.py", tmp_path / "out"
    labels.write_text("q 0 a 1\nq 0 b 0\n")
    plugin.write_text(
        "import simclick\n@simclick.register\nclass R(simclick.Ranker):\n    type: str = 'resumable'\n"
        "    def fit(self, log, catalog): return catalog.incumbent\n"
    )
    scenario = {**SMALL, "world": {"type": "judgments", "path": labels}, "arms": {"mine": "resumable"}}
    run(out, scenario, plugins=[plugin])
    with pytest.raises(InputError, match="scenario's seed has changed"):
        run(out, {**scenario, "seed": 9}, resume=True)
    for file, old, new, cause in [
        (labels, "b 0", "b 1", r"data file .*labels\.qrels has changed"),
        (plugin, "return ", "return -", r"plug-in code in .*mine\.py has changed"),
        (out / "manifest.json", f'"{simclick.__version__}"', '"0.0.1"', "simclick was version 0.0.1"),
        (out / "manifest.json", '"scipy": "', '"scipy": "0.', "scipy was version 0."),
    ]:
        text = file.read_text()
        file.write_text(text.replace(old, new))
        with pytest.raises(InputError, match=cause):
            run(out, scenario, plugins=[plugin], resume=True)
        file.write_text(text)
    assert run(out, scenario, plugins=[plugin], resume=True).manifest["finished"]


def test_one_failing_arm_does_not_lose_the_others(tmp_path):
    class Broken(simclick.Ranker):
        def fit(self, log, catalog):
            raise RuntimeError("no luck")

    with pytest.raises(SimclickError, match=r'2 of 8 runs failed:\narm "bad", replicate 1: .*no luck'):
        run(tmp_path, {**SMALL, "arms": {"bad": Broken(), "good": "table"}})
    saved = Results.load(tmp_path)
    assert saved.arms == ["good", "incumbent", "oracle"] and not saved.manifest["finished"]
    assert "no luck" in str(saved)


def test_a_full_disk_gives_a_clear_error_and_leaves_saved_runs_whole(tmp_path, monkeypatch):
    write, written = Path.write_bytes, []

    def fill_up(path, data):
        written.append(write(path, data[:10] if len(written) == 3 else data))
        if len(written) > 3:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(SimclickError, match=r"cannot write .*\.zip: No space left"):
        patch.setattr(Path, "write_bytes", fill_up)
        run(tmp_path)
    saved = contents(tmp_path / "runs")
    assert len(saved) == 3
    with pytest.raises(InputError, match="did not finish"):
        Results.load(tmp_path)
    assert_same_tables(run(tmp_path, resume=True), run(None))
    assert saved.items() <= contents(tmp_path / "runs").items()


def test_overwriting_keeps_a_file_that_has_the_name_of_a_new_log(tmp_path):
    run(tmp_path)
    (mine := tmp_path / "logs/naive-1.parquet").parent.mkdir()
    mine.write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match="did not write this file"):
        run(tmp_path, overrides={"save_log": True}, overwrite=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("room", [10, 100, 1000, 10_000])
def test_wherever_the_disk_fills_in_a_log_the_error_gives_the_systems_reason(room, monkeypatch):
    resource = pytest.importorskip("resource", reason="a limit on file size stands for the full disk")
    before, write = resource.getrlimit(resource.RLIMIT_FSIZE), pl.DataFrame.write_parquet

    def fill_up(*arguments, **options):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
        write(*arguments, **options)

    monkeypatch.setattr(pl.DataFrame, "write_parquet", fill_up)
    with pytest.raises(SimclickError) as failure:
        try:
            run(None, SMALL | {"save_log": True, "replicates": 1, "references": False, "arms": {"only": "table"}})
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert re.search(r"cannot write \S+: File too large$", str(failure.value))


def test_a_table_keeps_brackets_and_lines_up_wide_characters():
    frame = pl.DataFrame({"arm": ["[red]x[/]", "日本語"], "n": ["1", ":smile:"]})
    assert str(PrintedTable("title", frame, frame)).splitlines()[1:] == [
        "arm        n",
        "---------  -------",
        "[red]x[/]  1",
        "日本語     :smile:",
    ]
