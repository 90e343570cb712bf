"""Does the design that `plan` recommends reach its precision in full, fresh simulations as often as it says?

python benchmarks/sizing.py [REPLICATES]
"""

import sys
import time

import numpy as np

from simclick import load_scenario
from simclick.engine.loop import simulate
from simclick.estimators.uncertainty.intervals import wilson
from simclick.experiment.tasks import Experiment
from simclick.planning.sizing import plan

CASES = {
    "pbm, defaults": ({}, {}),
    "pbm, to rank 5": ({}, {"rank": 5, "precision": 0.15, "max_days": 10}),
    "pbm, 50% confidence": ({}, {"rank": 5, "precision": 0.2, "confidence": 0.5}),
    "pbm, in a hurry": ({}, {"precision": 0.2, "max_days": 4}),
    "pbm, returning users": (
        {"users": {"count": 100, "spread": 1}, "world": {"queries": 20}},
        {"rank": 3, "precision": 0.2, "max_days": 2},
    ),
    "cascade": ({"behaviour": "cascade"}, {"rank": 5, "precision": 0.15, "max_days": 10}),
    "trust": ({"behaviour": "trust", "world": {"incumbent_noise": 0}}, {"rank": 4, "max_days": 10}),
}


def fresh_curves(scenario, design, replicates):
    """The design run by the whole engine, as a user would set it up."""
    keys = {"traffic": {"sessions_per_day": design.sessions}, "loop": {"cycles": 1}, "estimators": []}
    keys |= {"vary_world": False}  # The design was sized for the first replicate's world.
    keys |= {"arms": {"experiment": {"policy": design.policy}}, "replicates": replicates, "references": False}
    runs = Experiment(load_scenario({**scenario, **keys}))
    for task in runs.tasks:
        simulation = simulate(runs.run(task))
        (curve,) = design.estimator.run(simulation.log, simulation.run.world.catalog, intervals=False)
        yield curve.values[: len(design.limit)]


def main(replicates=200):
    print("| case | recommended | sessions | promised | own check | fresh runs (95% interval) | plan, CPU s |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for name, (scenario, goal) in CASES.items():
        started = time.process_time()
        found = plan(scenario, **goal)
        seconds, design = time.process_time() - started, found.recommended
        curves = np.array(list(fresh_curves(scenario, design, replicates)))
        reached = (abs(curves / design.limit - 1) <= found.goal.precision).all(axis=1).mean()
        low, high = wilson(reached, replicates)
        print(
            f"| {name} | {design.policy.type} {design.share:.0%} | {design.sessions:,} | {found.goal.confidence:.0%} "
            f"| {found.trials.near_limit:.0%} | {reached:.1%} ({low:.0%} to {high:.0%}) | {seconds:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
