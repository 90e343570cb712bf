"""IPS as it is usually written for learning to rank, which ignores how often an item is left off the page."""

from dataclasses import replace
from typing import Literal

from simclick.catalog import Catalog
from simclick.core.arrays import ratio
from simclick.estimators.bias import Bias
from simclick.estimators.correction import Correction, Weigh, by_rank
from simclick.estimators.placement import all_sessions
from simclick.estimators.using import POSITION, Model
from simclick.estimators.weighting import Weighted
from simclick.log import ClickLog
from simclick.plugins import register


@register
class PolicyOblivious(Correction):
    """The mean of click / theta_k over all sessions of the query, whether or not they showed the pair.

    It tends to attractiveness times the chance of being shown, so it is biased, and gives no interval. It is the
    baseline of Oosterhuis and de Rijke 2020; `ips` averages over impressions instead.
    """

    type: Literal["policy_oblivious"] = "policy_oblivious"

    @property
    def models(self) -> tuple[Model]:
        return (POSITION,)

    def prepare(self, log: ClickLog, catalog: Catalog, bias: Bias) -> Weigh:
        cells = log.counts.merged("segment", "pair", "rank")
        trials = by_rank(cells, log.slots)
        per_view = ratio(all_sessions(log.counts, catalog), log.by_pair(log.counts.impressions, catalog.pairs))
        sessions = cells.impressions * per_view[cells.pair]
        return lambda bias: Weighted(
            replace(trials(bias), sessions=sessions), catalog.pairs, self.floor(bias), sound=False
        )
