"""The functions behind ``simclick run`` and ``simclick check``."""

import logging
import shutil
import tempfile
import weakref
from collections.abc import Iterable
from concurrent.futures import Executor
from contextlib import ExitStack
from pathlib import Path
from typing import Literal

from simclick.errors import InputError, SimclickError, no_exit
from simclick.experiment.cluster import Cluster
from simclick.experiment.executors import suggested_jobs
from simclick.experiment.runner import Progress, run_experiment
from simclick.experiment.tasks import Experiment
from simclick.plugins import load_plugins
from simclick.results import Results
from simclick.results import folder as folders
from simclick.scenario import Overrides, Source, load_scenario


@no_exit()
def check(scenario: Source, *, overrides: Overrides = (), plugins: Iterable[Path | str] = ()) -> Experiment:
    """Read a scenario and its data files, and try its plug-ins against the world, without running it.

    Args:
        scenario: As for `run`, like ``overrides`` and ``plugins``.

    Returns:
        The runs that it asks for. Printing them gives the world's size, the arms, the work and any notes.

    Raises:
        InputError: With the place, the cause and the way out.

    Example:
        >>> print(simclick.check("feedback-loop", overrides={"replicates": 2}))  # doctest: +ELLIPSIS
        feedback-loop: valid
        ...
    """
    load_plugins(plugins)
    return Experiment(load_scenario(scenario, overrides))


def run(
    scenario: Source,
    out: Path | str | Literal[True] | None = None,
    *,
    overrides: Overrides = (),
    plugins: Iterable[Path | str] = (),
    jobs: int | None = 1,
    executor: Executor | str | None = None,
    figures: bool = True,
    overwrite: bool = False,
    resume: bool = False,
    progress: Progress = lambda share: None,
) -> Results:
    """Run every arm and replicate of a scenario.

    Args:
        scenario: A path, a bundled name, a mapping or a Scenario.
        out: The folder for the results, or True for a new one under ``results/``. By default none is kept.
        overrides: Dotted keys with the values to set.
        plugins: Python files to load first.
        jobs: How many local processes to use; None chooses by the work and the cores. No result depends on it.
        executor: Any ``concurrent.futures.Executor``, or a Dask scheduler's address, instead of ``jobs``.
        figures: Whether to write figures and the report into ``out``.
        overwrite: Replace the results that ``out`` holds.
        resume: Do only the runs that ``out`` lacks.
        progress: Called with the share of the work that is done.

    Returns:
        The tables. If a run fails, the others are still done and saved, and then an error names the failure.

    Example:
        >>> small = {"replicates": 1, "loop.cycles": 1, "traffic.sessions_per_day": 200}
        >>> simclick.run("pbm", overrides=small).cycles["arm"].to_list()
        ['naive', 'ips', 'incumbent', 'oracle']
    """
    if resume and (overwrite or out is None or out is True):
        raise InputError("--resume needs --out with the folder to go on with, and cannot go with --overwrite")
    if jobs is not None and jobs < 1:
        raise InputError(f"--jobs must be at least 1, not {jobs}")
    experiment = check(scenario, overrides=overrides, plugins=plugins)
    for note in experiment.notes:
        logging.getLogger("simclick").info("note: %s", note)
    with ExitStack() as stack:
        remote = stack.enter_context(Cluster(executor)) if isinstance(executor, str) else executor
        workers = remote or jobs or suggested_jobs(experiment)
        if out is None:
            return _run_unsaved(experiment, workers, progress)
        if resume := resume and folders.is_used(Path(str(out))):
            guard = folders.held(Path(str(out)))
        else:
            guard = folders.writing(out, Results.kind, overwrite, experiment.files, experiment.scenario.name)
        folder = stack.enter_context(guard)
        try:
            results = run_experiment(experiment, workers, progress, folder, resume)
        except (SimclickError, KeyboardInterrupt) as stop:
            if not isinstance(stop, InputError) and any(folder.glob("runs/*.zip")):
                stop.add_note(f"Finished runs are saved; add --out {folder} --resume to do the rest.")
            raise
        if figures:
            from simclick.report.run import report_run  # matplotlib is slow to import.

            report_run(results)
    return results


def _run_unsaved(experiment: Experiment, workers: int | Executor, progress: Progress) -> Results:
    """Any logs wait for `Results.save` in a temporary folder, which lasts as long as the results."""
    if not any(task.log_file for task in experiment.tasks):
        return run_experiment(experiment, workers, progress, None)
    with ExitStack() as scratch:
        folder = Path(tempfile.mkdtemp(prefix="simclick-"))
        scratch.callback(shutil.rmtree, folder, ignore_errors=True)
        results = run_experiment(experiment, workers, progress, folder)
        weakref.finalize(results, scratch.pop_all().close)
    return results
