"""Means over replicates with their intervals, and paired differences between arms."""

from collections.abc import Sequence

import polars as pl

from simclick.results.display import PrintedTable, with_margin

HEADLINE = {
    "ndcg": "nDCG",
    "test_ndcg": "held-out nDCG",
    "clicks_per_session": "clicks/session",
    "exposure_gini": "exposure Gini",
    "popularity_gini": "popularity Gini",
}


def mean_interval(frame: pl.DataFrame, by: Sequence[str], value: str) -> pl.DataFrame:
    """For each group of rows (one a replicate): ``mean``, and its 95% t-interval's ``margin``, ``low`` and ``high``.

    Those are null with one replicate. Groups keep their order.
    """
    from scipy.special import stdtrit  # Slow to import, and not needed to load results.

    values = pl.col(value).cast(pl.Float64)
    groups = frame.group_by(by, maintain_order=True).agg(
        mean=values.mean(), margin=values.std(), replicates=values.count().cast(pl.Int64)
    )
    size = groups["replicates"].to_numpy().clip(2)
    mean, margin = pl.col("mean"), pl.col("margin") * pl.Series(stdtrit(size - 1, 0.975) / size**0.5)
    return groups.with_columns(margin=margin, low=mean - margin, high=mean + margin)


def with_rates(cycles: pl.DataFrame) -> pl.DataFrame:
    sessions = pl.col("sessions")
    return cycles.with_columns(clicks_per_session=pl.when(sessions > 0).then(pl.col("clicks") / sessions))


def last_cycle(frame: pl.DataFrame, sweep: Sequence[str]) -> pl.DataFrame:
    return frame.filter(pl.col("cycle") == pl.col("cycle").max().over(*sweep, "arm"))


def _table(title: str, long: pl.DataFrame, by: list[str], sign: str, notes: Sequence[str]) -> PrintedTable:
    data = mean_interval(long, [*by, "metric"], "value")
    data = data.filter(pl.col("mean").is_not_null().any().over("metric"))
    rows: dict[tuple[object, ...], dict[str, str]] = {}
    for row in data.iter_rows(named=True):
        cells = rows.setdefault(tuple(row[key] for key in by), {key: label(row[key]) for key in by})
        cells[HEADLINE.get(row["metric"], row["metric"])] = with_margin(row["mean"], row["margin"], sign=sign)
    shown = pl.DataFrame(list(rows.values())) if rows else pl.DataFrame(schema=dict.fromkeys(by, pl.String))
    return PrintedTable(title, data.drop("margin"), shown, tuple(notes))


def label(value: object) -> str:
    """A sweep's value as people read it."""
    return f"{value:g}" if isinstance(value, float) else "none" if value is None else str(value)


def _long(cycles: pl.DataFrame, sweep: Sequence[str], metrics: Sequence[str]) -> pl.DataFrame:
    last = with_rates(last_cycle(cycles, sweep)).with_columns(pl.col(metrics).cast(pl.Float64))
    return last.unpivot(list(metrics), index=[*sweep, "arm", "replicate"], variable_name="metric")


def summary(cycles: pl.DataFrame, sweep: Sequence[str], metrics: Sequence[str], notes: Sequence[str]) -> PrintedTable:
    long = _long(cycles, sweep, metrics)
    if list(metrics) != list(HEADLINE) and (blank := set(metrics) - set(long.drop_nulls("value")["metric"])):
        notes = [*notes, f"This scenario gives no value for: {', '.join(sorted(blank))}."]
    return _table("Last cycle", long, [*sweep, "arm"], "", notes)


def differences(
    cycles: pl.DataFrame, sweep: Sequence[str], metrics: Sequence[str], pairs: Sequence[tuple[str, str]]
) -> PrintedTable:
    """Each pair's difference within a replicate, where both arms met the same users."""
    long = _long(cycles, sweep, metrics)
    wanted = pl.DataFrame(list(pairs), schema={"arm": pl.String, "minus": pl.String}, orient="row")
    other = long.rename({"arm": "minus", "value": "theirs"})
    paired = long.join(wanted, on="arm", maintain_order="left_right").join(
        other, on=[*sweep, "minus", "replicate", "metric"], nulls_equal=True, maintain_order="left"
    )
    paired = paired.with_columns(value=pl.col("value") - pl.col("theirs"))
    return _table("Paired differences at the last cycle", paired, [*sweep, "arm", "minus"], "+", ())
