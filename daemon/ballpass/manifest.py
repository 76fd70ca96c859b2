"""Manifests: CSV files that label recordings, for training and evaluation."""

import csv
import fcntl
import io
import math
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from ballpass.errors import InputError
from ballpass_drivers.errors import RecordingError
from ballpass_drivers.recordings import Recording, open_recording
from ballpass_drivers.recordings.encoding import text_encoding
from ballpass_models.bearing import Bearing
from ballpass_models.defects import parse_state, state_name

MOST_BYTES = 32 * 2**20
MOST_TITLE_ROWS = 50
ORDERS = ("bpfi", "bpfo", "bsf", "ftf")
GEOMETRY = ("elements", "element_diameter", "pitch_diameter", "contact_angle_deg")
READING = ("channels", "rate_hz", "unit", "sensitivity_mv_per_g")
COLUMNS = ("file", "defects", "rpm", *ORDERS, *GEOMETRY, *READING, "group")
# In these, "1,797" may be a thousand and more. In the others it can only be a fraction.
_THOUSANDS = ("rpm", "rate_hz", "sensitivity_mv_per_g")
_FORMULA = re.compile(r"'*\s*[-=+@]")


@dataclass(frozen=True)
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


@dataclass(frozen=True)
class _Sheet:
    """A manifest as it was saved."""

    encoding: str
    delimiter: str
    lines: list[str]
    """Each with its own ending."""
    header_at: int
    columns: list[str]
    records: list[tuple[int, list[str]]]
    """Line number and cells."""

    def decimal_mark(self) -> str | None:
        """The one that the bearing's columns use, since those never reach a thousand."""
        marks = {
            mark
            for _, cells in self.records
            for column, cell in zip(self.columns, cells, strict=False)
            for mark in ".,"
            if column in ORDERS + GEOMETRY and mark in cell
        }
        return marks.pop() if len(marks) == 1 else None


def read_manifest(path: str | os.PathLike[str]) -> Manifest:
    path = Path(path)
    with _refusing(path):
        sheet = _parse(_load(path))
        _check_columns(sheet.columns)
    mark = sheet.decimal_mark()
    rows, unlabelled = [], 0
    for line, cells in sheet.records:
        with _refusing(f"{path}, line {line}"):
            if any(cells[len(sheet.columns) :]):
                raise ValueError(
                    f"it has more cells than the header; quote any that holds {sheet.delimiter!r}"
                )
            values = dict(zip(sheet.columns, cells, strict=False))
            if values.get("defects"):
                rows.append(_row(path, line, values, mark))
            elif values.get("file"):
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
    with _refusing(manifest), _locked(manifest.parent):
        before = _load(manifest) if manifest.exists() else b""
        sheet = _parse(before if before.strip() else b"file,defects,rpm,bpfi,bpfo,bsf,ftf\n")
        mark = sheet.decimal_mark() or ("," if sheet.delimiter == ";" else ".")
        numbers = {"rpm": 60 * shaft_hz} if shaft_hz else {}
        numbers |= asdict(bearing) if bearing else {}
        texts = {
            **{_column(key): text for key, text in (extra or {}).items()},
            "file": _relative(file, manifest.parent),
            "defects": "" if defects is None else state_name(defects),
            "channels": " ".join(map(str, channels or ())),
            "group": group or "",
        }
        values = {key: f"{number:.7g}".replace(".", mark) for key, number in numbers.items()}
        # A leading apostrophe keeps a spreadsheet from running the text as a formula.
        values |= {key: f"'{text}" if _FORMULA.match(text) else text for key, text in texts.items()}
        _replace(manifest, before, _with_row(sheet, values).encode(sheet.encoding))


def _load(path: Path) -> bytes:
    with path.open("rb") as file:
        data = file.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise ValueError(f"a manifest may hold at most {MOST_BYTES // 2**20} MiB")
    return data


