"""Fitting a simulated twin to a log, and trying the estimators on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from simclick.core.files import write_text
from simclick.engine.loop import simulate
from simclick.errors import InputError
from simclick.experiment.tasks import Experiment
from simclick.formats.logs.assemble import LogData
from simclick.log import Pages
from simclick.real_logs.calibrate.clock import Clock
from simclick.real_logs.calibrate.comparison import TASKS, compare, comparison_table, errors, verdict
from simclick.real_logs.calibrate.match import closeness, match, match_table, simulated_measures
from simclick.real_logs.calibrate.rankings import Rankings
from simclick.real_logs.calibrate.scenario_text import scenario_text
from simclick.real_logs.calibrate.truth import Case, bases, cases, spoiled_by_feedback
from simclick.real_logs.estimate import tables, wording
from simclick.real_logs.estimate.curves import too_few_clicks
from simclick.real_logs.estimate.findings import size
from simclick.real_logs.estimate.recommendation import Recommendation
from simclick.real_logs.estimate.result import bullets, fit_table
from simclick.results.display import PrintedTable, notebook_html, printable
from simclick.scenario import load_scenario

RUNS = 6
"""How often the twin is run to judge it and the estimators. The runs are shared equally among its cases."""
RESULTS = 2_000_000
"""The most shown results in each of those runs."""


@dataclass(frozen=True, eq=False, repr=False)
class Twin:
    """A scenario fitted to a log, how well it fits, and which estimators recover its truth.

    `calibrate` returns one, and has an example. It prints as a report.
    """

    scenario: Path
    title: str
    behaviour: str
    """The type of its users' behaviour, or the types where segments differ."""
    rivals: list[str]
    """The other behaviours that it runs under."""
    fit: pl.DataFrame
    """Each click model's held-out fit, best first. Empty where feedback spoils those fits."""
    judged_on: str
    match: pl.DataFrame
    """measure, at, log, twin: click rate by rank, and shares of pages by their clicks and last clicked rank."""
    comparison: pl.DataFrame
    """task (curve or relevance), estimator, baseline, error, and worse: whether clearly so than the best."""
    findings: list[str]
    recommendation: list[str]
    warnings: list[str]
    notes: list[str]
    """What reading left out, merged or assumed."""

    def overview(self) -> list[PrintedTable]:
        each = fit_table(self.fit, self.judged_on), match_table(self.match), comparison_table(self.comparison, RUNS)
        return [table for table in each if table.data.height]

    def __repr__(self) -> str:
        return "\n\n".join(
            [self.title, bullets(self.findings), *map(str, self.overview()), bullets(self.recommendation)]
        )

    def _repr_html_(self) -> str:
        said = [*self.findings, *self.recommendation, *self.warnings, *self.notes]
        return notebook_html(self.title, said, self.overview())


def data_file(scenario: Path) -> Path:
    return scenario.with_suffix(".data.parquet")


def make_twin(data: LogData, out: Path) -> Twin:
    """Write the scenario whose users are those that `estimate` recommends, and run it."""
    log, found = data.log, Recommendation(data)
    if found.spoiled("pages"):
        raise InputError(f"{data.source}: a twin of this log would be wrong. {found.filtering}")
    if not data.has_pages:
        raise InputError(f"{data.source}: a twin replays whole pages, and this log has none. {data.why_no_pages}")
    if found.models.chosen is None:
        clicks = log.counts.clicks.sum()
        raise InputError(f"{data.source}: {clicks:,.0f} clicks are too few to fit a behaviour; give a longer log")
    clock, name = Clock.of(log, found.feedback), printable(Path(data.source).name)
    rankings = Rankings(log, data.catalog, clock)
    truths = cases(found, rankings.place)
    twin_data = rankings.data({each.name: each.by_pair for each in truths})
    if policy := rankings.own_policy():
        variation = f"The twin randomises as the log did: {policy['type']} on {policy['share']:.1%} of pages."
    elif rankings.varied:
        variation = f"{rankings.varied:.0%} of pages differ from their query's usual one, and the twin replays them."
    else:
        variation = "Between retrainings, every" if clock.learns else "Every"
        variation += " query always has the same page."
    otherwise = {"type": "replay", "path": data_file(out).name} if rankings.varied else {"type": "greedy"}
    text = scenario_text(name, data_file(out).name, found, truths, clock, policy or otherwise, policy is not None)

    def write(scenario: Path) -> None:
        twin_data.write(data_file(scenario))
        write_text(scenario, text)

    scale = min(1.0, RESULTS / (clock.pages * log.slots))
    with TemporaryDirectory() as folder:  # A twin that fails to run must leave no files, and replace none.
        write(trial := Path(folder, out.name))
        matched, comparison = _tried(trial, log.pages, len(truths), scale * clock.sessions_per_day)
    close, poor = closeness(matched, log.pages)
    fit = tables.fit(found.models)
    twin = Twin(
        out,
        f"A twin of {name}: {size(data)}",
        truths[0].name,
        [each.name for each in truths[1:]],
        fit.clear() if spoiled_by_feedback(found) else fit,
        found.models.judged_on,
        matched,
        comparison if bases(found) else comparison.clear(),
        list(filter(None, [*_users(found, truths), _learning(found, clock), str(clock), variation, close])),
        _recommendation(found, comparison, scale),
        list(filter(None, [poor, *_limits(found, rankings)])),
        list(data.notes),
    )
    write(out)
    return twin


