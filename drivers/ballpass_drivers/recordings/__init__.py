"""Recordings in every supported file format, behind one streamed interface."""

from ballpass_drivers.recordings.recording import Recording, open_recording

__all__ = ["Recording", "open_recording"]
