"""Zip, tar, 7z and gzip: told apart by content, unpacked in one pass under limits, and written reproducibly."""

from pathlib import Path

from trigpoint.formats.text import START_BYTES, file_kind, read_start

# Formats of their own that happen to be zips. Their readers open them.
_ZIP_DOCUMENT_SUFFIXES = (".xlsx", ".xlsm", ".ods", ".eval", ".npz", ".pt", ".pth")
_ZIP_DOCUMENT_MEMBERS = {"[Content_Types].xml", "mimetype", "_journal/start.json", "header.json"}


def archive_kind(path: Path) -> str | None:
    """The suffix that its content calls for: .zip, .7z, .tar.gz, .tar or .gz. None if it is no archive."""
    match file_kind(read_start(path)):
        case "zip":
            return None if _is_document(path) else ".zip"
        case "gzip":
            return ".tar.gz" if file_kind(_gunzipped_start(path)) == "tar" else ".gz"
        case "7z" | "tar" as kind:
            return f".{kind}"
    return None


def _is_document(path: Path) -> bool:
    if path.suffix.lower() in _ZIP_DOCUMENT_SUFFIXES:
        return True
    import zipfile

    try:
        with zipfile.ZipFile(path) as archive:
            names = set(archive.namelist())
        from_torch = any(name.endswith("/data.pkl") and f"{name[:-8]}version" in names for name in names)
        return from_torch or not _ZIP_DOCUMENT_MEMBERS.isdisjoint(names)
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError):
        return False  # unpacking will say what is wrong


def _gunzipped_start(path: Path) -> bytes:
    import gzip
    import zlib

    try:
        with gzip.open(path) as file:
            return file.read(START_BYTES)
    except (OSError, EOFError, zlib.error):
        return b""  # unpacking will say what is wrong
