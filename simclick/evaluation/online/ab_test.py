"""The A/B test: each user sees one of the two rankers."""

from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from simclick.core.arrays import Bools, Floats, Ints
from simclick.core.settings import Probability
from simclick.evaluation.base import Online, Verdict, Visitors
from simclick.evaluation.means import Sample
from simclick.plugins import register


@register
class ABTest(Online):
    """Shows each user one ranker throughout, and compares the two groups' mean outcome per session."""

    type: Literal["ab_test"] = "ab_test"
    baseline: ClassVar[bool] = True
    share: Annotated[Probability, Field(gt=0, lt=1)] = 0.5
    """The share of users who get the candidate."""

    def observe(self, visitors: Visitors) -> list[Ints | Bools]:
        treated = visitors.user_coins.uniform("group") < self.share
        pages = np.concatenate([visitors.live, visitors.candidate])
        seen = visitors.show(pages, visitors.visit + treated * len(visitors.live))
        return [treated, seen.satisfied.max(axis=1) if self.outcome == "success" else seen.click.sum(axis=1)]

    def analyse(self, sample: Sample, records: list[Floats]) -> Verdict:
        treated, outcome = records
        control = sample.mean(outcome, by=1 - treated)
        return Verdict.of(sample.mean(outcome, by=treated) - control, control.value)
