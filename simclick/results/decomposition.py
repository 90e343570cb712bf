"""Splits an estimator's error over replicates into bias and noise, entry by entry."""

from typing import NamedTuple

import numpy as np

from simclick.core.arrays import Floats, Ints, ratio, sum_by
from simclick.core.statistics import jackknife_margin


class Measured(NamedTuple):
    """A figure with its 95% Monte Carlo interval; None for what the replicates cannot tell."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


class Decomposition(NamedTuple):
    bias: Measured
    sd: Measured
    rmse: Measured


def decompose(error: Floats, entry: Ints, replicate: Ints) -> Decomposition:
    """Root mean squares, over entries, of the bias, the standard deviation and the error.

    The arguments are [rows], with one row for each entry (a rank or a pair, numbered from 0) in each
    replicate (numbered from 0) that has an estimate of it. An entry weighs as much as it has rows.

    An entry's squared mean error overstates its squared bias by variance / n, so that is taken off. Both
    need two rows. Intervals come from leaving out whole replicates, within which errors are correlated.
    """
    entries, replicates = int(entry.max()) + 1, int(replicate.max()) + 1
    count = np.bincount(entry).astype(float)
    mean = sum_by(entry, error, entries) / count
    residual = error - mean[entry]
    scatter = sum_by(entry, residual**2, entries)

    # Leaving a replicate out changes only the entries that it holds, each by its one row.
    fewer = count[entry] - 1
    shift = ratio(residual, fewer, empty=0)
    without_row = _terms(fewer, mean[entry] - shift, scatter[entry] - residual * (residual + shift))
    terms = _terms(count, mean, scatter)
    totals = terms.sum(axis=1)
    left_out = totals[:, None] + [sum_by(replicate, row, replicates) for row in without_row - terms[:, entry]]
    return _decomposition(totals, left_out)


def decompose_draws(first: Floats, second: Floats, replicate: Ints) -> Decomposition:
    """``decompose`` where no two replicates share an entry, but each has drawn its [rows] errors twice.

    ``second`` is NaN where there was no second estimate.
    """
    errors = np.array([first, second])
    mean = np.nanmean(errors, axis=0)
    terms = _terms(2.0 - np.isnan(second), mean, np.nansum((errors - mean) ** 2, axis=0))
    by_replicate = np.array([sum_by(replicate, row, 0) for row in terms])
    totals = by_replicate.sum(axis=1)
    return _decomposition(totals, totals[:, None] - by_replicate)


def _decomposition(totals: Floats, left_out: Floats) -> Decomposition:
    bias, variance, square = zip(_mean_squares(totals), _mean_squares(left_out), strict=True)
    return Decomposition(_bias(*bias), _root(*variance), _root(*square))


def root_mean_square(squares: Floats) -> Measured:
    """The root of the mean of one mean square from each replicate."""
    return _root(squares.mean(), ratio(squares.sum() - squares, len(squares) - 1))


def _terms(count: Floats, mean: Floats, scatter: Floats) -> Floats:
    """[5, entries] Weighted squared bias and variance, their weight, and the summed squared error with its own."""
    weight = np.where(count > 1, count, 0)
    variance = ratio(scatter, count - 1, empty=0)
    squared_bias = mean**2 - ratio(variance, count, empty=0)
    return np.array([weight * squared_bias, weight * variance, weight, count * mean**2 + scatter, count])


def _mean_squares(totals: Floats) -> list[Floats]:
    return [ratio(totals[0], totals[2]), ratio(totals[1], totals[2]), ratio(totals[3], totals[4])]


def _root(square: Floats, left_out: Floats) -> Measured:
    if np.isnan(square):
        return Measured()
    value, margin = float(np.sqrt(max(float(square), 0))), jackknife_margin(np.sqrt(np.maximum(left_out, 0)))
    return Measured(value) if margin is None else Measured(value, max(value - margin, 0), value + margin)


def _bias(square: Floats, left_out: Floats) -> Measured:
    """The interval is found for the square, whose unbiased estimate can fall below 0, the least possible."""
    if np.isnan(square):
        return Measured()
    least, margin = max(float(square), 0), jackknife_margin(left_out)
    ends = [] if margin is None else [max(least - margin, 0), least + margin]
    return Measured(*np.sqrt([least, *ends]).tolist())
