"""VRT-Eval's pooled objects for any weighting of the images."""

from typing import Any

import numpy as np

from trigpoint.benchmarks.vrt import GOOD_IOU, SECTIONS
from trigpoint.benchmarks.vrt.scorer import SampleScore
from trigpoint.core.scorecard import Tallies
from trigpoint.core.scorer import Row
from trigpoint.core.statistics.tallies import Clustered, Floats, SampleMeans, Weighted, tally_means


class VrtStatistics(SampleMeans[SampleScore]):
    cluster = "image"
    bounded = True
    model_settings = ("box_format", "no_thinking")

    def tally(self, scorer: Any, samples: Clustered[SampleScore]) -> Tallies:
        prefix = "box_" if scorer.by_boxes else ""
        objects = [
            (number, [iou if section == own else np.nan for section in SECTIONS])
            for number, record in enumerate(samples.records)
            for own in SECTIONS
            for iou in getattr(record, own)
        ]
        owners = [number for number, _ in objects]
        ious = np.array([row for _, row in objects], np.float64).reshape(-1, len(SECTIONS))
        good = ious > GOOD_IOU
        values = np.hstack([ious, np.where(np.isnan(ious), np.nan, good), np.where(good, ious, np.nan)])
        columns = [f"{prefix}{section}_{name}" for name in ("miou", "lq", "sq") for section in SECTIONS]
        tags = (samples.records[number].tags for number in owners)
        return tally_means(samples.cluster[owners], samples.clusters, columns, values, tags)

    def compute(self, tallies: Tallies, weights: Floats) -> Weighted:
        means = super().compute(tallies, weights)
        for table in (means.metrics, *means.groups.values()):
            for name in [name for name in table if name.endswith("_sq")]:
                # With objects but no good one, the protocol says 0.
                table[name] = np.where(table[name.removesuffix("sq") + "lq"] == 0, 0.0, table[name])
        return means

    def sample_score(self, row: Row, metric: str) -> object:
        return row.get(metric.removeprefix("box_"))
