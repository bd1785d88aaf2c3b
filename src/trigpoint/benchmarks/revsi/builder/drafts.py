"""The questions that one scene allows, before any is chosen or worded: amounts, directions and nearness."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import accumulate, islice, pairwise
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trigpoint.benchmarks.revsi.builder.rules import QuestionRules
from trigpoint.benchmarks.revsi.builder.scenes import Instances, Scene, broader_names, name_key, unclear_names
from trigpoint.metrics.box_distance import Boxes, Floats, box_distances, shadow_distances

# Lengths, areas and angles are counted in whole millionths. A value that lies on a threshold, or halfway between two
# answers, then falls on the same side wherever the scene is put.
UNIT = 1_000_000

Millionths = NDArray[np.int64]

LEAST_DISTANCE = UNIT
# How often a name in `counted_alone` is asked about where it occurs once.
ALONE_SHARE = 0.4
# Scores are relative, so answers are balanced over bands that each reach a quarter higher than the last.
BAND_RATIO = 1.25
# Pairs to choose from, for each one that is asked about.
PAIR_CHOICE = 20

MOST_WIDTH = 1.4
LEAST_SEPARATION = 3 * UNIT // 2
LEAST_ANGLE = 35 * UNIT
MOST_STRAY_CORNERS = 2
_TURN = 360 * UNIT

OPTIONS = 4
LEAST_OPTION_DISTANCE = UNIT
LEAST_DIFFERENCE = 3 * UNIT // 10
# Anchors to choose from, for each one that is asked about.
ANCHOR_CHOICE = 2


class Draft(NamedTuple):
    """A question before it is worded. For multiple choice, `answer` is the text of the right option."""

    # The names that it asks about, and the template's words.
    names: tuple[str, ...]
    words: Mapping[str, str]
    answer: str
    # Questions with the same value here count as having the same answer when answers are balanced.
    band: Hashable
    options: tuple[str, ...] = ()
    # The answer if only these instances are seen, at least one of each name. None if it is no longer clear.
    answer_among: Callable[[Instances], str | None] | None = None


def millionths(values: Floats) -> Millionths:
    return np.rint(values * UNIT).astype(np.int64)


class Survey:
    def __init__(self, scene: Scene, rules: QuestionRules) -> None:
        self.scene, self.rules = scene, rules
        self._called = {name: {name_key(name), *broader_names(name)} for name in scene.instances}
        # Beside an office chair, "the chair" could mean either, and a count of chairs could take in both.
        self.unclear = unclear_names(scene.instances)
        never = {*self.unclear, *self.among(rules.exclude)}
        self._names = [name for name in scene.instances if name not in never]
        self._from_above: dict[tuple[int, ...], Millionths] = {}

    def among(self, listed: Iterable[str]) -> set[str]:
        """The scene's names that a list covers: `door` covers `Glass door`."""
        keys = set(map(name_key, listed))
        return {name for name, called in self._called.items() if not keys.isdisjoint(called)}

    def names(self, kind: str) -> list[str]:
        excluded = self.among(self.rules.types[kind].exclude)
        return [name for name in self._names if name not in excluded]

    def unique(self, kind: str) -> dict[str, int]:
        """The names that occur once, and their rows."""
        return {name: rows[0] for name in self.names(kind) if len(rows := self.scene.instances[name]) == 1}

    @cached_property
    def distances(self) -> dict[str, Millionths]:
        """From each unique object to every row."""
        unique = {name: rows[0] for name in self._names if len(rows := self.scene.instances[name]) == 1}
        metres = box_distances(self.scene.boxes.take(list(unique.values())), self.scene.boxes)
        return dict(zip(unique, millionths(metres), strict=True))

    def distances_from_above(self, rows: tuple[int, ...]) -> Millionths:
        if rows not in self._from_above:
            self._from_above[rows] = millionths(shadow_distances(self.scene.boxes.take(list(rows))))
        return self._from_above[rows]


def count_one(survey: Survey, kind: str, rng: Random) -> Iterator[Draft]:
    alone = survey.among(survey.rules.counted_alone)
    for name in survey.names(kind):
        if len(survey.scene.instances[name]) > 1 or (name in alone and rng.random() < ALONE_SHARE):
            yield _count(survey, {"name": name})


