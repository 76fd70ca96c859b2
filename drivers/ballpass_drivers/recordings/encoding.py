"""The text encodings that instruments, Windows and spreadsheets write."""

from charset_normalizer import from_bytes

# Latin-1 decodes anything, so headings in another code page do not hide the numbers.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]


def text_encoding(data: bytes) -> str | None:
    """Return the encoding of `data`, or None if it is not text."""
    match = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1.0).best()
    return match.encoding if match else None
