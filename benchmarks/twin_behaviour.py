"""How often `calibrate` names the behaviour that generated a log.

    python benchmarks/twin_behaviour.py [--seeds N] [--pages N]

Each log is the default synthetic world and behaviour, drawn anew for each seed, with 10% of pages shuffled.
"""

import argparse
from collections import Counter

import simclick
from simclick.engine.loop import simulate
from simclick.formats.logs.assemble import LogData
from simclick.real_logs.calibrate.rankings import Rankings
from simclick.real_logs.calibrate.schedule import Schedule
from simclick.real_logs.calibrate.truth import cases_of
from simclick.real_logs.estimate.recommendation import Recommendation

BEHAVIOURS = ("pbm", "trust", "cascade", "dcm", "dbn")


def named(behaviour: str, seed: int, pages: int) -> str:
    arms = {"site": {"policy": {"type": "shuffle", "share": 0.1}}}
    keys = {"seed": seed, "behaviour": behaviour, "traffic": {"sessions_per_day": pages}, "loop": {"cycles": 1}}
    plan = simclick.check({**keys, "arms": arms, "estimators": []})
    done = simulate(plan.run(plan.tasks[0]), keep_pages=True)
    found = Recommendation(LogData("simulated", done.log, done.catalog))
    return cases_of(found, Rankings(done.log, done.catalog, Schedule.of(done.log, found.feedback)).place)[0].name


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
