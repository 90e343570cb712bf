"""Real processes: interrupted, killed, and spread over a Dask cluster on loopback."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import simclick
from simclick.errors import SimclickError
from tests.helpers import SMALL, assert_same_tables, saved_log

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="looks for stray processes in /proc")

# While the file `hold` exists, this ranker leaves its process id beside it and waits.
PLUGIN = """
import os, time
from pathlib import Path
import simclick

@simclick.register
class Waiting(simclick.Ranker):
    type: str = "waiting"
    hold: str

    def fit(self, log, catalog):
        while Path(self.hold).exists():
            Path(f"{self.hold}.{os.getpid()}").touch()
            time.sleep(0.05)
        return log.by_pair(log.counts.clicks, catalog.pairs)
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A folder with a scenario, its data and its plug-in; and the results of an unbroken local run."""
    folder = tmp_path_factory.mktemp("project")
    (folder / "waiting.py").write_text(PLUGIN)
    (folder / "labels.qrels").write_text("".join(f"q{n % 4} 0 d{n} {n % 3}\n" for n in range(32)))
    arms = {"naive": "table", "other": "popularity", "slow": {"ranker": {"type": "waiting", "hold": f"{folder}/hold"}}}
    scenario = {**SMALL, "world": {"type": "judgments", "path": "labels.qrels"}, "arms": arms, "save_log": True}
    (folder / "scenario.yaml").write_text(json.dumps({**scenario, "sweep": {"behaviour": ["pbm", "dbn"]}}))
    return folder, simclick.run(folder / "scenario.yaml", plugins=[folder / "waiting.py"])


@pytest.fixture
def start(project, tmp_path):
    """Starts Python in a process group of its own, and ends whatever is left afterwards."""
    started = []

    def python(*arguments, cwd=project[0]):
        environment = {**os.environ, "PYTHONPATH": str(Path(simclick.__file__).parents[1]), "TMPDIR": str(tmp_path)}
        with (tmp_path / f"stderr-{len(started)}").open("w") as errors:
            options = {"cwd": cwd, "env": environment, "stdout": subprocess.DEVNULL, "stderr": errors}
            started.append(subprocess.Popen([sys.executable, *map(str, arguments)], start_new_session=True, **options))
        started[-1].errors = Path(errors.name)
        return started[-1]

    (project[0] / "hold").touch()
    yield python
    for process in started:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    for file in project[0].glob("hold*"):
        file.unlink()


def eventually(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def alive_in_group(group):
    alive = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, _, its_group = stat.read_text().rpartition(")")[2].split()[:3]
            alive += [stat] if int(its_group) == group and state != "Z" else []
    return alive


def command(out, *options):
    return ("-m", "simclick", "run", "scenario.yaml", "--plugin", "waiting.py", "--no-figures", "--out", out, *options)


@pytest.mark.parametrize(("stop", "jobs"), [(signal.SIGINT, 1), (signal.SIGINT, 2), (signal.SIGKILL, 2)])
def test_a_stopped_run_frees_its_folder_leaves_no_worker_and_resumes_to_the_same_tables(
    project, start, tmp_path, stop, jobs
):
    (folder, unbroken), out = project, tmp_path / "out"
    process = start(*command(out, "--jobs", jobs))
    eventually(lambda: list(folder.glob("hold.*")) and list(out.glob("runs/*.zip")))
    for option in ("overwrite", "resume"):
        with pytest.raises(simclick.InputError, match="another simclick command is writing there"):
            simclick.run(SMALL, out, figures=False, **{option: True})
    (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)  # Ctrl-C reaches the whole group.
    assert process.wait(120) == (130 if stop == signal.SIGINT else -stop)
    eventually(lambda: not alive_in_group(process.pid))
    assert "Traceback" not in process.errors.read_text()
    assert ("--resume" in process.errors.read_text()) == (stop == signal.SIGINT)
    assert not list(out.glob("*.csv"))
    (folder / "hold").unlink()
    resumed = simclick.run(folder / "scenario.yaml", out, figures=False, resume=True)
    assert_same_tables(resumed, unbroken)
    assert not list(out.rglob(".*"))


def test_a_worker_that_crashes_fails_only_its_own_run(tmp_path):
    class Crashing(simclick.Ranker):
        def fit(self, log, catalog):
            os._exit(1)

    scenario = {**SMALL, "replicates": 1, "arms": {"bad": Crashing(), "good": "table"}}
    with pytest.raises(SimclickError, match='1 of 4 runs failed:\narm "bad", replicate 1: its worker process died'):
        simclick.run(scenario, tmp_path, jobs=2, figures=False)
    assert simclick.Results.load(tmp_path).arms == ["good", "incumbent", "oracle"]


QUIET = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@pytest.fixture
def scheduler(start, tmp_path):
    """Its process and its address."""
    pytest.importorskip("distributed", reason="needs the cluster extra")
    contact = tmp_path / "scheduler.json"
    process = start(
        "-m", "distributed.cli.dask_scheduler", *QUIET, "--port", 0, "--scheduler-file", contact, cwd=tmp_path
    )
    eventually(lambda: contact.exists() and contact.read_text().rstrip().endswith("}"))
    return process, json.loads(contact.read_text())["address"]


@pytest.mark.parametrize("stop", [signal.SIGKILL, pytest.param(signal.SIGTERM, marks=pytest.mark.slow)])
def test_a_scheduler_with_no_workers_is_reported_and_so_is_its_loss(scheduler, start, tmp_path, stop):
    process = start(*command(tmp_path / "out", "--scheduler", scheduler[1]))
    eventually(lambda: "has no workers" in process.errors.read_text())
    scheduler[0].send_signal(stop)
    assert process.wait(120) == 1
    assert process.errors.read_text().splitlines()[1:] == [f"lost the Dask scheduler at {scheduler[1]}"]


def test_a_dask_cluster_gives_the_local_tables_even_when_a_worker_is_killed(project, scheduler, start, tmp_path):
    (folder, local), out, address = project, tmp_path / "out", scheduler[1]
    process = start(*command(out, "--scheduler", address))
    eventually((out / "manifest.json").exists)
    files = [folder / "waiting.py", folder / "labels.qrels"]
    try:
        for file in files:  # The workers must manage without them.
            file.rename(f"{file}.away")
        for _ in range(2):
            start("-m", "distributed.cli.dask_worker", address, *QUIET, "--nthreads", 1, "--no-nanny", cwd=tmp_path)
        busy = eventually(lambda: list(folder.glob("hold.*")))[0]
        os.kill(int(busy.suffix[1:]), signal.SIGKILL)
        (folder / "hold").unlink()
        assert process.wait(120) == 0, process.errors.read_text()
    finally:
        for file in files:
            Path(f"{file}.away").rename(file)
    remote = simclick.Results.load(out)
    assert_same_tables(remote, local)
    assert saved_log(remote, "slow", "2.1").equals(saved_log(local, "slow", "2.1"))
