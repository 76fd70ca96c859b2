"""NI-DAQmx devices: IEPE accelerometers and voltages, sampled together in one task."""

from ballpass_drivers.nidaq.device import Nidaq, discover
from ballpass_drivers.nidaq.settings import NidaqSettings
from ballpass_drivers.registry import Driver

DRIVER = Driver(NidaqSettings, Nidaq, discover)
