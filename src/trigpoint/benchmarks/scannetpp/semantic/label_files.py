"""A scene's predicted labels."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trigpoint.benchmarks.scannetpp.meshes import read_vertex_file, wrong_length
from trigpoint.core.limits import Limits
from trigpoint.core.problems import InputError, Place, ProblemLog, refusal
from trigpoint.formats.arrays import as_array, load_npy
from trigpoint.formats.integers import line_of_row, parse_integer_rows
from trigpoint.formats.submitted import plain_utf8
from trigpoint.formats.text import file_kind

FIX = "Write a line a vertex: its class's 0-based line in top100.txt, or three ranked ones with commas."

_TITLE_LINES = re.compile(rb"(?:[ \t,;]*+(?:[A-Za-z\x80-\xff][^\r\n]*+)?\r?\n){1,20}")
_COMMENT = re.compile(rb"#[^\r\n]*")
_SPACES_ALONE = re.compile(rb"^[ \t]+\r?$", re.MULTILINE)


def read_labels(path: Path, vertices: int | None, classes: int, limits: Limits, log: ProblemLog) -> NDArray[np.int32]:
    """One or three ranked labels a vertex."""
    raw = read_vertex_file(path, vertices, limits)
    if file_kind(raw) != "npy":
        text, ranked = _from_text(raw, path, log)
        return _checked(ranked, text, vertices, classes, path)
    if path.suffix == ".txt":  # any other suffix is reported already
        log.mendable("not-text", path, "this is a NumPy array, and the official server reads text", FIX)
    return accept_labels(load_npy(raw, path), vertices, classes, path)


def accept_labels(value: object, vertices: int | None, classes: int, where: Place) -> NDArray[np.int32]:
    array = as_array(value, where)
    if array.ndim not in (1, 2):
        raise refusal("wrong-shape", where, f"the array has the shape {array.shape}, not (n,) or (n, 3)", FIX)
    return _checked(array[:, None] if array.ndim == 1 else array, None, vertices, classes, where)


def _checked(
    ranked: NDArray[Any], text: bytes | None, vertices: int | None, classes: int, path: Place
) -> NDArray[np.int32]:
    def place(row: int) -> str:
        return f"{path}, row {row + 1}" if text is None else f"{path}, line {line_of_row(text, row)}"

    if len(ranked) and ranked.shape[1] not in (1, 3):
        raise refusal("wrong-shape", place(0), f"a vertex has {ranked.shape[1]:,} labels, not 1 or 3", FIX)
    faults = []
    if len(ranked) and not (0 <= ranked.min() <= ranked.max() < classes and _are_whole(ranked)):
        wrong = ~np.isin(ranked, np.arange(classes))
        row = int(wrong.any(axis=1).argmax())
        message = f"the label {ranked[row][wrong[row]][0]} is not in 0 to {classes - 1} ({wrong.sum():,} in this file)"
        faults.append(
            refusal("bad-label", place(row), message, f"{FIX} Every vertex needs one, even if unlabelled.", public=True)
        )
    if len(ranked) != (vertices or len(ranked) or 1):
        wanted = f"{vertices:,} lines, one a vertex," if vertices else "a line a vertex"
        faults.append(wrong_length(path, f"expected {wanted} and found {len(ranked):,}"))
    if faults:
        raise InputError(*(problem for fault in faults for problem in fault.problems))
    return ranked if text is not None else np.array(ranked, np.int32, order="C")


def encode_labels(ranked: NDArray[np.int32]) -> bytes:
    """As the official server wants them."""
    labels = range(int(ranked.max()) + 1)
    cells = np.array([b"%d," % label for label in labels])[ranked]
    cells[:, -1] = np.array([b"%d\n" % label for label in labels])[ranked[:, -1]]
    return cells.tobytes().replace(b"\0", b"")


def _are_whole(ranked: NDArray[Any]) -> bool:
    return ranked.dtype.kind != "f" or bool((ranked == ranked.round()).all())


def _from_text(raw: bytes, path: Path, log: ProblemLog) -> tuple[bytes, NDArray[np.int32]]:
    given = plain_utf8(raw, path, log)
    text = given.replace(b'"', b"")
    if (titles := _TITLE_LINES.match(text)) and titles[0].strip() and text[titles.end() : titles.end() + 1].isdigit():
        text = b"\n" * titles[0].count(b"\n") + text[titles.end() :]
    ranked = parse_integer_rows(text, path, FIX)
    if ranked.shape[1] in (2, 6) and not ranked[:, 1::2].any():  # 7,0 from a spreadsheet with decimal commas
        ranked = np.ascontiguousarray(ranked[:, ::2])
    if ranked.shape[1] in (1, 3) and ranked.min(initial=0) >= 0 and not _server_reads(given, ranked):
        message = "the official server reads only whole numbers with commas: no decimals, titles or other separators"
        log.mendable("loose-labels", path, message, 'Use numpy.savetxt(path, labels, fmt="%d", delimiter=",").')
    return text, ranked


def _server_reads(text: bytes, ranked: NDArray[np.int32]) -> bool:
    """Whether numpy.loadtxt would, as the official scorer calls it."""
    if text.translate(None, b"0123456789,\r\n"):
        text = _COMMENT.sub(b"", text)
        if text.translate(None, b"0123456789,\r\n +\t") or _SPACES_ALONE.search(text):
            return False
    return text.count(b",") == ranked.size - len(ranked)
