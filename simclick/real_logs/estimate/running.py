"""Running every estimator that a log supports, and saying what each result rests on."""

import inspect
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from simclick.core.settings import Settings, walk
from simclick.errors import InputError, PluginError, UnsupportedError
from simclick.estimators.base import AnyEstimator, Estimate, Estimator
from simclick.estimators.click_models.base import ClickModel
from simclick.estimators.oracle import Oracle
from simclick.formats.logs.assemble import LogData
from simclick.log import ClickLog, Counts
from simclick.plugins import blame, registered
from simclick.real_logs.estimate.model_choice import NO_PAGES
from simclick.scenario import yaml_tree
from simclick.scenario.messages import validate

MOST_RESAMPLED = 2_000_000
"""Results on distinct pages, up to which intervals resample users unless told otherwise. It takes 20 refits."""

RANDOMISED = ("swap", "adjacent_swap", "shuffle")
"""The policies that need only a share and a depth. Each has an estimator of the same name."""
MEASURED = ("clicks_per_examination",)
_MARKS = {
    "swap": ("swap",),
    "adjacent_swap": ("adjacent_swap",),
    "shuffle": ("shuffle", "epsilon_greedy"),
    "validated": ("swap", "adjacent_swap"),
}
"""The values of ``intervention`` that each estimator reads."""
_HARVESTED = "position-based users; items moved for reasons unrelated to their appeal at the time"
_ASSUMES = {
    "rank_ctr": "nothing, but it is click rate and not examination: better items are ranked higher",
    "naive": "nothing, but it is click rate and not debiased",
    **dict.fromkeys(MEASURED, "the logged `seen` marks are right"),
    **dict.fromkeys(RANDOMISED, "position-based users; the pages marked as randomised were"),
    **dict.fromkeys(("harvest_pivot", "harvest_chain", "all_pairs", "pbm_em"), _HARVESTED),
    **dict.fromkeys(("regression_em", "dla"), "position-based users; the features explain all attractiveness"),
}


class _Choice(Settings):
    estimator: AnyEstimator


@dataclass(frozen=True, eq=False)
class EstimatorRun:
    """One estimator on one log."""

    estimator: Estimator
    estimates: list[Estimate] = field(default_factory=list)
    skipped: str = ""
    """Why there are no estimates."""

    @property
    def name(self) -> str:
        return self.estimator.label

    @property
    def assumes(self) -> str:
        if self.estimator.type in _ASSUMES:
            return _ASSUMES[self.estimator.type]
        if isinstance(self.estimator, ClickModel):
            return "users follow this click model; a pair's appeal is the same wherever and whenever it is shown"
        if "using" in type(self.estimator).model_fields:
            return "the source that it uses is right"
        return f"see its definition: {(inspect.getdoc(self.estimator) or '').partition(chr(10))[0]}"

    def pooled(self, estimand: str) -> Estimate | None:
        found = (each for each in self.estimates if each.estimand == estimand and each.segment is None)
        return next((each for each in found if each.supported.any()), None)


def chosen_estimators(specs: Iterable[Any] | None) -> list[Estimator]:
    """From names, YAML text, mappings or estimators. By default, every registered one that needs no settings."""
    if specs is None:
        kinds = [kind for kind in registered("estimator").values() if not issubclass(kind, Oracle)]
        specs = [kind() for kind in kinds if not any(each.is_required() for each in kind.model_fields.values())]
    elif isinstance(specs, str | dict | Estimator):
        specs = [specs]
    found: dict[str, Estimator] = {}
    for spec in specs:
        place = f"--estimator {spec}" if isinstance(spec, str) else "estimators"
        tree = yaml_tree.parse(spec, place, lines=False) if isinstance(spec, str) else spec
        estimator = validate(_Choice, {"estimator": tree}, place).estimator
        if found.setdefault(estimator.label, estimator) != estimator:
            raise InputError(f'{place}: two estimators are called "{estimator.label}"; give one a "name"')
    return list(found.values())


def counts_in(log: ClickLog, segment: int | None) -> Counts:
    """One segment's counts, or for None all traffic's."""
    return log.counts if segment is None else log.counts.take(log.counts.segment == segment)


def with_users(data: LogData, by_user: bool | None) -> tuple[LogData, str]:
    """The log with or without its users, and a sentence on what its intervals then cover."""
    log = data.log
    if not log.users:
        if by_user:
            raise InputError(f"{data.source}: --by-user needs page ids and users who return; add --column user=NAME")
        return data, "Intervals take impressions as independent, so they are too narrow if users return and differ."
    # A simulated log is treated as it was in its run.
    if by_user or (by_user is None and (log.servings or np.count_nonzero(log.pages.shown) <= MOST_RESAMPLED)):
        return data, f"Intervals resample the log's {log.users:,} users."
    sentence = (
        f"Intervals take impressions as independent, though the log's {log.users:,} users return, so they may be "
        "too narrow; --by-user resamples users, in about 20 times the time."
    )
    return replace(data, log=replace(log, users=0)), sentence


def run(estimator: Estimator, data: LogData, by_segment: bool) -> EstimatorRun:
    """With ``by_segment``, a curve is estimated for each segment as well."""
    log, catalog = data.log, data.catalog
    parts = [part for _, part in walk(estimator) if isinstance(part, Estimator)]
    if not log.servings and (missing := _missing(parts, data)):
        return EstimatorRun(estimator, skipped=missing)
    try:
        for part in parts:
            with blame(part):
                part.check(catalog)
    except PluginError:
        raise
    except InputError as reason:
        return EstimatorRun(estimator, skipped=str(reason))

    # Held-out fit is measured once for all models, on one split.
    quick = estimator.model_copy(update={"held_out": False}) if isinstance(estimator, ClickModel) else estimator
    try:
        estimates = quick.run(log, catalog)
    except UnsupportedError as reason:
        return EstimatorRun(estimator, skipped=str(reason))
    if by_segment and len(log.segments) > 1 and "examination" in estimator.estimands and not estimator.per_segment:
        for segment in np.unique(log.counts.segment).tolist():
            own = log.where(lambda rows, segment=segment: rows.segment == segment)  # type: ignore[misc]
            try:
                curves = [each for each in quick.run(own, catalog) if each.estimand == "examination"]
            except UnsupportedError as reason:
                curves = [Estimate("examination", "rank", np.full(log.slots, np.nan), note=str(reason))]
            estimates += [replace(each, segment=segment) for each in curves]
    return EstimatorRun(estimator, estimates)


def _missing(parts: Sequence[Estimator], data: LogData) -> str:
    """What a real log lacks, in terms of its columns. The estimators' own reasons speak of scenario keys."""
    log, types = data.log, {part.type for part in parts}
    if any(part.window or part.until for part in parts):
        return "`window` and `until` need a simulated log; filter the rows by time instead"
    if not data.has_pages and any(part.needs == "pages" for part in parts):
        return NO_PAGES
    for kind in sorted(types & set(_MARKS)):
        if not (marked := log.in_slice(log.counts, *_MARKS[kind])).any():
            return f"no page is marked as randomised by {' or '.join(_MARKS[kind])} in the column intervention"
        if kind != "shuffle" and not log.counts.original_rank[marked].any():
            return "the swapped pages have no original_rank; add that column, or --column original_rank=NAME"
    return "the log has no column called seen" if log.counts.seen is None and types & set(MEASURED) else ""
