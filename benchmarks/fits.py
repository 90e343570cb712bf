"""CPU seconds to fit each click model to 1M pages of its own users: 1,000 queries x 20 items, 10 slots.

    python benchmarks/fits.py [--pages 1000000] [--random 0.1]

"fit" is the fit for prediction. "estimator" is all that a run pays: the estimands, their intervals, and a second
fit for the held-out figures. Both start from a ClickLog; "merging" is the cost of making one from raw pages.
"""

import argparse
import time
from dataclasses import replace

import numpy as np

import simclick
from simclick.engine.loop import simulate
from simclick.plugins import registered

MODELS = {
    "pbm": ("pbm_em", 1.5),
    "trust": ("trust_em", None),
    "cascade": ("cascade_mle", None),
    "dcm": ("dcm_em", 3),
    "ubm": ("ubm_em", 3),
    "dbn": ("dbn_em", 10),
    "ccm": ("ccm_em", None),
}
"""For each behaviour, its estimator and the target in CPU seconds."""


def simulated(behaviour, pages, random=0.1, replicate=1, queries=1000):
    """A row for each page, in random order, and the world. A share of pages is drawn from all 20 candidates."""
    plan = simclick.check(
        {
            "world": {"queries": queries, "items": 5 * queries, "candidates": 20},
            "behaviour": behaviour,
            "traffic": {"sessions_per_day": pages},
            "loop": {"cycles": 1},
            "arms": {"arm": {"ranker": "incumbent", "policy": {"type": "epsilon_greedy", "share": random}}},
            "estimators": [],
            "references": False,
            "replicates": replicate,
        }
    )
    simulation = simulate(plan.run(plan.tasks[-1]), keep_pages=True)
    distinct = simulation.log.pages
    rows = np.random.default_rng(0).permutation(np.repeat(np.arange(len(distinct)), distinct.weight.astype(int)))
    return replace(distinct.take(rows), weight=np.ones(len(rows))), simulation.run.world


def best_time(work, repeats=3):
    """The least CPU seconds that `work` takes, and what it returns."""
    seconds = []
    for _ in range(repeats):
        started = time.process_time()
        result = work()
        seconds.append(time.process_time() - started)
    return min(seconds), result


def row(behaviour, pages, random):
    name, target = MODELS[behaviour]
    model = registered("estimator")[name]()
    raw, world = simulated(behaviour, pages, random)
    merging, log = best_time(lambda: simclick.ClickLog.of(raw), repeats=1)
    fitting, fit = best_time(lambda: model.fit(log, world.catalog))
    running, estimates = best_time(lambda: model.run(log, world.catalog))
    converged = "yes" if fit.convergence.converged and estimates[0].diagnostics["converged"] else "NO"
    return f"| `{name}` | {merging:.2f} | {fitting:.2f} | {running:.2f} | {target or ''} | {converged} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pages", type=int, default=1_000_000)
    parser.add_argument("--random", type=float, default=0.1, help="the share of pages that are drawn at random")
    options = parser.parse_args()
    print("| model | merging | fit | estimator | target | converged |\n" + "| --- " * 6 + "|")
    for behaviour in MODELS:
        print(row(behaviour, options.pages, options.random), flush=True)


if __name__ == "__main__":
    main()
