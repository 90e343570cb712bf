"""A simulated log as training files for LightGBM or XGBoost: a row for each shown item, a group for each page."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from simclick.core.arrays import Floats
from simclick.core.files import atomic, to_csv
from simclick.errors import InputError
from simclick.formats.labels import counted
from simclick.formats.logs.assemble import LogData
from simclick.formats.logs.pages import pair_index
from simclick.formats.logs.saved import read_saved
from simclick.plugins import registered
from simclick.real_logs.estimate.curves import PREFERRED, identified
from simclick.real_logs.estimate.running import chosen_estimators, run
from simclick.results import folder as folders

LEAST_EXAMINATION = 0.01
"""Weights are at most the inverse of this."""
_CHARACTERS = 20_000_000
"""About how much text is made at once."""


def write_training(
    log_file: Path, out: Path, xgboost: bool, estimator: str | None, overwrite: bool
) -> tuple[list[Path], list[str]]:
    """The files, and notes on them.

    LightGBM loads FILE.query, FILE.position and FILE.weight by itself. Positions and weights each correct for
    rank, so the weights have a name that it does not load, or it would correct twice.
    """
    data = read_saved(log_file)
    if (features := data.catalog.features) is None:
        raise InputError(f"{log_file}: its world has no features to train on; use a synthetic or letor world")
    examination, note = _examination(data, estimator)
    columns = ["page_id", "query", "item", "rank", "click"]
    rows = pl.scan_parquet(log_file.resolve(), glob=False).select(columns).sort("page_id", "rank").collect()
    catalog, rank, click = data.catalog, rows["rank"].to_numpy(), rows["click"].to_numpy()
    query, item = (
        rows[n].cast(pl.Enum(v)).to_physical().to_numpy()
        for n, v in (("query", catalog.queries), ("item", catalog.items))
    )
    rows = rows.with_columns(pair=pair_index(query, item, catalog.query, catalog.item))

    # Every feature is written, even a 0, which XGBoost would otherwise take as missing.
    cells = (pl.format(f"{at}:{{}}", pl.nth(at)) for at in range(features.shape[1]))
    text = pl.DataFrame(features, orient="row").select(pl.concat_str(cells, separator=" ")).to_series()
    start = pl.format("{} qid:{}", "click", "page_id") if xgboost else pl.col("click").cast(pl.String)
    step = max(_CHARACTERS // (16 * features.shape[1]), 1)
    train = (
        _lines(part.select(start).to_series() + " " + text.gather(part["pair"])) for part in rows.iter_slices(step)
    )
    files: dict[str, Iterable[str]] = {
        "train.txt": train,
        "groups.txt" if xgboost else "train.txt.query": [_lines(rows["page_id"].rle().struct.field("len"))],
        "positions.txt" if xgboost else "train.txt.position": [_lines(rows["rank"])],
        "rows.csv": _csv(rows.select(columns), step),
    }
    if examination is not None:
        files["weights.txt"] = [_lines(pl.Series(np.where(click, 1 / examination[rank - 1], 1.0)).round(6))]

    with folders.writing(out, "export", overwrite):
        folders.start(out, {"kind": "export", "source": str(log_file), "notes": [note]}, files)
        for name, parts in files.items():
            with atomic(out / name) as partial, partial.open("w", encoding="utf-8", newline="") as file:
                file.writelines(parts)
        folders.update(out, {"finished": True})
    pages = counted(int((rank == 1).sum()), "page")
    size = f"{counted(rows.height, 'row')} in {pages}, with {counted(features.shape[1], 'feature')}."
    return [out / name for name in files], [size, note]


def _lines(values: pl.Series) -> str:
    return f"{values.cast(pl.String).str.join(chr(10)).item()}\n"


def _csv(rows: pl.DataFrame, step: int) -> Iterator[str]:
    for number, part in enumerate(rows.iter_slices(step)):
        yield to_csv(part).partition("\n")[2] if number else to_csv(part)


def _examination(data: LogData, spec: str | None) -> tuple[Floats | None, str]:
    """The curve behind the weights, from the log alone."""
    known = registered("estimator")
    for estimator in chosen_estimators([spec] if spec else [name for name in PREFERRED if name in known]):
        outcome = run(estimator, data, by_segment=False)
        shown = data.log.by_rank(data.log.counts.clicks) > 0
        for curve in identified([outcome], data.log, None, hand_picked=spec is not None):
            if curve.estimate.supported[shown].all():
                values = np.fmax(curve.estimate.values, LEAST_EXAMINATION)
                return values, f"A click's weight is 1 / examination by {curve.name}; other rows have weight 1."
        if spec:
            reason = outcome.skipped or "it gives no precise examination at every clicked rank"
            raise InputError(f"--estimator {spec}: {reason}")
    return None, "There are no weights, since the log does not identify examination; add a swap policy to the arm."
