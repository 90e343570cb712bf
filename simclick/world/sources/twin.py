"""A world fitted to a real log by ``simclick calibrate``."""

from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np

from simclick.catalog import Catalog
from simclick.core.arrays import Floats, ratio, spans
from simclick.core.randomness import RandomKey
from simclick.core.settings import IdleKeys, InputFile, Surroundings
from simclick.errors import InputError, suggest
from simclick.formats.twin_file import TwinData
from simclick.plugins import register
from simclick.world.sources.base import Draft, WorldSource


@register
class TwinWorld(WorldSource):
    """A log's queries, traffic and usual rankings, with each pair's attractiveness drawn from what the log allows.

    A pair that was often examined is close to its estimate, and a thin one varies widely from world to world.
    """

    type: Literal["twin"] = "twin"
    path: InputFile
    """The data file that `simclick calibrate` wrote."""
    fit: str | None = None
    """Which of the file's fits gives attractiveness and satisfaction; the first by default."""

    @cached_property
    def data(self) -> TwinData:
        return TwinData.read(self.path)

    def idle_keys(self, around: Surroundings) -> IdleKeys:
        yield from super().idle_keys(around)
        if around.satisfaction_matters and all("satisfaction" in fit for fit in self.data.fits.values()):
            for key in ("satisfaction", "satisfaction_spread"):
                yield key, "the twin has each pair's own"

    def draft(self, random_key: RandomKey) -> Draft:
        data = self.data
        name = next(iter(data.fits)) if self.fit is None else self.fit
        if name not in data.fits:
            raise InputError(f'{self.path}: it has no fit called "{name}"; {suggest(name, data.fits)}')
        query = [query for query, size in zip(data.queries, data.sizes.tolist(), strict=True) for _ in range(size)]
        catalog, source = Catalog.from_names(query, data.items, random_key)
        place = spans(np.zeros_like(data.sizes), data.sizes)
        values = {estimand: each[source] for estimand, each in data.fits[name].items()}
        attractiveness = values["attractiveness"]
        if "spread" in values:
            attractiveness = _drawn(attractiveness, values["spread"], random_key.rng("attractiveness"))
        return Draft(
            replace(catalog, incumbent=-place[source].astype(float)),
            attractiveness,
            values.get("satisfaction"),
            traffic=data.traffic,
        )


def _drawn(mean: Floats, spread: Floats, rng: np.random.Generator) -> Floats:
    """A draw from the beta distribution with each mean and standard deviation."""
    strength = ratio(mean * (1 - mean), spread**2, empty=0) - 1
    uncertain = strength > 0
    drawn = mean.copy()
    drawn[uncertain] = rng.beta((mean * strength)[uncertain], ((1 - mean) * strength)[uncertain])
    return drawn
