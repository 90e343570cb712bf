"""A twin's scenario, as YAML that a person can read and edit."""

from collections.abc import Mapping
from typing import Any

import yaml

from simclick.estimators.click_models.base import Fit
from simclick.real_logs.estimate.running import RANDOMISED

SIGNATURE = "Written by `simclick calibrate`."
SWAP_SHARE = 0.02
_MODEL_OF = {"cascade": "cascade_mle", **{name: f"{name}_em" for name in ("pbm", "trust", "dcm", "dbn", "ubm", "ccm")}}


def scenario_text(
    source: str, data_file: str, fits: Mapping[str, Fit], policy: Mapping[str, Any], pages: int, slots: int
) -> str:
    """The first of ``fits`` is the truth, and each other one a further case."""
    (best, fit), *rivals = fits.items()
    arms: dict[str, Any] = {"as_logged": {"policy": policy}}
    if policy["type"] not in RANDOMISED:
        arms["with_swaps"] = {"policy": {"type": "swap", "share": SWAP_SHARE}}
    randomised = policy["type"] if policy["type"] in RANDOMISED else "swap"
    models = ["pbm_em", *filter(None, (_MODEL_OF.get(each.behaviour["type"]) for each in fits.values()))]
    estimators = ["rank_ctr", randomised, "all_pairs", "naive", "ips", "cascade_ips", *dict.fromkeys(models)]
    if "trust_em" in models:
        estimators.append("affine")
    blocks: list[tuple[str, dict[str, Any]]] = [
        (
            f"{SIGNATURE} Run it, then `simclick compare` its results.",
            {"description": f"A simulated twin of {source}."},
        ),
        (
            "The log's queries, traffic and rankings, with fitted attractiveness.",
            {"world": {"type": "twin", "path": data_file, "fit": best}},
        ),
        ("The behaviour that fitted best.", {"behaviour": fit.behaviour, "page": {"size": slots}}),
        (
            "As many pages as the log has, with no retraining.",
            {"traffic": {"sessions_per_day": pages}, "loop": {"cycles": 1}, "replicates": 5, "references": False},
        ),
        (
            "The log's rank variation" + (", and what a few swaps would give instead." if len(arms) > 1 else "."),
            {"arms": arms},
        ),
        ("", {"estimators": estimators}),
    ]
    if rivals:
        cases = {name: {"world.fit": name, "behaviour": each.behaviour} for name, each in rivals}
        blocks.append(
            (
                "The same again under the behaviours that fitted nearly as well.",
                {"sweep": {"case": {best: {}, **cases}}},
            )
        )
    return "\n".join(f"# {comment}\n" * bool(comment) + _yaml(keys) for comment, keys in blocks)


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
