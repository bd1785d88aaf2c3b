import os
import pickle
import sys
from collections import OrderedDict, defaultdict

import numpy as np
import pytest

from formats.refusals import problem_of
from trigpoint.formats.pickles import load_plain_pickle
from trigpoint.formats.text import file_kind

each_protocol = pytest.mark.parametrize("protocol", [2, 3, 4, 5])


def round_trip(value, protocol):
    raw = pickle.dumps(value, protocol)
    assert file_kind(raw) == "pickle"
    return load_plain_pickle(raw, "file")


class Call:
    """Pickles as a call."""

    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


@each_protocol
def test_containers_and_scalars(protocol):
    value = {
        "plain": [None, True, -1, 2**70, 0.1, "é椅", b"", b"\x00\xff", (1, (2,)), {3}, frozenset({4})],
        7: OrderedDict(b=1, a=2),
        (1, 2): defaultdict(list, a=[1]),
        "numpy": [np.float32(0.1), np.float64(0.1), np.int64(-3), np.uint8(200), np.bool_(True), np.str_("id")],
    }
    assert round_trip(value, protocol) == value


@each_protocol
@pytest.mark.parametrize("dtype", ["?", "u1", "i2", ">i4", "i8", "f2", "f4", "f8", ">f8", "U5", "S5"])
def test_arrays_in_any_layout(protocol, dtype):
    block = np.random.default_rng(0).uniform(0, 100, (3, 4, 5)).astype(dtype)
    frozen = block.copy()
    frozen.flags.writeable = False
    arrays = [block, block.T, block.transpose(1, 2, 0), block[::2, 1:, ::-1], block[:0], block[0, 0, 0, ...], frozen]
    for found, expected in zip(round_trip(arrays, protocol), arrays, strict=True):
        assert (found.shape, found.dtype.kind, found.itemsize) == (expected.shape, expected.dtype.kind, block.itemsize)
        assert found.tolist() == expected.tolist()


@pytest.mark.parametrize("module", [b"numpy.core", b"numpy._core"])
def test_arrays_of_numpy_1_and_2(module):
    # Protocol 2 ends a name with a newline, so it can be replaced by one of another length.
    raw = pickle.dumps(np.arange(3.0), 2).replace(b"numpy._core", b"numpy.core").replace(b"numpy.core", module)
    assert load_plain_pickle(raw, "file").tolist() == [0, 1, 2]


@pytest.mark.parametrize("protocol", range(6))
def test_code_is_refused_and_does_not_run(protocol, tmp_path):
    trace = str(tmp_path / "ran")
    calls = [Call(os.mkdir, trace), Call(open, trace, "w"), Call(eval, f"open({trace!r}, 'w')")]
    for call in [*calls, Call(np.savetxt, trace, [1]), np.array([calls[0]], object)]:
        problem = problem_of(load_plain_pickle, pickle.dumps({"a": [1, call]}, protocol), "file")
        assert (problem.code, problem.where) == ("unsafe-pickle", "file")
    assert list(tmp_path.iterdir()) == []


def test_a_named_module_is_not_even_imported(tmp_path, monkeypatch):
    (tmp_path / "named_in_a_pickle.py").write_text("thing = 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    problem = problem_of(load_plain_pickle, b"\x80\x02cnamed_in_a_pickle\nthing\n.", "file")
    assert "named_in_a_pickle.thing" in problem.message
    assert "named_in_a_pickle" not in sys.modules


@each_protocol
@pytest.mark.parametrize("dtype", [object, [("a", "f4"), ("b", object)]])
def test_arrays_that_hold_objects(protocol, dtype):
    assert problem_of(round_trip, np.zeros(2, dtype), protocol).code == "unsafe-pickle"


@each_protocol
def test_every_cut_is_refused(protocol):
    raw = pickle.dumps({"boxes": np.ones((1, 9))}, protocol)
    for end in range(len(raw)):
        assert problem_of(load_plain_pickle, raw[:end], "file").code in ("bad-pickle", "unsafe-pickle")


def test_an_array_with_less_data_than_its_shape():
    rebuild, arguments, (version, _, *rest) = np.ones(2).__reduce__()

    class Short:
        def __reduce__(self):
            return rebuild, arguments, (version, (2000,), *rest)

    assert problem_of(round_trip, Short(), 4).code == "bad-pickle"


@pytest.mark.parametrize(
    ("opcodes", "cause"),
    [
        pytest.param(b"Nr\x00\x00\x00\x10", "damaged", id="a memo index that takes 4 GB"),
        pytest.param(b"Np268435456\n", "damaged", id="the same as text"),
        pytest.param(b"\x96" + (2**33).to_bytes(8, "little"), "damaged", id="8 GB that are not there"),
        pytest.param(b"})" + b"\x85" * 10**6 + b"Ns", "a tuple has over", id="a key that overflows the stack"),
        pytest.param(b"})" + b"2\x86" * 60 + b"Ns", "a tuple has over", id="a key that takes for ever to hash"),
        pytest.param(b"})" + b"q\x00h\x00\x86(e" * 60 + b"Ns", "a tuple has over", id="the same through the memo"),
    ],
)
def test_a_small_pickle_cannot_cost_much(opcodes, cause):
    problem = problem_of(load_plain_pickle, b"\x80\x05" + opcodes + b".", "file")
    assert problem.code == "bad-pickle"
    assert cause in problem.message


@pytest.mark.parametrize("protocol", range(6))
def test_shared_and_nested_tuples_load(protocol):
    box = (1.5, 2**70, "a\nb", None, True, -300, 0, (), (1, 2))
    value = {("scan", n): {"boxes": (box,) * 1000, "name": str(n)} for n in range(300)}
    assert load_plain_pickle(pickle.dumps(value, protocol), "file") == value
