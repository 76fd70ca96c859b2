"""WAV and FLAC: libsndfile decodes the samples, and the chunks beside them give the scale."""

import os
import struct
from contextlib import ExitStack
from functools import lru_cache, partial
from typing import Any, BinaryIO

import msgspec
import soundfile
from numpy.typing import NDArray

from ballpass_drivers.recordings.channel import Channel, Rate, Unreadable, check_expansion
from ballpass_drivers.recordings.wav_writer import NOTE_START, NOTE_VERSION, Note

MAX_CHUNKS = 256
MAX_CHUNK_BYTES = 2**20
# Recorders that write to a pipe, or are killed, leave one of these in place of the size.
_UNKNOWN_SIZES = (0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF)


def read(file: BinaryIO, stack: ExitStack) -> list[Channel]:
    size = os.fstat(file.fileno()).st_size
    chunks = _chunks(file, size)
    try:
        sound = stack.enter_context(soundfile.SoundFile(os.fsencode(file.name)))
    except soundfile.LibsndfileError as error:
        raise Unreadable(f"it is damaged or cut short ({error.error_string})") from error
    check_expansion(sound.frames * sound.channels, size)

    @lru_cache(maxsize=1)
    def frames(start: int, stop: int) -> Any:
        if sound.tell() != start:
            sound.seek(start)
        return sound.read(stop - start, dtype="float32", always_2d=True)

    def column(index: int, start: int, stop: int) -> NDArray[Any]:
        values: NDArray[Any] = frames(start, stop)[:, index]
        return values

    counts = sound.subtype not in ("FLOAT", "DOUBLE")
    rate_hz = float(sound.samplerate)
    names = [f"channel {index}" for index in range(sound.channels)]
    units, default_unit = [""] * sound.channels, "" if counts else "g"
    note = _note(chunks.get(b"LIST", b""))
    # An audio editor keeps our note when it resamples, mixes or converts the file. So trust the
    # note only where it still agrees with the header.
    if note and not counts and len(note.names) == len(note.units) == sound.channels:
        names, default_unit = note.names, ""
        units = ["" if unit == "unscaled" else unit for unit in note.units]
        rate_hz = note.rate_hz if abs(note.rate_hz - rate_hz) < 1 else rate_hz
    elif b"CAL1" in chunks:
        from ballpass_drivers.audio.digiducer import parse_chunk

        calibration, default_unit = parse_chunk(chunks[b"CAL1"]), ""
        if calibration and sound.channels <= len(calibration.full_scale):
            units = [f"{scale!r} {calibration.unit}" for scale in calibration.full_scale]
    rate = Rate(rate_hz)
    return [
        Channel(
            name, sound.frames, partial(column, index), rate, units[index], default_unit, counts
        )
        for index, name in enumerate(names)
    ]


def _chunks(file: BinaryIO, size: int) -> dict[bytes, bytes]:
    """Return the metadata chunks, and refuse a file with less data than it declares.

    libsndfile does not give access to CAL1, and reads a truncated file without complaint.
    """
    order = {b"RIFF": "<", b"RF64": "<", b"RIFX": ">"}.get(file.read(4))
    chunks: dict[bytes, bytes] = {}
    position = 12
    for _ in range(MAX_CHUNKS):
        if not order or position + 8 > size:
            break
        file.seek(position)
        name, length = struct.unpack(f"{order}4sI", file.read(8))
        if name == b"data":
            if b"ds64" in chunks:
                (length,) = struct.unpack_from("<Q", chunks[b"ds64"], 8)
            held = size - position - 8
            if length > held and length not in _UNKNOWN_SIZES:
                raise Unreadable(f"it is cut short: {held:,} of {length:,} bytes of samples remain")
        elif name in (b"ds64", b"LIST", b"CAL1") and length <= MAX_CHUNK_BYTES:
            chunks.setdefault(name, file.read(length))
        position += 8 + length + length % 2
    return chunks


def _note(chunk: bytes) -> Note | None:
    start = chunk.find(NOTE_START)
    if start < 0:
        return None
    fields = msgspec.json.decode(chunk[start:].partition(b"\0")[0])
    if fields["ballpass"] > NOTE_VERSION:
        raise Unreadable(
            f"a newer ballpass wrote it (format {fields['ballpass']}; this one reads "
            f"{NOTE_VERSION}): upgrade to read it"
        )
    return msgspec.convert(fields, Note)
