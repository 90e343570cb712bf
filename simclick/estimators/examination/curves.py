"""An examination curve as an estimate, with its intervals and the reason for its gaps."""

import numpy as np

from simclick.core.arrays import Bools, Floats
from simclick.errors import UnsupportedError
from simclick.estimators.base import Estimate
from simclick.estimators.uncertainty.intervals import Z
from simclick.log import ClickLog


def curve(values: Floats, log_covariance: Floats | None, cause: str, log: ClickLog) -> Estimate:
    """An examination curve, with intervals that are symmetric on the log scale if there is a covariance.

    ``cause`` says why a rank that is NaN has no estimate.
    """
    if len(values) > 1 and np.isnan(values[1:]).all():
        raise UnsupportedError(f"examination cannot be identified at any rank: {cause}")
    note = missing_ranks(np.isnan(values), cause, log)
    if log_covariance is None:
        return Estimate("examination", "rank", values, note=note)
    spread = np.exp(np.minimum(Z * np.sqrt(np.maximum(np.diag(log_covariance), 0)), 100))
    covariance = np.nan_to_num(log_covariance * np.outer(values, values))
    return Estimate("examination", "rank", values, values / spread, values * spread, covariance=covariance, note=note)


def missing_ranks(missing: Bools, cause: str, log: ClickLog) -> str:
    """A note on the [slots] ranks with no estimate. Those below the log's longest page are not missed."""
    ranks = np.flatnonzero(missing[: log.counts.rank.max(initial=0)]) + 1
    return f"no estimate at rank {_runs(ranks.tolist())}: {cause}" if len(ranks) else ""


def _runs(numbers: list[int]) -> str:
    """Ascending numbers as ``2, 5-8``."""
    present = set(numbers)
    firsts, lasts = ([number for number in numbers if number + step not in present] for step in (-1, 1))
    return ", ".join(f"{a}" if a == b else f"{a}-{b}" for a, b in zip(firsts, lasts, strict=True))
