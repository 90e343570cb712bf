"""``simclick estimate``, ``calibrate`` and ``export``."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import simclick
from simclick.cli.common import Plugins, app, print_file, progress_bar, say
from simclick.errors import InputError

Log = Annotated[Path, Parameter(help="A table with a row for each shown item, or a Yandex or UBI log.")]


@Parameter(name="*", group="Reading the log")
@dataclass(frozen=True, kw_only=True)
class Reading:
    """The options of every command that reads a log, under the names that `read_log` gives them."""

    columns: Annotated[list[str] | None, Parameter(name="--column", json_list=False)] = None
    """OURS=THEIRS, such as item=asin; OURS= ignores one. Repeatable."""
    test: Path | None = None
    """A second log on which to judge click models; else a random fifth."""
    events: Path | None = None
    """The file of UBI events, where LOG has only the queries."""
    depth: int = 100
    """The deepest rank to keep; 100 by default."""

    def keywords(self) -> dict[str, Any]:
        columns: dict[str, str] = {}
        for text in self.columns or ():
            ours, equals, theirs = map(str.strip, text.partition("="))
            if not equals or columns.setdefault(ours, theirs) != theirs:
                raise InputError(
                    f"--column {text}: expected OURS=THEIRS, once for each column, such as --column item=asin"
                )
        return vars(self) | {"columns": columns}


AS_FOUND = Reading()


def _remark(notes: list[str], warnings: list[str]) -> None:
    for line in (*(f"note: {note}" for note in notes), *(f"warning: {warning}" for warning in warnings)):
        say(line)


@app.command
def estimate(
    log: Log,
    /,
    *,
    out: Path | None = None,
    estimators: Annotated[list[str] | None, Parameter(name="--estimator", json_list=False)] = None,
    reading: Reading = AS_FOUND,
    by_user: Annotated[bool | None, Parameter(negative="--no-by-user")] = None,
    plugins: Plugins = None,
    no_figures: bool = False,
    overwrite: bool = False,
) -> None:
    """Estimate the position bias and relevance in a click log.

    Args:
        out: The results folder. By default a new one under results/.
        estimators: A name or a YAML mapping. Repeatable. By default all that the log supports.
        by_user: Resample users for the intervals, which takes 20 refits. By default, where the log is small.
        no_figures: Write no figures and no report.
        overwrite: Replace the estimate in --out.
    """
    with progress_bar("Estimating") as progress:
        analysis = simclick.estimate(
            log,
            out or True,
            estimators=estimators,
            **reading.keywords(),
            by_user=by_user,
            plugins=plugins or (),
            figures=not no_figures,
            overwrite=overwrite,
            progress=progress,
        )
    print(analysis, end="\n\n", flush=True)
    _remark(analysis.notes, analysis.warnings)
    say(f"Saved in {analysis.folder}")


@app.command
def calibrate(
    log: Log,
    /,
    *,
    out: Path,
    reading: Reading = AS_FOUND,
    plugins: Plugins = None,
    no_figures: bool = False,
    overwrite: bool = False,
) -> None:
    """Write a scenario that simulates a click log: its twin.

    Args:
        out: The scenario's file, such as twin.yaml. Its data and report go beside it.
        no_figures: Write no figures and no report.
        overwrite: Replace an earlier twin.
    """
    twin = simclick.calibrate(
        log,
        out,
        **reading.keywords(),
        plugins=plugins or (),
        figures=not no_figures,
        overwrite=overwrite,
    )
    print(twin, end="\n\n", flush=True)
    _remark(twin.notes, twin.warnings)
    if not no_figures:
        say(f"The report is in {out.with_name(f'{out.stem}-report')}")
    say(f"Saved {twin.scenario}. Next: `simclick run` it for every arm, or `simclick plan` it to size an experiment.")


@app.command
def export(
    folder: Path,
    /,
    *,
    format: Literal["qrels", "ratings", "lightgbm", "xgboost"],
    out: Path | None = None,
    estimator: str | None = None,
    arm: str | None = None,
    replicate: int = 1,
    point: int | None = None,
    top_grade: int = 3,
    keep_thin: Annotated[bool, Parameter(negative="--no-keep-thin")] = True,
    plugins: Plugins = None,
    overwrite: bool = False,
) -> None:
    """Export debiased judgments, or a run's clicks as training files.

    Args:
        folder: The results of `simclick estimate` or `simclick run`.
        format: qrels and ratings are judgments; lightgbm and xgboost need a run with save_log.
        out: The file for judgments (else standard output), or the folder for training files (else FOLDER/FORMAT).
        estimator: Whose relevance gives the judgments, or whose curve gives the debiased labels.
        arm: The run's arm, if there are several.
        replicate: The run's replicate; 1 by default.
        point: The point of the run's sweep, from 1.
        top_grade: Judgments go from 0 to this; 3 by default.
        keep_thin: Judge the pairs that were seldom examined too, drawn towards the mean. On by default.
        overwrite: Replace an earlier export at --out.
    """
    simclick.load_plugins(plugins)
    exported = simclick.export(
        folder,
        format,
        out,
        estimator=estimator,
        arm=arm,
        replicate=replicate,
        point=point,
        top_grade=top_grade,
        keep_thin=keep_thin,
        overwrite=overwrite,
    )
    if exported.files:
        print(*exported.files, sep="\n", flush=True)
    else:
        print_file(exported.text or "")
    _remark(exported.notes, [])
