"""The frame budgets: which frames each has, and which objects those show.

Their files have the form of ReVSI's sampled_video_frame_idx.json and obj_visibility.json.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from trigpoint.benchmarks.revsi.builder import ALL_FRAMES, BUDGETS
from trigpoint.benchmarks.revsi.builder.records import checked, label, read_mapping
from trigpoint.benchmarks.revsi.builder.scenes import Scene, name_key
from trigpoint.core.problems import ProblemLog, counted, quoted, refusal, some, suggest

_FIX = 'Write {"scene": {"64-frame": [0, ...], "32-frame": [0, ...], "16-frame": [0, ...]}}.'
_KEYS = {subset: f"{count}-frame" for subset, count in BUDGETS.items()}

# For one scene, each budget's frame numbers in the all-frame video. It is left out of a budget that is absent.
Frames = dict[str, list[int]]

VISIBILITY_FIX = 'Write {"scene": [{"object_id": 0, "visibility_64": true, "visibility_32": true, ...}, ...]}.'
_SAME_OBJECTS_FIX = "Give the visibility of the annotated objects, each once."

# The ids of one scene's objects that each subset shows.
Shown = dict[str, frozenset[int]]


def nested_frames(total: int) -> Frames:
    """Each budget at even steps through the one above it, from the first frame to the last."""
    frames, above = {}, list(range(total))
    for subset, count in BUDGETS.items():
        if count <= total:
            frames[subset] = above = [above[n] for n in np.linspace(0, len(above) - 1, count, dtype=int)]
    return frames


def as_released(index: Mapping[str, Frames]) -> dict[str, Frames]:
    return {scene: {_KEYS[subset]: each for subset, each in frames.items()} for scene, frames in sorted(index.items())}


def read_frame_index(path: Path, scene_ids: Sequence[str], log: ProblemLog) -> dict[str, Frames]:
    given, index = read_mapping(path, _FIX), {}
    for scene in scene_ids:
        where = f"{path}, scene {quoted(scene)}"
        with log.collecting():
            if scene not in given:
                fix = "Add it. With {} for its frames, it is left out of every budget."
                raise refusal("bad-frame-index", where, "the index lacks this scene", fix)
            index[scene] = _frames(checked(given[scene], dict[str, list[int]], where, _FIX), where, log)
    return index


def _frames(given: Mapping[str, list[int]], where: str, log: ProblemLog) -> Frames:
    if unknown := [key for key in given if key not in _KEYS.values()]:
        fix = suggest(unknown[0], list(_KEYS.values()))
        raise refusal("bad-frame-index", where, f"{quoted(unknown[0])} is no budget", fix)
    frames = {subset: given[key] for subset, key in _KEYS.items() if key in given}
    for subset, numbers in frames.items():
        if len(numbers) != BUDGETS[subset] or any(a >= b for a, b in pairwise([-1, *numbers])):
            found = "a negative, repeated or unsorted frame"
            found = found if len(numbers) == BUDGETS[subset] else counted(len(numbers), "frame")
            fix = f"Give {BUDGETS[subset]} rising numbers from 0, or remove the key to leave the scene out of {subset}."
            raise refusal("bad-frame-index", where, f"{_KEYS[subset]} has {found}", fix)
    for larger, smaller in pairwise(frames):
        if strays := sorted(set(frames[smaller]) - set(frames[larger])):
            message = f"{_KEYS[smaller]} has frames that {_KEYS[larger]} lacks: {some(strays)}"
            log.warn("frames-not-nested", where, message, "Take each budget from the one above it.")
    if any(numbers[0] for numbers in frames.values()):
        message = "a budget does not start at frame 0, and readers count a video's time from its own first frame"
        log.warn("late-first-frame", where, message, "Start each budget at 0, so that a frame has one time in all.")
    return frames


class _Row(msgspec.Struct):
    object_id: int
    visibility_64: bool
    visibility_32: bool
    visibility_16: bool
    object_name: str | None = None


def read_visibility(given: Mapping[str, Any], path: Path, scenes: Sequence[Scene], log: ProblemLog) -> dict[str, Shown]:
    shown = {}
    for scene in scenes:
        if scene.id in given:
            with log.collecting():
                shown[scene.id] = _shown(given[scene.id], scene, f"{path}, scene {quoted(scene.id)}", log)
    absent = [scene.id for scene in scenes if scene.id not in given]
    if len(absent) == len(scenes):
        log.error("no-visibility", path, f"it has none of the annotated scenes: {some(absent)}", VISIBILITY_FIX)
    elif absent:
        message = f"it lacks {counted(len(absent), 'scene')}, asked about in {ALL_FRAMES} only: {some(absent)}"
        log.warn("no-visibility", path, message, "Add them.", len(absent))
    return shown


def _shown(records: object, scene: Scene, place: str, log: ProblemLog) -> Shown:
    if not isinstance(records, list):
        raise refusal("wrong-shape", place, "this is no list of objects", VISIBILITY_FIX)
    names = {scene.object_ids[row]: name for name, rows in scene.instances.items() for row in rows}
    flags: dict[int, list[bool]] = {}
    read = 0
    for position, record in enumerate(records, 1):
        where = f"{place}, object {label(record, 'object_id', position)}"
        with log.collecting():
            row = checked(record, _Row, where, VISIBILITY_FIX)
            read += 1
            if row.object_id in flags:
                raise refusal("repeated-id", where, "this object is listed twice", _SAME_OBJECTS_FIX)
            flags[row.object_id] = [getattr(row, f"visibility_{count}") for count in BUDGETS.values()]
            _review(row, names.get(row.object_id), flags[row.object_id], where, log)
    if read == len(records) and (absent := [each for each in scene.object_ids if each not in flags]):
        message = f"it does not say whether these objects are visible: {some(absent, 20)}"
        raise refusal("no-visibility", place, message, _SAME_OBJECTS_FIX)
    return {subset: frozenset(each for each in flags if flags[each][n]) for n, subset in enumerate(BUDGETS)}


def _review(row: _Row, name: str | None, flags: list[bool], where: str, log: ProblemLog) -> None:
    if name is None:
        fix = "Annotate it if a video shows it, or counts will be too low."
        log.warn("unknown-object", where, "the annotations have no such object", fix)
    elif row.object_name and name_key(row.object_name) != name_key(name):
        message = f"it is {quoted(row.object_name)} here and {quoted(name)} in the annotations"
        log.error("other-object", where, message, "Use the same ids and names in both files.")
    if flags != sorted(flags, reverse=True):
        message = "it is visible in a smaller budget and not in a larger one, which has the same frames and more"
        log.warn("visibility-not-nested", where, message, "Check its flags. They were taken as they are.")
