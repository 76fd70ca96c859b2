"""`ballpass devices`: lists the hardware, as tables to paste into a configuration."""

import json
import textwrap
from collections.abc import Iterator

from ballpass_drivers.errors import SourceError
from ballpass_drivers.registry import Found, driver_names, load_driver


def devices() -> None:
    """List the hardware that each driver finds. The output is TOML, with a source for each."""
    for name in driver_names():
        try:
            discover = load_driver(name).discover
            if discover is None:
                continue
            found = discover()
        except SourceError as error:
            print(_comment(f"{name}: cannot look: {error}"), end="\n\n")
            continue
        if not found:
            print(_comment(f"{name}: none found"), end="\n\n")
        for number, device in enumerate(found, 1):
            print(*_snippet(name, f"{name}-{number}", device), sep="\n", end="\n\n")


def _snippet(driver: str, source: str, device: Found) -> Iterator[str]:
    yield _comment(device.description)
    if device.advice:
        yield _comment(device.advice)
    yield f"[sources.{_key(source)}]"
    for key, value in {"driver": driver, **device.keys}.items():
        if isinstance(value, list) and len(value) > 1:
            yield f"{_key(key)} = ["
            yield from (f"    {_value(item)}," for item in value)
            yield "]"
        else:
            yield f"{_key(key)} = {_value(value)}"


def _comment(text: str) -> str:
    """A device names itself, so its text may hold anything."""
    printable = "".join(char if char.isprintable() else " " for char in text)
    return f"# {textwrap.shorten(printable, 500)}"


def _key(key: str) -> str:
    return key if key.isascii() and key.replace("-", "_").isidentifier() else _value(key)


def _value(value: object) -> str:
    if isinstance(value, dict):
        pairs = (f"{_key(key)} = {_value(item)}" for key, item in value.items())
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_value, value))}]"
    return json.dumps(value, ensure_ascii=False, default=str).replace("\x7f", "\\u007f")
