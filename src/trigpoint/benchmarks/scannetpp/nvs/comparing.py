"""The metrics of renders against photographs: on which device, and which of them need not be computed again."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trigpoint.core.scorer import Values
from trigpoint.formats.arrays import LOWEST_LEVEL
from trigpoint.metrics.image_quality import Pixels, psnr_and_ssim
from trigpoint.runtime import devices
from trigpoint.runtime.cache import load_cached, store_cached
from trigpoint.runtime.devices import to_device
from trigpoint.runtime.hashing import fingerprint
from trigpoint.runtime.version import __version__

if TYPE_CHECKING:
    import torch

    from trigpoint.metrics.lpips import Lpips

# Frames that go to a GPU at once. Each worker decodes as many.
GPU_BATCH = 4


class GpuRender(NamedTuple):
    """A render on the GPU that scores it, of which only summaries reach the host.

    It is (height, width, 3) of uint8, with a checksum that tells it from another render.
    """

    pixels: "torch.Tensor"
    checksum: bytes


def gpu_render(value: Any, gpu: "torch.device") -> GpuRender | None:
    """Round a render where it lies. Returns None if it lies elsewhere, or is one that `as_image` would refuse."""
    import torch

    if not isinstance(value, torch.Tensor) or value.device != gpu or value.layout != torch.strided:
        return None
    image = value.detach()[0] if value.ndim == 4 and len(value) == 1 else value.detach()
    if image.ndim != 3 or 3 not in (image.shape[0], image.shape[2]) or not image.numel():
        return None
    image = image if image.shape[2] == 3 else image.permute(1, 2, 0)
    if image.is_floating_point():
        image = image.float() if image.element_size() < 4 else image
        if not (image.isfinite().all() & (image.min() > LOWEST_LEVEL) & (image.mean() <= 1)):
            return None
        image = (image.clamp(0, 1) * 255 + 0.5).to(torch.uint8)
    elif image.dtype != torch.uint8:
        return None
    # Reading the checksum also waits for the caller's stream, which the workers' is not.
    pixels = image.contiguous()
    weights = np.random.RandomState(0).randint(2**36, size=3 * pixels.shape[1], dtype=np.int64)
    rows = (pixels.flatten(1) * to_device(weights, gpu)).sum(dim=1).tolist()
    return GpuRender(pixels, fingerprint(str(pixels.shape[1]), np.array(rows, "<i8").data))


class Pair(NamedTuple):
    """A render, as an array or as a tensor on the device, with its photograph and mask."""

    render: Any
    truth: Pixels
    valid: NDArray[np.bool_] | None
    # Whether its LPIPS is kept in the cache, so that a score that was stopped resumes.
    remembered: bool


@dataclass(frozen=True)
class Comparer:
    """The metrics to compute. PSNR and SSIM run on `gpu` if there is one, and LPIPS has its own device."""

    metrics: Sequence[str]
    lpips: "Lpips | None"
    gpu: "torch.device | None"

    def compare(self, pairs: Sequence[Pair]) -> list[Values]:
        found: list[Values] = [{} for _ in pairs]
        if set(self.metrics) != {"lpips"}:
            for values, quality in zip(found, self._psnr_and_ssim(pairs), strict=True):
                values["psnr"], values["ssim"] = quality
        if self.lpips:
            for values, distance in zip(found, _lpips(self.lpips, pairs), strict=True):
                values["lpips"] = distance
        return [{name: values[name] for name in self.metrics} for values in found]

    def _psnr_and_ssim(self, pairs: Sequence[Pair]) -> list[tuple[float | None, float | None]]:
        if not self.gpu:
            return [psnr_and_ssim(*pair[:3], with_ssim="ssim" in self.metrics) for pair in pairs]
        import torch

        from trigpoint.metrics.image_quality_gpu import psnr_and_ssim_of_batch

        found: dict[int, tuple[float | None, float | None]] = {}
        for shape in dict.fromkeys(pair.truth.shape for pair in pairs):
            alike = {
                index: (render, truth, np.ones(shape[:2], np.bool_) if valid is None else valid)
                for index, (render, truth, valid, _) in enumerate(pairs)
                if truth.shape == shape
            }
            sides = zip(*alike.values(), strict=True)
            batch = (torch.stack([devices.to_device(each, self.gpu) for each in side]) for side in sides)
            found.update(zip(alike, psnr_and_ssim_of_batch(*batch), strict=True))
        return [found[index] for index in range(len(pairs))]


def _lpips(model: "Lpips", pairs: Sequence[Pair]) -> list[float | None]:
    """Pairs with one photograph and mask share its features."""
    found: list[float | None] = [None] * len(pairs)
    waiting: dict[bytes, list[tuple[int, bytes]]] = {}
    for index, (render, truth, valid, remembered) in enumerate(pairs):
        frame = fingerprint(str(truth.shape), truth.tobytes(), b"" if valid is None else valid.tobytes())
        key = fingerprint(__version__, model.identity, frame, render.tobytes()) if remembered else b""
        if key and (stored := load_cached("lpips", key)):
            (found[index],) = struct.unpack("<d", stored)
        else:
            waiting.setdefault(frame, []).append((index, key))
    for group in waiting.values():
        _, truth, valid, _ = pairs[group[0][0]]
        distances = model.against(truth, [pairs[index].render for index, _ in group], valid)
        for (index, key), distance in zip(group, distances, strict=True):
            found[index] = distance
            if key and distance is not None:
                store_cached("lpips", key, memoryview(struct.pack("<d", distance)))
    return found


def gpu_named(device: str | None) -> "torch.device | None":
    """Return the GPU that `--device` names, or None for the CPU. Raises `InputError` if it cannot be used."""
    if device in (None, "cpu"):
        return None
    return found if devices.is_accelerator(found := devices.torch_device(device)) else None
