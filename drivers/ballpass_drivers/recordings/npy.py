"""NumPy's NPY and NPZ files. Pickled objects are never loaded: they can run code.

numpy parses the headers. The samples are read a stretch at a time, since `numpy.load` would hold
an NPZ array whole, and a mapped NPY file crashes the process if it shrinks while it is read.
"""

import math
import os
import shutil
import warnings
import zipfile
from contextlib import ExitStack
from functools import partial
from typing import IO, Any, BinaryIO

from numpy.lib import format as npy_format
from numpy.typing import NDArray

from ballpass_drivers.recordings.channel import (
    MAX_CHANNELS,
    Channel,
    Read,
    Unreadable,
    check_expansion,
)
from ballpass_drivers.recordings.stored import contiguous, scratch_file
from ballpass_drivers.recordings.variables import MAX_TEXT, Variables

_PICKLED = "it holds pickled objects, which are never loaded; save plain arrays of numbers"


def read(file: BinaryIO, stack: ExitStack) -> list[Channel]:
    size = os.fstat(file.fileno()).st_size
    variables = Variables()
    zipped = file.read(2) == b"PK"
    file.seek(0)
    if not zipped:
        _add(variables, "samples", file, size)
        return variables.channels()
    scratch = scratch_file(stack)
    with zipfile.ZipFile(file) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        if not members:
            raise Unreadable("it is a ZIP archive without arrays: unpack it, or export it as CSV")
        check_expansion(sum(member.file_size for member in members), size)
        for member in members:
            start = scratch.seek(0, os.SEEK_END)
            with archive.open(member) as packed:
                shutil.copyfileobj(packed, scratch)
            end = scratch.tell()
            scratch.seek(start)
            _add(variables, member.filename.removesuffix(".npy"), scratch, end)
    return variables.channels()


def _add(variables: Variables, name: str, file: IO[bytes], end: int) -> None:
    variables.visit((name,))
    old = npy_format.read_magic(file) == (1, 0)
    read_header = npy_format.read_array_header_1_0 if old else npy_format.read_array_header_2_0
    with warnings.catch_warnings(action="ignore"):  # The header is Python text, parsed as such.
        shape, fortran, dtype = read_header(file)
    offset, count = file.tell(), math.prod(shape)
    if dtype.hasobject:
        variables.refusal = _PICKLED
    elif min(shape, default=0) < 0 or offset + count * dtype.itemsize > end:
        raise Unreadable("it is cut short")
    elif dtype.kind in "fiu":
        shape = shape[::-1] if fortran else shape
        variables.add_stored((name,), shape, file, offset, dtype, dtype.kind != "f")
    elif dtype.kind in "US" and count <= MAX_CHANNELS and 0 < dtype.itemsize <= 4 * MAX_TEXT:
        texts = contiguous(file, offset, dtype)(0, count).astype(str)
        for index, text in enumerate(texts, 1):
            variables.texts[(name, f"({index})") if count > 1 else (name,)] = str(text)
    elif dtype.names and len(shape) == 1:
        for field in dtype.names:
            variables.visit((field,))
            if dtype[field].kind in "fiu":
                column = partial(_field, contiguous(file, offset, dtype), field)
                variables.add((field,), shape, dtype[field].kind != "f", partial(_only, column))


def _field(records: Read, field: str, start: int, stop: int) -> NDArray[Any]:
    return records(start, stop)[field]


def _only(column: Read, *_: object) -> list[Read]:
    return [column]
