"""Benchmarks whose metrics are averages over long-tailed classes."""

import numpy as np

from perf.coverage.world import MODELS, World, bare, effects, sigmoid, skills
from trigpoint.benchmarks.scannetpp.instance.matching import THRESHOLDS, Detections
from trigpoint.benchmarks.scannetpp.instance.scorer import InstanceScorer, SceneMatches
from trigpoint.benchmarks.scannetpp.instance.statistics import InstanceStatistics
from trigpoint.benchmarks.scannetpp.semantic.scorer import Confusions, SemanticScorer
from trigpoint.benchmarks.scannetpp.semantic.statistics import SemanticStatistics

SCENES, ROOM_KINDS = 800, 6


class Classes:
    """The commonest are in every scene, and the rarest in the share `rarest`. Rare ones are smaller and harder."""

    def __init__(self, rng, count, *, rarest, rooms, level):
        self.rng, self.count, self.names = rng, count, [str(number) for number in range(count)]
        rank = np.arange(1, count + 1)
        self.frequency = np.minimum(1, (rank / 4) ** (np.log(rarest) / np.log(count / 4)))
        # With `rooms`, a rare class occurs in one kind of room only, so rare classes come and go together.
        own_room = rng.integers(ROOM_KINDS, size=count) == np.arange(ROOM_KINDS)[:, None]
        bound = rooms & (self.frequency < 1 / ROOM_KINDS)
        self.chance = np.where(bound, own_room * self.frequency * ROOM_KINDS, np.tile(self.frequency, (ROOM_KINDS, 1)))
        self.skill = level + 0.5 * np.log(self.frequency) + rng.normal(0, 0.8, count) + skills(rng, count, 0.2)

    def present(self):
        clutter = self.rng.lognormal(-0.08, 0.4)
        return self.rng.random(self.count) < self.chance[self.rng.integers(ROOM_KINDS)] * clutter


def labellings(rng, *, rarest, scene_spread, object_spread, rooms=False, level=1.5, strays=True):
    """With `strays`, wrong labels also name classes that the scene lacks, which then count with an IoU of 0."""
    classes = Classes(rng, 100, rarest=rarest, rooms=rooms, level=level)
    typical_size = 50_000 * classes.frequency * rng.lognormal(0, 0.7, 100)

    def scene():
        present = classes.present()
        present[:2] = True
        own = np.flatnonzero(present)
        sizes = 50 + (typical_size[own] * rng.lognormal(0, 0.9, len(own)) * rng.lognormal(0, 0.5)).astype(int)
        odds = classes.skill[:, own] + effects(rng, scene_spread, 1) + effects(rng, object_spread, len(own))
        right = rng.binomial(sizes, sigmoid(odds))
        appeal = typical_size * np.where(present, 1, 0.3 * strays)
        matrices = np.zeros((MODELS, 2, 100, 101), np.int32)
        for pair, hits in zip(matrices, right, strict=True):
            mistaken_for = rng.choice(100, (3, len(own)), p=appeal / appeal.sum())
            for matrix, found in zip(pair, (hits, (hits + sizes) // 2), strict=True):
                matrix[own, own] = found
                for labels in mistaken_for:
                    matrix[own, labels] += (sizes - found) // 3
        return [[Confusions(*pair)] for pair in matrices]

    scorer = bare(SemanticScorer, classes=classes.names)
    return World(SemanticStatistics(), scorer, "miou_top1", "iou_top1", [[scene() for _ in range(SCENES)]])


def detections(rng, *, rarest, scene_spread, object_spread, rooms=False, level=1.0):
    """A class's objects in one scene are alike, so they are found or missed together. Confidences have ties."""
    classes = Classes(rng, 84, rarest=rarest, rooms=rooms, level=level)

    def scene():
        targets = classes.present() * rng.geometric(1 / (1.3 + 2 * classes.frequency))
        labels = np.repeat(np.arange(84), targets)
        odds = (classes.skill + effects(rng, scene_spread, 1) + effects(rng, object_spread, 84))[:, labels]
        records = []
        for own, found in zip(odds, rng.random(len(labels)) < sigmoid(odds), strict=True):
            false = np.repeat(np.arange(84), rng.poisson(rng.lognormal(0, 0.5) * (targets + classes.frequency) / 3))
            logits = np.append(1 + own[found] / 3, np.full(len(false), -0.5)) + rng.normal(0, 0.4)
            confidences = sigmoid(rng.normal(logits)).round(2)
            overlaps = np.append(0.5 + rng.beta(2, 1.5, found.sum()) / 2, rng.uniform(0, 0.4, len(false)))
            named = np.append(labels[found], false)
            # A poor mask can only be matched to an object that nothing else has found.
            spare = targets - np.bincount(labels[found], minlength=84)
            overlaps[found.sum() :] *= np.arange(len(false)) - np.searchsorted(false, false) < spare[false]
            matches = [Detections(named, confidences, overlaps > threshold) for threshold in THRESHOLDS]
            records.append([SceneMatches(targets, matches, 0, 0, 0)])
        return records

    scorer = bare(InstanceScorer, classes=classes.names, instance_classes=list(range(84)))
    return World(InstanceStatistics(), scorer, "ap50", "ap50", [[scene() for _ in range(SCENES)]], by_rows=False)
