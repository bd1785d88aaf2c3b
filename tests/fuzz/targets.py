"""Each parser that we wrote, as a function of bytes, with inputs to start from.

A target may raise InputError and nothing else. Where the standard library reads the same format, they must agree.
"""

import contextlib
import io
import json
import pickle
import tarfile
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image

import trigpoint
from calls import CALLS
from submissions.archiving import archive
from support import CASES
from trigpoint.benchmarks.scannetpp.instance.predictions import Numbering, read_arrays, read_instance_list, read_mask
from trigpoint.benchmarks.scannetpp.semantic.label_files import encode_labels, read_labels
from trigpoint.core.limits import Limits
from trigpoint.core.problems import ProblemLog
from trigpoint.formats import coco_rle, images, pickles, ply, tables, text, tfrecord
from trigpoint.formats.archives import archive_kind
from trigpoint.formats.archives.unpacking import unpack
from trigpoint.formats.json_members import JsonMembers, Span, field_spans
from trigpoint.formats.json_numbers import parse_number_arrays
from trigpoint.formats.submitted import SubmittedFolder

LIMITS = Limits(size=10**7, pixels=10**6)
TARGETS = {}


def target(*seeds):
    """A seed is bytes, or a function that makes them in a given folder."""

    def register(function):
        TARGETS[function.__name__] = function, seeds
        return function

    return register


def written(folder, raw, name="file"):
    (folder / name).write_bytes(raw)
    return folder / name


def saved(save, value, *more):
    file = io.BytesIO()
    save(file, value, *more)
    return file.getvalue()


def as_json(raw):
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(raw.decode())
    return None


