"""From a log to its estimates, with the findings in words."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from simclick.core.arrays import ratio
from simclick.core.version import VERSION
from simclick.estimators.click_models.base import ClickModel
from simclick.estimators.uncertainty.wald_test import ALARM
from simclick.formats.labels import counted
from simclick.formats.logs.assemble import LogData
from simclick.formats.logs.table import POLICIES
from simclick.real_logs.estimate import curves as curve_rules
from simclick.real_logs.estimate import off_policy, tables
from simclick.real_logs.estimate.curves import Curve
from simclick.real_logs.estimate.model_choice import ModelChoice, contest
from simclick.real_logs.estimate.result import Analysis
from simclick.real_logs.estimate.running import MEASURED, RANDOMISED, EstimatorRun, chosen_estimators, run, with_users


def analyse(
    data: LogData, specs: Iterable[Any] | None, by_user: bool | None, progress: Callable[[float], None]
) -> Analysis:
    estimators = chosen_estimators(specs)
    data, intervals = with_users(data, by_user)
    log, outcomes = data.log, []
    for estimator in estimators:
        outcomes.append(run(estimator, data, by_segment=True))
        progress(0.8 * len(outcomes) / len(estimators))
    fits = contest(data, [each for each in estimators if isinstance(each, ClickModel)])
    progress(1)

    curves = {each: curve_rules.identified(outcomes, log, each, specs is not None) for each in tables.segments_of(log)}
    # A click model that fits badly gives a bad curve, and that is no news.
    beaten = {each.name for each in fits.models if each is not fits.chosen and each.behaviour != "pbm"}
    credible = {segment: [c for c in some if c.name not in beaten] for segment, some in curves.items()}
    found = {
        "click_rates": tables.click_rates(log),
        "examination": tables.examination(outcomes, log, [c.estimate for some in curves.values() for c in some]),
        "relevance": tables.relevance(outcomes, data),
        "fit": tables.fit(fits),
        "parameters": tables.parameters(outcomes, log),
        "estimators": tables.estimators(outcomes),
        "diagnostics": tables.diagnostics(outcomes, log),
    }
    preferred = _preferred(outcomes, fits, bool(curves[None]), specs is not None)
    findings = []
    if curves[None]:
        findings += _about_the_curve(curves[None][0], data)
    elif specs is None or any(
        "examination" in e.estimands and e.type != "rank_ctr" and not e.per_segment for e in estimators
    ):
        findings.append(curve_rules.why_no_curve(outcomes, log, data.catalog))
    if not curve_rules.too_few_clicks(log):
        findings.append(_about_the_fit(fits))
    if preferred:
        findings.append(_about_relevance(found["relevance"].filter(**preferred)))
    warnings = [curve_rules.disagreement(credible[None]), *_failed_checks(outcomes)]
    if (uniform := off_policy.uniform_policy(data.placements, data.catalog)) is not None:
        found["uniform_policy"] = uniform
        finding, warning = off_policy.sentences(uniform)
        findings.append(finding)
        warnings.append(warning)
    if log.counts.clicks.sum() == log.counts.impressions.sum():
        warnings.append("Every row is a click. A log needs the items that were shown and not clicked as well.")

    judged = {
        reason: [name for name in fits.refused if fits.refused[name] == reason] for reason in fits.refused.values()
    }
    manifest = {
        "kind": "estimate",
        "source": data.source,
        "size": size(data),
        "versions": {"simclick": VERSION},
        "estimators": [{"type": each.type, **each.model_dump(mode="json", fallback=repr)} for each in estimators],
        "pooled": tables.segment_name(log, None),
        "curves": {tables.segment_name(log, each): [c.name for c in some] for each, some in curves.items() if some},
        "credible": {tables.segment_name(log, each): [c.name for c in some] for each, some in credible.items()},
        "preferred": preferred,
        "judged_on": fits.judged_on,
        "unjudged": [f"No fit for {', '.join(names)}: {reason}." for reason, names in judged.items()],
        "intervals": intervals,
        "findings": list(filter(None, findings)),
        "warnings": list(filter(None, warnings)),
        "notes": list(data.notes),
    }
    return Analysis(manifest, found)


def size(data: LogData) -> str:
    counts = data.log.counts
    queries = len(np.unique(data.catalog.query[counts.pair]))
    totals = {"page": data.log.pages.weight} if data.has_pages else {}
    totals |= {"impression": counts.impressions, "click": counts.clicks}
    parts = [counted(round(amounts.sum()), noun) for noun, amounts in totals.items()]
    parts += [f"{queries:,} {'query' if queries == 1 else 'queries'}", counted(len(np.unique(counts.pair)), "pair")]
    return ", ".join(parts)


def _preferred(
    outcomes: Sequence[EstimatorRun], fits: ModelChoice, has_curve: bool, hand_picked: bool
) -> dict[str, str]:
    """The relevance to use unless told otherwise: the best-fitting model's, or else a correction's."""
    if not has_curve and not hand_picked:
        return {}
    by_name = {outcome.name: outcome for outcome in outcomes}
    leaders = [by_name[each.name] for each in ([fits.chosen, *fits.rivals()] if fits.chosen else [])]
    others = [
        each for each in outcomes if each.estimator.type == "ips" or (hand_picked and each.estimator.type != "naive")
    ]
    for outcome in (*leaders, *others):
        for estimand in ("relevance", "attractiveness"):
            if outcome.pooled(estimand) is not None:
                return {"estimator": outcome.name, "estimand": estimand}
    return {}


def _about_the_curve(curve: Curve, data: LogData) -> list[str]:
    log, values = data.log, curve.estimate.values
    slot = int(np.flatnonzero(curve.precise if curve.precise.any() else curve.estimate.supported)[-1])
    rate = ratio(log.by_rank(log.counts.clicks), log.by_rank(log.counts.impressions))
    low, high = curve.bounds
    interval = f"{low[slot]:.0%} to {high[slot]:.0%}, " if curve.precise.any() else ""
    headline = (
        f"Rank {slot + 1} is examined {values[slot]:.0%} as often as rank 1 ({interval}by {curve.name}), and "
        f"clicked {float(ratio(rate[slot], rate[0])):.0%} as often."
    )
    if curve.type in MEASURED:
        return [headline]
    if curve.type in RANDOMISED:
        return [headline, "That curve comes from randomised pages, so trends and personalisation cannot bias it."]
    # A simulated log names only its randomising policies; a real one may hold any word.
    marks = log.interventions[1:] if log.servings else POLICIES
    if log.in_slice(log.counts, *marks).any() or data.placements is not None:
        return [headline, "That curve uses all changes of rank, and not only those that were randomised."]
    return [
        headline,
        "No page is marked as randomised, so the curves rest on items that happened to change rank. If items rose "
        "when or where they appealed more (trends, personalisation, retraining), the curves are too steep, and "
        "their intervals do not show it.",
    ]


def _about_the_fit(fits: ModelChoice) -> str:
    if fits.chosen is None or len(fits.models) < 2:
        return ""
    chosen = fits.chosen
    if not all(fits.beats(chosen, each) for each in fits.ranked if each.model is None):
        return "No click model predicts held-out clicks clearly better than plain click rates do."
    sentence = f"{chosen.name} predicts held-out clicks best"
    if chosen is not fits.models[0]:
        sentence = f"{chosen.name} is the simplest of the models that predict held-out clicks best"
    sentence += f" (log-likelihood {chosen.goodness.log_likelihood:.4f} per result)."
    if level := [each.name for each in fits.models if each is not chosen and not fits.beats(chosen, each)]:
        sentence += f" The log cannot tell it from {' or '.join(level)}."
    position = next((each for each in fits.models if each.behaviour == "pbm"), None)
    if position and fits.beats(chosen, position):
        behind = chosen.goodness.log_likelihood - position.goodness.log_likelihood
        sentence += f" The position-based model is {behind:.4f} behind, so one curve only approximates these users."
    return sentence


def _about_relevance(rows: pl.DataFrame) -> str:
    name, estimand = rows.select("estimator", "estimand").row(0)
    firm = rows.filter(~pl.col("thin")).with_columns(rate=pl.col("clicks") / pl.col("impressions"))
    rate = pl.col("rate")
    tops = firm.group_by("query").agg(pl.len(), changed=rate.get(pl.col("estimate").arg_max()) < rate.max())
    tops = tops.filter(pl.col("len") > 1)
    sentence = (
        f"Debiased {estimand} comes from {name}; {rows.height - firm.height:,} of {rows.height:,} pairs are thin."
    )
    if not tops.height:
        return sentence
    return (
        f"{sentence} Among the others, the best item is not the one with the highest click rate for "
        f"{tops['changed'].sum():,} of {tops.height:,} queries."
    )


def _failed_checks(outcomes: Sequence[EstimatorRun]) -> list[str]:
    return [
        f"{outcome.name}: {each.note}."
        for outcome in outcomes
        for each in outcome.estimates
        if each.segment is None and any(k.endswith("_p_value") and p < ALARM for k, p in each.diagnostics.items())
    ]