def count_two(survey: Survey, kind: str, rng: Random) -> Iterator[Draft]:
    names = [name for name in survey.names(kind) if len(survey.scene.instances[name]) > 1]
    for first, second in islice(_shuffled_pairs(names, rng), PAIR_CHOICE * survey.rules.types[kind].cap):
        yield _count(survey, {"first": first, "second": second})


def distance(survey: Survey, kind: str, rng: Random) -> Iterator[Draft]:
    rows = survey.unique(kind)
    gaps = ((a, b, int(survey.distances[a][rows[b]])) for a, b in _shuffled_pairs(list(rows), rng))
    apart = (each for each in gaps if each[2] >= LEAST_DISTANCE)
    for first, second, gap in islice(apart, PAIR_CHOICE * survey.rules.types[kind].cap):
        yield _amount({"first": first, "second": second}, f"{gap / UNIT:.1f}")


def size(survey: Survey, kind: str, rng: Random) -> Iterator[Draft]:
    for name, row in survey.unique(kind).items():
        # An answer of 0 scores nothing, whatever the reply.
        if centimetres := round(float(survey.scene.boxes.extents[row].max()) * 100):
            yield _amount({"name": name}, str(centimetres))


def area(survey: Survey, kind: str, rng: Random, *, several_rooms: bool) -> Iterator[Draft]:
    scene = survey.scene
    if scene.area and scene.several_rooms == several_rooms and float(answer := f"{round(scene.area, 6):.1f}"):
        yield _amount({}, answer)


def _count(survey: Survey, words: dict[str, str]) -> Draft:
    total = partial(_total, tuple(words.values()))
    return _amount(words, total(survey.scene.instances), total)


def _total(names: Sequence[str], instances: Instances) -> str:
    return str(sum(len(instances[name]) for name in names))


def _amount(words: dict[str, str], answer: str, among: Callable[[Instances], str] | None = None) -> Draft:
    return Draft(tuple(words.values()), words, answer, math.floor(math.log(float(answer), BAND_RATIO)), (), among)


def _shuffled_pairs(names: Sequence[str], rng: Random) -> Iterator[tuple[str, str]]:
    """Each pair once, either way round. It shuffles as it goes, since few are taken."""
    firsts, seconds = np.triu_indices(len(names), 1)
    moved: dict[int, int] = {}
    for left in range(len(firsts), 0, -1):
        drawn = rng.randrange(left)
        pair, moved[drawn] = moved.get(drawn, drawn), moved.get(left - 1, left - 1)
        first, second = names[firsts[pair]], names[seconds[pair]]
        yield (first, second) if rng.random() < 0.5 else (second, first)


