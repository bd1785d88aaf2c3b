"""The result of comparing two scorecards, as documented in docs/statistics.md."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from trigpoint.core.problems import Problem
from trigpoint.core.scorecard import Printable

# A p-value below this is called a difference.
SIGNIFICANCE = 0.05


@dataclass(frozen=True, kw_only=True)
class Difference:
    """B less A in one metric. Judge it by `p_adjusted`, which allows for the rest of its table; `interval` does not."""

    a: float | None
    b: float | None
    difference: float | None
    interval: tuple[float, float] | None = None
    p_value: float | None = None
    p_adjusted: float | None = None
    # Why there is no interval.
    note: str = ""


@dataclass(frozen=True)
class SampleChange:
    """One sample's score in A and in B."""

    id: str
    a: float
    b: float
    difference: float


class Setting(NamedTuple):
    """One setting's value in A and in B. None is an absent one."""

    a: Any
    b: Any


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparison(Printable):
    """The result of `compare`. `a` to `p_value` are of the primary metric, and every difference is B less A."""

    schema_version: int = 1
    benchmark: str
    primary: str
    higher_is_better: bool
    a: float | None
    b: float | None
    difference: float | None
    interval: tuple[float, float] | None
    p_value: float | None
    # All but the primary.
    metrics: dict[str, Difference]
    group_metric: str | None
    groups: dict[str, Difference]
    # Those that changed most, the largest change first.
    samples: list[SampleChange]
    settings: dict[str, Setting]
    method: dict[str, Any]
    problems: list[Problem]
