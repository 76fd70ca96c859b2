"""Saved waveforms, in bounded space."""

from ballpass.captures.files import Capture, export, read_captures
from ballpass.captures.keeper import ROUTINE, Captures

__all__ = ["ROUTINE", "Capture", "Captures", "export", "read_captures"]
