"""Runs a plan, saving each run as it finishes, and gathers the tables."""

import zipfile
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from simclick.core.files import atomic
from simclick.errors import InputError, SimclickError
from simclick.experiment import executors
from simclick.experiment.local import LocalWorkers
from simclick.experiment.tasks import Experiment, Task
from simclick.experiment.worker import TaskResult, unpack
from simclick.results import Results, schema
from simclick.results import folder as folders

Tables = dict[str, pl.DataFrame]
Progress = Callable[[float], None]
"""Called with the share of the work that is done."""

_MOST_FAILURES_NAMED = 5


def resume_in(folder: Path, plan: Experiment, manifest: folders.Manifest) -> dict[Task, Tables]:
    """The runs that ``folder`` holds already. It is made ready for the rest, if nothing has changed since."""
    earlier = folders.read_manifest(folder)
    if earlier["kind"] != Results.kind:
        raise InputError(f"{folder}: cannot resume, because it holds no simulation; use another --out")
    if change := _change(earlier, manifest):
        raise InputError(f"{folder}: cannot resume, because {change}; use another --out, or --overwrite")
    done = {task: saved for task in plan.tasks if (saved := _saved(folder, task)) is not None}
    folders.refuse_others_files(folder, (file for task in done for file in task.files), earlier)
    missing = [file for task in plan.tasks if task not in done for file in task.files]
    folders.claim(folder, [*missing, *map(folders.table_file, earlier["tables"])])
    folders.remove_partial_files(folder, earlier["files"])
    folders.update(folder, manifest)
    return done


def _change(earlier: Mapping[str, Any], now: Mapping[str, Any]) -> str | None:
    for package in ("simclick", "numpy", "scipy"):
        if (version := earlier["versions"].get(package)) != now["versions"][package]:
            return f"{package} was version {version} and is now {now['versions'][package]}"
    for what, before, after in (
        ("the scenario's", earlier["scenario"], now["scenario"]),
        ("the data file", earlier["fingerprints"]["data"], now["fingerprints"]["data"]),
        ("the plug-in code in", earlier["fingerprints"]["plugins"], now["fingerprints"]["plugins"]),
    ):
        for key in {**before, **after}:
            # Compared as text, since the order of a mapping can matter: it is an explicit world's ranking.
            if repr(before.get(key)) != repr(after.get(key)):
                return f"{what} {key} has changed"
    return None


def run_plan(
    plan: Experiment, folder: Path | None, resume: bool, workers: int | Executor, progress: Progress
) -> Results:
    """Do every run, or with ``resume`` those that ``folder`` lacks. One that fails does not stop the others."""
    manifest, tables = plan.manifest(), {}
    if folder and resume:
        tables = resume_in(folder, plan, manifest)
    elif folder:
        folders.start(folder, manifest, [file for task in plan.tasks for file in task.files])
    missing = [task for task in plan.tasks if task not in tables]
    failures: dict[Task, BaseException] = {}

    def report(underway: float = 0) -> None:
        progress((len(tables) + len(failures) + underway) / len(plan.tasks))

    with ExitStack() as stack:
        if not isinstance(workers, int):
            finished = executors.on_executor(workers, plan, missing, None)
        elif (jobs := min(workers, len(missing))) > 1:
            finished = executors.on_executor(stack.enter_context(LocalWorkers(jobs)), plan, missing, folder)
        else:
            finished = executors.in_this_process(plan, missing, folder, report)
        for task, outcome in stack.enter_context(closing(finished)):
            if isinstance(outcome, TaskResult):
                _save(folder, task, outcome)
                tables[task] = unpack(outcome.tables)
            else:
                failures[task] = outcome
            report()
    named = [f"{task}: {_cause(failures[task])}" for task in plan.tasks if task in failures]
    results = Results(manifest | {"finished": not failures, "failures": named}, _gather(plan, tables))
    if folder is not None and tables:
        results = results.finish(folder)
    if failures:
        raise _failure(named, failures, len(plan.tasks)) from next(iter(failures.values()))
    return results


def _saved(folder: Path, task: Task) -> dict[str, pl.DataFrame] | None:
    """A run's tables, unless it is missing or damaged and must be done again."""
    if not all((folder / file).is_file() for file in task.files):
        return None
    try:
        return unpack((folder / task.run_file).read_bytes())
    except (FileNotFoundError, zipfile.BadZipFile):
        (folder / task.run_file).unlink(missing_ok=True)
        return None


def _save(folder: Path | None, task: Task, outcome: TaskResult) -> None:
    if folder is not None:
        for name, data in {**outcome.files, task.run_file: outcome.tables}.items():
            with atomic(folder / name) as partial:
                partial.write_bytes(data)


def _cause(error: BaseException) -> str:
    return str(error) if isinstance(error, SimclickError) else f"{type(error).__name__}: {error}"


def _failure(named: list[str], failures: Mapping[Task, BaseException], runs: int) -> Exception:
    lines = [f"{len(named)} of {runs} runs failed:", *named[:_MOST_FAILURES_NAMED]]
    if len(named) > _MOST_FAILURES_NAMED:
        lines.append(f"and {len(named) - _MOST_FAILURES_NAMED} more")
    kinds = {type(error) if isinstance(error, SimclickError) else SimclickError for error in failures.values()}
    return (kinds.pop() if len(kinds) == 1 else SimclickError)("\n".join(lines))


def _gather(plan: Experiment, tables: Mapping[Task, Mapping[str, pl.DataFrame]]) -> dict[str, pl.DataFrame]:
    """Join the runs' tables in order of sweep point, arm and replicate, whatever order they finished in."""
    place = {id(point): index for index, point in enumerate(plan.points)}
    arms = {id(point): list(point.scenario.all_arms) for point in plan.points}
    tasks = sorted(tables, key=lambda t: (place[id(t.point)], arms[id(t.point)].index(t.arm), t.replicate))
    labels = pl.DataFrame(
        {
            "arm": pl.Series([task.arm for task in tasks], dtype=pl.String),
            "replicate": pl.Series([task.replicate for task in tasks], dtype=pl.Int64),
        }
    )
    swept = pl.DataFrame([point.labels for point in plan.points], infer_schema_length=None)
    swept = swept.with_columns(pl.col(pl.Null).cast(pl.Float64))
    point_of_task = pl.Series([place[id(task.point)] for task in tasks], dtype=pl.Int64)
    gathered = {}
    for name in schema.COLUMNS:
        empty = schema.empty(name)
        parts = [tables[task].get(name, empty) for task in tasks]
        if name in schema.OPTIONAL and not any(map(len, parts)):
            continue
        source = pl.Series(np.repeat(np.arange(len(tasks)), [len(part) for part in parts]))
        columns = [labels[source], pl.concat([empty, *parts], how="diagonal")]
        if plan.scenario.sweep:
            columns.append(swept[point_of_task.gather(source)])
        gathered[name] = pl.DataFrame([column for frame in columns for column in frame]).rechunk()
    return gathered
