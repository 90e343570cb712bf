"""A world fitted to a real log by ``simclick calibrate``."""

from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np

from simclick.catalog import Catalog
from simclick.core.arrays import spans
from simclick.core.randomness import RandomKey
from simclick.core.settings import InputFile
from simclick.errors import InputError, suggest
from simclick.formats.twin_file import TwinData
from simclick.plugins import register
from simclick.world.sources.base import Draft, WorldSource


@register
class TwinWorld(WorldSource):
    """A log's queries, traffic and usual rankings, with the attractiveness that a click model found in it."""

    type: Literal["twin"] = "twin"
    path: InputFile
    """The data file that `simclick calibrate` wrote."""
    fit: str | None = None
    """The click model whose attractiveness and satisfaction are the truth; the best-fitting by default."""

    @cached_property
    def data(self) -> TwinData:
        return TwinData.read(self.path)

    def draft(self, random_key: RandomKey) -> Draft:
        data = self.data
        name = next(iter(data.fits)) if self.fit is None else self.fit
        if name not in data.fits:
            raise InputError(f'{self.path}: it has no fit called "{name}"; {suggest(name, data.fits)}')
        query = [query for query, size in zip(data.queries, data.sizes.tolist(), strict=True) for _ in range(size)]
        catalog, source = Catalog.from_names(query, data.items, random_key)
        place = spans(np.zeros_like(data.sizes), data.sizes)
        values = {estimand: each[source] for estimand, each in data.fits[name].items()}
        return Draft(
            replace(catalog, incumbent=-place[source].astype(float)),
            values["attractiveness"],
            values.get("satisfaction"),
            traffic=data.traffic,
        )
