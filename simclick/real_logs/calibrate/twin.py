"""Fitting a simulated twin to a log."""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from simclick.core.arrays import distinct, ratio, sum_by
from simclick.core.files import write_text
from simclick.errors import InputError
from simclick.estimators.click_models.base import ClickModel, Fit, changes_rank
from simclick.estimators.click_models.ubm import BrowsingFit
from simclick.formats.logs.assemble import LogData
from simclick.formats.twin_file import TwinData
from simclick.log import Pages
from simclick.plugins import blame
from simclick.real_logs.calibrate.match import MEASURES, match
from simclick.real_logs.calibrate.rankings import Rankings
from simclick.real_logs.calibrate.scenario_text import SIGNATURE, scenario_text
from simclick.real_logs.estimate import tables
from simclick.real_logs.estimate.curves import too_few_clicks, top_is_fixed
from simclick.real_logs.estimate.findings import size
from simclick.real_logs.estimate.model_choice import ModelChoice, contest
from simclick.real_logs.estimate.result import bullets, fit_table
from simclick.real_logs.estimate.running import chosen_estimators
from simclick.results.display import PrintedTable, notebook_html, printable

CLOSE_MATCH = 0.05
"""A larger gap in click rate at any rank, beyond the log's own noise, draws a warning."""
_SHARED = {"type": "dbn_em", "satisfaction": "shared", "name": "dbn_shared"}
_MOST_ROWS = 21


@dataclass(frozen=True, eq=False, repr=False)
class Twin:
    """A scenario fitted to a log, and how well it fits."""

    scenario: Path
    title: str
    behaviour: str
    """The type of the behaviour that was chosen."""
    rivals: list[str]
    fit: pl.DataFrame
    """Each candidate's held-out fit, best first."""
    judged_on: str
    match: pl.DataFrame
    """measure, at, log, twin: click rate by rank, and shares of pages by their clicks and last clicked rank."""
    findings: list[str]
    warnings: list[str]
    notes: list[str]
    """What reading left out, merged or assumed."""

    def overview(self) -> list[PrintedTable]:
        shown = pl.DataFrame({"k": range(min(_MOST_ROWS, int(self.match["at"].to_numpy().max()) + 1))})
        for measure, title in zip(MEASURES, ("click rate at k", "k clicks", "last click at k"), strict=True):
            rows = self.match.filter(measure=measure).iter_rows()
            cells = {at: f"{own:.4f} / {its:.4f}" for _, at, own, its in rows if own is not None and its is not None}
            shown = shown.with_columns(pl.Series(title, [cells.get(k, "-") for k in shown["k"]]))
        note = "The last two columns are shares of pages; a last click at 0 means no click."
        return [
            fit_table(self.fit, self.judged_on),
            PrintedTable("The log / its twin", self.match, shown.cast(pl.String), (note,)),
        ]

    def __repr__(self) -> str:
        return "\n\n".join([self.title, bullets(self.findings), *map(str, self.overview())])

    def _repr_html_(self) -> str:
        return notebook_html(self.title, [*self.findings, *self.warnings, *self.notes], self.overview())


def data_file(scenario: Path) -> Path:
    return scenario.with_suffix(".data.parquet")


def is_twins(file: Path) -> bool:
    """Whether `make_twin` wrote this scenario or data file."""
    if file.suffix != ".parquet":
        return SIGNATURE.encode() in file.read_bytes()
    try:
        TwinData.read(file)
    except InputError:
        return False
    return True


def candidates() -> list[ClickModel]:
    """Every registered click model, and a DBN with one satisfaction for all pairs."""
    return [each for each in (*chosen_estimators(None), *chosen_estimators(_SHARED)) if isinstance(each, ClickModel)]


