"""A simulated log as training files for LightGBM or XGBoost: a row for each shown item, a group for each page."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from simclick.core.arrays import Floats
from simclick.core.files import atomic, to_csv
from simclick.errors import InputError
from simclick.formats.labels import counted
from simclick.formats.logs.arrays import pair_index
from simclick.formats.logs.assemble import LogData
from simclick.formats.logs.saved import read_saved
from simclick.real_logs.estimate.recommendation import Basis, Recommendation
from simclick.results import folder as folders

_MOST_DEPARTURE = 0.05
"""The share by which examination at a rank may vary with the other items on the page."""
_CHARACTERS = 20_000_000
"""About how much text is made at once."""


def write_training(
    log_file: Path, out: Path, xgboost: bool, estimator: str | None, overwrite: bool
) -> tuple[list[Path], list[str]]:
    """The files, and notes on them.

    The label in ``train.txt`` is the click, for a ranking objective that corrects for position by itself.
    ``labels.txt`` has click / examination, whose mean is the item's attractiveness wherever it was shown, so a
    pointwise loss that is linear in the label is unbiased. Weighting the clicked rows instead is not: an unexamined
    item would still count as a negative. ``examination.txt`` has the weights that give the labels least variance.
    """
    data = read_saved(log_file)
    if (features := data.catalog.features) is None:
        raise InputError(f"{log_file}: its world has no features to train on; use a synthetic or letor world")
    curves, note = _curves(data, estimator)
    columns = ["page_id", "query", "item", "rank", "click", "segment"]
    rows = pl.scan_parquet(log_file.resolve(), glob=False).select(columns).sort("page_id", "rank").collect()
    catalog, rank, click = data.catalog, rows["rank"].to_numpy(), rows["click"].to_numpy()
    names = {"query": catalog.queries, "item": catalog.items, "segment": data.log.segments}
    query, item, segment = (rows[n].cast(pl.Enum(known)).to_physical().to_numpy() for n, known in names.items())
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
    notes = [note]
    if (examination := np.nan_to_num(curves[segment, rank - 1])).any():
        labels = np.divide(click, examination, out=np.zeros(len(click)), where=examination > 0)
        files["labels.txt"] = [_lines(pl.Series(labels).round_sig_figs(6))]
        files["examination.txt"] = [_lines(pl.Series(examination).round_sig_figs(6))]
        objective = "reg:squarederror, without the groups," if xgboost else "regression"
        notes.append(
            f"For debiased scores, train the objective {objective} on labels.txt (click / examination), with "
            "examination.txt as weights. The binary and ranking objectives cannot take these labels."
        )
        if unknown := int((examination == 0).sum()):
            notes.append(f"No examination is known for {counted(unknown, 'row')}, whose weight is 0.")

    with folders.writing(out, "export", overwrite):
        folders.start(out, {"kind": "export", "source": str(log_file), "notes": notes}, files)
        for name, parts in files.items():
            with atomic(out / name) as partial, partial.open("w", encoding="utf-8", newline="") as file:
                file.writelines(parts)
        folders.update(out, {"finished": True})
    pages = counted(int((rank == 1).sum()), "page")
    size = f"{counted(rows.height, 'row')} in {pages}, with {counted(features.shape[1], 'feature')}."
    return [out / name for name in files], [size, *notes]


def _lines(values: pl.Series) -> str:
    return f"{values.cast(pl.String).str.join(chr(10)).item()}\n"


def _csv(rows: pl.DataFrame, step: int) -> Iterator[str]:
    for number, part in enumerate(rows.iter_slices(step)):
        yield to_csv(part).partition("\n")[2] if number else to_csv(part)


def _curves(data: LogData, spec: str | None) -> tuple[Floats, str]:
    """[segments, slots] Examination from the log alone, NaN where it is unknown; and a note on its source."""
    found = Recommendation(data, spec)
    bases = [found.basis(segment) for segment in range(len(data.log.segments))]
    chosen = [basis.curve if _by_position(basis) else None for basis in bases]
    curves = np.array([each.estimate.values if each else np.full(data.log.slots, np.nan) for each in chosen])
    if any(chosen):
        return curves, f"Examination is by {', '.join(sorted({each.name for each in chosen if each}))}."
    cause = "the log does not identify examination; add a swap policy"
    if not all(map(_by_position, bases)):
        cause = "these users' clicks depend on more than rank and attractiveness; export a click model's ratings"
    if spec:
        raise InputError(f"--estimator {spec}: {found.runs.of(found.runs.estimators[0], None).skipped or cause}")
    return curves, f"There are no debiased labels, since {cause}."


def _by_position(basis: Basis) -> bool:
    """For other users a curve by rank is a mean over pages, and dividing by it errs both ways for a given item."""
    departure = basis.models.departure if basis.models else 0
    return basis.fit is None and basis.lack != "not_position_based" and departure <= _MOST_DEPARTURE
