"""The results of an experiment: tidy tables that can be saved, loaded and compared."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from simclick.errors import InputError
from simclick.results import comparison, launch, sensitivity, summary
from simclick.results.comparison_table import comparison_table
from simclick.results.display import PrintedTable, notebook_html, printable
from simclick.results.saved_tables import SavedTables

_MOST_ARMS_IN_ALL_PAIRS = 4


@dataclass(frozen=True, eq=False, repr=False)
class Results(SavedTables):
    """What `run` returns: polars tables, each with the columns ``arm`` and ``replicate`` and one for each swept key.

    Printing it gives a summary. ``tables`` has every table by name, ``manifest`` the resolved scenario and the
    versions, and ``folder`` the place where they are saved, if they are.

    Example:
        >>> small = {"replicates": 2, "loop.cycles": 1, "traffic.sessions_per_day": 200, "estimators": []}
        >>> saved = simclick.run("feedback-loop", overrides=small).save("study")
        >>> simclick.Results.load("study").arms
        ['naive', 'debiased', 'incumbent', 'oracle']
    """

    kind = "run"

    @property
    def cycles(self) -> pl.DataFrame:
        """Quality, clicks, inequality and the loop's effects: a row for each arm, replicate and cycle."""
        return self.tables["cycles"]

    @property
    def lorenz(self) -> pl.DataFrame:
        """Lorenz curves of impressions, exposure and clicks, by cycle."""
        return self.tables["lorenz"]

    @property
    def errors(self) -> pl.DataFrame:
        """Each estimator's error against the truth, by cycle."""
        return self.tables["errors"]

    @property
    def estimates(self) -> pl.DataFrame:
        """The last cycle's estimates, beside the truth."""
        return self.tables["estimates"]

    @property
    def name(self) -> str:
        """The scenario's name."""
        return str(self.manifest["scenario"]["name"])

    @property
    def sweep(self) -> list[str]:
        """The swept keys, which are columns of every table."""
        return list(self.manifest["scenario"]["sweep"])

    @property
    def arms(self) -> list[str]:
        """The scenario's own arms, then the reference arms."""
        return self.cycles["arm"].unique(maintain_order=True).to_list()

    @property
    def references(self) -> dict[str, str]:
        """The name of the arm that plays ``incumbent``, and of the one that plays ``oracle``, if any does."""
        return dict(self.manifest["references"])

    @property
    def own_arms(self) -> list[str]:
        """The arms that are not references."""
        return [arm for arm in self.arms if arm not in self.references.values()]

    @property
    def intervals(self) -> str:
        """What the intervals over replicates cover."""
        scenario = self.manifest["scenario"]
        if (replicates := self.cycles["replicate"].n_unique()) == 1:
            return "One replicate, so there are no intervals; raise `replicates` to get them."
        varied = "world, incumbent, users and clicks" if scenario["vary_world"] else "users and clicks in one world"
        if "vary_world" in self.sweep:
            varied = "users and clicks, and the world and incumbent where vary_world is true"
        return f"Means with 95% intervals over {replicates} replicates, which vary the {varied}."

    @property
    def notes(self) -> list[str]:
        """What a reader must know: remarks on the input, failed runs, oracles, and rankings that were kept."""
        notes = [*self.manifest["notes"], *(f"Failed: {failure}" for failure in self.manifest["failures"])]
        told = self.cycles.filter("oracle")["arm"].unique(maintain_order=True).to_list()
        notes += [f"{arm} is an oracle: it was handed the truth." for arm in told if arm != "oracle"]
        for (arm,), rows in self.cycles.filter(pl.col("note").is_not_null()).group_by("arm", maintain_order=True):
            for (note,), same in list(rows.group_by("note", maintain_order=True))[:3]:
                cycles = f"{len(same)} of {(self.cycles['arm'] == arm).sum()} cycles over all replicates"
                notes.append(f"The retraining of {arm}, in {cycles}: {textwrap.shorten(str(note), 200)}")
        return notes

    def summary(self, metrics: Sequence[str] | None = None) -> PrintedTable:
        """Each arm at the last cycle. ``metrics`` are columns of ``cycles``, or ``clicks_per_session``."""
        return summary.summary(self.cycles, self.sweep, self._metrics(metrics), [self.intervals, *self.notes])

    def differences(self, metrics: Sequence[str] | None = None, baseline: str | None = None) -> PrintedTable:
        """Paired differences at the last cycle: from ``baseline``, or between arms and from the incumbent."""
        if baseline is not None:
            if baseline not in self.arms:
                raise InputError(f'no arm is called "{baseline}"; choose from {", ".join(self.arms)}')
            pairs = [(arm, baseline) for arm in self.arms if arm != baseline]
        else:
            own = self.own_arms
            earlier = own if len(own) <= _MOST_ARMS_IN_ALL_PAIRS else own[:1]
            pairs = [(arm, other) for index, arm in enumerate(own) for other in earlier[:index]]
            if (incumbent := self.references.get("incumbent")) is not None:
                pairs += [(arm, incumbent) for arm in self.arms if arm != incumbent]
        return summary.differences(self.cycles, self.sweep, self._metrics(metrics), pairs)

    def compare(self) -> PrintedTable:
        """Each estimator's bias, spread, error and coverage at the last cycle. The numbers are in ``.data``."""
        return self._comparison

    @cached_property
    def _comparison(self) -> PrintedTable:
        data = comparison.compare(self.tables, self.sweep, self.manifest["scenario"]["vary_world"])
        return comparison_table(data, self.sweep, self.manifest["failures"])

    def verdicts(self, cycle: int | None = None) -> PrintedTable:
        """What each method of ``evaluate`` found, beside the truth, at one cycle: by default the first judged."""
        return _present(launch.verdicts(self.tables, self.sweep, cycle), "verdicts", "evaluate, or evaluate.cycles")

    def gates(self) -> PrintedTable:
        """How often each arm's gate launched a candidate, and how often wrongly."""
        return _present(launch.gates(self.tables, self.sweep), "gate decisions", "an arm's gate")

    def sensitivity(self) -> PrintedTable:
        """The traffic that each method needs for 80% power, its ratio to an A/B test's, and false positives."""
        return _present(sensitivity.sensitivity(self.tables, self.sweep), "sensitivity", "evaluate.sensitivity")

    @property
    def metrics(self) -> list[str]:
        """The columns of ``cycles`` that the scenario's ``metrics`` key asks for, held-out ones first."""
        return summary.named_metrics(self.cycles, self.manifest["scenario"])

    def _metrics(self, chosen: Sequence[str] | None) -> Sequence[str]:
        return [chosen] if isinstance(chosen, str) else chosen or self.metrics

    def _overview(self) -> list[PrintedTable]:
        makers = launch.verdicts, launch.gates, sensitivity.sensitivity
        rehearsal = (make(self.tables, self.sweep) for make in makers)
        return [self.summary()] + [table for table in (self.differences(), *rehearsal) if table and len(table.data)]

    def __repr__(self) -> str:
        return "\n\n".join([printable(self.name), *map(str, self._overview())])

    def _repr_html_(self) -> str:
        return notebook_html(self.name, (), self._overview())


def _present(table: PrintedTable | None, what: str, key: str) -> PrintedTable:
    if table is None:
        raise InputError(f"these results hold no {what}; set {key} in the scenario")
    return table
