"""How often `calibrate` names the behaviour that generated a log.

    python benchmarks/twin_behaviour.py [--seeds N] [--pages N]

Each log is the default synthetic world and behaviour, drawn anew for each seed, with 10% of pages shuffled.
"""

import argparse
from collections import Counter

import simclick
from simclick.engine.loop import Simulation
from simclick.formats.logs.assemble import LogData
from simclick.real_logs.calibrate.twin import candidates
from simclick.real_logs.estimate.model_choice import contest

BEHAVIOURS = ("pbm", "trust", "cascade", "dcm", "dbn")


def named(behaviour: str, seed: int, pages: int) -> str:
    arms = {"site": {"policy": {"type": "shuffle", "share": 0.1}}}
    keys = {"seed": seed, "behaviour": behaviour, "traffic": {"sessions_per_day": pages}, "loop": {"cycles": 1}}
    plan = simclick.check({**keys, "arms": arms, "estimators": []})
    run = plan.run(plan.tasks[0])
    log = Simulation(run, keep_pages=True).simulate().ledger.log
    chosen = contest(LogData("simulated", log, run.world.catalog), candidates()).chosen
    return "none" if chosen is None else chosen.behaviour


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--pages", type=int, default=200_000)
    options = parser.parse_args()
    for behaviour in BEHAVIOURS:
        found = Counter(named(behaviour, seed, options.pages) for seed in range(1, options.seeds + 1))
        print(f"{behaviour:8} {found[behaviour]} of {options.seeds}  {dict(found)}", flush=True)


if __name__ == "__main__":
    main()
