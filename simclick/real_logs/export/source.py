"""Choosing what to export from a folder: one run of an experiment, or an estimate."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from simclick.core.files import safe_name
from simclick.errors import InputError, suggest
from simclick.results import Results


def one_of(option: str, given: str | None, known: Sequence[str], folder: Path) -> str:
    """What the user named, or the only choice."""
    if given is None and len(known) != 1:
        raise InputError(f"{folder}: add --{option} NAME; {suggest('', known)}")
    if given is not None and given not in known:
        raise InputError(f'{folder}: there is no {option} "{given}" to export; {suggest(given, known)}')
    return known[0] if given is None else given


def one_run(
    results: Results, folder: Path, arm: str | None, replicate: int, point: int | None
) -> tuple[dict[str, Any], str]:
    """The values that select one run's rows from a table, and the run's name in ``logs/``."""
    points = results.manifest["sweep_points"]
    if (point is None and len(points) > 1) or not 1 <= (1 if point is None else point) <= max(len(points), 1):
        listed = "; ".join(f"{number} is {labels}" for number, labels in enumerate(points[:10], 1))
        raise InputError(
            f"{folder}: " + (f"add --point N, where {listed}" if points else "it has no sweep, so no --point")
        )
    if replicate not in (replicates := results.cycles["replicate"].unique().sort().to_list()):
        raise InputError(f"{folder}: there is no replicate {replicate}; they run from 1 to {replicates[-1]}")
    arm = one_of("arm", arm, list(results.manifest["scenario"]["arms"]), folder)
    labels, ending = (points[(point or 1) - 1], f".{point or 1}") if points else ({}, "")
    return {"arm": arm, "replicate": replicate, **labels}, f"{safe_name(arm)}-{replicate}{ending}"
