"""The means over novel views for any weighting of the scenes."""

from collections.abc import Iterable, Mapping
from typing import Any

from trigpoint.benchmarks.scannetpp.nvs.scorer import RenderScore
from trigpoint.core.statistics.tallies import SampleMeans


class NovelViewStatistics(SampleMeans[RenderScore]):
    cluster = "scene"

    def cluster_of(self, unit_id: str, record: RenderScore) -> str:
        return record.scene

    def groups_of(self, record: RenderScore) -> Iterable[str]:
        return (record.scene,)

    def values_of(self, scorer: Any, record: RenderScore) -> Mapping[str, object]:
        return record.values

    def may_differ(self, setting: str, a: object, b: object) -> bool:
        """One may lack LPIPS, but two LPIPS must come from the same weights."""
        return setting == "metrics" or (setting == "lpips_backbone" and None in (a, b))
