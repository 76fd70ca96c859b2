"""Drivers by name, imported on use."""

from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any

from ballpass_drivers.errors import SetupError

if TYPE_CHECKING:
    from collections.abc import Callable

    from ballpass_drivers.source import Source, SourceSettings

ENTRY_POINT_GROUP = "ballpass.drivers"
BUILT_IN = ("replay", "nidaq", "mcc172", "serial", "audio")


@dataclass(frozen=True)
class Driver:
    """What a driver's module offers as `DRIVER`, or another package as an entry point."""

    settings: "type[SourceSettings]"
    source: "Callable[[Any], Source]"
    """Builds the source from an instance of `settings`."""


def driver_names() -> list[str]:
    return [*BUILT_IN, *sorted(entry_points(group=ENTRY_POINT_GROUP).names - set(BUILT_IN))]


def load_driver(name: str) -> Driver:
    driver: Driver
    if name in BUILT_IN:
        driver = import_module(f"ballpass_drivers.{name}").DRIVER
    elif name in driver_names():
        driver = entry_points(group=ENTRY_POINT_GROUP)[name].load()
    else:
        raise SetupError(f"no driver is named {name!r}; choose from {', '.join(driver_names())}")
    return driver
