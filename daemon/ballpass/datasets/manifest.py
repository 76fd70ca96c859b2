"""Manifests: CSV files that label recordings, for training and evaluation."""

import csv
import math
import os
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from ballpass.datasets.sheet import FORMULA, NoHeader, Sheet, column_name, load, locked
from ballpass.errors import InputError
from ballpass_drivers.atomic import replacing
from ballpass_drivers.errors import RecordingError
from ballpass_drivers.recordings import Recording, open_recording
from ballpass_models.bearing import GEOMETRY, ORDERS, Bearing
from ballpass_models.defects import parse_state, state_name

READING = ("channels", "rate_hz", "unit", "sensitivity_mv_per_g")
COLUMNS = ("file", "defects", "rpm", *ORDERS, *GEOMETRY, *READING, "group")
# In these, "1,797" may be a thousand and more. In the others it can only be a fraction.
_THOUSANDS = ("rpm", "rate_hz", "sensitivity_mv_per_g")
_TYPED_UNITS = {"rpm": "rpm", "rate_hz": "hz", "sensitivity_mv_per_g": "mv/g"}
_NEW_HEADER = b"file,defects,rpm,bpfi,bpfo,bsf,ftf\n"


@dataclass(frozen=True, slots=True)
class Row:
    """One labelled recording."""

    manifest: Path
    line: int
    path: Path
    defects: frozenset[str]
    shaft_hz: float
    bearing: Bearing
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
    with _refusing(path):
        sheet = Sheet.parse(load(path), _is_header)
        _check_columns(sheet.columns)
        mark = _decimal_mark(sheet)
    rows, unlabelled = [], 0
    for line, cells in sheet.records():
        with _refusing(f"{path}, line {line}"):
            if any(cells[len(sheet.columns) :]):
                raise ValueError(
                    f"it has more cells than the header; quote any that holds {sheet.delimiter!r}"
                )
            values = dict(zip(sheet.columns, cells, strict=False))
            if values.get("defects"):
                rows.append(_row(path, line, values, mark))
            elif "." in values.get("file", "") or (path.parent / values.get("file", "")).is_file():
                unlabelled += 1
    return Manifest(path, tuple(rows), unlabelled)


def append_row(
    manifest: Path,
    file: Path,
    *,
    defects: frozenset[str] | None,
    shaft_hz: float | None,
    bearing: Bearing | None,
    channels: Sequence[int] | None = None,
    group: str | None = None,
    extra: Mapping[str, str] | None = None,
) -> None:
    """Add a recording to a manifest, which need not exist. `defects=None` is unlabelled.

    An existing file keeps its encoding, separator, decimal mark and columns, and gains any
    column that the row needs. `extra` holds further columns of text, such as a note.
    """
    with _refusing(manifest), locked(manifest.parent):
        saved = load(manifest) if manifest.exists() else b""
        sheet = Sheet.parse(saved if saved.strip() else _NEW_HEADER, _is_header)
        mark = _decimal_mark(sheet) or ("," if sheet.delimiter == ";" else ".")
        numbers = {"rpm": 60 * shaft_hz} if shaft_hz else {}
        numbers |= asdict(bearing) if bearing else {}
        texts = {
            **{column_name(key): text for key, text in (extra or {}).items()},
            "file": _relative(file, manifest.parent),
            "defects": "" if defects is None else state_name(defects),
            "channels": " ".join(map(str, channels or ())),
            "group": group or "",
        }
        values = {key: f"{number:.7g}".replace(".", mark) for key, number in numbers.items()}
        with replacing(manifest) as partial:
            partial.write_bytes(sheet.with_row(values | texts))


def _is_header(columns: list[str]) -> bool:
    return "file" in columns and len(set(columns) & set(COLUMNS)) > 1


def _decimal_mark(sheet: Sheet) -> str | None:
    """The one that the bearing's columns use, since those never reach a thousand."""
    marks = {
        mark
        for _, cells in sheet.records()
        for column, cell in zip(sheet.columns, cells, strict=False)
        for mark in ".,"
        if mark in cell and column in ORDERS + GEOMETRY
    }
    return marks.pop() if len(marks) == 1 else None


def _check_columns(columns: list[str]) -> None:
    for column in COLUMNS:
        if columns.count(column) > 1:
            raise ValueError(f"the column {column} appears twice")
    for column in ("defects", "rpm"):
        if column not in columns:
            raise ValueError(f"it has no column {column}")


def _row(manifest: Path, line: int, values: dict[str, str], mark: str | None) -> Row:
    numbers = {
        column: _number(column, values[column], mark)
        for column in (*_THOUSANDS, *ORDERS, *GEOMETRY)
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
        numbers["rpm"] / 60,
        Bearing.from_values(numbers),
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


def _number(column: str, text: str, mark: str | None) -> float:
    plain = unicodedata.normalize("NFKC", text[:40])
    plain = re.sub(r"(?<=\d)[\s'\u2019](?=\d{3})", "", plain)
    plain = (
        re.sub(rf"(?i)\s*{_TYPED_UNITS[column]}$", "", plain) if column in _TYPED_UNITS else plain
    )
    grouped = re.fullmatch(r"[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*([.,]\d+)?", plain)
    if grouped and column in _THOUSANDS:
        if len(re.findall("[.,]", plain)) == 1 and mark is None:
            raise ValueError(
                f"{column} {text!r} could be a fraction or thousands: write it without grouping"
            )
        if grouped[2] or grouped[1] != mark:
            plain = plain.replace(grouped[1], "")
    try:
        number = float(plain.replace(",", "."))
    except ValueError:
        number = math.nan
    if not (0 < number < math.inf or (number == 0 and column == "contact_angle_deg")):
        raise ValueError(f"{column} must be a positive number, not {text[:40]!r}")
    return number


def _relative(file: Path, folder: Path) -> str:
    """Relative when the file is under the manifest's folder, so that the two can move together."""
    file, folder = file.parent.resolve() / file.name, folder.resolve()
    name = str(file.relative_to(folder) if file.is_relative_to(folder) else file)
    return f"./{name}" if FORMULA.match(name) or name[0].isspace() else name


@contextmanager
def _refusing(place: object) -> Iterator[None]:
    try:
        yield
    except NoHeader as error:
        raise InputError(
            f"{place}: no header row names the columns file, defects and rpm"
        ) from error
    except OSError as error:
        raise InputError(f"{place}: {error.strerror}") from error
    except UnicodeEncodeError as error:
        text = error.object[error.start : error.end]
        raise InputError(f"{place}: its encoding has no {text!r}; save it as CSV UTF-8") from error
    except (ValueError, csv.Error) as error:
        raise InputError(f"{place}: {error}") from error