class Sectors(NamedTuple):
    """Counter-clockwise from straight ahead, seen from above."""

    names: tuple[str, ...]
    bounds: tuple[int, ...]

    def of(self, angles: Millionths) -> NDArray[np.intp]:
        return np.searchsorted(self.bounds, angles // UNIT, "right") - 1

    def are_clear(self, angles: Millionths) -> NDArray[np.bool_]:
        bounds, sectors = np.array(self.bounds) * UNIT, self.of(angles)
        return np.asarray(np.minimum(angles - bounds[sectors], bounds[sectors + 1] - angles) >= LEAST_ANGLE)


EASY = Sectors(("left", "back", "right"), (0, 135, 225, 360))
HARD = Sectors(("front-left", "back-left", "back-right", "front-right"), (0, 90, 180, 270, 360))


def direction(survey: Survey, kind: str, rng: Random, *, sectors: Sectors, backward: bool) -> Iterator[Draft]:
    """Ask where a third object lies for someone at one who faces a second, or faces away from it.

    No draw depends on a sector's name, so a mirrored scene gets the same questions.
    """
    widths = _widths(survey.scene.boxes)
    rows = {name: row for name, row in survey.unique(kind).items() if widths[row] <= MOST_WIDTH}
    names, boxes = list(rows), survey.scene.boxes.take(list(rows.values()))
    # What is this far apart seen from above is at least as far apart in space.
    apart = survey.distances_from_above(tuple(rows.values())) >= LEAST_SEPARATION
    # Each object's centre, then its corners.
    points = np.concatenate([boxes.centres[:, None], boxes.corners()], axis=1)[..., :2]
    cap, found = survey.rules.types[kind].cap, Counter[int]()
    draws = np.random.RandomState(rng.getrandbits(32))
    for visited, observer in enumerate(rng.sample(range(len(names)), len(names))):
        if visited >= cap and all(found[sector] >= cap for sector in range(len(sectors.names))):
            return
        bearings = _bearings(points - points[observer, 0])
        ahead = bearings[:, 0] + 180 * backward
        landmarks, targets = np.nonzero(apart & apart[observer] & apart[observer, :, None])
        order = draws.permutation(len(landmarks))
        landmarks, targets = landmarks[order], targets[order]
        angles = millionths(bearings[targets, 0] - ahead[landmarks]) % _TURN
        clear = sectors.are_clear(angles)
        landmarks, targets, answers = landmarks[clear], targets[clear], sectors.of(angles[clear])
        corners = sectors.of(millionths(bearings[targets, 1:] - ahead[landmarks, None]) % _TURN)
        whole = (corners != answers[:, None]).sum(axis=1) <= MOST_STRAY_CORNERS
        firsts = [np.flatnonzero(whole & (answers == sector))[:cap] for sector in range(len(sectors.names))]
        for n in np.sort(np.concatenate(firsts)):
            words = {"observer": names[observer], "landmark": names[landmarks[n]], "target": names[targets[n]]}
            found[int(answers[n])] += 1
            answer = sectors.names[answers[n]]
            yield Draft(tuple(words.values()), words, answer, answer, sectors.names)


def _widths(boxes: Boxes) -> Floats:
    """The longer of each box's two most level sides. Annotations put the upright side in any column."""
    upright = millionths(abs(boxes.axes[:, 2])).argmax(axis=1)
    return np.asarray(np.where(np.arange(3) == upright[:, None], 0, boxes.extents).max(axis=1))


def _bearings(offsets: Floats) -> Floats:
    return np.asarray(np.degrees(np.arctan2(offsets[..., 1], offsets[..., 0])))


def nearness(survey: Survey, kind: str, rng: Random, *, farthest: bool) -> Iterator[Draft]:
    """Ask which of four things is closest to an object, or farthest from it."""
    anchors, instances = list(survey.unique(kind)), survey.scene.instances
    names = list(anchors) if farthest else survey.names(kind)
    rng.shuffle(anchors)
    wanted = ANCHOR_CHOICE * survey.rules.types[kind].cap
    for anchor in anchors:
        if not wanted:
            return
        gaps = survey.distances[anchor].tolist()
        ranked = [each for each in _ranked(gaps, names, instances) if each[0] > LEAST_OPTION_DISTANCE]
        if places := _spaced_sample([gap for gap, _ in ranked], rng):
            options = tuple(rng.sample([ranked[place][1] for place in places], OPTIONS))
            answer = ranked[places[-1 if farthest else 0]][1]
            among = None if farthest else partial(_closest, gaps, options)
            yield Draft((anchor, *options), {"anchor": anchor}, answer, answer, options, among)
            wanted -= 1


def _ranked(gaps: Sequence[int], names: Sequence[str], instances: Instances) -> list[tuple[int, str]]:
    """Each name with the distance of its nearest instance, nearest first."""
    return sorted((min(map(gaps.__getitem__, instances[name])), name) for name in names)


def _closest(gaps: Sequence[int], options: Sequence[str], instances: Instances) -> str | None:
    """With fewer instances an option may lie farther off, which can change the answer or use up the margin."""
    ranked = _ranked(gaps, options, instances)
    return ranked[0][1] if all(b[0] - a[0] > LEAST_DIFFERENCE for a, b in pairwise(ranked)) else None


def _spaced_sample(gaps: Sequence[int], rng: Random) -> list[int]:
    """Four places in a sorted list whose values keep the margin, each such set being as likely. Empty if none does."""
    following = [bisect_right(gaps, gap + LEAST_DIFFERENCE) for gap in gaps]
    # ways[k][i] counts the sets of k places from place i on.
    ways = [[1] * (len(gaps) + 1)]
    for _ in range(OPTIONS):
        ways.append(list(accumulate((ways[-1][after] for after in reversed(following)), initial=0))[::-1])
    if not ways[OPTIONS][0]:
        return []
    places, place = [], 0
    for left in range(OPTIONS, 0, -1):
        drawn = rng.randrange(ways[left][place])
        while ways[left][place + 1] > drawn:
            place += 1
        places.append(place)
        place = following[place]
    return places
