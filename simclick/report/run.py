"""The figures and the report of a run."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from simclick.report.canvas import FileFormat
from simclick.report.frames import frames
from simclick.report.output import Drawn, write_figures
from simclick.report.page import Report, write_page
from simclick.report.style import Size
from simclick.results import Results

VERDICT = (
    "These results hold for the simulated users of this scenario. Real users may behave otherwise, so try other "
    "behaviours before acting on them."
)


def report_run(results: Results, format: FileFormat = "png", size: Size = "paper") -> list[Drawn]:
    assert results.folder is not None
    drawn = write_figures(results, results.folder, format, size)
    tables = [replace(results.summary(), notes=(results.intervals,)), results.differences()]
    plugins = " --plugin FILE" * bool(results.manifest["fingerprints"]["plugins"])
    page = Report(
        results.name,
        description=results.manifest["scenario"]["description"],
        figures=drawn,
        tables=[*tables, *([results.compare()] if len(results.errors) else [])],
        notes=[*_without_folders(results.notes, results), VERDICT],
        command=f"simclick run scenario.yaml{plugins}",
        scenarios={"scenario.yaml": scenario_text(results)},
        frames=frames(results),
    )
    write_page(results.folder, page)
    return drawn


def scenario_text(results: Results) -> str:
    """The scenario with every default written out, as YAML that runs when saved beside its data files."""
    scenario = _without_folders(results.manifest["scenario"], results)
    first = {key: scenario[key] for key in ("name", "description")}
    return yaml.safe_dump(first | scenario, sort_keys=False, default_flow_style=None, allow_unicode=True, width=100)


def _without_folders(value: Any, results: Results) -> Any:
    """A report is for sharing, so it names data files without saying where on the author's disk they lie."""
    files = sorted(results.manifest["fingerprints"]["data"], key=len, reverse=True)
    if not files:
        return value
    if isinstance(value, dict):
        return {key: _without_folders(entry, results) for key, entry in value.items()}
    if isinstance(value, list):
        return [_without_folders(entry, results) for entry in value]
    if isinstance(value, str):
        shared = os.path.commonpath([Path(file).parent for file in files])
        distinct = len({Path(file).name for file in files}) == len(files)
        for file in files:
            value = value.replace(file, Path(file).name if distinct else Path(file).relative_to(shared).as_posix())
    return value
