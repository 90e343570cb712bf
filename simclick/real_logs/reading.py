"""The log that a command is given, as a file, a frame or one that was read already."""

from collections.abc import Mapping
from pathlib import Path

from simclick.errors import InputError
from simclick.formats.logs.assemble import DEPTH, LogData
from simclick.formats.logs.read import Source, read_log


def read_once(
    log: Source, test: Source | None, columns: Mapping[str, str] | None, events: Path | str | None, depth: int
) -> LogData:
    if not isinstance(log, LogData):
        return read_log(log, test=test, columns=columns, events=events, depth=depth)
    if test is not None or columns or events is not None or depth != DEPTH:
        raise InputError("this log has been read already; give test, columns, events and depth to read_log")
    return log
