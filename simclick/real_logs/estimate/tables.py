"""The tidy tables of ``simclick estimate``."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from simclick.core.arrays import Bools, Floats, Ints, ratio, sum_by
from simclick.estimators.base import Estimate
from simclick.estimators.uncertainty.intervals import wilson
from simclick.formats.logs.assemble import LogData
from simclick.log import ClickLog
from simclick.real_logs.estimate.model_choice import ModelChoice
from simclick.real_logs.estimate.running import EstimatorRun, counts_in

THIN_EXAMINATIONS, THIN_CLICKS = 20, 5
"""A pair is thin with fewer examinations than this, or than would bring an average pair this many clicks."""

_TEXT, _WHOLE, _REAL, _FLAG = pl.String(), pl.Int64(), pl.Float64(), pl.Boolean()
_VALUE = {"estimate": _REAL, "low": _REAL, "high": _REAL}
COLUMNS: dict[str, dict[str, pl.DataType]] = {
    "click_rates": {"segment": _TEXT, "rank": _WHOLE, "impressions": _REAL, "clicks": _REAL, "click_rate": _REAL}
    | {"low": _REAL, "high": _REAL},
    "examination": {"estimator": _TEXT, "segment": _TEXT, "rank": _WHOLE, **_VALUE, "note": _TEXT, "identified": _FLAG},
    "relevance": {"estimator": _TEXT, "estimand": _TEXT, "query": _TEXT, "item": _TEXT, **_VALUE}
    | {"impressions": _WHOLE, "clicks": _WHOLE, "thin": _FLAG, "segment": _TEXT},
    "parameters": {"estimator": _TEXT, "estimand": _TEXT, "segment": _TEXT, "rank": _WHOLE, "last_click": _WHOLE}
    | _VALUE,
    "fit": {"estimator": _TEXT, "log_likelihood": _REAL, "perplexity": _REAL, "parameters": _WHOLE, "chosen": _FLAG}
    | {"gap_error": _REAL},
    "estimators": {"estimator": _TEXT, "ran": _FLAG, "note": _TEXT, "assumes": _TEXT, "ess": _REAL},
    "diagnostics": {"estimator": _TEXT, "estimand": _TEXT, "segment": _TEXT, "name": _TEXT, "value": _REAL},
}


def _table(name: str, parts: Iterable[dict[str, Any]]) -> pl.DataFrame:
    """Each part has arrays of one length, or single values; what it leaves out is null, as is NaN."""
    schema = pl.Schema(COLUMNS[name])
    frames = [schema.to_frame()]
    for part in parts:
        columns = {key: value for key, value in part.items() if isinstance(value, np.ndarray | pl.Series)}
        single = (pl.lit(part.get(key), kind).alias(key) for key, kind in schema.items() if key not in columns)
        frames.append(pl.DataFrame(columns).with_columns(single).select(schema.names()).cast(schema))
    return pl.concat(frames).fill_nan(None)


def segment_name(log: ClickLog, segment: int | None) -> str:
    if segment is not None:
        return log.segments[segment]
    return "(all)" if "all" in log.segments and len(log.segments) > 1 else "all"


def segments_of(log: ClickLog) -> list[int | None]:
    """All traffic, then each segment if there are several."""
    return [None, *(np.unique(log.counts.segment).tolist() if len(log.segments) > 1 else ())]


def _values(estimate: Estimate, index: Any) -> dict[str, Floats]:
    given = {"estimate": estimate.values, "low": estimate.low, "high": estimate.high}
    return {key: np.where(estimate.supported, each, np.nan)[index] for key, each in given.items() if each is not None}


def click_rates(log: ClickLog) -> pl.DataFrame:
    def part(segment: int | None) -> dict[str, Any]:
        cells = counts_in(log, segment)
        views, clicks = (sum_by(cells.slot, amount, log.slots) for amount in (cells.impressions, cells.clicks))
        low, high = wilson(rate := ratio(clicks, views), views)
        place = {"segment": segment_name(log, segment), "rank": np.arange(1, log.slots + 1)}
        return {**place, "impressions": views, "clicks": clicks, "click_rate": rate, "low": low, "high": high}

    return _table("click_rates", map(part, segments_of(log))).filter(pl.col("impressions") > 0)


def examination(outcomes: Sequence[EstimatorRun], log: ClickLog, firm: Collection[Estimate]) -> pl.DataFrame:
    parts = []
    for outcome in outcomes:
        curves = [each for each in outcome.estimates if (each.estimand, each.by) == ("examination", "rank")]
        if not curves and "examination" in outcome.estimator.estimands:
            curves = [Estimate("examination", "rank", np.full(log.slots, np.nan), note=outcome.skipped)]
        for each in curves:
            doubt = ""
            if outcome.estimator.type == "rank_ctr":
                doubt = "click rate, not examination"
            elif each not in firm and each.supported[1:].any():
                doubt = "the log does not identify this curve well enough to rely on it"
            place = {"segment": segment_name(log, each.segment), "rank": np.arange(1, log.slots + 1)}
            said = {"note": "; ".join(filter(None, [doubt, each.note])) or None, "identified": each in firm}
            parts.append({"estimator": outcome.name, **place, **_values(each, ...), **said})
    return _table("examination", parts)


def thin(evidence: Floats, clicks: float) -> Bools:
    """[pairs] From each pair's examinations, and the clicks of all."""
    evidence = np.nan_to_num(evidence)
    return np.asarray(evidence < max(THIN_EXAMINATIONS, THIN_CLICKS * evidence.sum() / max(clicks, 1)))


