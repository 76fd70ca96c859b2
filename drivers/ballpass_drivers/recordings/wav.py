"""WAV and FLAC: libsndfile decodes the samples, and the chunks beside them give the scale."""

import io
import os
from contextlib import ExitStack
from functools import lru_cache, partial
from typing import Any, BinaryIO

import msgspec
import soundfile
from numpy.typing import NDArray

from ballpass_drivers.recordings.channel import Channel, Rate, Unreadable, check_expansion
from ballpass_drivers.recordings.riff import Riff, read_riff
from ballpass_drivers.recordings.stored import read_exactly
from ballpass_drivers.recordings.wav_writer import NOTE_START, NOTE_VERSION, Note

_UNCOMPRESSED = ("PCM", "FLOAT", "DOUBLE")


def read(file: BinaryIO, stack: ExitStack) -> list[Channel]:
    size = os.fstat(file.fileno()).st_size
    riff = read_riff(file, size)
    chunks = riff.chunks
    try:
        sound = stack.enter_context(soundfile.SoundFile(os.fsencode(file.name)))
    except soundfile.LibsndfileError as error:
        raise Unreadable(f"it is damaged or cut short ({error.error_string})") from error
    check_expansion(sound.frames * sound.channels, size)

    count, decode, notes = sound.frames, partial(_decoded, sound), []
    if riff.frames > count and sound.subtype.startswith(_UNCOMPRESSED):
        notes = [f"its header counts {count:,} samples, but all {riff.frames:,} were read"]
        count, decode = riff.frames, partial(_bare, sound, file, riff)
    elif riff.overlong and not sound.subtype.startswith(_UNCOMPRESSED):
        raise Unreadable("its header counts too few samples: export it again, as PCM")
    frames = lru_cache(maxsize=1)(decode)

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
            name,
            count,
            partial(column, index),
            rate,
            units[index],
            default_unit,
            counts,
            notes=tuple(notes),
        )
        for index, name in enumerate(names)
    ]


def _decoded(sound: soundfile.SoundFile, start: int, stop: int) -> Any:
    if sound.tell() != start:
        sound.seek(start)
    return sound.read(stop - start, dtype="float32", always_2d=True)


def _bare(sound: soundfile.SoundFile, file: BinaryIO, riff: Riff, start: int, stop: int) -> Any:
    """Decode samples as if they had no header, since libsndfile stops where the header says."""
    size = riff.frame_bytes
    data = read_exactly(file, riff.samples_at + start * size, (stop - start) * size)
    return soundfile.read(
        io.BytesIO(data),
        dtype="float32",
        always_2d=True,
        format="RAW",
        subtype=sound.subtype,
        endian="BIG" if riff.order == ">" else "LITTLE",
        channels=sound.channels,
        samplerate=sound.samplerate,
    )[0]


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
