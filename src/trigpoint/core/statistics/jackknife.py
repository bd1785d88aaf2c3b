"""Intervals by the jackknife, which finds a metric's error from how it moves when each cluster is left out.

Unlike a bootstrap sample, which lacks a third of the clusters, each replicate keeps nearly all the rare classes.
Where clusters act together, as in a mean over rare classes, the variance errs high (Efron and Stein, 1981).
Student's t is computed here, for any degrees of freedom from 1, since SciPy takes longer to import than a score.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trigpoint.core.scorecard import SAME_SIZE, Tallies
from trigpoint.core.scorer import Values
from trigpoint.core.statistics.tallies import Floats, Indices, Statistics, Weighted

LEVEL = 0.95
# Beyond this many clusters they are left out in random blocks, which is all that the seed is for.
MOST_REPLICATES = 1000
SEED = 0
NOT_REPRODUCED = "the benchmark's statistics do not compute it"

_ROWS_AT_ONCE = 64
# Relative changes below this are rounding.
_ROUNDING = 1e-11


def two_sided_p(t: float, degrees: float) -> float:
    """Return the chance of a value further from 0 than t."""
    square = t * t
    x, rest, half = degrees / (degrees + square), square / (degrees + square), degrees / 2
    if not rest:
        return 1.0
    front = math.exp(half * math.log(x) + math.log(rest) / 2 - _log_beta(half))
    if x < (half + 1) / (half + 2.5):
        return front * _beta_fraction(half, 0.5, x) / half
    return 1 - front * _beta_fraction(0.5, half, rest) / 0.5


def critical_value(p: float, degrees: float) -> float:
    """Return the t with this two-sided p. The tail is convex, so Newton's steps rise to it and never overshoot."""
    t, step = 0.0, 1.0
    while step > 1e-9:
        density = math.exp(-(degrees + 1) / 2 * math.log1p(t * t / degrees) - _log_beta(degrees / 2))
        step = (two_sided_p(t, degrees) - p) * math.sqrt(degrees) / (2 * density)
        t += step
    return t


def _log_beta(a: float) -> float:
    """Return the logarithm of the beta function of a and one half."""
    return math.lgamma(a) + math.lgamma(0.5) - math.lgamma(a + 0.5)


def _beta_fraction(a: float, b: float, x: float) -> float:
    """The continued fraction of the incomplete beta function, by Lentz's method."""
    c, d = 1.0, 1 / (1 - (a + b) * x / (a + 1))
    value = d
    for m in range(1, 1000):
        middle = a + 2 * m
        for term in (m * (b - m) * x / (middle - 1) / middle, -(a + m) * (a + b + m) * x / middle / (middle + 1)):
            c, d = 1 + term / c, 1 / (1 + term * d)
            value *= c * d
        if abs(c * d - 1) < 1e-14:
            break
    return value


class Spread(NamedTuple):
    """A standard error, and its degrees of freedom."""

    error: float
    degrees: float

    def around(self, value: float, *, bounded: bool = False) -> tuple[float, float]:
        """Return the interval around a value. With `bounded`, it stays within 0 to 1."""
        margin = critical_value(1 - LEVEL, self.degrees) * self.error
        if not (bounded and 0 < value < 1):
            return value - margin, value + margin
        # Symmetric in the log-odds, since a score near 0 or 1 has more room on one side.
        shrink = math.exp(-margin / (value * (1 - value)))
        return value * shrink / (value * shrink + 1 - value), value / (value + (1 - value) * shrink)

    def p_value(self, difference: float) -> float:
        return two_sided_p(difference / self.error, self.degrees)


