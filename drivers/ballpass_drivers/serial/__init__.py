"""Samples over a serial port, in checked frames or as raw PCM."""

from ballpass_drivers.registry import Driver
from ballpass_drivers.serial.port import Serial, discover
from ballpass_drivers.serial.settings import SerialSettings

DRIVER = Driver(SerialSettings, Serial, discover)
