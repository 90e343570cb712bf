"""Summaries of launch rehearsals: verdicts beside the truth, the gates' decisions, and each method's sensitivity."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
import polars as pl

from simclick.core.arrays import Floats
from simclick.results.display import PrintedTable, with_margin
from simclick.results.summary import held_out_first, label, marking_oracles, metric_title

POWER = 0.8
_RESAMPLES = 2000
_MOST_NOTES = 8
_Z = NormalDist().inv_cdf(0.975)

Tables = Mapping[str, pl.DataFrame]


def _keys(table: pl.DataFrame, sweep: Sequence[str]) -> list[str]:
    """The columns that tell one comparison of two rankers from another."""
    return [*sweep, "arm", *(["candidate"] if table["candidate"].is_not_null().any() else [])]


def _rows(data: pl.DataFrame, keys: Sequence[str]) -> Iterator[tuple[dict[str, str], dict[str, Any]]]:
    """Each row, after the cells that name it."""
    for row in marking_oracles(data, "method").iter_rows(named=True):
        yield {key: label(row[key]) for key in (*keys, "method")}, row


def quality_columns(tables: Tables) -> dict[str, str]:
    """The columns of ``verdicts`` that hold a true difference in nDCG, with their titles; the held-out one first."""
    columns = {f"true_{name}_difference": name for name in held_out_first(tables["cycles"], ["ndcg"])}
    return {key: metric_title(tables["cycles"], name) for key, name in columns.items() if key in tables["verdicts"]}


def _notes(table: pl.DataFrame) -> list[str]:
    """Each method's first note in each arm."""
    noted = table.drop_nulls("note").unique(["arm", "method"], keep="first", maintain_order=True)
    return [f"{row['arm']}, {row['method']}: {row['note']}" for row in noted.head(_MOST_NOTES).iter_rows(named=True)]


def _table(title: str, data: pl.DataFrame, rows: list[dict[str, str]], notes: Sequence[str]) -> PrintedTable:
    return PrintedTable(title, data, pl.DataFrame(rows), tuple(notes))


def judged(verdicts: pl.DataFrame, sweep: Sequence[str], cycle: int | None = None) -> pl.DataFrame:
    """The rows of the `evaluate` block for one cycle: by default the first, where candidates differ most."""
    rows = verdicts.filter(pl.col("launched").is_null())
    return rows.filter(pl.col("cycle") == (pl.col("cycle").min().over(*sweep, "arm") if cycle is None else cycle))


def verdicts(tables: Tables, sweep: Sequence[str], cycle: int | None = None) -> PrintedTable | None:
    if "verdicts" not in tables or not len(rows := judged(tables["verdicts"], sweep, cycle)):
        return None
    keys, verdict, quality = _keys(rows, sweep), pl.col("verdict"), quality_columns(tables)
    data = rows.group_by(*keys, "cycle", "method", "oracle", "target", maintain_order=True).agg(
        pl.col("sessions", "difference", "live", "true_live", "true_difference", *quality, "ess").mean(),
        margin=(pl.col("high") - pl.col("difference")).mean(),
        candidate_wins=(verdict == "candidate").sum(),
        live_wins=(verdict == "live").sum(),
        undecided=(verdict == "undecided").sum(),
        no_verdict=verdict.is_null().sum(),
    )
    counts = {"candidate": "candidate_wins", "live": "live_wins", "undecided": "undecided", "none": "no_verdict"}
    shown = [
        names
        | {
            "verdicts": ", ".join(f"{row[column]} {name}" for name, column in counts.items() if row[column]),
            "difference": with_margin(row["difference"], row["margin"], 4, "+"),
            "relative": f"{row['difference'] / row['live']:+z.1%}" if row["live"] else "-",
            "target": row["target"],
            "true": with_margin(row["true_difference"], None, 4, "+"),
            **{f"true {title}": with_margin(row[column], None, 4, "+") for column, title in quality.items()},
            "ESS": with_margin(row["ess"], None, 0),
        }
        for names, row in _rows(data, keys)
    ]
    cycles = ", ".join(map(str, data["cycle"].unique()))
    reading = "Candidate less live ranker; means over replicates, ± the method's own 95% margin in one replicate."
    return _table(f"Verdicts at the end of cycle {cycles}", data, shown, [reading, *_notes(rows)])


