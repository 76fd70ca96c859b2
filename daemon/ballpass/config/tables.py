"""Turns TOML tables into settings, with errors that name the key and the cause."""

import math
import re
import tomllib
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from functools import cache
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

T = TypeVar("T")
MAX_BYTES = 2**20
# tomllib's memory grows with the square of a key's depth, and by up to 1 kB for each table. Every
# table takes a dot or a bracket, and 1,000 points with every key use about 30,000 of those.
MAX_KEY_DOTS = 16
MAX_DOTS_AND_BRACKETS = 100_000
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_DEEP_KEY = re.compile(rf"(?:\.{_KEY_PART}){{{MAX_KEY_DOTS + 1}}}")
_TYPE_NAMES = {
    "array": "a list",
    "bool": "true or false",
    "float": "a number",
    "int": "a whole number",
    "object": "a table",
    "str": "text in quotes",
}
_type_info: Callable[[Any], inspect.Type] = cache(inspect.type_info)


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One table. Each part of the daemon declares its own beside its code.

    A field of type `Path` arrives resolved against the configuration's folder. A `ValueError`
    from `__post_init__` is reported as a fault of the table.
    """


class TableError(ValueError):
    def __init__(self, key: str, cause: object) -> None:
        super().__init__(f"{key}: {cause}" if key else str(cause))


def read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise TableError("", "a configuration may hold at most 1 MiB")
        text = TextIOWrapper(BytesIO(data), "utf-8-sig").read()
        _check_structure(text)
        return tomllib.loads(text)
    except OSError as error:
        raise TableError("", error.strerror) from error
    except UnicodeDecodeError as error:
        raise TableError("", "TOML must be UTF-8: save the file with that encoding") from error
    except RecursionError as error:
        raise TableError("", "its lists or tables are nested too deeply") from error
    except tomllib.TOMLDecodeError as error:
        raise TableError("", f"not valid TOML: {error}{_syntax_hint(text, str(error))}") from error
    except TableError:
        raise
    except ValueError as error:
        raise TableError("", "a number in it has too many digits") from error


def _check_structure(text: str) -> None:
    if deep := _DEEP_KEY.search(text):
        line = text.count("\n", 0, deep.start()) + 1
        raise TableError("", f"line {line} has a key of more than {MAX_KEY_DOTS} dots")
    if sum(map(text.count, ".[{")) > MAX_DOTS_AND_BRACKETS:
        raise TableError("", f"it may hold at most {MAX_DOTS_AND_BRACKETS:,} dots and brackets")


def _syntax_hint(text: str, error: str) -> str:
    """Name the key and the usual slip. Never the value: it may be a password."""
    place = re.search(r"at line (\d+)", error)
    line = text.split("\n")[int(place[1]) - 1 if place else -1][:500]
    key = re.match(r"\s*([\w.-]+)\s*=", line)
    hint = f", in {key[1]}" if key else ""
    if line.startswith("```"):
        return "; remove the lines of backticks"
    if re.search(r"[^\S \t]", line):
        return f"{hint}; the line has a non-breaking space"
    if re.search(r"=\s*\d+,\d", line):
        return f"{hint}; write numbers with a decimal point and no commas"
    if re.search("[\u2018\u2019\u201c-\u201e]", line):
        return f"{hint}; use straight quotes"
    if "\\" in line:
        return f"{hint}; write paths with /"
    if re.search(r"=\s*[^\W\d]", line):
        return f"{hint}; text goes in quotes, and true and false in lower case"
    return hint


def nearest(word: str, known: Iterable[str]) -> str:
    """The end of a sentence that offers the closest of the known words."""
    by_lower = {name.lower(): name for name in known}
    match = get_close_matches(word[:100].lower(), by_lower, n=1, cutoff=0)
    return f"; the nearest is {by_lower[match[0]]!r}" if match else ""


def convert(table: object, kind: type[T], key: str, folder: Path) -> T:
    """Build `kind` from the table found at `key`. Paths are resolved against `folder`."""

    def path(_: type, value: object) -> Path:
        if not isinstance(value, str) or not value or "\0" in value:
            raise ValueError("expected a path in quotes")
        return folder / (Path.home() / value[2:] if value.startswith("~/") else value)

    _check(table, _type_info(kind), key)
    try:
        return msgspec.convert(table, kind, dec_hook=path)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `$")
        raise TableError((key + place.rstrip("`")).lstrip("."), _plain(cause)) from error


def _check(value: object, info: inspect.Type, key: str) -> None:
    """Refuse unknown keys and non-finite numbers, at any depth that the type describes."""
    if isinstance(value, float) and not math.isfinite(value):
        raise TableError(key, f"expected a finite number, got {value}")
    if isinstance(info, inspect.UnionType):
        for member in info.types:
            _check(value, member, key)
    elif isinstance(info, inspect.StructType) and isinstance(value, dict):
        fields = {field.encode_name: field.type for field in info.fields}
        for name, item in value.items():
            if name not in fields:
                raise TableError(key, f"unknown key {name[:100]!r}{nearest(name, fields)}")
            _check(item, fields[name], f"{key}.{name}".lstrip("."))
    elif isinstance(info, inspect.LiteralType) and isinstance(value, str):
        if value not in info.values:
            raise TableError(key, f"choose from {', '.join(map(repr, info.values))}")
    elif isinstance(info, inspect.CollectionType) and isinstance(value, list):
        for at, item in enumerate(value):
            _check(item, info.item_type, f"{key}[{at}]")


def _plain(cause: str) -> str:
    """msgspec's sentence in the words of TOML."""

    def names(match: re.Match[str]) -> str:
        kinds = [kind for kind in match[1].split(" | ") if kind != "null"]
        return " or ".join(_TYPE_NAMES.get(kind, kind) for kind in kinds)

    if missing := re.fullmatch("Object missing required field `(.*)`", cause):
        return f"the key {missing[1]!r} is missing"
    if cause.startswith("Expected `"):
        return re.sub("`(.*?)`", names, f"e{cause[1:]}")
    return cause
