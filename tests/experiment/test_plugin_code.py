"""A plug-in's code can neither change under ``--resume`` nor end a command quietly."""

import json
import sys
from pathlib import Path

import pytest

import simclick
from simclick import InputError
from simclick.cli import main
from tests.helpers import SMALL

ONE_RUN = SMALL | {"replicates": 1, "references": False, "estimators": [], "loop": {"cycles": 2}}
PLUGIN = """
import importlib, sys
import simclick
{top}

@simclick.register
class Mine(simclick.Ranker):
    type: str = "{name}"

    def check(self, catalog):
        {check}

    def model_post_init(self, context):
        {made}

    def fit(self, log, catalog):
        {fit}
        return catalog.incumbent
"""


@pytest.fixture
def scenario(tmp_path, monkeypatch):
    """Writes mine.py with the given lines, and returns a scenario that uses it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    def write(top="", check="pass", made="pass", fit="pass"):
        Path("mine.py").write_text(PLUGIN.format(name=tmp_path.name, top=top, check=check, made=made, fit=fit))
        return ONE_RUN | {"arms": {"mine": tmp_path.name}}

    yield write
    for name in [name for name in sys.modules if name.startswith("toolbox")]:
        del sys.modules[name]


def write_toolbox(folder=Path()):
    (folder / "toolbox").mkdir(parents=True)
    for name, text in {"__init__": "", "scores": "from . import signs", "signs": "SIGN = 1", "plots": ""}.items():
        (folder / f"toolbox/{name}.py").write_text(text)


@pytest.mark.parametrize(
    "lines",
    [
        {"top": "import toolbox.scores"},
        {"top": "from toolbox.signs import SIGN"},
        {"top": "scores = importlib.import_module('.'.join(str.split('toolbox scores')))"},
        {"fit": "from toolbox import scores"},
        {"fit": "importlib.import_module('toolbox.scores')"},
    ],
)
def test_resuming_is_refused_once_an_imported_module_has_changed(scenario, lines):
    write_toolbox()
    study = scenario(**lines)
    simclick.run(study, "out", plugins=["mine.py"], figures=False)
    Path("toolbox/plots.py").write_text("NOT_IMPORTED = True")
    assert simclick.run(study, "out", plugins=["mine.py"], figures=False, resume=True).manifest["finished"]
    Path("toolbox/signs.py").write_text("SIGN = -1")
    with pytest.raises(InputError, match=r"signs\.py has changed"):
        simclick.run(study, "out", plugins=["mine.py"], figures=False, resume=True)


def test_resuming_is_refused_once_an_installed_package_has_changed(scenario, tmp_path, monkeypatch):
    from simclick.experiment import fingerprints

    write_toolbox(installed := tmp_path / "site-packages")
    monkeypatch.syspath_prepend(installed)
    monkeypatch.setattr(fingerprints, "_INSTALLED", [installed.resolve()])
    study = scenario(top="import toolbox.scores")
    simclick.run(study, "out", plugins=["mine.py"], figures=False)
    (installed / "toolbox/signs.py").write_text("SIGN = -1")
    fingerprints._installed.cache_clear()  # As in a new process.
    with pytest.raises(InputError, match="toolbox has changed"):
        simclick.run(study, "out", plugins=["mine.py"], figures=False, resume=True)


@pytest.mark.parametrize(
    ("first", "change"),
    [
        ("SIGN = 1\ndef signed(): return SIGN", "SIGN = -1"),
        ("def signed(): return 1", "def signed(): return -1"),
        ("def signed(*, sign=1): return sign", "def signed(*, sign=-1): return sign"),
        ("@functools.cache\ndef signed(): return 1", "@functools.cache\ndef signed(): return -1"),
        ("def signed(sign): return lambda: sign\nmake = signed\nsigned = make(1)", "signed = make(-1)"),
    ],
)
def test_in_a_notebook_resuming_is_refused_once_another_cell_has_changed(tmp_path, first, change):
    cells = f"import functools, simclick\n{first}\nclass Mine(simclick.Ranker):\n"
    cells += "    def fit(self, log, catalog): return signed() * catalog.incumbent"

    def run(code, **options):
        exec(code, notebook := {"__name__": "notebook"})
        return simclick.run(ONE_RUN | {"arms": {"mine": notebook["Mine"]()}}, tmp_path, figures=False, **options)

    run(cells)
    assert run(f"\n\n{cells}\nunrelated = 1", resume=True).manifest["finished"]
    with pytest.raises(InputError, match=r"signed.* has changed"):
        run(f"{cells}\n{change}", resume=True)


@pytest.mark.parametrize(("where", "jobs"), [("top", 1), ("made", 1), ("check", 1), ("fit", 1), ("fit", 2)])
def test_a_plugin_that_exits_is_a_failure_that_names_it(scenario, capsys, where, jobs):
    study = scenario(**{where: "sys.exit(0)"})
    Path("study.yaml").write_text(json.dumps(study | {"arms": study["arms"] | {"other": "table"}}))
    with pytest.raises(SystemExit, match="2"):
        main(["run", "study.yaml", "--plugin", "mine.py", "--out", "out", "--jobs", str(jobs), "--no-figures"])
    line = [line.strip() for line in Path("mine.py").read_text().splitlines()].index("sys.exit(0)") + 1
    said = capsys.readouterr().err
    assert "called sys.exit(0)" in said
    assert (f"mine.py:{line}: " if jobs == 1 else f'ranker "{study["arms"]["mine"]}"') in said
    if where == "fit":
        assert simclick.Results.load("out").arms == ["other"]
