"""Where runs execute: in this process, in local workers, or on any ``concurrent.futures.Executor``."""

import copy
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import replace
from itertools import count
from pathlib import Path

import cloudpickle
from joblib import cpu_count

from simclick.engine.run import Run
from simclick.engine.setup import Setup
from simclick.errors import SimclickError
from simclick.experiment.cluster import Cluster
from simclick.experiment.tasks import Experiment, Task
from simclick.experiment.worker import TaskResult, execute, execute_pickled

Finished = Generator[tuple[Task, TaskResult | BaseException], None, None]

_MOST_BYTES_IN_FLIGHT = 1_000_000_000
_MOST_RUNS_IN_FLIGHT = 1024
_SECONDS_BETWEEN_CHECKS = 2


def suggested_jobs(plan: Experiment) -> int:
    """Every core that the memory limit allows, unless the work would be over before workers had started."""
    measurements = sum(t.point.scenario.loop.cycles * (2 + len(t.point.scenario.estimators)) for t in plan.tasks)
    if plan.sessions < 3e6 and measurements < 500 and plan.scenario.engine == "batch":
        return 1
    return max(1, min(int(cpu_count()), int(plan.scenario.memory_limit_gb * 1e9 / plan.run_bytes)))


def in_this_process(
    plan: Experiment, tasks: Sequence[Task], folder: Path | None, underway: Callable[[float], None]
) -> Finished:
    """``underway`` is called with the share of the present run that is done."""

    def do(task: Task) -> TaskResult:
        run, cycles = _portable(plan.run(task)), count(1)
        # A copy of the plug-ins, as a worker has, so that none can carry state to the next run.
        setup, arm = copy.deepcopy((run.setup, run.arm))
        run = replace(run, setup=setup, arm=arm)
        return execute(run, task.log_file, folder, lambda: underway(next(cycles) / setup.loop.cycles))

    for task in tasks:
        try:
            outcome: TaskResult | Exception = do(task)
        except Exception as error:
            outcome = error
        yield task, outcome


def on_executor(executor: Executor, plan: Experiment, tasks: Sequence[Task], folder: Path | None) -> Finished:
    """Each job carries its world, so the number in flight is bounded by their size."""
    flying: dict[Future[TaskResult], tuple[Task, int]] = {}
    check = executor.check if isinstance(executor, Cluster) else lambda: None

    def land() -> Finished:
        done = wait(flying, _SECONDS_BETWEEN_CHECKS, FIRST_COMPLETED).done
        cancelled = [future for future in done if future.cancelled()]
        for future in done.difference(cancelled):
            yield flying.pop(future)[0], future.exception() or future.result()
        if cancelled or not done:
            check()
        for future in cancelled:
            yield flying.pop(future)[0], SimclickError("the executor cancelled it")

    def full() -> bool:
        weight = sum(size for _, size in flying.values())
        return len(flying) >= _MOST_RUNS_IN_FLIGHT or (weight > _MOST_BYTES_IN_FLIGHT and len(flying) > 1)

    try:
        for task in tasks:
            try:
                job = cloudpickle.dumps((_portable(plan.run(task)), task.log_file, folder and folder.absolute()))
                flying[executor.submit(execute_pickled, job)] = task, len(job)
            except Exception as error:
                check()
                yield task, error
            while full() or any(future.done() for future in flying):
                yield from land()
        while flying:
            yield from land()
    finally:
        for future in flying:
            future.cancel()


def _portable(run: Run) -> Run:
    """The world is built already, so its source, with the labels that it has read, is left behind."""
    keys = {name: getattr(run.setup, name) for name in Setup.model_fields if name != "world"}
    return replace(run, setup=Setup.model_construct(**keys))
