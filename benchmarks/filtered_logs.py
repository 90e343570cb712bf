"""How often a filtered log is recognised, and how often an honest one is taken for filtered.

    python benchmarks/filtered_logs.py [--logs N]

Each log has its own users (position-based, cascade, DCM or DBN), click rate, page size, number of queries and of pages,
and is read with and without its page ids. The clicks are drawn here, and not by the simulator.
"""

import argparse
from collections import Counter
from collections.abc import Callable

import numpy as np
import polars as pl

import simclick
from simclick.real_logs.filtered import find_filter

RANK, CLICKED = pl.col("rank"), pl.col("click") == 1
LAST_CLICK = (RANK * pl.col("click")).max().over("page_id")
CHANCE, PAGE_CHANCE, QUERY_CHANCE = pl.col("row_draw"), pl.col("page_draw"), pl.col("query_draw")
SLOTS = RANK.max()

HONEST = {
    "whole pages": pl.lit(True),
    "lists as long as the query allows": RANK <= 1 + QUERY_CHANCE * 1.5 * SLOTS,
    "lists of any length": RANK <= 1 + PAGE_CHANCE * SLOTS,
    "a few short lists": RANK <= 1 + PAGE_CHANCE * 5 * SLOTS,
    "one slot always an advertisement": RANK != 2,
    "advertisements below the top, at random": (RANK == 1) | (CHANCE > 0.15),
    "a fifth of the rows, at random": CHANCE < 0.2,
    "short lists, and rows lost at random": (RANK <= 1 + PAGE_CHANCE * 5 * SLOTS) & (CHANCE > 0.1),
}
FILTERED = {
    "cut at the last click": ("cut_at_last_click", RANK <= LAST_CLICK),
    "the same, clickless pages whole": ("cut_at_last_click", (RANK <= LAST_CLICK) | (LAST_CLICK == 0)),
    "cut two rows below it": ("cut_at_last_click", RANK <= LAST_CLICK + 2),
    "cut after its screen of three": ("cut_at_last_click", (LAST_CLICK - 1).clip(0) // 3 >= (RANK - 1) // 3),
    "cut up to three rows below it": ("cut_at_last_click", RANK <= LAST_CLICK + 4 * PAGE_CHANCE),
    "no clickless pages": ("no_clickless_pages", LAST_CLICK > 0),
    "a fifth of the non-clicks": ("sampled_non_clicks", CLICKED | (CHANCE < 0.2)),
    "70% of the non-clicks": ("sampled_non_clicks", CLICKED | (CHANCE < 0.7)),
    "two non-clicks a page": ("sampled_non_clicks", CLICKED | (CHANCE.rank().over("page_id", "click") <= 2)),
    "a fifth, of lists of any length": (
        "sampled_non_clicks",
        HONEST["lists of any length"] & (CLICKED | (CHANCE < 0.2)),
    ),
    "clicks alone": ("clicks_only", CLICKED),
}


def site(
    rng: np.random.Generator,
    users: str = "pbm",
    appeal: float = 0.4,
    slots: int = 5,
    queries: int = 10,
    pages: int = 5000,
) -> pl.DataFrame:
    """A complete log, with a uniform draw for each row, page and query. Position-based examination is 1/k."""
    attractiveness = (appeal * rng.uniform(0.25, 1.75, (queries, slots))).clip(None, 0.95)
    query = rng.integers(queries, size=pages)
    item = np.argsort(-attractiveness[query] - rng.normal(0, 0.6 * appeal, (pages, slots)))
    click = rng.random(item.shape) < attractiveness[query[:, None], item]
    if users == "pbm":
        click &= rng.random(item.shape) < 1 / np.arange(1, slots + 1)
    else:
        satisfaction, continuation = {"cascade": (1, 1), "dcm": (0.6, 1), "dbn": (0.6, 0.85)}[users]
        stops = (click & (rng.random(item.shape) < satisfaction)) | (rng.random(item.shape) > continuation)
        click &= stops.cumsum(axis=1) == stops
    page, slot = np.indices(item.shape).reshape(2, -1)
    rows = {"page_id": page, "query": query[page], "item": item.ravel(), "rank": slot + 1, "click": click.ravel() * 1}
    draws = rng.random(len(page)), rng.random(pages)[page], rng.random(queries)[query[page]]
    return pl.DataFrame(rows | dict(zip(("row_draw", "page_draw", "query_draw"), draws, strict=True)))


def any_site(seed: int, pages: tuple[int, ...]) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    choices = ("pbm", "cascade", "dcm", "dbn"), (0.03, 0.15, 0.4, 0.9), (5, 10, 20), (5, 100, 5000), pages
    return site(rng, *(each[rng.integers(len(each))] for each in choices))


def found(rows: pl.DataFrame) -> str | None:
    filtering = find_filter(simclick.read_log(rows.select(pl.exclude("^.*_draw$"))))
    return filtering and filtering.code


def report(name: str, logs: list[pl.DataFrame], counts: Callable[[str | None], bool]) -> None:
    cells = []
    for ids in (True, False):
        codes = Counter(found(rows if ids else rows.drop("page_id")) for rows in logs)
        others = {code: number for code, number in codes.items() if code and not counts(code)}
        cells.append(f"{sum(number for code, number in codes.items() if counts(code)):4} {others or ''}")
    print(f"{name:42}", *cells, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--logs", type=int, default=100)
    seeds = range(1000, 1000 + parser.parse_args().logs)  # The thresholds were set on lower seeds.
    print(f"False alarms in {len(seeds)} logs of 30 to 10,000 pages, with and without page ids")
    sites = [any_site(seed, (30, 200, 2000, 10_000)) for seed in seeds]
    for name, kept in HONEST.items():
        report(name, [rows.filter(kept) for rows in sites], lambda each: each not in (None, "always_clicked"))
    print(f"Recognised in {len(seeds)} logs of 2,000 or 10,000 pages, with and without page ids")
    sites = [any_site(seed, (2000, 10_000)) for seed in seeds]
    for name, (code, kept) in FILTERED.items():
        report(name, [rows.filter(kept) for rows in sites], lambda each, code=code: each == code)
    code, kept = FILTERED["no clickless pages"]
    spoiled = [rows.filter(kept) for rows in sites if rows.select(kept.mean()).item() < 0.95]
    report(f"the {len(spoiled)} that lose over 5% of their pages", spoiled, lambda each: each == code)


if __name__ == "__main__":
    main()
