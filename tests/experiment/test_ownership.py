"""No command replaces an input, another command's results, or a file that is not as simclick wrote it."""

import shutil
from pathlib import Path

import pytest

import simclick
from simclick import InputError

SAVED = Path(__file__).parents[1] / "saved" / "format-1"
TINY = {
    "world": {"queries": 3, "candidates": 4},
    "page": {"size": 3},
    "traffic": {"sessions_per_day": 300},
    "arms": {"only": {"policy": {"type": "shuffle", "share": 0.9}}},
    "estimators": ["ips"],
    "loop": {"cycles": 1},
    "replicates": 1,
    "references": False,
}
COMMANDS = {
    "run": lambda out, **options: simclick.run(TINY, out, figures=False, overwrite=True, **options),
    "save": lambda out: simclick.Results.load(SAVED / "run").save(out, overwrite=True),
    "lessons": lambda out: simclick.write_lessons(1, out, overwrite=True),
    "estimate": lambda out, **options: simclick.estimate(
        SAVED / "run/logs/007-1.1.parquet", out, estimators=["swap"], figures=False, overwrite=True, **options
    ),
    "export": lambda out: simclick.export(SAVED / "run", "lightgbm", out, overwrite=True),
}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_refused(cause, command, *arguments, **options):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

    before = contents()
    with pytest.raises(InputError, match=cause):
        command(*arguments, **options)
    assert contents() == before


def edit(name):
    with Path(name).open("a") as file:
        file.write("\n")


@pytest.mark.parametrize(
    ("earlier", "command"),
    [("estimate", "run"), ("estimate", "save"), ("estimate", "lessons"), ("run", "lessons"), ("run", "export")],
)
def test_overwriting_keeps_the_results_of_another_command(earlier, command):
    shutil.copytree(SAVED / earlier, "out")
    assert_refused("another command", COMMANDS[command], "out")


@pytest.mark.parametrize(
    ("command", "file"),
    [("run", "cycles.csv"), ("save", "cycles.csv"), ("estimate", "relevance.csv"), ("export", "train.txt")],
)
def test_overwriting_keeps_a_result_that_was_edited_until_it_is_moved(command, file):
    COMMANDS[command]("out")
    edit(f"out/{file}")
    assert_refused(f"{file}: it has changed since", COMMANDS[command], "out")
    Path("out", file).rename("out/mine")
    COMMANDS[command]("out")
    assert Path("out", file).exists() and Path("out/mine").exists()


def test_resuming_and_plotting_keep_an_edited_file():
    COMMANDS["run"]("out")
    edit("out/cycles.csv")
    assert_refused("has changed since", simclick.run, TINY, "out", resume=True)
    edit(table := simclick.plot("out")[1])
    assert_refused(f"{table.name}: it has changed since", simclick.plot, "out")


def test_results_whose_folder_was_overwritten_do_not_mix_with_the_new_ones():
    first = COMMANDS["run"]("out", overrides={"save_log": True})
    COMMANDS["run"]("out", overrides={"save_log": True, "seed": 5})
    assert_refused("no longer holds these results", simclick.plot, first)
    assert_refused("no longer holds these results", first.save, "copy")


def test_an_export_replaces_only_what_export_wrote():
    COMMANDS["run"]("out")
    Path("human.qrels").write_text("q 0 a 1\nq 0 b 0\n")
    assert_refused("did not write this file", simclick.export, "out", "qrels", "human.qrels", overwrite=True)
    simclick.export("out", "qrels", "ours.qrels")
    COMMANDS["run"]("out", overrides={"seed": 5})
    again = simclick.export("out", "qrels", "ours.qrels", top_grade=9, overwrite=True)
    assert Path("ours.qrels").read_text() == again.text
    Path("ours.qrels").write_text(again.text.replace(" 9\n", " 8\n"))
    assert_refused("has changed since", simclick.export, "out", "qrels", "ours.qrels", overwrite=True)


def test_an_export_that_became_the_runs_input_is_kept_under_any_name():
    COMMANDS["run"]("first")
    simclick.export("first", "qrels", "labels.qrels")
    simclick.run(TINY | {"world": {"type": "judgments", "path": "labels.qrels"}}, "second", figures=False)
    for name in ("labels.qrels", "first/../labels.qrels"):
        assert_refused("this is an input", simclick.export, "second", "qrels", name, overwrite=True)


@pytest.mark.parametrize("first", ["run", "estimate"])
def test_a_folder_has_one_writer_at_a_time(first):
    tried = []

    def meanwhile(share):
        for name in set(COMMANDS) - set(tried):
            assert_refused("another simclick command is writing there", COMMANDS[name], "out")
            tried.append(name)

    COMMANDS[first]("out", progress=meanwhile)
    assert len(tried) == len(COMMANDS) and not list(Path("out").glob(".*"))
