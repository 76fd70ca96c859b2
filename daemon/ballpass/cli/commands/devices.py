"""`ballpass devices`: lists the hardware, as tables to paste into a configuration."""

import textwrap

import msgspec
import tomli_w

from ballpass_drivers.errors import SourceError
from ballpass_drivers.registry import driver_names, load_driver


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
            print(_comment(device.description))
            if device.advice:
                print(_comment(device.advice))
            table = {"sources": {f"{name}-{number}": {"driver": name, **device.keys}}}
            print(tomli_w.dumps(msgspec.to_builtins(table, enc_hook=str)))


def _comment(text: str) -> str:
    """One line of TOML comment. A device's own name may hold line breaks or control codes."""
    printable = "".join(char if char.isprintable() else " " for char in text)
    return f"# {textwrap.shorten(printable, 500)}"
