"""Debiased relevance as judgments: TREC qrels, or a table of query, docid and rating."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import polars as pl

from simclick.core.files import to_csv
from simclick.errors import InputError
from simclick.formats.labels import counted
from simclick.real_logs.estimate.result import Analysis
from simclick.real_logs.export.source import one_of
from simclick.results import Results

TOP = 0.99
"""The quantile of the estimates that earns the top grade, so that one wild value does not flatten the rest."""
_EXPORTED = re.compile(rb"query,docid,rating\n.*|(?:\S+ 0 \S+ \d+\n)++", re.DOTALL)
_ESTIMANDS = ("relevance", "attractiveness")


def of_analysis(analysis: Analysis, folder: Path, estimator: str | None) -> pl.DataFrame:
    preferred = analysis.manifest["preferred"].get("estimator")
    rows = _by_pair(analysis.relevance.filter(segment=analysis.manifest["pooled"]), folder)
    if estimator is None and preferred is None:
        raise InputError(
            f"{folder}: the log supports no debiased relevance (the findings say why); to export an estimator's "
            f"values all the same, add --estimator with one of {', '.join(_names(rows))}"
        )
    return _chosen(rows, one_of("estimator", estimator or preferred, _names(rows), folder))


def of_run(results: Results, folder: Path, run: Mapping[str, Any], estimator: str | None) -> pl.DataFrame:
    """By default, from the one estimator that debiases without the truth."""
    rows = results.estimates.filter(pl.col(key).eq_missing(value) for key, value in run.items())
    rows = _by_pair(rows.filter(pl.col("segment").is_null()), folder)
    naive = [each["name"] or "naive" for each in results.manifest["scenario"]["estimators"] if each["type"] == "naive"]
    honest = _names(rows.filter(~pl.col("oracle"), ~pl.col("estimator").is_in(naive)))
    if estimator is None and len(honest) != 1:
        raise InputError(f"{folder}: add --estimator NAME; choose from {', '.join(_names(rows))}")
    return _chosen(rows, one_of("estimator", estimator or honest[0], _names(rows), folder)).with_columns(thin=False)


def _by_pair(rows: pl.DataFrame, folder: Path) -> pl.DataFrame:
    rows = rows.filter(pl.col("estimand").is_in(_ESTIMANDS), pl.col("estimate").is_not_null())
    if not rows.height:
        raise InputError(
            f"{folder}: no estimator gave relevance by pair; run one such as ips on a log that supports it"
        )
    return rows


def _names(rows: pl.DataFrame) -> list[str]:
    return rows["estimator"].unique(maintain_order=True).to_list()


def _chosen(rows: pl.DataFrame, estimator: str) -> pl.DataFrame:
    rows = rows.filter(estimator=estimator)
    return rows.filter(estimand=next(name for name in _ESTIMANDS if name in rows["estimand"]))


def judgments(rows: pl.DataFrame, qrels: bool, top_grade: int, keep_thin: bool) -> tuple[str, list[str]]:
    """The file's text, and notes on it. A rating is in proportion to the estimate; qrels round it."""
    name, estimand = rows.select("estimator", "estimand").row(0)
    kept = rows if keep_thin else rows.filter(~pl.col("thin"))
    if not kept.height:
        raise InputError(f"all {rows.height:,} pairs are thin; use a longer log, or add --keep-thin")
    top = max(float(kept["estimate"].quantile(TOP, "higher") or 0), 1e-12)
    rating = (pl.col("estimate") / top).clip(0, 1) * top_grade
    kept = kept.sort("query", "estimate", "item", descending=[False, True, False]).select(
        "query", docid="item", rating=rating
    )
    oracle = ", an oracle that was handed the truth" if "oracle" in rows.columns and rows["oracle"].any() else ""
    notes = [
        f"{counted(kept.height, 'judgment')} from {name}{oracle}; {estimand} of {top:.3g} or more gets {top_grade}."
    ]
    if kept.height < rows.height:
        notes.append(f"Left out {counted(rows.height - kept.height, 'thin pair')}; --keep-thin keeps them.")
    if not qrels:
        return to_csv(kept.with_columns(pl.col("rating").round(3))), notes

    lines = [(_word(query), _word(item), int(rating + 0.5)) for query, item, rating in kept.iter_rows()]
    if len({line[:2] for line in lines}) < len(lines):
        raise InputError("two ids differ only by a space and %20, so qrels cannot hold both; use --format ratings")
    if kept.select(pl.any_horizontal(pl.col("query", "docid").str.contains(r"\s|^#")).any()).item():
        notes.append("Ids in qrels hold no spaces, so those are percent-encoded: a%20b.")
    return "".join(f"{query} 0 {item} {grade}\n" for query, item, grade in lines), notes


def is_exported(file: Path) -> bool:
    """Whether the file is laid out as `judgments` writes it. Neither format has room for a signature."""
    return bool(_EXPORTED.fullmatch(file.read_bytes()))


def _word(name: str) -> str:
    """An id as one word that no reader takes for a comment."""
    return re.sub(r"\s|^#", lambda found: quote(found[0]), name)