def gates(tables: Tables, sweep: Sequence[str]) -> PrintedTable | None:
    if "verdicts" not in tables or not len(rows := tables["verdicts"].drop_nulls("launched")):
        return None
    keys, launched, gain = [*sweep, "arm"], pl.col("launched"), pl.col("true_ndcg_difference")
    data = rows.group_by(*keys, "method", "oracle", maintain_order=True).agg(
        candidates=pl.len(),
        launched=launched.sum(),
        launched_worse=(launched & (gain < 0)).sum(),
        held_back_better=(~launched & (gain > 0)).sum(),
    )
    headings = {"launched_worse": "launched, truly worse", "held_back_better": "held back, truly better"}
    shown = [
        names | {headings.get(name, name): f"{row[name]:,}" for name in data.columns[-4:]}
        for names, row in _rows(data, keys)
    ]
    measure = metric_title(tables["cycles"], "ndcg")
    reading = f"Counts over all cycles and replicates. Better and worse are by true {measure}."
    return _table("Launch gates", data, shown, [reading, *_notes(rows.filter(pl.col("low").is_null()))])


def _wilson(wins: pl.Expr, trials: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    centre, half = wins + _Z**2 / 2, _Z * (wins * (trials - wins) / trials + _Z**2 / 4).sqrt()
    return ((centre - half) / (trials + _Z**2)).clip(0), ((centre + half) / (trials + _Z**2)).clip(0, 1)


def power(sensitivity: pl.DataFrame) -> pl.DataFrame:
    """The rows for unequal rankers, with the chance of a ``right`` verdict, its Wilson interval, and of a ``wrong``."""
    better, trials = pl.col("better"), pl.col("trials")
    right, wrong = (
        pl.when(better == "candidate").then(first).when(better == "live").then(second)
        for first, second in (("candidate_wins", "live_wins"), ("live_wins", "candidate_wins"))
    )
    low, high = _wilson(right, trials)
    rows = sensitivity.filter(~pl.col("equal_rankers"))
    return rows.with_columns(right=right / trials, low=low, high=high, wrong=wrong / trials)


def traffic_needed(sessions: Floats, wins: Floats, trials: int) -> Floats:
    """[curves] Where each of [curves, amounts] counts of wins rises through the wanted power for good.

    Between the two amounts on either side, the probit of power is taken as linear in the root of the traffic, as
    it is for a z-test. The result is 0 if the least traffic is enough, and infinite if the most is not.
    """
    from scipy.special import ndtri

    short, rows = wins < POWER * trials, np.arange(len(wins))
    below = len(sessions) - 1 - short[:, ::-1].argmax(axis=1)
    above = np.minimum(below + 1, len(sessions) - 1)
    probit, root = ndtri(np.clip(wins / trials, 0.5 / (trials + 1), 1 - 0.1 / (trials + 1))), np.sqrt(sessions)
    rise = probit[rows, above] - probit[rows, below]
    way = (ndtri(POWER) - probit[rows, below]) / np.where(rise > 0, rise, 1)
    crossing = (root[below] + way * (root[above] - root[below])) ** 2
    return np.where(short[:, -1], np.inf, np.where(short.any(axis=1), crossing, 0))


def _needs(curve: pl.DataFrame, seed: int) -> Floats:
    """The traffic needed, and then the same for resamples of the trials."""
    chance, trials = curve["right"].to_numpy(), curve["trials"][0]
    again = np.random.default_rng(seed).binomial(trials, chance, (_RESAMPLES, len(chance)))
    return traffic_needed(curve["sessions"].to_numpy(), np.vstack([np.rint(chance * trials), again]), trials)


def _with_interval(name: str, values: Floats) -> dict[str, float | None]:
    """``values`` is an estimate and then its resamples. Whatever lies outside the amounts tried is null."""
    resamples = values[1:]
    low = np.quantile(np.nan_to_num(resamples, nan=0, posinf=np.inf), 0.025, method="nearest")
    high = np.quantile(np.nan_to_num(resamples, nan=np.inf, posinf=np.inf), 0.975, method="nearest")
    found = {name: values[0], f"{name}_low": low, f"{name}_high": high}
    return {
        key: float(value) if 0 < value < np.inf and 0 < values[0] < np.inf else None for key, value in found.items()
    }


def _contest(rows: pl.DataFrame, keys: Sequence[str]) -> list[dict[str, Any]]:
    curves = {name: curve for (name,), curve in power(rows).group_by("method", maintain_order=True)}
    needs = {
        name: _needs(curve, seed) if curve["better"][0] else np.full(_RESAMPLES + 1, np.nan)
        for seed, (name, curve) in enumerate(curves.items())
    }
    baseline = next(iter(rows.filter("baseline")["method"]), None)
    with np.errstate(divide="ignore", invalid="ignore"):  # A need outside the amounts tried is 0 or infinite.
        ratios = {name: need / needs.get(baseline, np.nan) for name, need in needs.items()}
    rejections, trials = pl.col("candidate_wins") + pl.col("live_wins"), pl.col("trials")
    low, high = _wilson(rejections, trials)
    equal = rows.filter("equal_rankers").with_columns(rate=rejections / trials, low=low, high=high)
    made = []
    for name, curve in curves.items():
        last, null = curve.row(-1, named=True), equal.filter(method=name).row(0, named=True)
        made.append(
            {key: last[key] for key in (*keys, "method", "oracle", "better")}
            | _with_interval("sessions", needs[name])
            | _with_interval("ratio", ratios[name])
            | {"least_tried": curve["sessions"][0], "most_tried": last["sessions"], "trials": last["trials"]}
            | {"gave_intervals": bool(curve["intervals"].sum()), "baseline": name == baseline}
            | {"right_at_most": last["right"], "wrong_at_most": last["wrong"], "coverage_at_most": last["coverage"]}
            | {f"false_positive_{end}": null[end] if null["intervals"] else None for end in ("rate", "low", "high")}
        )
    return made


def _ranged(row: Mapping[str, Any], name: str, form: str) -> str:
    def text(value: float | None) -> str:
        return "?" if value is None else format(float(f"{value:.3g}"), form)

    stem = name.removesuffix("_rate")
    return (
        "-" if row[name] is None else f"{text(row[name])} ({text(row[f'{stem}_low'])} to {text(row[f'{stem}_high'])})"
    )


def _needed(row: Mapping[str, Any]) -> str:
    if not row["gave_intervals"]:
        return "no verdicts"
    if row["sessions"] is not None or row["better"] is None:
        return _ranged(row, "sessions", ",.0f")
    if row["right_at_most"] >= POWER:
        return f"under {row['least_tried']:,}"
    return "prefers the worse" if row["wrong_at_most"] >= POWER else f"over {row['most_tried']:,}"


def sensitivity(tables: Tables, sweep: Sequence[str]) -> PrintedTable | None:
    if "sensitivity" not in tables:
        return None
    keys = _keys(rows := tables["sensitivity"], sweep)
    if "baseline" not in rows:  # The first release saved no such column, and went by this name.
        rows = rows.with_columns(baseline=pl.col("method") == "ab_test")
    made = [row for _, contest in rows.group_by(keys, maintain_order=True) for row in _contest(contest, keys)]
    data = pl.DataFrame(made, infer_schema_length=None).with_columns(pl.col(pl.Null).cast(pl.Float64))
    shown = [
        names
        | {
            f"sessions for {POWER:.0%} power": _needed(row),
            "ratio to A/B": "1" if row["baseline"] and row["ratio"] else _ranged(row, "ratio", ".2g"),
            "false positives": _ranged(row, "false_positive_rate", ".1%"),
            "coverage": "-" if row["coverage_at_most"] is None else f"{row['coverage_at_most']:.0%}",
        }
        for names, row in _rows(data, keys)
    ]
    notes = [
        "Brackets hold 95% Monte Carlo intervals. False positives are of the live ranker against itself, where an "
        "offline method, or balanced interleaving, finds exactly no difference.",
        "Coverage is of the true difference by the method's intervals, at the most traffic that it was tried on.",
    ]
    ends = [(name, f"{name}_{end}") for name in ("sessions", "ratio") for end in ("low", "high")]
    if any(row[name] is not None and row[end] is None for row in made for name, end in ends):
        notes.append("A ? lies beyond the amounts of traffic tried.")
    if data["better"].has_nulls():
        notes.append("Where the two rankers are truly equal there is no power.")
    silent = rows.filter(pl.col("intervals").max().over(*keys, "method") == 0)
    return _table("Sensitivity", data, shown, [*notes, *_notes(silent)])
