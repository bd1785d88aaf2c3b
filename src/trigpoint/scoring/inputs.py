"""From the predictions as they were given, in archives or in memory, to plain files and folders."""

import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from trigpoint.core.benchmark import Benchmark
from trigpoint.core.problems import ProblemLog, counted, quoted, refusal, some
from trigpoint.core.scorer import IN_MEMORY, plain
from trigpoint.formats.archives import archive_kind
from trigpoint.runtime.cache import temporary_folder
from trigpoint.runtime.files import reading, writing_to
from trigpoint.runtime.progress import Progress
from trigpoint.scoring.job import Job


def open_submissions(job: Job, stack: ExitStack, log: ProblemLog, progress: Progress) -> list[Path]:
    """Return the job's predictions with each archive unpacked, into a folder that lasts until `stack` closes."""
    benchmark, limits, opened = job.benchmark, job.limits, []
    for path in job.predictions:
        if path.is_file():
            with reading(path):
                limits.require("size", path.stat().st_size, "bytes", path)
        if kind := archive_kind(path):
            from trigpoint.formats.archives.unpacking import unpack

            progress.stage("Unpacking")
            folder = temporary_folder(stack, job.executor == "ray")
            log.show_as(folder, path)
            unpack(path, kind, folder, limits, log)
            opened.append(_content(folder, benchmark))
        else:
            opened.append(path)
    return opened


def _content(folder: Path, benchmark: Benchmark) -> Path:
    files = sorted(path for path in folder.rglob("*") if not path.is_dir())
    fix = f"`trigpoint info {benchmark.name}` shows what it should hold."
    if not files:
        raise refusal("bad-archive", folder, "the archive holds no file", fix)
    if len(files) == 1 and archive_kind(files[0]):
        raise refusal("bad-archive", files[0], "this is an archive inside an archive", "Give the inner one itself.")
    if benchmark.takes == "folder" or (benchmark.takes == "files" and len(files) > 1):
        return folder
    if len(files) > 1:
        names = some((path.relative_to(folder) for path in files), 3)
        raise refusal(
            "bad-archive", folder, f"expected one file, and found {counted(len(files), 'file')}: {names}", fix
        )
    return files[0]


def with_files(job: Job, stack: ExitStack, log: ProblemLog) -> Job:
    """Return a job whose predictions are files, which last until `stack` closes."""
    if job.in_memory is None:
        return job
    folder = path = temporary_folder(stack, job.executor == "ray")
    for name, content in (job.benchmark.load_writer() or _one_json_file)(job.in_memory, job.options):
        if not (path := (folder / name).resolve()).is_relative_to(folder.resolve()) or path.exists():
            raise refusal(
                "bad-id",
                IN_MEMORY,
                f"an id gives the file {quoted(name)}, twice or outside the submission",
                "Use the data's ids.",
            )
        with writing_to(folder):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    path = folder if job.benchmark.takes == "folder" else path
    log.show_as(path, IN_MEMORY)
    return replace(job, predictions=[path], in_memory=None)


def _one_json_file(predictions: Mapping[Any, Any], _: Mapping[str, Any]) -> Iterator[tuple[str, bytes]]:
    def as_json(value: Any) -> object:
        if not hasattr(value, "tolist"):
            raise refusal(
                "wrong-shape", IN_MEMORY, f"{quoted(value)} is no prediction", "Give text, numbers or arrays."
            )
        return value.tolist()

    # Member by member, so that the reader sees two keys that mean one id.
    members = (f"{json.dumps(str(plain(key)))}: {json.dumps(v, default=as_json)}" for key, v in predictions.items())
    yield "predictions.json", ("{" + ",\n".join(members) + "}").encode()
