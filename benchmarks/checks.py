"""The false alarms and power of the checks that need no truth.

python benchmarks/checks.py [REPLICATES]
"""

import sys
from contextlib import suppress

import numpy as np

from simclick import UnsupportedError, load_scenario
from simclick.engine.loop import simulate
from simclick.estimators.examination.checks import Validated, check_curve, check_pbm
from simclick.experiment.tasks import Experiment

SWAPS = {"policy": {"type": "swap", "share": 0.1}}
HALF = {"policy": {"type": "swap", "share": 0.5}}
GRADED = {"grades": [0.5, 0.3, 0.15, 0.05], "incumbent_noise": 0.5}
CHECKS = {
    "all_pairs": Validated(),
    "rank_ctr": Validated(using="rank_ctr"),
    "1/k": Validated(using={"type": "pbm"}),
}
USERS = {
    "pbm": {},
    "pbm, graded world": {"world": GRADED},
    "pbm, adjacent swaps": {"arms": {"a": {"policy": {"type": "adjacent_swap", "share": 0.1}}}},
    "cascade": {"behaviour": "cascade"},
    "cascade, graded world": {"behaviour": "cascade", "world": GRADED},
    "dbn, graded world": {"behaviour": "dbn", "world": GRADED},
    "trust, graded world": {"behaviour": "trust", "world": GRADED},
}


def logs(replicates, sessions, **keys):
    scenario = {"traffic": {"sessions_per_day": sessions}, "loop": {"cycles": 1}, "arms": {"a": SWAPS}}
    scenario |= {"estimators": [], "references": False, "replicates": replicates}
    runs = Experiment(load_scenario(scenario | keys))
    for task in runs.tasks:
        simulation = simulate(runs.run(task))
        yield simulation.log, simulation.run.world.catalog


def checks(replicates=200):
    """The share of logs of 50,000 sessions on which each check has p < 0.05."""
    print(f"| users | PBM check | {' | '.join(f'curve: {name}' for name in CHECKS)} |\n|{' --- |' * 5}")
    for name, keys in USERS.items():
        p_values = np.ones((replicates, 1 + len(CHECKS)))
        for row, (log, catalog) in zip(p_values, logs(replicates, 50_000, **keys), strict=True):
            with suppress(UnsupportedError):
                row[0] = check_pbm(log, catalog).p_value
                row[1:] = [each.run(log, catalog)[0].diagnostics["curve_check_p_value"] for each in CHECKS.values()]
        print(f"| {name} | {' | '.join(f'{share:.1%}' for share in (p_values < 0.05).mean(axis=0))} |", flush=True)
    # Refitting for each group of users would be slow, and these two checks fit nothing.
    returning = logs(replicates, 20_000, users={"count": 500, "spread": 1}, world={"queries": 20}, arms={"a": HALF})
    p_values = [(check_pbm(*each).p_value, check_curve(1 / np.arange(1, 11), each[0]).p_value) for each in returning]
    print("| pbm, returning users | {:.1%} | - | - | {:.1%} |".format(*(np.array(p_values) < 0.05).mean(axis=0)))


if __name__ == "__main__":
    checks(*map(int, sys.argv[1:]))
