"""A twin's scenario, as YAML that a person can read and edit."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import yaml

from simclick.estimators.base import Estimator
from simclick.estimators.click_models.base import ClickModel
from simclick.estimators.click_models.pbm import PositionModel
from simclick.estimators.examination.harvesting import AllPairs
from simclick.estimators.examination.randomised import SwapRatio
from simclick.real_logs.calibrate.rankings import Rankings
from simclick.real_logs.calibrate.schedule import Schedule
from simclick.real_logs.calibrate.truth import Case, recommended_curves
from simclick.real_logs.estimate.recommendation import Recommendation

SWAP_SHARE = 0.02
EXPERIMENT_ALONE = "experiment_alone"


def policies(rankings: Rankings, data_file: str) -> dict[str, Any]:
    """Each arm's. A replay has all of the log's variation, but does not mark the pages that were randomised."""
    if rankings.only_experiment:
        return {"as_logged": rankings.experiment}
    logged = {"type": "replay", "path": data_file} if rankings.varied else {"type": "greedy"}
    if rankings.experiment:
        return {"as_logged": logged, EXPERIMENT_ALONE: rankings.experiment}
    return {"as_logged": logged, "with_swaps": {"type": "swap", "share": SWAP_SHARE}}


def scenario_text(
    source: str, data_file: str, found: Recommendation, cases: Sequence[Case], clock: Schedule, arms: Mapping[str, Any]
) -> str:
    """``arms`` are from ``policies``."""
    first, *rivals = cases
    randomised = "with_swaps" not in arms
    ranker = {"ranker": {"type": "table", "estimator": "naive"}} if clock.learns else {}
    users = "The users behind the recommended curve." if recommended_curves(found) else "ASSUMED: the log has no curve."
    blocks: list[tuple[str, dict[str, Any]]] = [
        (
            "Written by `simclick calibrate`. Run it, then `simclick compare` its results.",
            {"description": f"A simulated twin of {source}."},
        ),
        (
            "The log's queries and rankings. Each replicate draws attractiveness from what the log allows.",
            {"world": {"type": "twin", "path": data_file, "fit": first.name}},
        ),
        (users, _users(found, first)),
        (
            "The log's traffic." if clock.timed else "The log has no times, so these days are made up.",
            {**clock.keys, "replicates": 5, "references": False},
        ),
        (
            "The site learns from its clicks, so these arms do; sorting by click rate stands in for its ranker."
            if clock.learns
            else "The log's rank variation" + ("." if randomised else ", and what a few swaps would give instead."),
            {"arms": {name: {**ranker, "policy": policy} for name, policy in arms.items()}},
        ),
        ("", {"estimators": _estimators(found, cases, randomised)}),
    ]
    if rivals:
        others = {each.name: {"world.fit": each.name, "behaviour": _users(found, each)["behaviour"]} for each in rivals}
        sweep = {"sweep": {"case": {first.name: {}, **others}}}
        blocks.append(("The same again under the behaviours that fitted about as well.", sweep))
    return "\n".join(f"# {comment}\n" * bool(comment) + _yaml(keys) for comment, keys in blocks)


def _users(found: Recommendation, case: Case) -> dict[str, Any]:
    log, behaviours = found.data.log, list(case.behaviours.values())
    page = {"size": log.slots} if log.counts.seen is None else {"size": log.slots, "log_seen": True}
    if all(each == behaviours[0] for each in behaviours):
        return {"behaviour": behaviours[0], "page": page}
    segments, pages = {}, log.pages
    for segment, behaviour in case.behaviours.items():
        size = int(found.runs.logs[segment].counts.rank.max())
        if share := float(np.average(pages.segment == segment, weights=pages.weight * (pages.page_number == 1))):
            own_page = {"page": {"size": size}} if size < log.slots else {}
            segments[log.segments[segment]] = {"share": share, "behaviour": behaviour, **own_page}
    return {"segments": segments, "page": page}


def _estimators(found: Recommendation, cases: Sequence[Case], randomised: bool) -> list[Any]:
    """The usual ones, those that the twin rests on, and those that read the log's own experiment."""
    recommended = [curve.run.estimator for curve in recommended_curves(found).values()]
    experimental = [each for each in found.runs.estimators if each.evidence == "randomised" and randomised]
    usual = [each for each in (*experimental, AllPairs(), PositionModel()) if found.runs.of(each, None).estimates]
    curves: list[Estimator] = [*recommended, *usual, *filter(None, (each.model for each in cases))]
    if not randomised:
        curves.append(SwapRatio())
    if found.feedback.found:
        curves.append(PositionModel(name="pbm_em_pooled", across_retraining=True))
    by_segment = {"per_segment": True} if "segments" in _users(found, cases[0]) else {}
    specs = {each.label: {"type": each.type, **each.model_dump(exclude_defaults=True), **by_segment} for each in curves}
    if recommended and (by_segment or found.feedback.found):
        # By default a correction takes a pooled curve, which feedback or a mix of segments would spoil.
        source = recommended[0]
        corrections = [{"type": _correction(source), "name": correction_using(source), "using": specs[source.label]}]
    else:
        corrections = [{"type": each} for each in dict.fromkeys(["ips", *map(_correction, curves)])]
    listed = [{"type": "rank_ctr", **by_segment}, *specs.values(), {"type": "naive"}, *corrections]
    return [each if len(each) > 1 else each["type"] for each in listed]


def _correction(source: Estimator) -> str:
    return source.correction if isinstance(source, ClickModel) else "ips"


def correction_using(source: Estimator) -> str:
    """The name of the correction that takes its curve from ``source``."""
    return f"{_correction(source)}_using_{source.label}"


def _yaml(keys: Mapping[str, Any]) -> str:
    flat = not any(isinstance(value, Mapping | list) for value in keys.values())
    style = False if flat else None  # None puts each innermost list or mapping on one line.
    return yaml.safe_dump(_rounded(keys), sort_keys=False, allow_unicode=True, default_flow_style=style, width=110)


def _rounded(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _rounded(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_rounded(each) for each in value]
    return float(f"{value:.4g}") if isinstance(value, float) else value
