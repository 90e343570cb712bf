"""The true values that judging methods aim at, for a ranker's first pages without exploration."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simclick.core.arrays import Floats, ratio
from simclick.core.statistics import dcg
from simclick.ranking import Scorer
from simclick.scoring.panel import JudgedPages
from simclick.world.law import ClickLaw


def success(law: ClickLaw) -> Floats:
    """[pages] The chance of a satisfied click: of a first one, were every satisfied user to stop there."""
    until_satisfied = replace(law, after_click=np.minimum(law.after_click, 1 - np.asarray(law.satisfied)))
    return np.asarray((until_satisfied.clicks * law.satisfied).sum(axis=1))


def true_values(panels: Sequence[JudgedPages], scorer: Scorer) -> dict[str, float | None]:
    """Each target's mean over traffic, without sessions that have nothing to show (for nDCG, no gain)."""
    parts = []
    for panel in panels:
        world, page, user = panel.world, panel.first_page(scorer), panel.user[:, None]
        law, shown = panel.surface.law(world, page, panel.user), page >= 0
        values = {
            "clicks_per_page": law.clicks.sum(axis=1),
            "success": success(law),
            "ndcg": ratio(dcg(panel.gain(page, user)), panel.ideal_dcg),
            "attractiveness_dcg": dcg(world.attractiveness_for(page, user) * shown),
            "relevance_dcg": dcg(panel.surface.relevance(world, page, user) * shown),
        }
        parts.append({name: (value, panel.weight * (shown[:, 0] | (name == "ndcg"))) for name, value in values.items()})
    means: dict[str, float | None] = {}
    for name in parts[0]:
        value, weight = np.concatenate([part[name] for part in parts], axis=1)
        counted = ~np.isnan(value) & (weight > 0)
        means[name] = float(np.average(value[counted], weights=weight[counted])) if counted.any() else None
    return means