@target(b"[1,2.5,-3e-2]", b"[[0.1, 2E+3], [-0, 12345678901234567]]", b"[]")
def json_numbers(raw, _):
    for width in (0, 2):
        values, counts = np.empty(len(raw) // 2), np.empty(1, np.int64)
        parse_number_arrays(np.frombuffer(raw, np.uint8), np.array([len(raw)]), width, values, counts)
        if counts[0] >= 0:
            assert values[: counts[0]].tolist() == np.array(json.loads(raw), float).ravel().tolist()


JSON_OBJECTS = (b'{"a": [[1, 2], [3]], "b\\"[": {"c": [4, "]"], "d": "\\\\"}, "e": []}', b'{"a":[1],"b":[{"c":[2]}]}')


@target(*JSON_OBJECTS, b'{"a": {"b": [1], "c": "},"}, "d": {"b": {"e": 2}, "c": 3}, "f": {}}')
def json_field_spans(raw, folder):
    with mock.patch("trigpoint.formats.json_members._CHUNK", 7):
        spans = field_spans(written(folder, raw))

    def value(found):
        return json.loads(raw[slice(*found)].decode()) if isinstance(found, Span) else found

    if spans and (expected := as_json(raw)) is not None:
        found = {name: {field: value(each) for field, each in own.items()} for name, own in spans}
        assert json.dumps(found) == json.dumps(expected)


@target(*JSON_OBJECTS)
def json_members(raw, folder):
    members, expected = JsonMembers(written(folder, raw), "fix"), as_json(raw)
    found = {name: members.text_of(name) for name in members.names}
    if isinstance(expected, dict):
        assert json.dumps({name: json.loads(value) for name, value in found.items()}) == json.dumps(expected)


@target(b"0\n1\n2\n", b"a;b;c\r\n1.0;2e+00;0\n" * 1 + b"0,1,2 # x\n" * 2, saved(np.save, np.zeros((3, 3), "<i2")))
def labels(raw, folder):
    log = ProblemLog()
    ranked = read_labels(written(folder, raw, "a.txt"), 3, 5, LIMITS, log)
    assert len(ranked) == 3 and 0 <= ranked.min() <= ranked.max() < 5
    # What passes without a word, the official reader must read too.
    source = io.BytesIO(encode_labels(ranked)) if log.problems else folder / "a.txt"
    assert np.array_equal(np.loadtxt(source, np.int32, delimiter=",", ndmin=2), ranked)


@target(b'{"length": 6, "counts": "5 2 1 3"}', b"0\n1\n1\n0\n0\n1\n", b"[0,1,true,0,0,0]", saved(np.save, np.ones(6)))
def masks(raw, folder):
    edges = read_mask(written(folder, raw), 6, LIMITS, ProblemLog()).runs.ravel()
    assert (np.diff(edges, prepend=0, append=6) >= 0).all()


@target(b"m/a.json 3 0.5\nm\\b c.json;1.0;0,25\r\n")
def instance_lists(raw, folder):
    for entry in read_instance_list(
        written(folder, raw), SubmittedFolder(folder), Numbering(range(5)), LIMITS, ProblemLog()
    ):
        assert entry.mask.resolve().is_relative_to(folder.resolve())
        assert 0 <= entry.label < 5 and np.isfinite(entry.confidence)


@target(coco_rle.encode_coco(np.eye(40, 30, dtype=bool)).counts.encode())
def coco_counts(raw, _):
    edges = coco_rle.coco_runs(coco_rle.CocoMask((40, 30), raw.decode("latin1")), "").ravel()
    assert (np.diff(edges, prepend=0, append=1200) >= 0).all()


@target(tfrecord.encode_example({"key": [b"a", b"b"], "ids": [1, 300]})[12:-4])
def tf_examples(raw, folder):
    length = len(raw).to_bytes(8, "little")
    framed = length + tfrecord._checksum(length) + raw + tfrecord._checksum(raw)
    assert len(list(tfrecord.read_examples(written(folder, framed), "fix"))) == 1


@target(*(pickle.dumps({"a": [np.eye(2), np.float32(1), {1}]}, protocol) for protocol in (2, 4, 5)))
def plain_pickles(raw, _):
    pickles.load_plain_pickle(raw, "")


@target(saved(lambda file, _: np.savez_compressed(file, masks=np.eye(2, 5), labels=[1, 2], scores=[3, 0.5]), None))
def instance_arrays(raw, folder):
    (path := folder / "a.npz").write_bytes(raw)
    assert all(each.mask.length == 5 for each in read_arrays(path, 5, Numbering(range(5)), LIMITS))


@target(b'Title\n\nname;score\r\n"1;";2,5\n', "name,score\n1,2\n".encode("utf-16"))
def delimited_tables(raw, _):
    assert all(
        {"name", "score"} <= row.keys()
        for _, row in tables.parse_table(text.as_text(raw, ""), ("name", "score"), "").rows
    )


@target(b"ply\nformat ascii 1.0\nelement vertex 12\nend_header\n")
def ply_headers(raw, folder):
    assert ply.count_vertices(written(folder, raw), "fix") >= 0


@target(*(saved(lambda file, kind: Image.new("L", (9, 8)).save(file, kind), kind) for kind in ("PNG", "JPEG")))
def renders(raw, _):
    assert images.rgb_pixels(images.decode_image(raw, "", LIMITS), "", (4, 3)).shape == (3, 4, 3)


def _archived(suffix):
    def make(folder):
        raw = archive(folder / f"seed{suffix}", {"a/b.txt": b"0\n", "c.txt": b"1\n" * 20}).read_bytes()
        return raw[: 6 * tarfile.BLOCKSIZE]

    return make


@target(*map(_archived, (".zip", ".tar", ".tar.gz", ".7z")))
def archives(raw, folder):
    path, inside = written(folder, raw), folder / "outer" / "inner"
    inside.mkdir(parents=True)
    try:
        if kind := archive_kind(path):
            unpack(path, kind, inside, LIMITS, ProblemLog())
    finally:
        assert list(inside.parent.iterdir()) == [inside]


def _scored(name, raw, folder, **options):
    card = trigpoint.score(
        **CALLS[name].within() | {"predictions": written(folder, raw)} | options, missing="skip", workers=1
    )
    assert all(value is None or 0 <= value <= 1 for value in card.metrics.values())


def _head(path, lines):
    return b"".join((CASES / path).read_bytes().splitlines(keepends=True)[:lines])


@target(
    b'{"1": "I pick (C)", "4": "<think>3</think>1,200 cm"}',
    b"id;response\n1;A\n4;2,5\n",
    *(_head(path.relative_to(CASES), 3) for path in sorted(CASES.glob("revsi/harness/*")) if path.suffix != ".xlsx"),
)
def revsi_replies(raw, folder):
    _scored("revsi", raw, folder)


@target(_head("vrt/predictions_masks.jsonl", 1), _head("vrt/predictions_boxes.jsonl", 2))
def vrt_replies(raw, folder):
    _scored("vrt boxes", raw, folder)


_SAMPLE = next(iter(json.loads(Path(CASES / "mmscan/predictions.json").read_text())))
_GUESS = {_SAMPLE: {"pred_bboxes": [[0.5, 1, 1, 2, 2, 2, 0.1, 0, 0]] * 2, "scores": [0.5, 1e-3]}}


@target(json.dumps(_GUESS).encode(), pickle.dumps({_SAMPLE: {k: np.array(v) for k, v in _GUESS[_SAMPLE].items()}}))
def mmscan_predictions(raw, folder):
    _scored("mmscan-vg", raw, folder)


def seeds_of(name, folder):
    return [seed(folder) if callable(seed) else seed for seed in TARGETS[name][1]]


def attempt(name, raw, folder):
    """Whether the input was read."""
    try:
        TARGETS[name][0](raw, folder)
    except trigpoint.InputError as error:
        assert error.problems[0].message
        return False
    return True
