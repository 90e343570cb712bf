"""What happens at a cycle's end: train a candidate, judge it against the live ranker, and decide on its launch."""

from collections.abc import Sequence
from datetime import timedelta
from functools import cached_property
from typing import Any

import numpy as np

from simclick.core.randomness import RandomKey
from simclick.engine.recorder import Recorder
from simclick.engine.setup import Arm, Setup
from simclick.engine.trials import Finding, Trials
from simclick.errors import UnsupportedError
from simclick.estimators.oracle import uses_oracle
from simclick.evaluation.base import Method, Verdict
from simclick.evaluation.settings import Evaluate, Sensitivity, on_training_clicks
from simclick.plugins import blame
from simclick.rankers.base import Ranker
from simclick.ranking import Scorer, Scores
from simclick.scoring.targets import true_values

_ROUNDING = 1e-12
"""True values closer than this are equal."""


class Launch:
    def __init__(self, recorder: Recorder, setup: Setup, arm: Arm, evaluate: Evaluate | None, replicate: int) -> None:
        self.recorder, self.site, self.arm, self.evaluate = recorder, recorder.site, arm, evaluate
        self.window = arm.window or setup.loop.window
        self._cycles = evaluate.judged_cycles(setup.loop.cycles) if evaluate else []
        self._replicate, self._random_key = replicate, setup.user_key(replicate).child("trials")
        self._one_cycle = max(1, round(setup.traffic.sessions_per_day * (setup.loop.retrain_every / timedelta(days=1))))
        self._latest = self.site.models[0].scorer

    def review(self, deployable: bool) -> tuple[Scorer | None, str]:
        """The scorer to deploy, if any, and a note. ``deployable`` is False if the run ends before it could serve."""
        if self.arm.split:
            return None, ""
        own = Candidate(self, self.arm.ranker, None)
        if self.evaluate is not None and self.site.cycle in self._cycles:
            named = [Candidate(self, ranker, name) for name, ranker in self.evaluate.candidates.items()]
            for candidate in named or [own]:
                self._judge(candidate, self.evaluate)
        return self._decide(own) if deployable else (None, "")

    def _judge(self, candidate: "Candidate", block: Evaluate) -> None:
        amounts = [method.sessions or block.sessions or self._one_cycle for method in block.methods]
        findings: dict[str, Finding] = {}
        for sessions in set(amounts):
            methods = [method for method, amount in zip(block.methods, amounts, strict=True) if amount == sessions]
            found = candidate.judge(methods, sessions, self._random_key.child(self.site.cycle))
            findings |= {method.label: finding for method, finding in zip(methods, found, strict=True)}
        self.recorder.rows["verdicts"] += [candidate.row(method, findings[method.label]) for method in block.methods]
        if block.sensitivity and (self._replicate, self.site.cycle) == (1, self._cycles[0]):
            methods = [method for method in block.methods if not on_training_clicks(method)]
            self.recorder.rows["sensitivity"] += candidate.sensitivity(methods, block.sensitivity, self._random_key)

    def _decide(self, own: "Candidate") -> tuple[Scorer | None, str]:
        scorer, previous, gate = own.scorer, self._latest, self.arm.gate
        if isinstance(scorer, UnsupportedError):
            return None, f"kept the live ranking: {scorer}"
        frozen = isinstance(scorer, Scores) and isinstance(previous, Scores) and not self.arm.ranker.reads_clicks
        if frozen and np.array_equal(scorer.values, previous.values):  # type: ignore[attr-defined]
            return None, scorer.note
        if gate is not None:
            (finding,) = own.judge([gate], gate.sessions or self._one_cycle, self._random_key.child(self.site.cycle))
            launched = finding.verdict is not None and _passes(finding.verdict, self.arm.launch_if)
            self.recorder.rows["verdicts"].append(own.row(gate, finding) | {"launched": launched})
            if not launched:
                cause = (
                    f"gave no verdict: {finding.reason}" if finding.verdict is None else "did not pass the candidate"
                )
                return None, f"kept the live ranking: the gate ({gate.label}) {cause}"
        self._latest = scorer
        return scorer, scorer.note


def _passes(verdict: Verdict, rule: str) -> bool:
    return {
        "better": verdict.winner == "candidate",
        "ahead": verdict.difference > 0,
        "not_worse": verdict.margin is not None and verdict.winner != "live",
    }[rule]


