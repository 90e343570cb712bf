"""A twin's data file: Parquet, with a row for each query."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from simclick.core.arrays import Floats, Ints, sum_by
from simclick.core.files import atomic
from simclick.errors import InputError

_BY_PAIR = ("attractiveness", "spread", "satisfaction")


@dataclass(frozen=True, eq=False)
class TwinData:
    """Pairs are listed query by query, each query's in its incumbent's order."""

    queries: list[str]
    """Sorted."""
    sizes: Ints
    """[queries] The number of items."""
    items: list[str]
    """[pairs]"""
    ranking_query: Ints
    """[rankings] Ascending."""
    rankings: Ints
    """[rankings, slots] Each distinct page, as places from 0 in the incumbent's order; -1 past its end."""
    pages: Floats
    """[rankings] How often each was shown."""
    fits: Mapping[str, Mapping[str, Floats]]
    """For each case, [pairs]: attractiveness, and perhaps its standard deviation (spread) and satisfaction."""

    @property
    def traffic(self) -> Floats:
        return sum_by(self.ranking_query, self.pages, len(self.queries))

    def write(self, path: Path) -> None:
        values = {f"{name}.{fit}": each for fit, by_name in self.fits.items() for name, each in by_name.items()}
        pairs = pl.DataFrame(
            {"query": np.repeat(np.arange(len(self.queries)), self.sizes), "items": self.items, **values}
        )
        places = pl.Series(self.rankings.astype(np.int32)).arr.to_list()
        rankings = pl.DataFrame({"query": self.ranking_query, "rankings": places, "pages": self.pages})
        lists = [part.group_by("query", maintain_order=True).all().drop("query") for part in (pairs, rankings)]
        with atomic(path) as partial, partial.open("wb") as file:
            pl.DataFrame({"query": self.queries}).hstack(lists[0]).hstack(lists[1]).write_parquet(file)

    @staticmethod
    def read(path: Path) -> "TwinData":
        try:
            return _checked(pl.read_parquet(path.read_bytes()).sort("query"))
        except (pl.exceptions.PolarsError, OSError, ValueError, TypeError):
            raise InputError(f"{path}: not the data file of a twin; write it with `simclick calibrate`") from None


def _checked(table: pl.DataFrame) -> TwinData:
    def flat(name: str) -> pl.Series:
        return table[name].list.explode()

    sizes, counts = (table[name].list.len().to_numpy().astype(np.intp) for name in ("items", "rankings"))
    fits: dict[str, dict[str, Floats]] = {}
    for column in table.columns:
        name, _, fit = column.partition(".")
        if name in _BY_PAIR:
            fits.setdefault(fit, {})[name] = flat(column).to_numpy()
    rankings = flat("rankings").list.to_array(len(flat("rankings")[0])).to_numpy()
    query = np.repeat(np.arange(table.height), counts)
    data = TwinData(
        table["query"].to_list(), sizes, flat("items").to_list(), query, rankings, flat("pages").to_numpy(), fits
    )
    chances = [values for fit in fits.values() for values in fit.values()]
    if not (
        fits
        and all("attractiveness" in fit for fit in fits.values())
        and all(len(values) == sizes.sum() and ((values >= 0) & (values <= 1)).all() for values in chances)
        and table["query"].is_unique().all()
        and (table["items"].list.n_unique() == pl.Series(sizes)).all()
        and min(sizes.min(), counts.min()) > 0
        and len(data.pages) == len(rankings)
        and (data.pages > 0).all()
        and (rankings < sizes[query, None]).all()
    ):
        raise ValueError("its columns do not agree")
    return data