def _parse(data: bytes) -> _Sheet:
    encoding = text_encoding(data)
    if not encoding:
        raise ValueError("it is not text: save the manifest as CSV")
    lines = list(io.StringIO(data.decode(encoding), newline=""))
    for at, line in enumerate(lines[:MOST_TITLE_ROWS]):
        for delimiter in ",;\t|":
            heading = csv.reader(
                [line.lstrip("\ufeff")], delimiter=delimiter, skipinitialspace=True
            )
            columns = [_column(cell) for cell in next(heading, [])]
            if "file" in columns and len(set(columns) & set(COLUMNS)) > 1:
                records = list(_records(lines, at + 1, delimiter, columns))
                return _Sheet(encoding, delimiter, lines, at, columns, records)
    raise ValueError("no header row names the columns file, defects and rpm")


def _records(
    lines: list[str], start: int, delimiter: str, columns: list[str]
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    line = start + 1
    try:
        for cells in reader:
            texts = [cell.strip() for cell in cells]
            # Joining two manifests repeats the header.
            if any(texts) and [_column(text) for text in texts] != columns:
                yield line, [t[1:] if t[:1] == "'" and _FORMULA.match(t) else t for t in texts]
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line} has a misplaced quote or a huge cell ({error})") from error


def _column(heading: str) -> str:
    return re.sub(r"[\W_]+", "_", heading.lower()).strip("_")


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
        _bearing(numbers),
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


def _bearing(numbers: dict[str, float]) -> Bearing:
    if {"bpfi", "bpfo"} <= numbers.keys():
        return Bearing(**{key: numbers[key] for key in ORDERS if key in numbers})
    if set(GEOMETRY[:3]) <= numbers.keys():
        elements, element_diameter, pitch_diameter = (numbers[key] for key in GEOMETRY[:3])
        if not elements.is_integer():
            raise ValueError(f"elements must be a whole number, not {elements:g}")
        angle_deg = numbers.get("contact_angle_deg", 0.0)
        return Bearing.from_geometry(int(elements), element_diameter, pitch_diameter, angle_deg)
    raise ValueError(
        "the bearing needs bpfi and bpfo, or elements, element_diameter and pitch_diameter"
    )


def _number(column: str, text: str, mark: str | None) -> float:
    plain = re.sub(r"(?<=\d)[\s'\u2019](?=\d{3})", "", text)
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
    return f"./{name}" if _FORMULA.match(name) or name[0].isspace() else name


def _with_row(sheet: _Sheet, values: dict[str, str]) -> str:
    def joined(cells: list[str]) -> str:
        text = io.StringIO()
        # Another separator in a cell is quoted too: a spreadsheet may split on it.
        risky = any(re.search(r"[,;\t]\s*[-=+@]", cell) for cell in cells)
        quoting = csv.QUOTE_ALL if risky else csv.QUOTE_MINIMAL
        csv.writer(text, delimiter=sheet.delimiter, quoting=quoting).writerow(cells)
        return text.getvalue().removesuffix("\r\n")

    lines = sheet.lines.copy()
    header = lines[sheet.header_at].rstrip("\r\n")
    ending = lines[sheet.header_at][len(header) :] or "\n"
    added = [key for key, value in values.items() if value and key not in sheet.columns]
    lines[sheet.header_at] = sheet.delimiter.join([header, *added]) + ending
    if not lines[-1].endswith(("\r", "\n")):
        lines[-1] += ending
    return "".join(lines) + joined([values.get(key, "") for key in sheet.columns + added]) + ending


def _replace(path: Path, before: bytes, after: bytes) -> None:
    """A full disk or a power cut leaves the old manifest or the new, never a part."""
    path = path.resolve()
    partial = path.with_name(f".{path.name}.part")
    try:
        with partial.open("wb") as file:
            file.write(after)
            file.flush()
            os.fsync(file.fileno())
        if before:
            shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Keeps `record` and the console from losing each other's rows."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def _refusing(place: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{place}: {error.strerror}") from error
    except UnicodeEncodeError as error:
        text = error.object[error.start : error.end]
        raise InputError(f"{place}: its encoding has no {text!r}; save it as CSV UTF-8") from error
    except (ValueError, csv.Error) as error:
        raise InputError(f"{place}: {error}") from error