class Candidate:
    """A ranker trained on the arm's log as it stands. Nothing is computed until it is asked for."""

    def __init__(self, launch: Launch, ranker: Ranker, name: str | None) -> None:
        self.recorder, self.window, self.ranker, self.name = launch.recorder, launch.window, ranker, name
        self.site = launch.site

    @cached_property
    def scorer(self) -> Scorer | UnsupportedError:
        ranker = self.recorder.estimands(self.window).inform(self.ranker)
        try:
            return ranker.train(self.recorder.ledger.log.latest(self.window), self.site.conditions.world.catalog)
        except UnsupportedError as reason:
            return reason

    @cached_property
    def truth(self) -> dict[str, tuple[float, float]]:
        """For each target that is defined: the live ranker's true value, and the candidate's less that."""
        if isinstance(self.scorer, UnsupportedError):
            return {}
        with blame(self.ranker):
            live, own = (true_values(self.recorder.truth, s) for s in (self.site.models[0].scorer, self.scorer))
        return {
            target: (base, 0.0 if abs(value - base) < _ROUNDING else value - base)
            for target, base in live.items()
            if base is not None and (value := own[target]) is not None
        }

    def judge(self, methods: Sequence[Method], sessions: int, random_key: RandomKey) -> list[Finding]:
        if isinstance(self.scorer, UnsupportedError):
            return [Finding(None, 0, f"the candidate could not be trained: {self.scorer}")] * len(methods)
        return Trials(self.recorder, self.scorer, self.window).run(methods, sessions, random_key)

    def _labels(self, method: Method) -> dict[str, Any]:
        return {
            "cycle": self.site.cycle,
            "candidate": self.name,
            "method": method.label,
            "oracle": uses_oracle(method),
        }

    def row(self, method: Method, finding: Finding) -> dict[str, Any]:
        row = self._labels(method) | {"target": method.target, "sessions": finding.sessions, "note": finding.reason}
        if method.target in self.truth:
            row["true_live"], row["true_difference"] = (finding.scale * value for value in self.truth[method.target])
        if "ndcg" in self.truth:
            row["true_ndcg_difference"] = self.truth["ndcg"][1]
        if (verdict := finding.verdict) is not None:
            row |= {"verdict": verdict.winner, "live": verdict.live, "difference": verdict.difference}
            row |= {"ess": verdict.ess, "note": verdict.note}
            if verdict.margin is not None:
                row["low"], row["high"] = verdict.difference - verdict.margin, verdict.difference + verdict.margin
        return row | {"note": row["note"] or None}

    def sensitivity(
        self, methods: Sequence[Method], settings: Sensitivity, random_key: RandomKey
    ) -> list[dict[str, Any]]:
        """A row for each method and amount of traffic, and one for the live ranker against itself."""
        if isinstance(self.scorer, UnsupportedError):
            return []
        rows = []
        gap = self.truth.get(settings.better_by, (0, 0))[1]
        better = None if not gap else "candidate" if gap > 0 else "live"

        def repeat(trials: Trials, chosen: Sequence[Method], sessions: int, equal: bool) -> list[dict[str, Any]]:
            address = random_key.child("sensitivity", sessions, int(equal))
            found = [trials.run(chosen, sessions, address.child(trial)) for trial in range(settings.trials)]
            labels = {"sessions": sessions, "equal_rankers": equal, "better": None if equal else better}
            return [
                self._labels(method) | labels | self._tally(method, findings, equal)
                for method, findings in zip(chosen, zip(*found, strict=True), strict=True)
            ]

        contest, climbing = Trials(self.recorder, self.scorer, self.window), list(methods)
        for sessions in settings.sessions:
            rows += (step := repeat(contest, climbing, sessions, equal=False))
            unsettled = [max(row["candidate_wins"], row["live_wins"]) < settings.trials for row in step]
            climbing = [method for method, goes_on in zip(climbing, unsettled, strict=True) if goes_on]
        twin = Trials(self.recorder, self.site.models[0].scorer, self.window)
        rows += repeat(twin, methods, settings.sessions[len(settings.sessions) // 2], equal=True)
        order = [method.label for method in methods]
        return sorted(rows, key=lambda row: order.index(row["method"]))

    def _tally(self, method: Method, findings: Sequence[Finding], equal: bool) -> dict[str, Any]:
        winners = [finding.verdict.winner for finding in findings if finding.verdict]
        truth = 0.0 if equal else self.truth.get(method.target, (0, np.nan))[1]
        held = [
            abs(verdict.difference - finding.scale * truth) <= verdict.margin + _ROUNDING
            for finding in findings
            if (verdict := finding.verdict) and verdict.margin is not None
        ]
        reasons = (
            f.verdict.note if f.verdict else f.reason for f in findings if not f.verdict or f.verdict.margin is None
        )
        return {
            "trials": len(findings),
            "candidate_wins": winners.count("candidate"),
            "live_wins": winners.count("live"),
            "intervals": len(held),
            "coverage": float(np.mean(held)) if held and method.measures_target else None,
            "note": next(reasons, None),
        }
