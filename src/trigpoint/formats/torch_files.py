"""Files from `torch.save`, and pickles that hold tensors. Tensors become NumPy arrays: no torch, and no code runs."""

import math
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trigpoint.core.limits import Limits
from trigpoint.formats.pickles import Array, refusing_pickle, unpickle
from trigpoint.formats.text import file_kind

SUFFIXES = (".pkl", ".pickle", ".pt", ".pth")

# How the form that torch wrote before version 1.6 begins. It still writes it for each tensor in an ordinary pickle.
_OLD_FORM = b"\x8a\x0a" + 0x1950A86A20F9469CFC6C.to_bytes(10, "little")
_DTYPES = {
    "DoubleStorage": "f8",
    "FloatStorage": "f4",
    "HalfStorage": "f2",
    "BFloat16Storage": "u2",
    "LongStorage": "i8",
    "IntStorage": "i4",
    "ShortStorage": "i2",
    "CharStorage": "i1",
    "ByteStorage": "u1",
    "BoolStorage": "b1",
}
# Tensors may repeat their storage, as `expand` makes them. All of a file's may take this many times its bytes.
_MOST_GROWTH, _FREE_BYTES = 16, 10**8


def load_saved(raw: bytes, path: Path, limits: Limits) -> Any:
    """Load the plain data and tensors of a pickle, or of a file from `torch.save`. `raw` is the file's content."""
    loader = _Loader(len(raw))
    with refusing_pickle(path):
        if file_kind(raw) == "zip":
            return loader.from_zip(path, limits)
        if _OLD_FORM in raw[:32]:
            return loader.from_old_form(raw)
        return unpickle(raw, 0, loader.names | {("torch.storage", "_load_from_bytes"): loader.from_old_form})[0]


class _Storage:
    """A tensor's memory. A pickle gets no hold on the array, which it could free while a tensor views it."""

    def __init__(self, kind: str, content: bytes | memoryview, order: str = "<") -> None:
        self.values = np.frombuffer(content, order + _DTYPES[kind])
        self.is_bfloat = kind == "BFloat16Storage"

    def __setstate__(self, state: object) -> None:
        raise pickle.UnpicklingError("a tensor's storage has no state")


class _Loader:
    def __init__(self, size: int) -> None:
        self._room = _FREE_BYTES + _MOST_GROWTH * size
        self.names: dict[tuple[str, str], object] = {("torch", kind): kind for kind in _DTYPES} | {
            ("torch._utils", "_rebuild_tensor_v2"): self._tensor,
            ("torch._utils", "_rebuild_parameter"): lambda tensor, *_: tensor,
            ("torch", "Size"): list,
        }

    def from_zip(self, path: Path, limits: Limits) -> Any:
        from trigpoint.formats.bounded_zip import open_zip

        with open_zip(path, limits) as archive:
            members = {member.filename.partition("/")[2]: member for member in archive.members}
            if "data.pkl" not in members:
                raise pickle.UnpicklingError("it is a zip, but not from torch.save")
            self._room += sum(member.file_size for member in archive.members)
            order = ">" if "byteorder" in members and archive.read(members["byteorder"]) == b"big" else "<"
            contents = {name[5:]: archive.read(member) for name, member in members.items() if name.startswith("data/")}
            pickled = archive.read(members["data.pkl"])
        return unpickle(pickled, 0, self.names, lambda named: _Storage(named[1], contents[named[2]], order))[0]

    def from_old_form(self, raw: bytes) -> Any:
        """Three pickles of a header, the value, the storages' keys, and then each storage after its length."""
        self._spend(len(raw))
        start = 0
        for _ in range(3):
            _header, start = unpickle(raw, start)
        # The value has to be read twice, since only it says how long an item of each storage is.
        kinds: dict[str, str] = {}
        blind: Callable[..., None] = lambda *_: None  # noqa: E731
        names = self.names | {("torch._utils", "_rebuild_tensor_v2"): blind}
        _, at = unpickle(raw, start, names, lambda named: kinds.update({named[2]: named[1]}))
        keys, at = unpickle(raw, at)
        storages = {}
        for key in keys:
            end = at + 8 + int.from_bytes(raw[at : at + 8], "little") * np.dtype(_DTYPES[kinds[key]]).itemsize
            if end > len(raw):
                raise pickle.UnpicklingError("it is cut off")
            storages[key], at = _Storage(kinds[key], memoryview(raw)[at + 8 : end]), end
        return unpickle(raw, start, self.names, lambda named: storages[named[2]])[0]

    def _tensor(
        self, storage: _Storage, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], *rest: Any
    ) -> NDArray[Any]:
        numbers = (offset, *shape[:65], *strides[:65])
        if not isinstance(storage, _Storage) or len(shape) > 64 or any(type(n) is not int or n < 0 for n in numbers):
            raise pickle.UnpicklingError("a tensor is damaged")
        values, count = storage.values, math.prod(shape)
        self._spend(count * values.itemsize)
        if count and offset + sum((n - 1) * step for n, step in zip(shape, strides, strict=True)) >= len(values):
            raise pickle.UnpicklingError("a tensor does not fit its storage")
        steps = [step * values.itemsize for step in strides]
        tensor = np.lib.stride_tricks.as_strided(values[offset:], shape, steps).copy()
        if storage.is_bfloat:
            tensor = np.asarray(tensor.astype(np.uint32) << 16).view(np.float32)
        if any(rest[2:]):  # such as a negation that is still to be done
            raise pickle.UnpicklingError("a tensor is a lazy view: save its clone()")
        return tensor.view(Array)

    def _spend(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise pickle.UnpicklingError("its tensors are far larger than the file: save them with .contiguous()")
