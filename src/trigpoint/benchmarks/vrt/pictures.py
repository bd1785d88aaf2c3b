"""VRT-Eval's questions and images, for those who must look at them."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from PIL import ImageOps

from trigpoint.benchmarks.vrt.samples import FILE_NAME, FIX, mask_size, texts_of
from trigpoint.core.limits import Limits
from trigpoint.core.models import Frame
from trigpoint.core.problems import refusal
from trigpoint.formats.images import decode_image, rgb_pixels
from trigpoint.formats.tfrecord import read_examples


class SampleImage(NamedTuple):
    key: str
    question: str
    encoded: memoryview
    # The masks' (height, width), if the split has them.
    size: tuple[int, int] | None

    def decode(self, limits: Limits) -> Frame:
        """Laid out as the masks are, which decides whether an EXIF rotation applies."""
        where = f"{FILE_NAME}, sample {self.key}"
        image = decode_image(bytes(self.encoded), where, limits)
        if self.size and image.size != self.size[::-1]:
            image = ImageOps.exif_transpose(image)
            if image.size != self.size[::-1]:
                raise refusal("bad-truth", where, "the image and its masks differ in size", FIX)
        return Frame(rgb_pixels(image, where))


def read_pictures(data: Path) -> Iterator[SampleImage]:
    path = data / FILE_NAME
    for number, features in enumerate(read_examples(path, FIX), 1):
        where = f"{path}, record {number}"
        keys, questions, images = texts_of(features, "key"), texts_of(features, "question"), features.get("image")
        if len(keys) != 1 or len(questions) != 1 or not images or not isinstance(images[0], memoryview):
            raise refusal("bad-truth", where, "it needs key, question and image", FIX)
        yield SampleImage(keys[0], questions[0], images[0], mask_size(features, where))