def relevance(outcomes: Sequence[EstimatorRun], data: LogData) -> pl.DataFrame:
    """A row for each pair that was shown or has a value, in order of query and item."""
    log, catalog = data.log, data.catalog
    order: Ints = np.lexsort((catalog.item, catalog.query))
    queries, items = pl.Series(catalog.queries).gather(catalog.query), pl.Series(catalog.items).gather(catalog.item)

    def part(name: str, each: Estimate) -> dict[str, Any]:
        cells = counts_in(log, each.segment)
        views, clicks = (sum_by(cells.pair, amount, catalog.pairs) for amount in (cells.impressions, cells.clicks))
        pairs = order[((views > 0) | each.supported)[order]]
        slight = thin(views if each.evidence is None else each.evidence, clicks.sum()) | ~each.supported
        if each.estimand == "satisfaction":  # Only clicks tell of it.
            slight |= clicks < THIN_EXAMINATIONS
        named = {"estimator": name, "estimand": each.estimand, "segment": segment_name(log, each.segment)}
        counts = {"impressions": views[pairs], "clicks": clicks[pairs], "thin": slight[pairs]}
        return {**named, "query": queries.gather(pairs), "item": items.gather(pairs), **_values(each, pairs), **counts}

    return _table("relevance", (part(o.name, each) for o in outcomes for each in o.estimates if each.by == "pair"))


def parameters(outcomes: Sequence[EstimatorRun], log: ClickLog) -> pl.DataFrame:
    """Whatever is neither a curve nor by pair: continuation, trust bias and the like."""
    parts = []
    for outcome in outcomes:
        for each in outcome.estimates:
            if each.by != "pair" and (each.estimand, each.by) != ("examination", "rank"):
                index = np.nonzero(each.supported)
                axes = (
                    {}
                    if each.by == "all"
                    else dict(zip(("rank", "last_click"), (index[0] + 1, *index[1:]), strict=False))
                )
                named = {
                    "estimator": outcome.name,
                    "estimand": each.estimand,
                    "segment": segment_name(log, each.segment),
                }
                parts.append({**named, **axes, **_values(each, index)})
    return _table("parameters", parts)


def fit(contest: ModelChoice) -> pl.DataFrame:
    rows = [
        (
            each.name,
            each.goodness.log_likelihood,
            each.goodness.perplexity,
            None if each.model is None else each.parameters,
            each is contest.chosen,
            contest.noise(each, contest.ranked[0]),
        )
        for each in contest.ranked
    ]
    return pl.DataFrame(rows, COLUMNS["fit"], orient="row")


def estimators(outcomes: Sequence[EstimatorRun]) -> pl.DataFrame:
    rows = []
    for outcome in outcomes:
        notes = dict.fromkeys(part for each in outcome.estimates for part in each.note.split("; ") if part)
        ess = next((each.ess for each in outcome.estimates if each.ess is not None), None)
        rows.append(
            (outcome.name, not outcome.skipped, outcome.skipped or "; ".join(notes) or None, outcome.assumes, ess)
        )
    return pl.DataFrame(rows, COLUMNS["estimators"], orient="row")


def diagnostics(outcomes: Sequence[EstimatorRun], log: ClickLog) -> pl.DataFrame:
    rows = [
        (outcome.name, each.estimand, segment_name(log, each.segment), name, float(value))
        for outcome in outcomes
        for each in outcome.estimates
        for name, value in each.diagnostics.items()
    ]
    return pl.DataFrame(rows, COLUMNS["diagnostics"], orient="row").fill_nan(None)
