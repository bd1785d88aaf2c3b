"""Finding a scene's video, wherever it was unpacked or still in its zip."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from trigpoint.benchmarks.revsi import SUBSETS
from trigpoint.core.limits import Limits
from trigpoint.core.problems import InputError
from trigpoint.formats.bounded_zip import open_zip
from trigpoint.formats.text import VIDEO_SUFFIXES
from trigpoint.runtime.cache import cache_folder
from trigpoint.runtime.files import atomic_write, is_clutter, listing, reading, writing_to


class VideoFile(NamedTuple):
    path: Path
    # Where `path` is a zip.
    member: zipfile.ZipInfo | None = None

    @property
    def name(self) -> str:
        """With its folder, and no more of this machine's paths."""
        path = PurePosixPath(self.member.filename) if self.member else self.path
        return f"{path.parent.name}/{path.name}".lstrip("/")

    def size(self) -> int:
        return self.member.file_size if self.member else self.path.stat().st_size

    def on_disk(self, limits: Limits) -> Path:
        """Return the path of the video as a file of its own. One in a zip is copied to the cache."""
        if not self.member:
            return self.path.absolute()
        name = PurePosixPath(self.member.filename).name
        path = cache_folder().absolute() / "videos" / f"{self.member.CRC:08x}-{self.member.file_size}" / name
        if not path.is_file():
            with writing_to(path), self.open(limits) as packed:
                path.parent.mkdir(parents=True, exist_ok=True)
                with atomic_write(path) as file:
                    file.write(packed.read())
        return path

    @contextmanager
    def open(self, limits: Limits) -> Iterator[IO[bytes]]:
        if self.member:
            with open_zip(self.path, limits) as archive:
                yield io.BytesIO(archive.read(self.member))
        else:
            with reading(self.path), self.path.open("rb") as file:
                yield file


def find_videos(root: Path, subset: str | None) -> dict[str, VideoFile]:
    """By scene. ReVSI's lie in their subset's folder, and no other subset's will do; VSI-Bench's by source data set."""
    subset = subset if subset in SUBSETS else None
    found = []
    for archive in [root] if root.is_file() else sorted(root.glob("*.zip")):
        with suppress(InputError), open_zip(archive, Limits()) as opened:
            found += [(PurePosixPath(member.filename), VideoFile(archive, member)) for member in opened.members]
    parents = [root, root / "video", root / "videos"]
    for folder in [root.absolute(), *(parent / name for parent in parents for name in listing(parent)[0])]:
        found += [(PurePosixPath(folder.name, name), VideoFile(folder / name)) for name in listing(folder)[1]]
    # The last of a scene's wins: an unpacked file, and one in the data set's own format.
    found.sort(key=lambda each: each[0].suffix == ".mp4")
    return {
        name.stem: file
        for name, file in found
        if name.suffix.lower() in VIDEO_SUFFIXES and subset in (None, name.parent.name) and not is_clutter(name.name)
    }