def make_twin(data: LogData, out: Path) -> Twin:
    """Choose a behaviour on held-out pages, fit it and its rivals to the whole log, and write the scenario."""
    log = data.log
    if not data.has_pages:
        causes = [note for note in data.notes if "page" in note and not note.startswith(("Took", "Did not use"))]
        raise InputError(f"{data.source}: a twin replays whole pages, and this log has none. {' '.join(causes)}")
    fits = contest(data, candidates())
    if fits.chosen is None:
        clicks = log.counts.clicks.sum()
        raise InputError(f"{data.source}: {clicks:,.0f} clicks are too few to fit a behaviour; give a longer log")
    fitted = {}
    for each in (fits.chosen, *fits.rivals()):
        assert each.model is not None
        with blame(each.model):
            fitted[each.name] = _levelled(each.model.fit(log, data.catalog), log.pages)

    rankings, name = Rankings(log, data.catalog), printable(Path(data.source).name)
    policy, pages = rankings.policy(data_file(out).name), round(log.pages.weight.sum())
    twin_data = rankings.data(fitted)
    text = scenario_text(name, data_file(out).name, fitted, policy, pages, log.slots)

    def write(scenario: Path) -> None:
        twin_data.write(data_file(scenario))
        write_text(scenario, text)

    with TemporaryDirectory() as folder:  # A twin that fails to run must leave no files, and replace none.
        write(trial := Path(folder, out.name))
        matched = match(trial, log.pages)
    closeness, poor = _closeness(matched, data)
    variation = {
        "greedy": "Every query always has the same page.",
        "replay": f"{rankings.varied:.0%} of pages differ from their query's usual one, and the twin replays them all.",
    }.get(
        policy["type"],
        f"The twin randomises as the log did: {policy['type']} on {policy.get('share', 0):.1%} of pages.",
    )
    twin = Twin(
        out,
        f"A twin of {name}: {size(data)}",
        fits.chosen.behaviour,
        [each.behaviour for each in fits.rivals()],
        tables.fit(fits),
        fits.judged_on,
        matched,
        [_choice(fits), variation, closeness],
        list(filter(None, [poor, *_limits(data, twin_data)])),
        list(data.notes),
    )
    write(out)
    return twin


def _choice(fits: ModelChoice) -> str:
    assert fits.chosen is not None
    best = "fits best" if fits.chosen is fits.models[0] else "is the simplest of the behaviours that fit best"
    rivals = " and ".join(each.behaviour for each in fits.rivals())
    others = f"The twin also runs under {rivals}, which came close." if rivals else "No other behaviour came close."
    return f"Behaviour: {fits.chosen.behaviour} {best}. {others}"


def _closeness(matched: pl.DataFrame, data: LogData) -> tuple[str, str]:
    """A finding, and a warning if the match is poor."""
    own, its = matched.filter(measure=MEASURES[0]).select("log", "twin").to_numpy().T
    gap = np.abs(np.divide(its, own, out=np.ones(len(own)), where=own > 0) - 1)
    pages = data.log.pages
    noise = 3 / np.sqrt(np.maximum(pages.weight @ pages.click, 1))
    moved = [
        (rows["log"] - rows["twin"]).abs().to_numpy().sum() / 2
        for rows in (matched.filter(measure=measure) for measure in MEASURES[1:])
    ]
    finding = (
        f"The twin's click rate is within {np.nanmax(gap):.1%} of the log's at every rank that has clicks. "
        f"It misplaces {moved[0]:.1%} of pages by their number of clicks, "
        f"and {moved[1]:.1%} by their last clicked rank."
    )
    far = np.flatnonzero(gap > np.maximum(CLOSE_MATCH, noise)) + 1
    warning = f"The twin misses the log's click rate at rank {', '.join(map(str, far))}, so trust it less."
    return finding, warning if len(far) else ""


def _limits(data: LogData, twin: TwinData) -> list[str]:
    """What the log has and its twin has not."""
    log, limits = data.log, []
    if too_few_clicks(log):
        limits.append("The log has too few clicks to tell behaviours apart, so this twin is a rough guess.")
    if (fixed_top := top_is_fixed(log)) or not changes_rank(log, data.catalog):
        limits.append(
            f"No item {'at rank 1 ' * fixed_top}ever changes rank, so the log cannot tell position from relevance: "
            "this twin is one of many that match it equally well, and its examination is not a measurement."
        )
    short = (twin.rankings >= 0).sum(axis=1) < np.minimum(twin.sizes[twin.ranking_query], log.slots)
    if (share := twin.pages @ short / twin.pages.sum()) > 0.01:
        limits.append(f"{share:.0%} of pages are shorter than their query's items allow, and the twin fills them.")
    if len(log.segments) > 1:
        limits.append(f"The twin pools the log's {len(log.segments)} segments; calibrate each apart if they differ.")
    if log.users:
        limits.append("The log's users return, but the twin's are all new and alike, so its estimates vary less.")
    return limits


def _levelled(fit: Fit, pages: Pages) -> Fit:
    """Scale each row of a UBM's table until its rank has the log's click rate, as a PBM's has already.

    The table is fitted given the logged clicks above each rank. Once the model draws those clicks itself, its
    errors add up down the page, and the twin would have too few or too many clicks to learn from at the foot.
    """
    if not isinstance(fit, BrowsingFit):
        return fit
    example, kind = distinct(list(pages.pair.T))
    pair, weight, clicks = pages.pair[example], sum_by(kind, pages.weight, len(example)), pages.weight @ pages.click
    for _ in range(8):
        factor = np.where(clicks > 0, ratio(clicks, weight @ fit.click_probabilities(pair), empty=1), 1)
        fit = replace(fit, examination_after_click=np.minimum(fit.examination_after_click * factor[:, None], 1))
    return fit
