"""The function behind ``simclick export``."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from simclick.core.files import replacing, write_text
from simclick.errors import InputError, suggest
from simclick.real_logs.estimate.result import Analysis
from simclick.real_logs.export import judgments as export_judgments
from simclick.real_logs.export.source import one_run
from simclick.real_logs.export.training import write_training
from simclick.results import Results
from simclick.results import folder as folders

ExportFormat = Literal["qrels", "ratings", "lightgbm", "xgboost"]


@dataclass(frozen=True)
class Export:
    files: list[Path]
    notes: list[str]
    text: str | None = None
    """The judgments, for ``qrels`` and ``ratings``."""


def export(
    folder: Path | str,
    format: ExportFormat,
    out: Path | str | None = None,
    *,
    estimator: str | None = None,
    arm: str | None = None,
    replicate: int = 1,
    point: int | None = None,
    top_grade: int = 3,
    keep_thin: bool = True,
    overwrite: bool = False,
) -> Export:
    """Export debiased judgments (``qrels``, ``ratings``), or a run's clicks for ``lightgbm`` or ``xgboost``.

    Args:
        folder: The output of `estimate` or of `run`. Training files need a run with ``save_log``.
        out: The file for judgments, which by default are only returned; or the folder for training files, by
            default ``FOLDER/FORMAT``.
        estimator: Whose relevance gives the judgments, or whose curve gives the debiased labels.
        arm: The run's arm, if there are several; ``replicate`` and ``point`` (of a sweep, from 1) likewise.
        top_grade: Judgments go from 0 to this.
        keep_thin: Judge the pairs that were seldom examined too, drawn towards the mean.
        overwrite: Replace an earlier export at ``out``, if it has not been edited and is no input.

    Returns:
        The ``files`` written, ``notes`` on them, and for judgments their ``text``.

    Example:
        >>> small = {"replicates": 1, "loop.cycles": 1, "traffic.sessions_per_day": 200, "save_log": True}
        >>> results = simclick.run("pbm", "study", overrides=small, figures=False)
        >>> simclick.export("study", "lightgbm", arm="naive").files[0].as_posix()
        'study/lightgbm/train.txt'
    """
    if format not in get_args(ExportFormat):
        raise InputError(f'unknown format "{format}"; {suggest(format, get_args(ExportFormat))}')
    if not 1 <= top_grade <= 100:
        raise InputError(f"--top-grade is {top_grade}; give a number from 1 to 100")
    manifest = folders.read_manifest(folder := Path(folder))
    inputs = [folder / name for name in (folders.MANIFEST, *manifest["files"])]
    inputs += [manifest.get("source", folder), *manifest.get("fingerprints", {}).get("data", ())]
    training = format in ("lightgbm", "xgboost")
    if manifest.get("kind") == "estimate" and not training:
        rows = export_judgments.of_analysis(Analysis.load(folder), folder, estimator)
    elif "scenario" not in manifest:
        wanted = "`simclick run` with save_log: true" if training else "`simclick estimate` or `simclick run`"
        raise InputError(f"{folder}: --format {format} needs the output of {wanted}")
    else:
        results = Results.load(folder)
        run, stem = one_run(results, folder, arm, replicate, point)
        if training:
            if not (log_file := folder / "logs" / f"{stem}.parquet").is_file():
                raise InputError(f"{folder}: it has no saved log; run the scenario with --set save_log=true")
            target = folder / format if out is None else Path(out)
            return Export(*write_training(log_file, target, format == "xgboost", estimator, overwrite))
        rows = export_judgments.of_run(results, folder, run, estimator)
    text, notes = export_judgments.judgments(rows, format == "qrels", top_grade, keep_thin)
    if out is None:
        return Export([], notes, text)
    with replacing([Path(out)], "export", overwrite, inputs):
        write_text(Path(out), text)
    return Export([Path(out)], notes, text)
