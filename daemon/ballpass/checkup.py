"""Tries a configuration's sources, models, broker and state folder, and changes nothing."""

import os
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ballpass.config import Config
from ballpass.errors import InputError, RunError
from ballpass.outputs import brokers
from ballpass.outputs.credentials import credentials
from ballpass.outputs.one_off import probe
from ballpass.outputs.settings import BrokerSettings
from ballpass.plans import Plan, guard_replay, plan_points, source_builder
from ballpass_drivers.errors import SetupError, SourceError
from ballpass_drivers.inspection import Report, inspect_source
from ballpass_drivers.source import Source

SOURCES_WITHIN_S = 40.0


@dataclass(frozen=True)
class Finding:
    mark: Literal["ok", "note", "FIX"]
    key: str
    text: str
    in_settings: bool = False
    """The fault is the configuration's, not the equipment's."""


def examine(config: Config) -> Iterator[Finding]:
    """What would stop `run` from starting raises `InputError`, as it does there."""
    sources = {name: source_builder(config, name)() for name in config.sources}
    guard_replay(config, [name for name, source in sources.items() if source.replayed])
    plans = plan_points(config, {name: source.channel_count for name, source in sources.items()})
    users = {name: [plan for plan in plans if plan.settings.source == name] for name in sources}
    readings = {name: _start_reading(source, users[name]) for name, source in sources.items()}
    deadline = time.monotonic() + SOURCES_WITHIN_S
    for name, reading in readings.items():
        key = f"sources.{name}"
        try:
            report = reading.result(max(0.0, deadline - time.monotonic()))
        except TimeoutError:
            yield Finding("FIX", key, "the driver does not answer")
        except SourceError as error:
            yield Finding("FIX", key, str(error), isinstance(error, SetupError))
        except Exception as error:  # Another package's driver may raise anything.
            yield Finding("FIX", key, f"the driver failed: {error!r}")
        else:
            yield from _source_findings(key, report, users[name])
            for plan in users[name]:
                yield _point_finding(plan, report)
    yield _state_finding(config.store_dir)
    for key, broker in brokers(config.settings.mqtt, config.settings.sparkplug).items():
        yield _broker_finding(key, broker)
    if console := config.settings.console:
        try:
            console.secrets()
        except InputError as error:
            yield Finding("FIX", "console", str(error).removeprefix("console."), in_settings=True)
        else:
            yield Finding("ok", "console", f"it will listen at {console.url}")
    if not config.settings.mqtt:
        yield Finding("note", "mqtt", "without this table, no plain MQTT topic is published")


def _start_reading(source: Source, plans: list[Plan]) -> Future[Report]:
    """On a thread that cannot keep the command from ending, since a driver may hang."""
    pulses = [plan.settings.tachometer.channel for plan in plans if plan.settings.tachometer]
    reading: Future[Report] = Future()

    def read() -> None:
        try:
            reading.set_result(inspect_source(source, pulses=pulses))
        except Exception as error:
            reading.set_exception(error)

    threading.Thread(target=read, daemon=True).start()
    return reading


def _source_findings(key: str, report: Report, plans: list[Plan]) -> Iterator[Finding]:
    asked = f" (asked for {report.requested_rate_hz:g} Hz)" if report.requested_rate_hz else ""
    yield Finding("ok", key, f"read {report.seconds:.1f} s at {report.rate_hz:g} Hz{asked}")
    yield from (Finding("FIX", key, fault) for fault in report.faults)
    used = {channel for plan in plans for channel in plan.settings.inputs}
    for channel in report.channels:
        place, unit = f"{key}, channel {channel.channel}", channel.unit
        level = f"RMS {channel.rms:.3g} {unit}, peak {channel.peak:.3g} {unit}"
        if channel.channel not in used:
            yield Finding("note", place, f"{level}; no point uses it")
            continue
        yield Finding("note" if channel.faults else "ok", place, level)
        yield from (Finding("FIX", place, fault) for fault in channel.faults)
        yield from (Finding("note", place, doubt) for doubt in channel.doubts)


def _point_finding(plan: Plan, report: Report) -> Finding:
    key, settings, count = f"points.{plan.name}", plan.settings, len(report.channels)
    if max(settings.inputs) >= count:
        cause = f"it uses channel {max(settings.inputs)}, but its source has 0 to {count - 1}"
        return Finding("FIX", key, cause, in_settings=True)
    if misfit := plan.misfit(report.rate_hz):
        return Finding("FIX", key, misfit, in_settings=True)
    orders, scale = settings.bearing.build().strike_orders, (settings.rpm or 60) / 60
    strikes = ", ".join(f"{defect} {order * scale:.4g}" for defect, order in orders.items())
    unit = "Hz" if settings.rpm else "a turn"
    return Finding("ok", key, f"model {plan.model.name} fits; impacts at {strikes} {unit}")


def _state_finding(folder: Path) -> Finding:
    existing = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
    if not existing.is_dir():
        return Finding("FIX", "state_dir", f"{existing} is not a folder", in_settings=True)
    if not os.access(existing, os.W_OK | os.X_OK):
        return Finding(
            "note", "state_dir", f"this user cannot write in {existing}; the daemon's must"
        )
    return Finding("ok", "state_dir", str(folder))


def _broker_finding(key: str, broker: BrokerSettings) -> Finding:
    try:
        credentials(broker)
        probe(broker)
    except (InputError, RunError) as error:
        return Finding("FIX", key, str(error), isinstance(error, InputError))
    return Finding("ok", key, "connected to {}:{}".format(*broker.address))
