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
class Found:
    """A device that is attached now."""

    description: str
    keys: dict[str, Any]
    """A valid `[sources.NAME]` table for it, `driver` apart."""
    advice: str = ""
    """What the user must still check in those keys."""


@dataclass(frozen=True)
class Driver:
    """What a driver's module offers as `DRIVER`, or another package as an entry point."""

    settings: "type[SourceSettings]"
    source: "Callable[[Any], Source]"
    """Builds the source from an instance of `settings`."""
    discover: "Callable[[], list[Found]] | None" = None
    """Lists devices without disturbing them. Raises `SourceError` if it cannot look."""


def driver_names() -> list[str]:
    return [*BUILT_IN, *sorted(entry_points(group=ENTRY_POINT_GROUP).names - set(BUILT_IN))]


def load_driver(name: str) -> Driver:
    driver: Driver
    if name in BUILT_IN:
        driver = import_module(f"ballpass_drivers.{name}").DRIVER
    elif name in driver_names():
        entry = entry_points(group=ENTRY_POINT_GROUP)[name]
        try:
            driver = entry.load()
        except Exception as error:  # Importing another package can raise anything.
            raise SetupError(f"the driver {name} ({entry.value}) does not load: {error}") from error
        if not isinstance(driver, Driver):
            raise SetupError(f"the driver {name} ({entry.value}) is not a {__name__}.Driver")
    else:
        raise SetupError(f"no driver is named {name!r}; choose from {', '.join(driver_names())}")
    return driver
