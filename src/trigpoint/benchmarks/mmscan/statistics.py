"""MMScan's metrics for any weighting of the scans."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trigpoint.benchmarks.mmscan import THRESHOLDS
from trigpoint.benchmarks.mmscan.scorer import PER_SAMPLE, GroundingScore, scores_of
from trigpoint.core.scorecard import Tallies
from trigpoint.core.statistics.tallies import Clustered, Floats, Indices, SampleMeans, Weighted, ratio, tally_means


class GroundingStatistics(SampleMeans[GroundingScore]):
    cluster = "scan"
    bounded = True

    def cluster_of(self, unit_id: str, record: GroundingScore) -> str:
        return record.request.scan

    def tally_primary(self, scorer: Any, samples: Clustered[GroundingScore]) -> Tallies:
        values = np.array([record.values for record in samples.records])
        return tally_means(samples.cluster, samples.clusters, PER_SAMPLE, values, ())

    def tally(self, scorer: Any, samples: Clustered[GroundingScore]) -> Tallies:
        records = samples.records
        categories = [record.request.category for record in records]
        values = np.array([record.values for record in records])
        tallies = tally_means(samples.cluster, samples.clusters, PER_SAMPLE, values, zip(categories))
        target_counts = np.array([len(record.request.targets) for record in records])
        scans = samples.cluster.astype(np.min_scalar_type(samples.clusters))
        members = [np.flatnonzero(own).tolist() for own in tallies["groups"][:, None] == np.array(categories)]
        ranked, correct = zip(*(_ranking([records[n] for n in own], scans[own]) for own in members), strict=True)
        targets = [np.bincount(scans[own], target_counts[own], samples.clusters) for own in members]
        return tallies | {
            "targets": np.array(targets, np.int64).T,
            "ranked_clusters": np.concatenate(ranked),
            "ranked_correct": np.concatenate(correct, axis=1),
            "ranking_ends": np.cumsum([len(each) for each in ranked]),
        }

    def compute(self, tallies: Tallies, weights: Floats) -> Weighted:
        means = super().compute(tallies, weights)
        if "ranking_ends" not in tallies:
            return means
        cuts, targets = tallies["ranking_ends"][:-1], weights @ tallies["targets"]
        rankings = np.split(tallies["ranked_clusters"], cuts), np.split(tallies["ranked_correct"], cuts, axis=1)
        for table, wanted, scans, correct in zip(means.groups.values(), targets.T, *rankings, strict=True):
            for threshold, hits in zip(THRESHOLDS, correct, strict=True):
                area, found = _envelope_area(scans, np.flatnonzero(hits), weights)
                table[f"AP_C@{threshold}"], table[f"AR_C@{threshold}"] = ratio(area, wanted), ratio(found, wanted)
        sizes = (weights @ tallies["group_counts"][:, :, 0]).T
        for name in (f"{pooled}@{threshold}" for pooled in ("AP_C", "AR_C") for threshold in THRESHOLDS):
            by_category = np.array([table[name] for table in means.groups.values()])
            means.metrics[name] = ratio(np.nansum(by_category * sizes, axis=0), sizes.sum(axis=0))
        return means


def _ranking(records: list[GroundingScore], scans: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Each box's scan, and whether it is a true positive. Boxes after the last of those change nothing."""
    order = np.argsort(-scores_of(records), kind="stable")
    correct = np.concatenate([record.true_positive for record in records], axis=1)
    order = order[: np.flatnonzero(np.logical_or.reduce(correct)[order]).max(initial=-1) + 1]
    return np.repeat(scans, [len(record.scores) for record in records])[order], correct[:, order]


def _envelope_area(scans: NDArray[Any], hits: Indices, weights: Floats) -> tuple[Floats, Floats]:
    """The sum of the precision envelope over the true positives at the places `hits`, and their weight."""
    gained = weights[:, scans[hits]]
    precision = ratio(gained.cumsum(axis=1), _weighted_ranks(scans, hits, weights), 0.0)
    envelope = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
    return np.einsum("rh,rh->r", envelope, gained), gained.sum(axis=1)


def _weighted_ranks(scans: NDArray[Any], hits: Indices, weights: Floats) -> Floats:
    """The weight of the boxes up to each hit. Most scans share one weight, so only the others' boxes are counted."""
    usual = np.sort(weights, axis=1)[:, [weights.shape[1] // 2]]
    unusual = (weights != usual).any(axis=0)
    places = np.flatnonzero(unusual[scans])
    shape = int(unusual.sum()), len(hits) + 1
    cells = (unusual.cumsum() - 1)[scans[places]] * shape[1] + np.searchsorted(hits, places)
    counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)[:, :-1].cumsum(axis=1, dtype=np.float64)
    ranks: Floats = usual * (hits + 1) + (weights - usual)[:, unusual] @ counts
    return ranks
