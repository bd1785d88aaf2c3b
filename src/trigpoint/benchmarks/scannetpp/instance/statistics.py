"""Instance AP for any weighting of the scenes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trigpoint.benchmarks.scannetpp.instance.matching import THRESHOLDS, Detections
from trigpoint.benchmarks.scannetpp.instance.scorer import SceneMatches
from trigpoint.core.scorecard import Tallies
from trigpoint.core.statistics.tallies import Clustered, Floats, Statistics, Weighted, mean_of_present, ratio

_RANKED = ("ranked_clusters", "ranked_classes", "ranked_correct", "ranked_tied")


class InstanceStatistics(Statistics[SceneMatches]):
    bounded = True
    class_average = True

    def tally(self, scorer: Any, samples: Clustered[SceneMatches]) -> Tallies:
        return _tally(scorer, samples.records, THRESHOLDS)

    def tally_primary(self, scorer: Any, samples: Clustered[SceneMatches]) -> Tallies:
        return _tally(scorer, samples.records, THRESHOLDS[:1])

    def compute(self, tallies: Tallies, weights: Floats) -> Weighted:
        classes, thresholds = tallies["classes"].tolist(), tallies["thresholds"]
        rankings = zip(*(np.split(tallies[name], tallies["ranking_ends"][:-1]) for name in _RANKED), strict=True)
        areas = np.array([_areas(weights, len(classes), *ranking) for ranking in rankings])
        aps = ratio(areas, (weights @ tallies["targets"]).T)
        by_class = {"ap50": aps[0]}
        if len(thresholds) > 1:
            by_class |= {"ap": aps[thresholds >= 0.5].mean(axis=0), "ap25": aps[-1]}
        return Weighted(
            {metric: mean_of_present(values) for metric, values in by_class.items()},
            {name: {metric: values[n] for metric, values in by_class.items()} for n, name in enumerate(classes)},
        )

    def group_clusters(self, tallies: Tallies) -> Mapping[str, int]:
        return dict(zip(tallies["classes"].tolist(), np.count_nonzero(tallies["targets"], 0).tolist(), strict=True))


def _tally(scorer: Any, records: Sequence[SceneMatches], thresholds: Sequence[float]) -> Tallies:
    labels = list(dict.fromkeys(scorer.instance_classes))
    number = np.zeros(len(scorer.classes), np.int32)
    number[labels] = np.arange(len(labels))
    rankings = [_ranking([record.detections[n] for record in records], number) for n in range(len(thresholds))]
    return {
        "classes": np.array([scorer.classes[label] for label in labels], np.str_),
        "thresholds": np.array(thresholds),
        "targets": np.array([record.targets_by_class[labels] for record in records]),
        "ranking_ends": np.cumsum([len(ranking[0]) for ranking in rankings]),
        **dict(zip(_RANKED, map(np.concatenate, zip(*rankings, strict=True)), strict=True)),
    }


def _ranking(scenes: Sequence[Detections], class_number: NDArray[np.int32]) -> list[NDArray[Any]]:
    """The arrays of _RANKED at one threshold: by class, then by falling confidence."""
    labels, confidences, correct = map(np.concatenate, zip(*scenes, strict=True))
    clusters = np.repeat(np.arange(len(scenes), dtype=np.int32), [len(found.labels) for found in scenes])
    order = np.lexsort((-confidences, class_number[labels]))
    tied = np.zeros(len(order), np.bool_)
    tied[1:] = (np.diff(labels[order]) == 0) & (np.diff(confidences[order]) == 0)
    return [clusters[order], class_number[labels[order]], correct[order], tied]


def _areas(
    weights: Floats, classes: int, scenes: NDArray[Any], labels: NDArray[Any], correct: NDArray[Any], tied: NDArray[Any]
) -> Floats:
    """Each class's AP times its targets: a trapezoid for each confidence at which recall rises."""
    hits = np.append(0, np.cumsum(correct))
    edges = np.append(np.flatnonzero(~tied), len(tied))
    rising = np.flatnonzero(np.diff(hits[edges]))
    before, after = edges[rising], edges[rising + 1]
    places = np.array([np.searchsorted(labels, labels[before]), before, after])
    accepted, found = _since_first(weights, scenes, places), _since_first(weights, scenes[correct], hits[places])
    trapezoids = (found[:, 1] - found[:, 0]) * ratio(found, accepted, 1.0).sum(axis=1) / 2
    areas: Floats = (labels[before] == np.arange(classes)[:, None]) @ trapezoids.T
    return areas


def _since_first(weights: Floats, scenes: NDArray[Any], places: NDArray[Any]) -> Floats:
    """For each row of weights, the weight of the detections from the first row of `places` up to each other."""
    totals = np.zeros((len(weights), len(scenes) + 1))
    np.cumsum(weights.take(scenes, axis=1), axis=1, out=totals[:, 1:])
    reached = totals.take(places, axis=1)
    return reached[:, 1:] - reached[:, :1]
