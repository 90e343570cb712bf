"""Where runs execute: in this process, in local workers, or on any ``concurrent.futures.Executor``."""

import copy
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import cloudpickle
from joblib import cpu_count

from simclick.core.settings import walk
from simclick.engine.loop import Run
from simclick.engine.setup import Setup
from simclick.errors import InputError
from simclick.experiment.tasks import Experiment, Task
from simclick.experiment.worker import TaskResult, execute, execute_pickled
from simclick.plugins import Plugin

Finished = Generator[tuple[Task, TaskResult | BaseException], None, None]

_MOST_BYTES_IN_FLIGHT = 1_000_000_000
_MOST_RUNS_IN_FLIGHT = 1024


def suggested_jobs(plan: Experiment) -> int:
    """Every core that the memory limit allows, unless the work would be over before workers had started."""
    measurements = sum(t.point.scenario.loop.cycles * (2 + len(t.point.scenario.estimators)) for t in plan.tasks)
    if plan.sessions < 3e6 and measurements < 500 and plan.scenario.engine == "batch":
        return 1
    return max(1, min(int(cpu_count()), int(plan.scenario.memory_limit_gb * 1e9 / plan.run_bytes)))


def in_this_process(
    plan: Experiment, tasks: Sequence[Task], folder: Path | None, on_cycle: Callable[[], None]
) -> Finished:
    for task in tasks:
        try:
            outcome: TaskResult | Exception = execute(_unshared(plan.run(task)), task.log_file, folder, on_cycle)
        except Exception as error:
            outcome = error
        yield task, outcome


def on_executor(executor: Executor, plan: Experiment, tasks: Sequence[Task], folder: Path | None) -> Finished:
    """Each job carries its world, so the number in flight is bounded by their size."""
    flying: dict[Future[TaskResult], tuple[Task, int]] = {}

    def land() -> Finished:
        for future in wait(flying, return_when=FIRST_COMPLETED).done:
            yield flying.pop(future)[0], future.exception() or future.result()

    try:
        for task in tasks:
            try:
                job = _pickled(plan, task, folder)
                flying[executor.submit(execute_pickled, job)] = task, len(job)
            except Exception as error:
                yield task, error
            weight = sum(size for _, size in flying.values())
            full = len(flying) >= _MOST_RUNS_IN_FLIGHT or (weight > _MOST_BYTES_IN_FLIGHT and len(flying) > 1)
            if full or any(future.done() for future in flying):
                yield from land()
        while flying:
            yield from land()
    finally:
        for future in flying:
            future.cancel()


def _without_source(run: Run) -> Setup:
    """The world is built already, so its source, with the labels that it has read, is not needed."""
    return Setup.model_construct(**{name: getattr(run.setup, name) for name in Setup.model_fields if name != "world"})


def _unshared(run: Run) -> Run:
    """With its own copy of users' plug-ins, as a worker has, so that none can carry state to the next run."""
    parts = _without_source(run), run.arm
    if all(part.built_in for _, part in walk(parts) if isinstance(part, Plugin)):
        return run
    setup, arm = copy.deepcopy(parts)
    return replace(run, setup=setup, arm=arm)


def _pickled(plan: Experiment, task: Task, folder: Path | None) -> bytes:
    run = plan.run(task)
    return bytes(
        cloudpickle.dumps((replace(run, setup=_without_source(run)), task.log_file, folder and folder.absolute()))
    )


@contextmanager
def cluster(address: str) -> Iterator[Executor]:
    """The workers of a running dask.distributed scheduler."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs Dask; install it with: pip install "distributed>=2024.1"') from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        yield client.get_executor(pure=False)
