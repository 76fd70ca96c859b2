"""Captures and their manifest as one ZIP file, made as it is sent."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from ballpass.captures import Capture, export

CHUNK_BYTES = 2**17


class _Pipe(io.RawIOBase):
    """It cannot seek, which makes zipfile write each byte once and in order."""

    def __init__(self) -> None:
        self._held = bytearray()

    def write(self, data: Any) -> int:
        self._held += data
        return memoryview(data).nbytes

    def take(self) -> bytes:
        held, self._held = bytes(self._held), bytearray()
        return held


def chunks(file: BinaryIO) -> Iterator[bytes]:
    """It closes the file."""
    with file:
        while chunk := file.read(CHUNK_BYTES):
            yield chunk


def archive(folder: Path, captures: Sequence[Capture]) -> Iterator[bytes]:
    """Only one capture at a time takes room in the temporary folder."""
    pipe = _Pipe()
    with TemporaryDirectory(prefix="ballpass-") as scratch, zipfile.ZipFile(pipe, "w") as zipped:

        def move(path: Path) -> Iterator[bytes]:
            entry = zipfile.ZipInfo.from_file(path, path.name, strict_timestamps=False)
            with zipped.open(entry, "w") as member:
                for chunk in chunks(path.open("rb")):
                    member.write(chunk)
                    yield pipe.take()
            path.unlink()

        for capture in captures:
            export(folder, [capture], Path(scratch))
            for copy in list(Path(scratch).glob("*.wav")):
                yield from move(copy)
        for manifest in list(Path(scratch).glob("*.csv")):
            yield from move(manifest)
    yield pipe.take()
