"""Saved waveforms, in bounded space."""

from ballpass.captures.files import Capture, Inspection, export, read_captures
from ballpass.captures.keeper import ROUTINE, Captures, EditConflict

__all__ = [
    "ROUTINE",
    "Capture",
    "Captures",
    "EditConflict",
    "Inspection",
    "export",
    "read_captures",
]