class Jackknife:
    """A plan for leaving out clusters, one at a time or, where there are very many, in blocks.

    Give the clusters' `names` unless they are sorted, so that the blocks do not depend on their order.
    """

    def __init__(
        self, statistics: Statistics[Any], strata: NDArray[np.str_], unit: str, names: NDArray[np.str_] | None = None
    ) -> None:
        self.statistics, self.noun = statistics, statistics.cluster or unit
        _, self.stratum, self.stratum_sizes = np.unique(strata, return_inverse=True, return_counts=True)
        self.clusters = len(strata)
        self.block_counts = np.minimum(
            self.stratum_sizes, np.maximum(2, MOST_REPLICATES * self.stratum_sizes // self.clusters)
        )
        self.block_stratum = np.repeat(np.arange(len(self.block_counts)), self.block_counts)
        self.block = np.empty(self.clusters, np.intp)
        for number, (blocks, end) in enumerate(zip(self.block_counts, self.block_counts.cumsum(), strict=True)):
            members = np.flatnonzero(self.stratum == number)
            if len(members) > blocks:
                members = members if names is None else members[np.argsort(names[members])]
                members = np.random.RandomState(SEED).permutation(members)  # this stream is the same in every NumPy
            self.block[members] = end - blocks + np.arange(len(members)) % blocks

    def describe(self) -> dict[str, Any]:
        """Say how intervals are made, as a scorecard or a comparison records it."""
        return {
            "method": "jackknife",
            "level": LEVEL,
            "resampled": self.noun,
            "clusters": self.clusters,
            "strata": len(self.stratum_sizes),
            "seed": SEED,
            **({"scope": SAME_SIZE} if self.statistics.class_average else {}),
        }

    def series(self, tallies: Tallies, columns: Indices | None = None) -> Weighted:
        """Compute each metric with all clusters, and then with each block left out.

        `columns` says which of the clusters the tallies have, if not all in order.
        """
        return self._computed(tallies, columns, self._weights())

    def each_alone(self, tallies: Tallies, columns: Indices) -> Weighted:
        """Compute the metrics of each block by itself."""
        blocks = _in_runs(np.arange(len(self.block_stratum))[:, None])
        return self._computed(tallies, columns, (np.where(self.block == kept, 1.0, 0.0) for kept in blocks))

    def _computed(self, tallies: Tallies, columns: Indices | None, weights: Iterator[Floats]) -> Weighted:
        parts = [self.statistics.compute(tallies, w if columns is None else w[:, columns]) for w in weights]
        return Weighted(
            _joined([part.metrics for part in parts]),
            {name: _joined([part.groups[name] for part in parts]) for name in parts[0].groups},
        )

    def _weights(self) -> Iterator[Floats]:
        # The rest of a stratum makes up for the block, so that the strata keep their shares.
        sizes = self.stratum_sizes[self.block_stratum]
        make_up = np.append(sizes / np.maximum(sizes - np.bincount(self.block), 1), 1.0)
        for left_out in _in_runs(np.arange(-1, len(self.block_stratum))[:, None]):
            weights = np.where(self.stratum == self.block_stratum[left_out], make_up[left_out], 1.0)
            weights[self.block == left_out] = 0
            yield weights

    def spread(self, *whole: Floats, holders: int | None = None) -> Spread | str:
        """Return the error of one series, or of the second less the first, or else why none can be given."""
        fewest, noun = self.statistics.fewest_clusters, self.noun
        if (count := self.clusters) < fewest:
            return f"it takes {fewest} {noun}s, and there {'is' if count == 1 else 'are'} {count}"
        # A rare class's score can hang on one scene full of its false positives, which most test sets lack.
        if holders is not None and holders < (needed := max(fewest, math.ceil(self.clusters / 2))):
            return f"it takes {needed} {noun}s that have it, and there {'is' if holders == 1 else 'are'} {holders}"
        if not np.isfinite(series := np.array(whole)).all():
            return f"it rests on a single {noun}"
        rounding = _ROUNDING * max(1.0, np.abs(series[:, 0]).max())
        moving = (np.abs(series[:, 1:] - series[:, :1]) > rounding).any(axis=0)
        if np.any(moving & (self.block_counts[self.block_stratum] == 1)):
            return f"one of its parts has a single {noun}"
        values = whole[1] - whole[0] if len(whole) == 2 else whole[0]
        replicates = values[1:]
        centres = np.bincount(self.block_stratum, replicates) / self.block_counts
        squares = (replicates - centres[self.block_stratum]) ** 2 * (1 - 1 / self.block_counts)[self.block_stratum]
        if squares.max() <= rounding**2:
            return f"it is the same in every {noun}, which does not show that it is certain"
        if (count := int(moving.sum())) < fewest:
            return f"it takes {fewest} {noun}s that bear on it, and there are {count}"
        variance, strata = float(squares.sum()), int(np.count_nonzero(np.bincount(self.block_stratum[moving])))
        # Satterthwaite: a variance that comes from a few clusters is itself uncertain.
        unevenness = float(np.sum((squares / variance) ** 2)) - 1 / count
        return Spread(math.sqrt(variance), max(1.0, min(count - strata, 2 / max(unevenness, 1e-12))))


def _in_runs(rows: NDArray[Any]) -> Iterator[NDArray[Any]]:
    return (rows[start : start + _ROWS_AT_ONCE] for start in range(0, len(rows), _ROWS_AT_ONCE))


def _joined(parts: list[dict[str, Floats]]) -> dict[str, Floats]:
    return parts[0] if len(parts) == 1 else {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def reproduces(series: Floats | None, value: float) -> bool:
    """Tell whether the tallies give the scorecard's number. If not, their spread is that of something else."""
    return series is not None and math.isclose(series[0], value, rel_tol=1e-6, abs_tol=1e-9)


class Intervals(NamedTuple):
    """A scorecard's intervals, the reason for each metric that has none, and how they were made."""

    found: dict[str, tuple[float, float]]
    withheld: dict[str, str]
    method: dict[str, Any]


def estimate_intervals(statistics: Statistics[Any], tallies: Tallies, wanted: Values, unit: str) -> Intervals:
    """Estimate an interval around each of the `wanted` metrics' values."""
    jackknife = Jackknife(statistics, tallies["strata"], unit, tallies["clusters"])
    series = jackknife.series(tallies).metrics
    intervals = Intervals({}, {}, jackknife.describe())
    for name, value in wanted.items():
        if value is None:
            intervals.withheld[name] = "it has no value"
        elif not reproduces(series.get(name), value):
            intervals.withheld[name] = NOT_REPRODUCED
        elif isinstance(spread := jackknife.spread(series[name]), Spread):
            intervals.found[name] = spread.around(value, bounded=statistics.bounded)
        else:
            intervals.withheld[name] = spread
    return intervals
