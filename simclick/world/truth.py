"""The world: what is really relevant, behind the public catalog."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simclick.catalog import Catalog
from simclick.core.arrays import Bools, Floats, Ints, frozen
from simclick.world.law import TruePage


def shift_odds(chance: Floats, factor: Floats | float) -> Floats:
    """The probability whose odds are ``factor`` times those of ``chance``. It keeps 0 and 1."""
    scaled = chance * factor
    return np.asarray(scaled / (1 - chance + scaled))


@dataclass(frozen=True, eq=False)
class Tastes:
    """How returning users differ: a factor on the odds of attraction, for each user and topic."""

    topic: Ints
    """[items]"""
    odds: Floats
    """[users, topics]"""
    spread: float
    """The standard deviation of the log of ``odds`` in the population that the users are drawn from."""
    reorder: bool
    """Whether users disagree about the order of items, and not just about how much to click."""


@dataclass(frozen=True, eq=False)
class World:
    """The hidden truth, which events change and metrics read. Arrays are [pairs] unless they say otherwise.

    Example:
        >>> scenario = simclick.load_scenario({"world": {"type": "explicit", "queries": {"boots": {"a": 0.3}}}})
        >>> scenario.world.build(simclick.RandomKey(0)).attractiveness.tolist()
        [0.3]
    """

    catalog: Catalog
    """The public part."""
    attractiveness: Floats
    """P(click | examined), before any user's tastes."""
    satisfaction: Floats
    """P(satisfied | click)."""
    gain: Floats | None
    """The gain in nDCG where there are grades; None where it is true relevance."""
    traffic: Floats
    """[queries] Each query's share of sessions; 0 for held-out queries."""
    held_out: Bools
    """[queries]"""
    exists: Bools
    """Whether the item has been launched."""
    retrieved: Bools
    """Whether the candidate generator finds the pair. The catalog offers those that exist and are found."""
    conspicuous: Bools
    """Whether the item stands out on a page."""
    launch_day: Floats
    """When a new item arrived; NaN for the others."""
    tastes: Tastes | None = None
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.__setstate__(vars(self))

    def __setstate__(self, state: dict[str, object]) -> None:
        """Arms share a world, so its arrays are read-only, in a worker process too."""
        self.__dict__.update({name: frozen(v) if isinstance(v, np.ndarray) else v for name, v in state.items()})

    def check(self) -> None:
        """Raise ValueError if an array by pair is not what its name says."""
        pairs = self.catalog.pairs
        for name in ("attractiveness", "satisfaction"):
            chance = getattr(self, name)
            if getattr(chance, "shape", None) != (pairs,) or not ((chance >= 0) & (chance <= 1)).all():
                raise ValueError(f"its {name} must be an array of {pairs} probabilities, one for each pair")
        for name in ("exists", "retrieved", "conspicuous"):
            if getattr(marks := getattr(self, name), "shape", None) != (pairs,) or marks.dtype != bool:
                raise ValueError(f'its "{name}" must be an array of {pairs} booleans, one for each pair')
        if (self.catalog.available != (self.exists & self.retrieved)).any():
            raise ValueError("its catalog must offer just the pairs that exist and are retrieved; use with_world")

    def attractiveness_for(self, pair: Ints, user: Ints) -> Floats:
        """What each pair is to each user; the arguments broadcast."""
        chance = self.attractiveness[pair]
        if self.tastes is None:
            return chance
        return shift_odds(chance, self.tastes.odds[user, self.tastes.topic[self.catalog.item[pair]]])

    def page(self, pair: Ints, user: Ints) -> TruePage:
        """The truth about [pages, slots] pairs shown to [pages] users. Empty slots hold nothing of note."""
        shown = pair >= 0
        attractiveness = self.attractiveness_for(pair, user[:, None]) * shown
        return TruePage(attractiveness, self.satisfaction[pair], self.conspicuous[pair] & shown)

    @cached_property
    def mean_attractiveness(self) -> Floats:
        """Attractiveness averaged over the population of users, by Gauss-Hermite quadrature."""
        if self.tastes is None:
            return self.attractiveness
        mean = np.zeros(self.catalog.pairs)
        nodes, weights = np.polynomial.hermite_e.hermegauss(61)
        for node, weight in zip(nodes, weights / weights.sum(), strict=True):
            mean += weight * shift_odds(self.attractiveness, np.exp(self.tastes.spread * node))
        return mean