def _tried(scenario: Path, logged: Pages, cases: int, sessions_per_day: float) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The match and the comparison, from the written file's first arm, run by the engine like any other scenario."""
    keys = {"replicates": RUNS // cases, "traffic.sessions_per_day": sessions_per_day}
    experiment, measured, erred = Experiment(load_scenario(scenario, keys)), [], []
    for task in experiment.tasks:
        if task.arm == experiment.tasks[0].arm:
            # A reference run has no estimators, which need only run once, at its end.
            done = simulate(replace(experiment.run(task), reference=True), keep_pages=True, measure_at=[])
            erred.append(list(errors(done)))
            if task.point is experiment.points[0]:
                measured.append(simulated_measures(done))
    return match(logged, measured), compare(erred)


def _users(found: Recommendation, truths: Sequence[Case]) -> list[str]:
    first, *rivals = (each.name for each in truths)
    others = f" It also runs under {' and '.join(rivals)}, which came close." if rivals else ""
    fit = "" if spoiled_by_feedback(found) else wording.about_the_fit(found)
    if bases(found):
        return [*wording.headlines(found), fit, f"The twin's users are {first} users with that curve.{others}"]
    guess = f"It is that of {first}, one of many that match the log.{others}"
    if spoiled_by_feedback(found):
        guess = "It is the square root of the click rate by rank, which splits the fall between position and relevance."
    return [f"The twin's examination is an assumption, not a measurement. {guess}", *wording.headlines(found), fit]


def _learning(found: Recommendation, clock: Clock) -> str:
    if not clock.learns:
        return ""
    when = "with each of the log's versions" if clock.by_version else "by assumption, since no versions mark when"
    return (
        f"This site's ranks respond to its own clicks (z = {found.feedback.z:.1f}), so the twin learns too, in "
        f"{clock.cycles} cycles ({when}). It sorts by click rate, which may be more or less eager than your ranker."
    )


def _recommendation(found: Recommendation, comparison: pl.DataFrame, scale: float) -> list[str]:
    curves = [basis.curve for basis in bases(found).values() if basis.curve]
    if not curves:
        return [
            "The twin cannot tell which estimator is right for this log, since its own curve is an assumption. "
            "Randomise some pages: `simclick plan` on the twin says roughly how many."
        ]
    said = [verdict(comparison, task, [each.name for each in curves]) for task in TASKS]
    smaller = f"These runs had {scale:.0%} of the log's pages, which favours steady estimators; `simclick run` has all."
    return said + [smaller] * (scale < 0.9)


def _limits(found: Recommendation, rankings: Rankings) -> list[str]:
    """Where the twin is a guess, and what the log has and its twin has not."""
    log, catalog, limits = found.data.log, found.data.catalog, []
    if too_few_clicks(log):
        limits.append("The log has too few clicks to tell behaviours apart, so this twin is a rough guess.")
    depth = np.zeros(len(log.segments), int)
    np.maximum.at(depth, log.counts.segment, log.counts.rank)
    known = {each: basis.curve.deepest + 1 for each, basis in bases(found).items() if basis.curve}
    if loose := [rank for each, rank in known.items() if rank < depth[each]]:
        limits.append(f"The log fixes examination only down to rank {min(loose)}; below that, the twin's is a guess.")
    items = np.bincount(catalog.query[rankings.order])[catalog.query[log.pages.pair[:, 0]]]
    short = log.pages.shown.sum(axis=1) < np.minimum(items, depth[log.pages.segment])
    if (share := np.average(short, weights=log.pages.weight)) > 0.01:
        limits.append(f"{share:.0%} of pages are shorter than their query's items allow, and the twin fills them.")
    if len(log.segments) > 1:
        limits.append("Every segment of the twin asks the same mix of queries, which the log's may not.")
    if log.users:
        limits.append("The log's users return, but the twin's are all new and alike, so its estimates vary less.")
    return limits
