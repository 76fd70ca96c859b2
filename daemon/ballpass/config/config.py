"""The configuration file, read and checked as far as that needs no device, model or broker."""

import os
import re
import socket
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from ballpass.config.console_settings import ConsoleSettings
from ballpass.config.machine_settings import Machine, MachineSettings, ShaftSettings
from ballpass.config.output_settings import (
    MetricsSettings,
    ModbusSettings,
    MqttSettings,
    NotifySettings,
    OpcUaSettings,
    SparkplugSettings,
)
from ballpass.config.part_settings import BearingSettings
from ballpass.config.point_settings import MAX_MODBUS_UNIT, PointSettings
from ballpass.config.site_settings import SiteSettings
from ballpass.config.storage_settings import CaptureSettings, StoreSettings
from ballpass.config.tables import Settings, TableError, convert, nearest, read_toml
from ballpass.errors import InputError
from ballpass.sheets.catalogue import Catalogue
from ballpass_drivers.errors import SetupError
from ballpass_drivers.registry import driver_names, load_driver
from ballpass_drivers.source import Source, SourceSettings

Carrier = TypeVar("Carrier", PointSettings, ShaftSettings)
MAX_POINTS = 1000
# Names become levels of topics and parts of file names.
MAX_NAME_CHARACTERS = 64
_NAME = re.compile(r"\w([\w .-]*\w)?")


class NodeSettings(Settings, frozen=True, kw_only=True):
    """The top level of the file."""

    node: str = msgspec.field(default_factory=socket.gethostname)
    state_dir: Path | None = None
    bearing_catalogue: Path | None = None
    site: SiteSettings | None = None
    mqtt: MqttSettings | None = None
    sparkplug: SparkplugSettings | None = None
    metrics: MetricsSettings | None = None
    modbus: ModbusSettings | None = None
    opcua: OpcUaSettings | None = None
    notify: NotifySettings | None = None
    console: ConsoleSettings | None = None
    store: StoreSettings = msgspec.field(default_factory=StoreSettings)
    captures: CaptureSettings = msgspec.field(default_factory=CaptureSettings)
    # Converted one by one: a source's keys depend on its driver, and errors must give the name.
    sources: dict[str, Any] = msgspec.field(default_factory=dict)
    machines: dict[str, Any] = msgspec.field(default_factory=dict)
    points: dict[str, Any] = msgspec.field(default_factory=dict)

    @property
    def only_replays(self) -> bool:
        return {keys["driver"] for keys in self.sources.values()} == {"replay"}


@dataclass(frozen=True)
class SourceConfig:
    driver: str
    settings: SourceSettings


