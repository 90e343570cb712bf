"""What rankers that learn from features share: their training examples."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np

from simclick.catalog import Catalog
from simclick.core.arrays import Floats, Ints, sum_by
from simclick.core.settings import Probability
from simclick.errors import InputError, UnsupportedError
from simclick.estimators.base import Estimator, require_clicks
from simclick.estimators.click_rates import Naive
from simclick.estimators.oracle import Oracle
from simclick.log import ClickLog
from simclick.plugins import Named, Plugin
from simclick.rankers.base import Ranker
from simclick.rankers.table import check_rankable, relevance_estimate

LabelSource = Annotated[Plugin, Named(("estimator", "oracle"))]


def features_of(catalog: Catalog, ranker: Ranker) -> Floats:
    """[pairs, features], or an InputError for a world that has none."""
    if catalog.features is None or not catalog.features.shape[1]:
        raise InputError(
            f'ranker "{ranker.type}" learns from features, and this world has none; '
            'use a synthetic or letor world with features, or the "table" ranker'
        )
    return catalog.features


@dataclass(frozen=True, eq=False)
class Examples:
    """The pairs to learn from, in the catalog's order. Arrays are [examples]."""

    pair: Ints
    label: Floats
    """An estimate of relevance. A correction's noise can take it outside 0 to 1, and cutting that off is a bias."""
    weight: Floats
    """With mean 1."""
    note: str


class LabelRanker(Ranker):
    """Fits a model of the features to an estimator's labels."""

    reads_features: ClassVar[bool] = True

    estimator: LabelSource = Naive()
    """The source of labels: any estimator of attractiveness or relevance, or `oracle` for the skyline."""
    over: Literal["shown", "candidates"] = "shown"
    """`shown` counts each labelled pair once for each impression. `candidates` counts each labelled pair once for
    each session on its query, whether or not it was shown, as the counterfactual papers do."""
    missing_label: Probability | None = None
    """The label of a pair that the estimator has none for. By default such a pair is left out. With 0, as in the
    top-k papers, the model learns that whatever the site never showed is bad."""

    def check(self, catalog: Catalog) -> None:
        features_of(catalog, self)
        if isinstance(self.estimator, Estimator):
            check_rankable(self.estimator)

    def examples(self, log: ClickLog, catalog: Catalog) -> Examples:
        if isinstance(self.estimator, Oracle):
            label, note = np.mean([known["relevance"] for known in self.estimator.truth.parameters], axis=0), ""
        else:
            assert isinstance(self.estimator, Estimator)
            require_clicks(log)
            estimate = relevance_estimate(self.estimator, log, catalog)
            label, note = estimate.values, estimate.note
        cells = log.counts
        if self.over == "shown":
            weight = log.by_pair(cells.impressions, catalog.pairs)
        else:
            on_top = cells.impressions * ((cells.rank == 1) & (cells.page_number == 1))
            sessions = sum_by(catalog.query[cells.pair], on_top, len(catalog.queries))
            weight = sessions[catalog.query] * catalog.available
        if self.missing_label is not None:
            label = np.nan_to_num(label, nan=self.missing_label)
        pair = np.flatnonzero(weight * ~np.isnan(label))
        label = label[pair]
        if not len(pair) or label.min() == label.max():
            raise UnsupportedError("no two pairs have different labels")
        return Examples(pair, label, weight[pair] / weight[pair].mean(), note)
