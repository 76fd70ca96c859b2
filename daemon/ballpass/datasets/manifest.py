"""Manifests: CSV files that label recordings, for training and evaluation."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ballpass.datasets.machinery_columns import Catalogues, machinery_cells, machinery_in
from ballpass.sheets.catalogue import Catalogue
from ballpass.sheets.numbers import decimal_mark, number, speed_in
from ballpass.sheets.sheet import FORMULA, Sheet, column_name, load, locked, refusing
from ballpass_drivers.atomic import replacing
from ballpass_drivers.errors import RecordingError
from ballpass_drivers.recordings import Recording, open_recording
from ballpass_models.bearing import GEOMETRY, ORDERS
from ballpass_models.defects import parse_state, state_name
from ballpass_models.machinery import Machinery
from ballpass_models.speed_range import ShaftHz, rpm_text

READING = ("channels", "rate_hz", "unit", "sensitivity_mv_per_g")
COLUMNS = ("file", "defects", "rpm", *ORDERS, *GEOMETRY, *READING, "group", "vanes", "teeth")
_HEADER = "the columns file, defects and rpm"
_NEW_HEADER = b"file,defects,rpm,bpfi,bpfo,bsf,ftf\n"


@dataclass(frozen=True, slots=True)
class Row:
    """One labelled recording."""

    manifest: Path
    line: int
    path: Path
    defects: frozenset[str]
    shaft_hz: ShaftHz
    machinery: Machinery
    group: str | None
    """Names one physical bearing."""
    channels: tuple[int | str, ...] | None
    rate_hz: float | None
    unit: str | None
    sensitivity_mv_per_g: float | None

    def open(self) -> Recording:
        try:
            return open_recording(
                self.path, self.channels, self.rate_hz, self.unit, self.sensitivity_mv_per_g
            )
        except RecordingError as error:
            raise RecordingError(f"{self.manifest}, line {self.line}: {error}") from error


@dataclass(frozen=True)
class Manifest:
    path: Path
    rows: tuple[Row, ...]
    unlabelled: int
    """Rows skipped because their `defects` is empty."""


def read_manifest(path: str | os.PathLike[str]) -> Manifest:
    path = Path(path)
    with refusing(path):
        sheet = Sheet.parse(load(path), _is_header, _HEADER)
        sheet.refuse_repeats(COLUMNS)
        _check_columns(sheet.columns)
        mark = decimal_mark(sheet)
    rows, unlabelled = [], 0
    catalogue = cache(lambda name: Catalogue(path.parent / name if name else None))
    for line, cells in sheet.records():
        with refusing(f"{path}, line {line}"):
            values = sheet.values(cells)
            if values.get("defects"):
                rows.append(_row(path, line, values, mark, catalogue))
            elif "." in values.get("file", "") or (path.parent / values.get("file", "")).is_file():
                unlabelled += 1
    return Manifest(path, tuple(rows), unlabelled)


def append_row(
    manifest: Path,
    file: Path,
    *,
    defects: frozenset[str] | None,
    shaft_hz: ShaftHz | None,
    machinery: Machinery,
    channels: Sequence[int] | None = None,
    group: str | None = None,
    extra: Mapping[str, str] | None = None,
) -> None:
    """Add a recording to a manifest, which need not exist. `defects=None` is unlabelled.

    An existing file keeps its encoding, separator, decimal mark and columns, and gains any
    column that the row needs. `extra` holds further columns of text, such as a note.
    """
    with refusing(manifest), locked(manifest.parent):
        saved = load(manifest) if manifest.exists() else b""
        sheet = Sheet.parse(saved if saved.strip() else _NEW_HEADER, _is_header, _HEADER)
        mark = decimal_mark(sheet) or ("," if sheet.delimiter == ";" else ".")
        numbers = machinery_cells(machinery)
        texts = {
            **{column_name(key): text for key, text in (extra or {}).items()},
            "file": _relative(file, manifest.parent),
            "rpm": rpm_text(shaft_hz).replace(".", mark) if shaft_hz else "",
            "defects": "" if defects is None else state_name(defects),
            "channels": " ".join(map(str, channels or ())),
            "group": group or "",
        }
        values = {key: f"{value:.7g}".replace(".", mark) for key, value in numbers.items()}
        with replacing(manifest) as partial:
            partial.write_bytes(sheet.with_row(values | texts))


def _is_header(columns: list[str]) -> bool:
    return "file" in columns and len(set(columns) & set(COLUMNS)) > 1


def _check_columns(columns: list[str]) -> None:
    for column in ("defects", "rpm"):
        if column not in columns:
            raise ValueError(f"it has no column {column}")


def _row(
    manifest: Path, line: int, values: dict[str, str], mark: str | None, catalogue: Catalogues
) -> Row:
    numbers = {
        column: number(column, values[column], mark)
        for column in ("rate_hz", "sensitivity_mv_per_g")
        if values.get(column)
    }
    for column in ("file", "rpm"):
        if not values.get(column):
            raise ValueError(f"{column} is empty")
    path = manifest.parent / values["file"]
    if not path.exists():
        path = manifest.parent / values["file"].replace("\\", "/")
    channels = values.get("channels", "")
    return Row(
        manifest,
        line,
        path,
        parse_state(re.sub(r"\s*[+,;&]\s*|\s+", "+", values["defects"])),
        speed_in(values["rpm"], mark),
        machinery_in(values, catalogue),
        values.get("group") or None,
        _channels(channels) if channels else None,
        numbers.get("rate_hz"),
        values.get("unit") or None,
        numbers.get("sensitivity_mv_per_g"),
    )


def _channels(text: str) -> tuple[int | str, ...]:
    # A column of single numbers comes back from pandas as 0.0, 1.0.
    text = re.sub(r"^([0-9]+)\.0+$", r"\1", text)
    if re.fullmatch(r"[0-9\s,;]+", text):
        return tuple(int(number) for number in re.findall("[0-9]+", text))
    return (text,)


def _relative(file: Path, folder: Path) -> str:
    """Relative when the file is under the manifest's folder, so that the two can move together."""
    file, folder = file.parent.resolve() / file.name, folder.resolve()
    name = str(file.relative_to(folder) if file.is_relative_to(folder) else file)
    return f"./{name}" if FORMULA.match(name) or name[0].isspace() else name
