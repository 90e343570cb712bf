"""Bias and coverage of the click models on long-tailed logs, from users whose parameters are known.

    python -m benchmarks.thin_pairs [--seeds 40] [--queries 4000] [--users dbn dcm] [--sites swaps learns]

Each log has 20,000 pages of 8 results, over 10 days. Its queries follow Zipf's law, so that with 4,000 of them most
that are asked have one or two pages. The ranker knows part of each pair's appeal, and satisfaction rises with appeal.
"""

import argparse

import numpy as np

from tests.click_models.enumerated import estimates
from tests.click_models.long_tail import SITES, USERS, site


def row(users, name, seeds, queries):
    found = []
    for seed in range(seeds):
        log, catalog, truth = site(users, seed, **SITES[name], queries=queries)
        curve = estimates(USERS[users], log, catalog, held_out=False)["examination"]
        covered = (curve.low <= truth) & (truth <= curve.high)
        found.append([truth[-1], curve.values[-1], curve.high[-1] / curve.low[-1], covered[-1], covered[1:].mean()])
    truth, value, width, last, every = np.mean(found, axis=0)
    return f"| {users} | {name} | {truth:.3f} | {value:.3f} | {width:.2f} | {last:.0%} | {every:.0%} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--queries", type=int, default=4000)
    parser.add_argument("--users", nargs="+", choices=USERS, default=list(USERS))
    parser.add_argument("--sites", nargs="+", choices=SITES, default=list(SITES))
    options = parser.parse_args()
    print("| users | site | true rank 8 | estimate | high / low | covered | over all ranks |\n" + "| --- " * 7 + "|")
    for users in options.users:
        for name in options.sites:
            if (users, name) != ("ubm", "learns"):  # It refuses such a log.
                print(row(users, name, options.seeds, options.queries), flush=True)


if __name__ == "__main__":
    main()
