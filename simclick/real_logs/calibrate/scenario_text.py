"""A twin's scenario, as YAML that a person can read and edit."""

from collections.abc import Mapping, Sequence
from typing import Any

import yaml

from simclick.estimators.base import Estimator
from simclick.estimators.click_models.base import ClickModel
from simclick.estimators.click_models.pbm import PositionModel
from simclick.estimators.examination.harvesting import AllPairs
from simclick.estimators.examination.randomised import SwapRatio
from simclick.real_logs.calibrate.clock import Clock
from simclick.real_logs.calibrate.truth import Case, bases
from simclick.real_logs.estimate.recommendation import Recommendation

SWAP_SHARE = 0.02


def scenario_text(
    source: str,
    data_file: str,
    found: Recommendation,
    cases: Sequence[Case],
    clock: Clock,
    policy: Mapping[str, Any],
    randomised: bool,
) -> str:
    """``policy`` gives the log's rank variation, and ``randomised`` says whether it does so by experiment."""
    first, *rivals = cases
    ranker = {"ranker": {"type": "table", "estimator": "naive"}} if clock.learns else {}
    arms = {"as_logged": {**ranker, "policy": policy}}
    if not randomised:
        arms["with_swaps"] = {**ranker, "policy": {"type": "swap", "share": SWAP_SHARE}}
    blocks: list[tuple[str, dict[str, Any]]] = [
        (
            "Written by `simclick calibrate`. Run it, then `simclick compare` its results.",
            {"description": f"A simulated twin of {source}."},
        ),
        (
            "The log's queries and rankings. Each replicate draws attractiveness from what the log allows.",
            {"world": {"type": "twin", "path": data_file, "fit": first.name}},
        ),
        (
            "The users behind the recommended curve." if bases(found) else "ASSUMED: the log supports no curve.",
            _users(found, first),
        ),
        (
            "The log's traffic." if clock.timed else "The log has no times, so these days are made up.",
            {**clock.keys, "replicates": 5, "references": False},
        ),
        (
            "The site learns from its clicks, so these arms do; sorting by click rate stands in for its ranker."
            if clock.learns
            else "The log's rank variation" + ("." if randomised else ", and what a few swaps would give instead."),
            {"arms": arms},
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
    if all(each == behaviours[0] for each in behaviours):
        return {"behaviour": behaviours[0], "page": {"size": log.slots}}
    segments = {}
    for segment, behaviour in case.behaviours.items():
        cells, share = found.runs.logs[segment].counts, log.pages.weight @ (log.pages.segment == segment)
        page = {"page": {"size": size}} if (size := int(cells.rank.max())) < log.slots else {}
        if share:
            segments[log.segments[segment]] = {"share": share / log.pages.weight.sum(), "behaviour": behaviour, **page}
    return {"segments": segments, "page": {"size": log.slots}}


def _estimators(found: Recommendation, cases: Sequence[Case], randomised: bool) -> list[Any]:
    """The usual ones, those that the twin rests on, and those that read the log's own experiment."""
    recommended = [basis.curve.run.estimator for basis in bases(found).values() if basis.curve]
    experimental = [each for each in found.runs.estimators if each.evidence == "randomised" and randomised]
    usual = [each for each in (*experimental, AllPairs(), PositionModel()) if found.runs.of(each, None).estimates]
    curves: list[Estimator] = [*recommended, *usual, *filter(None, (each.model for each in cases))]
    if not randomised:
        curves.append(SwapRatio())
    if found.feedback.found:
        curves.append(PositionModel(name="pbm_em_pooled", across_retraining=True))
    by_segment = {"per_segment": True} if "segments" in _users(found, cases[0]) else {}
    specs = {each.label: {"type": each.type, **each.model_dump(exclude_defaults=True), **by_segment} for each in curves}
    # By default a correction takes a pooled curve, which feedback or a mix of segments would spoil.
    source = {"using": specs[recommended[0].label]} if recommended and (by_segment or found.feedback.found) else {}
    own = recommended[:1] if source else [PositionModel(), *curves]
    corrections = dict.fromkeys(each.correction if isinstance(each, ClickModel) else "ips" for each in own)
    listed = [{"type": "rank_ctr", **by_segment}, *specs.values(), {"type": "naive"}]
    listed += [{"type": each, **source} for each in corrections]
    return [each if len(each) > 1 else each["type"] for each in listed]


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
