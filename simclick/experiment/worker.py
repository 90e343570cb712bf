"""What happens to one run, in whichever process it lands."""

import io
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import cloudpickle
import polars as pl
from threadpoolctl import threadpool_limits

from simclick.engine.loop import simulate
from simclick.engine.run import Run
from simclick.errors import no_exit
from simclick.exact_bias.limits import limits
from simclick.experiment.second_draw import with_second_errors
from simclick.formats.logs.saved import context_path, save_context

Tables = dict[str, pl.DataFrame]


@dataclass(frozen=True)
class TaskResult:
    tables: bytes
    """A zip archive with a Parquet file for each table, just as ``runs/`` keeps it."""
    files: dict[str, bytes]
    """The saved log, by path in the results folder, from a worker that cannot write there."""


def execute(run: Run, log_file: str | None, folder: Path | None, on_cycle: Callable[[], None]) -> TaskResult:
    """Simulate a run. Its log goes to ``folder / log_file``, or into the outcome if there is no folder."""
    # One thread, since threaded sums round differently, and the worker count must change nothing.
    with no_exit(), threadpool_limits(1), TemporaryDirectory(prefix="simclick-") as scratch:
        result = simulate(run, scratch=Path(scratch) if log_file else None, on_cycle=on_cycle)
        files = {}
        if log_file and result.writer:
            path = (folder or Path(scratch)) / log_file
            result.writer.finish(path)
            save_context(path, result.log, result.catalog)
            if folder is None:
                files = {f"logs/{file.name}": file.read_bytes() for file in (path, context_path(path))}
        tables = {**result.tables, "limits": limits(result)}
        del result  # The second draw needs as much memory again.
        if run.second_draw:
            tables["estimates"] = with_second_errors(run, tables["estimates"])
        return TaskResult(pack(tables), files)


def execute_pickled(job: bytes) -> TaskResult:
    """``execute`` on cloudpickled arguments, which carry their plug-ins' code to any kind of executor."""
    with no_exit():
        run, log_file, folder = cloudpickle.loads(job)
    return execute(run, log_file, folder, lambda: None)


def pack(tables: Tables) -> bytes:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as members:
        for name, table in tables.items():
            table.write_parquet(data := io.BytesIO(), statistics=False)
            members.writestr(zipfile.ZipInfo(f"{name}.parquet"), data.getvalue())
    return archive.getvalue()


def unpack(archive: bytes) -> Tables:
    with zipfile.ZipFile(io.BytesIO(archive)) as members:
        return {name.removesuffix(".parquet"): pl.read_parquet(members.read(name)) for name in members.namelist()}
