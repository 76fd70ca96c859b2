"""USB-audio accelerometers and IEPE interfaces."""

from ballpass_drivers.audio.device import Audio, discover
from ballpass_drivers.audio.settings import AudioSettings
from ballpass_drivers.registry import Driver

DRIVER = Driver(AudioSettings, Audio, discover)