@dataclass(frozen=True)
class Config:
    path: Path
    settings: NodeSettings
    sources: dict[str, SourceConfig]
    points: dict[str, PointSettings]

    @property
    def given_state_dir(self) -> Path | None:
        from_systemd = os.environ.get("STATE_DIRECTORY", "").split(":")[0]
        return self.settings.state_dir or (Path(from_systemd) if from_systemd else None)

    @property
    def state_dir(self) -> Path:
        if given := self.given_state_dir:
            return given
        from platformdirs import user_data_path

        return user_data_path("ballpass") / self.settings.node

    @property
    def store_dir(self) -> Path:
        """A replay's or a site's history and outbox never mix with those of a machine."""
        if self.settings.site:
            return self.state_dir / "site"
        return self.state_dir / "replay" if self.settings.only_replays else self.state_dir

    @property
    def models_dir(self) -> Path:
        """Of the models that the console may load."""
        console = self.settings.console
        return (console and console.models_dir) or self.state_dir / "models"

    def point(self, name: str) -> PointSettings:
        if self.settings.site:
            raise self.error("site", "a site only listens: give the configuration of the node")
        if name not in self.points:
            raise InputError(f"{self.path}: no point is named {name!r}{nearest(name, self.points)}")
        return self.points[name]

    def build_source(self, name: str) -> Source:
        """It is not opened yet."""
        source = self.sources[name]
        try:
            return load_driver(source.driver).source(source.settings)
        except SetupError as error:
            raise self.error(f"sources.{name}", error) from error

    def error(self, key: str, cause: object) -> InputError:
        return InputError(f"{self.path}: {key}: {cause}")

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        """For code whose errors name a key, but not the file."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from error


@contextmanager
def _settings_in(path: Path, folder: Path) -> Iterator[NodeSettings]:
    """A fault in them, or one that the caller finds, is an `InputError` that names the file."""
    try:
        yield convert(read_toml(path), NodeSettings, "", folder)
    except TableError as error:
        raise InputError(f"{path}: {error}") from error


def load_config(path: Path, *, needs_points: bool = True, folder: Path | None = None) -> Config:
    """Raises `InputError` with one line that names the file, the key and the cause.

    Relative paths start at `folder`, by default the file's own.
    """
    folder = (folder or path.parent).absolute()
    with _settings_in(path, folder) as settings:
        _check_name("node", settings.node)
        if settings.sparkplug and not (settings.sparkplug.servers or settings.mqtt):
            raise TableError("sparkplug", "it needs a broker: add [mqtt], or sparkplug.servers")
        if settings.site:
            _check_site(settings)
            return Config(path, settings, {}, {})
        _check_entries("sources", settings.sources, needed=True)
        _check_entries("points", settings.points, needed=needs_points)
        sources = {name: _source(name, keys, folder) for name, keys in settings.sources.items()}
        points = _points(settings, settings.points, folder)
        for name, point in points.items():
            if point.source not in sources:
                cause = f"no source is named {point.source!r}{nearest(point.source, sources)}"
                raise TableError(f"points.{name}.source", cause)
            if (point.speed or point.running) and not settings.mqtt:
                raise TableError(f"points.{name}", "its topics need a broker: add [mqtt]")
        if settings.modbus:
            _check_units(points)
    return Config(path, settings, sources, points)


def load_settings(path: Path, folder: Path | None = None) -> Config:
    """With no sources and no points, so that it needs no other file. Raises as `load_config`."""
    with _settings_in(path, (folder or path.parent).absolute()) as settings:
        _check_name("node", settings.node)
        _check_entries("points", settings.points, needed=False)
    return Config(path, settings, {}, {})


def load_points(path: Path) -> dict[str, PointSettings]:
    """For recordings, which need no source. Raises as `load_config` does."""
    folder = path.parent.absolute()
    with _settings_in(path, folder) as settings:
        _check_entries("points", settings.points, needed=True)
        tables = {name: {"source": ""} | keys for name, keys in settings.points.items()}
        return _points(settings, tables, folder)


def _points(
    settings: NodeSettings, tables: dict[str, Any], folder: Path
) -> dict[str, PointSettings]:
    with _at_key("bearing_catalogue"):
        catalogue = Catalogue(settings.bearing_catalogue)
    _check_entries("machines", settings.machines, needed=False)
    machines = {
        name: _machine(f"machines.{name}", keys, catalogue, folder)
        for name, keys in settings.machines.items()
    }
    return {
        n: _point(f"points.{n}", keys, machines, catalogue, folder) for n, keys in tables.items()
    }


def _check_site(settings: NodeSettings) -> None:
    if not settings.mqtt:
        raise TableError("site", "it needs a broker: add [mqtt]")
    for table in ("sources", "points", "machines", "sparkplug", "metrics", "modbus", "opcua"):
        if getattr(settings, table):
            raise TableError(table, "a site has no points of its own: give this to a node")


def is_name(name: str) -> bool:
    # An accent or a vowel sign may be a character of its own, which `\w` does not match.
    letters = (c for c in name if not unicodedata.category(c).startswith("M"))
    return len(name) <= MAX_NAME_CHARACTERS and bool(_NAME.fullmatch("".join(letters)))


def _check_name(key: str, name: str) -> None:
    if not is_name(name):
        raise TableError(
            key,
            f"{name[:100]!r} cannot be a name: use up to 64 letters, digits and _, "
            "with spaces, - or . between them",
        )


def _check_entries(table: str, entries: dict[str, Any], *, needed: bool) -> None:
    if needed and not entries:
        raise TableError(table, f"at least one [{table}.NAME] table is needed")
    if len(entries) > MAX_POINTS:
        raise TableError(table, f"one daemon takes at most {MAX_POINTS}")
    for name, keys in entries.items():
        _check_name(table, name)
        if not isinstance(keys, dict):
            raise TableError(f"{table}.{name}", f"keys belong in a table named [{table}.NAME]")


@contextmanager
def _at_key(key: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise TableError(key, error) from error


def _machine(key: str, table: dict[str, Any], catalogue: Catalogue, folder: Path) -> Machine:
    settings, shafts = convert(table, MachineSettings, key, folder), {}
    _check_entries(f"{key}.shafts", settings.shafts, needed=False)
    for name, keys in settings.shafts.items():
        shafts[name] = _carrier(f"{key}.shafts.{name}", keys, ShaftSettings, catalogue, folder)
    with _at_key(f"{key}.shafts"):
        return Machine(settings, shafts)


def _point(
    key: str,
    table: dict[str, Any],
    machines: dict[str, Machine],
    catalogue: Catalogue,
    folder: Path,
) -> PointSettings:
    name = str(table.get("machine", ""))
    if not (machine := machines.get(name)):
        if "shaft" in table:
            cause = f"it needs a machine that states its shafts{nearest(name, machines)}"
            raise TableError(f"{key}.shaft", cause)
        return _carrier(key, table, PointSettings, catalogue, folder)
    with _at_key(key):
        table = machine.point_keys(table)
    point = _carrier(key, table, PointSettings, catalogue, folder)
    return point.hearing(machine.heard_by(point))


def _carrier(
    key: str, table: dict[str, Any], kind: type[Carrier], catalogue: Catalogue, folder: Path
) -> Carrier:
    """With each bearing's orders or geometry in place of its designation."""

    def bearing(key: str, given: object) -> BearingSettings:
        if type(given) not in (str, int):  # 6309 needs no quotes
            return convert(given, BearingSettings, key, folder)
        with _at_key(key):
            return BearingSettings.of(catalogue.find(str(given)))

    stated = convert(table, kind, key, folder)
    for name in stated.bearings:
        _check_name(f"{key}.bearings", name)
    return msgspec.structs.replace(
        stated,
        bearing=None if stated.bearing is None else bearing(f"{key}.bearing", stated.bearing),
        bearings={n: bearing(f"{key}.bearings.{n}", one) for n, one in stated.bearings.items()},
    )


def _check_units(points: dict[str, PointSettings]) -> None:
    if len(points) > MAX_MODBUS_UNIT:
        raise TableError("modbus", f"it has units for at most {MAX_MODBUS_UNIT} points")
    owners: dict[int, str] = {}
    for name, point in points.items():
        if point.modbus_unit and owners.setdefault(point.modbus_unit, name) != name:
            cause = f"point {owners[point.modbus_unit]} has it too"
            raise TableError(f"points.{name}.modbus_unit", cause)


def _source(name: str, table: dict[str, Any], folder: Path) -> SourceConfig:
    key, keys = f"sources.{name}", dict(table)
    driver = keys.pop("driver", None)
    if driver is None:
        found = f"{nearest('driver', keys)} in this table" if keys else ""
        raise TableError(key, f"the key 'driver' is missing{found}")
    if driver not in (names := driver_names()):
        raise TableError(f"{key}.driver", f"choose from {', '.join(names)}, not {driver!r:.100}")
    return SourceConfig(driver, convert(keys, load_driver(driver).settings, key, folder))


def points_named(points: Mapping[str, PointSettings], name: str) -> list[str]:
    """The point of that name; or else all those of the machine of that name."""
    return [name] if name in points else [key for key in points if points[key].machine == name]
