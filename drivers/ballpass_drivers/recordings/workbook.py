"""Excel and OpenDocument workbooks. Each sheet is read as the text that it would be saved as."""

import io
import os
import zipfile
from contextlib import ExitStack
from dataclasses import replace
from typing import BinaryIO

from python_calamine import CalamineSheet, load_workbook

from ballpass_drivers.recordings.channel import Channel, Unreadable, check_expansion
from ballpass_drivers.recordings.text import read_text

# A shorter sheet beside a longer one holds settings or results.
_MIN_ROWS = 64


def read(file: BinaryIO, stack: ExitStack) -> list[Channel]:
    if zipfile.is_zipfile(file):
        unpacked = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
        check_expansion(unpacked, os.fstat(file.fileno()).st_size)
    file.seek(0)
    with load_workbook(file) as book:
        sheets = [
            book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
        ]
    sheets = [sheet for sheet in sheets if sheet.height]
    tables, notes = {}, []
    most_rows = max((sheet.height for sheet in sheets), default=0)
    for sheet in sheets:
        try:
            if sheet.height < min(_MIN_ROWS, most_rows):
                raise Unreadable(f"it has only {sheet.height} rows")
            tables[sheet.name] = read_text(_as_text(sheet), stack)
        except Unreadable as fault:
            if sheet.height == most_rows:
                raise Unreadable(f"sheet {sheet.name!r}: {fault}") from fault
            notes.append(f"sheet {sheet.name!r} was left out: {fault}")
    return [
        replace(
            channel,
            name=f"{name}/{channel.name}" if len(tables) > 1 else channel.name,
            group=name,
            notes=(*channel.notes, *notes),
        )
        for name, channels in tables.items()
        for channel in channels
    ]


def _as_text(sheet: CalamineSheet) -> io.StringIO:
    # With the empty rows at the top, so that a line's number in a message is the row's.
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    lines = ("\t".join(" ".join(str(cell).split()) for cell in row) + "\n" for row in rows)
    return io.StringIO("".join(lines))
