"""What a source of worlds is, and the settings that all of them share."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from simclick.catalog import Catalog
from simclick.core.arrays import Bools, Floats
from simclick.core.randomness import RandomKey, name_keys
from simclick.core.settings import NonNegative, Probability
from simclick.errors import InputError
from simclick.log import ClickLog, Counts
from simclick.plugins import Named, Plugin, blame
from simclick.rankers.base import AnyRanker
from simclick.ranking import Scores
from simclick.world.truth import World, shift_odds


@dataclass(frozen=True, eq=False)
class Draft:
    """What a source knows. Whatever it leaves out comes from the shared settings. Arrays are [pairs]."""

    catalog: Catalog
    attractiveness: Floats
    satisfaction: Floats | None = None
    """NaN where the shared setting applies."""
    gain: Floats | None = None
    traffic: Floats | None = None
    """[queries] In any unit."""
    held_out: Bools | None = None
    """[queries]"""
    conspicuous: Bools | None = None
    notes: tuple[str, ...] = ()


class WorldSource(Plugin):
    """Builds the hidden truth."""

    kind: ClassVar[str] = "world"

    zipf: Annotated[NonNegative, Field(le=10)] = 0
    """The n-th most popular query has traffic in proportion to n^-zipf; 0 gives equal traffic."""
    satisfaction: Probability = 0.6
    """P(satisfied | click), which DBN users act on."""
    satisfaction_spread: Annotated[NonNegative, Field(le=10)] = 0
    """The standard deviation of satisfaction between pairs, in log odds."""
    conspicuous: Probability = 0
    """The share of items that stand out, for `snippet_pull` and the `outlier` behaviour."""
    recall: Probability = 1
    """The chance that the candidate generator finds a pair. Missed pairs still count in the ideal DCG."""
    incumbent: AnyRanker | None = None
    """A ranker that needs no clicks, such as `run_file`, to replace the world's own incumbent."""

    @abstractmethod
    def draft(self, random_key: RandomKey) -> Draft: ...

    def size(self) -> tuple[int, int, int] | None:
        """Queries, pairs and features, where they are known without building the world."""
        return None

    def build(self, random_key: RandomKey) -> World:
        with blame(self):
            draft = self.draft(random_key)
            catalog, attractiveness = draft.catalog, np.asarray(draft.attractiveness, float)
            if attractiveness.shape != (catalog.pairs,) or not ((attractiveness >= 0) & (attractiveness <= 1)).all():
                raise ValueError(f"its attractiveness must be {catalog.pairs} probabilities, one for each pair")
        draws = catalog.draws(random_key.child("pairs"))
        odds = np.exp(self.satisfaction_spread * draws.normal("satisfaction"))
        satisfaction = shift_odds(np.full(catalog.pairs, self.satisfaction), odds)
        if draft.satisfaction is not None:
            satisfaction = np.where(np.isnan(draft.satisfaction), satisfaction, draft.satisfaction)
        conspicuous = (random_key.each(name_keys(catalog.items)).uniform("conspicuous") < self.conspicuous)[
            catalog.item
        ]
        luck = draws.uniform("recall")
        luckiest = np.minimum.reduceat(luck, np.cumsum(catalog.sizes) - catalog.sizes)
        retrieved = (luck < self.recall) | (luck == luckiest[catalog.query])  # No query is left empty.
        held_out = np.zeros(len(catalog.queries), bool) if draft.held_out is None else draft.held_out
        catalog, note = self._with_incumbent(catalog, random_key)
        return World(
            catalog=replace(catalog, available=retrieved),
            attractiveness=attractiveness,
            satisfaction=satisfaction,
            gain=draft.gain,
            traffic=self._traffic(draft, held_out, random_key),
            held_out=held_out,
            exists=np.ones(catalog.pairs, bool),
            retrieved=retrieved,
            conspicuous=conspicuous if draft.conspicuous is None else conspicuous | draft.conspicuous,
            launch_day=np.full(catalog.pairs, np.nan),
            notes=(*draft.notes, *filter(None, [note])),
        )

    def _traffic(self, draft: Draft, held_out: Bools, random_key: RandomKey) -> Floats:
        luck = random_key.each(name_keys(draft.catalog.queries)).uniform("popularity")
        place = np.argsort(np.argsort(luck + held_out)) + 1.0
        traffic = place**-self.zipf * ~held_out * (1 if draft.traffic is None else draft.traffic)
        if not traffic.any():
            raise InputError("no query has any traffic" + ("; hold out fewer" if held_out.any() else ""))
        shares: Floats = traffic / traffic.sum()
        return shares

    def _with_incumbent(self, catalog: Catalog, random_key: RandomKey) -> tuple[Catalog, str]:
        if self.incumbent is None:
            return catalog, ""
        self.incumbent.check(catalog)
        no_clicks = ClickLog.of(Counts.of([], [], [], []), seed=random_key.key)
        scorer = self.incumbent.train(no_clicks, catalog)
        if not isinstance(scorer, Scores):
            raise InputError(f'ranker "{self.incumbent.type}" is personal, so it cannot be the incumbent')
        return replace(catalog, incumbent=scorer.values), scorer.note


AnyWorld = Annotated[WorldSource, Named(("world",), default="synthetic")]
