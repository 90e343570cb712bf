"""Long-tailed logs from users whose parameters are known, made without the simulator."""

from datetime import timedelta

import numpy as np
from scipy.special import expit

from simclick import ClickLog
from simclick.log import Pages, Period
from tests.estimators.pages import catalog_of

SLOTS, DAYS = 8, 10
USERS = {"cascade": "cascade_mle", "dcm": "dcm_em", "dbn": "dbn_em", "ccm": "ccm_em", "ubm": "ubm_em"}
SITES = {
    "swaps": {"swaps": 0.1},
    "noisy": {"noise": 0.5},
    "learns": {"noise": 0.1, "learns": True},
    "learns-swaps": {"swaps": 0.1, "learns": True},
}
"""The share of pages on which rank 1 is swapped, the daily noise in scores, and whether clicks retrain the ranker."""


def browse(users, appeal, satisfaction, rng):
    """[pages, slots] Clicks, and which results were examined."""
    wanted = rng.random(appeal.shape) < appeal
    seen, last = np.ones(appeal.shape, bool), np.zeros(len(appeal))
    for slot in range(appeal.shape[1] - 1):
        clicked, draw = seen[:, slot] & wanted[:, slot], rng.random(len(appeal))
        last = np.where(clicked, slot + 1, last)
        after_click, after_skip = {
            "dcm": (0.6 * 0.9**slot, 1),
            "dbn": (0.85 * (1 - satisfaction[:, slot]), 0.85),
            "ccm": (0.7 - 0.5 * appeal[:, slot], 0.85),
        }.get(users, (0, 1))
        going_on = seen[:, slot] & (draw < np.where(clicked, after_click, after_skip))
        looks = {"pbm": 1 / (slot + 2), "ubm": (slot + 2 - last) ** -0.7 * 0.95**slot}
        seen[:, slot + 1] = draw < looks[users] if users in looks else going_on
    return seen & wanted, seen


def site(users, seed, swaps=0.0, noise=0.0, learns=False, queries=4000, pages=20_000):
    """A log, its catalog, and the true mean examination of each rank on its pages."""
    rng = np.random.default_rng(seed)
    known, hidden, other = rng.normal(size=(3, queries, SLOTS))
    appeal, prior = expit(-1.6 + 0.6 * known + 0.6 * hidden).ravel(), expit(-2 + 0.6 * known).ravel()
    satisfaction, traffic = expit(0.4 * known + 0.4 * hidden + 0.5 * other).ravel(), 1 / np.arange(1, queries + 1)
    clicks, views = np.zeros((2, queries * SLOTS))
    periods, examination, size = [], np.zeros(SLOTS), pages // DAYS
    for day in range(1, DAYS + 1):
        score = np.log((clicks + 20 * prior) / (views + 20) if learns else prior) + rng.normal(0, noise, len(prior))
        query = rng.choice(queries, size, p=traffic / traffic.sum())
        original, swapped = np.tile(np.arange(SLOTS), (size, 1)), np.flatnonzero(rng.random(size) < swaps)
        target = rng.integers(SLOTS, size=len(swapped))
        original[swapped, 0], original[swapped, target] = target, 0
        pair = query[:, None] * SLOTS + np.argsort(-score.reshape(queries, SLOTS))[query[:, None], original]
        click, _ = browse(users, appeal[pair], satisfaction[pair], rng)
        again = np.tile(pair, (10, 1))  # Other users on the same pages give the truth.
        examination += browse(users, appeal[again], satisfaction[again], rng)[1].mean(axis=0) / DAYS
        np.add.at(clicks, pair, click)
        np.add.at(views, pair, 1)
        zeros = np.zeros(size, int)
        shown = Pages(
            zeros + day, zeros, zeros + 1, zeros, zeros - 1, pair, original + 1, click, zeros + 1.0, zeros > 0
        )
        periods.append(Period(timedelta(day), shown.counts(), shown))
    log = ClickLog(periods[0].counts, (), SLOTS, timedelta(DAYS)).with_periods(periods)
    return log, catalog_of(SLOTS * queries, SLOTS), examination
