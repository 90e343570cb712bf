"""Small runs and logs for tests."""

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from simclick import load_scenario
from simclick.engine import loop
from simclick.experiment.tasks import Experiment

ABC = {"type": "explicit", "queries": {"q": {"A": 0.8, "B": 0.5, "C": 0.2}}}
ABC_WITH_SATISFACTION = {
    "type": "explicit",
    "queries": {
        "q": {
            "A": {"attractiveness": 0.8, "satisfaction": 0.6},
            "B": {"attractiveness": 0.5, "satisfaction": 0.3},
            "C": {"attractiveness": 0.2, "satisfaction": 0.9},
        }
    },
}
THETA = [1, 0.5, 0.25]
BEHAVIOURS = {
    "pbm": {"type": "pbm", "examination": THETA},
    "cascade": {"type": "cascade"},
    "dcm": {"type": "dcm", "continue_after_click": [0.6, 0.4, 0.2]},
    "sdbn": {"type": "dbn", "continuation": 1},
    "dbn": {"type": "dbn", "continuation": 0.9},
    "ccm": {"type": "ccm", "continuation": 0.8, "continue_after_irrelevant": 0.6, "continue_after_relevant": 0.1},
    "ubm": {"type": "ubm", "table": [[1], [0.6, 0.9], [0.3, 0.4, 0.8]]},
    "trust": {
        "type": "trust",
        "examination": THETA,
        "click_if_relevant": [1, 0.9, 0.8],
        "click_if_irrelevant": [0.4, 0.2, 0.1],
    },
}
"""The behaviours under which the three-item page has values known from enumeration."""


def simulate(sessions=10_000, cycles=1, ranker="incumbent", policy="greedy", replicate=1, arm=None, **keys):
    """One finished run of one arm, with whole pages kept. See `.log`, `.catalog`, `.world`, `.tables`."""
    scenario = load_scenario(
        {
            "traffic": {"sessions_per_day": sessions},
            "loop": {"cycles": cycles},
            "arms": {"arm": arm or {"ranker": ranker, "policy": policy}},
            "estimators": [],
            "references": False,
            "replicates": replicate,
            "vary_world": False,
            **keys,
        }
    )
    plan = Experiment(scenario)
    return loop.simulate(plan.run(plan.tasks[-1]), keep_pages=True)


def by_item(catalog, values):
    """Values by pair, in order of query and item name."""
    return np.asarray(values)[np.lexsort((catalog.item, catalog.query))]


def saved_log(results, arm="arm", replicate=1):
    return pl.read_parquet(results.folder / "logs" / f"{arm}-{replicate}.parquet")


def assert_same_tables(first, second):
    """Bit for bit, apart from CPU times."""
    assert list(first.tables) == list(second.tables)
    for name in set(first.tables) - {"timings"}:
        assert_frame_equal(first.tables[name], second.tables[name], check_exact=True)


SMALL = {
    "replicates": 2,
    "world": {"queries": 10, "items": 40, "candidates": 8},
    "page": {"size": 5},
    "traffic": {"sessions_per_day": 4000},
    "loop": {"cycles": 2},
}
"""A scenario that runs in a moment."""
