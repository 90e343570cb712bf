"""The function behind ``simclick calibrate``."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from simclick.errors import InputError
from simclick.formats.logs.assemble import DEPTH
from simclick.formats.logs.read import Source
from simclick.plugins import load_plugins
from simclick.real_logs.calibrate.twin import Twin, data_file, is_twins, make_twin
from simclick.real_logs.reading import read_once
from simclick.results import folder as folders
from simclick.results.folder import refuse_to_replace


def calibrate(
    log: Source,
    out: Path | str,
    *,
    test: Source | None = None,
    columns: Mapping[str, str] | None = None,
    events: Path | str | None = None,
    depth: int = DEPTH,
    plugins: Iterable[Path | str] = (),
    figures: bool = True,
    overwrite: bool = False,
) -> Twin:
    """Write a scenario that simulates a log. The other arguments are as for `estimate`.

    For ``out="twin.yaml"``, its data goes to ``twin.data.parquet`` and the figures to ``twin-report/``.
    """
    load_plugins(plugins)
    if (out := Path(out)).suffix.lower() not in (".yaml", ".yml") or out.is_dir():
        raise InputError(f"--out {out}: name the scenario's file, such as twin.yaml")
    inputs = [Path(each) for each in (log, test, events) if isinstance(each, str | Path)]
    for file in (out, data_file(out)):
        refuse_to_replace(file, overwrite, inputs, is_twins)
    report = out.with_name(f"{out.stem}-report")
    if figures:
        folders.check_room(report, overwrite, "twin")
    twin = make_twin(read_once(log, test, columns, events, depth), out)
    if figures:
        from simclick.real_logs.report import report_twin

        report_twin(twin, report)
    return twin
