"""Lists the devices that NI-DAQmx sees."""

from typing import Any

from ballpass_drivers.live import DEFAULT_RATE_HZ, SENSITIVITY_ADVICE
from ballpass_drivers.nidaq.channels import iepe_currents_a
from ballpass_drivers.nidaq.errors import if_offered, translated
from ballpass_drivers.registry import Found

# Slower modules measure temperature and the like.
MIN_RATE_HZ = 1000


def discover() -> list[Found]:
    with translated():
        from nidaqmx.system import System

        return [found for device in System.local().devices if (found := _describe(device))]


def _describe(device: Any) -> Found | None:
    inputs = if_offered(lambda: device.ai_physical_chans.channel_names)
    most_hz = inputs and if_offered(lambda: device.ai_max_multi_chan_rate)
    if not inputs or not most_hz or most_hz < MIN_RATE_HZ:
        return None
    iepe = bool(iepe_currents_a(device))
    keys = {"sensitivity_mv_per_g": 100} if iepe else {"kind": "voltage"}
    return Found(
        f"{device.product_type} as {device.name}: {len(inputs)} inputs up to {most_hz:g} Hz, "
        f"{'with' if iepe else 'without'} IEPE supply",
        {
            "rate_hz": int(min(DEFAULT_RATE_HZ, most_hz)),
            "channels": [{"input": name, **keys} for name in inputs],
        },
        SENSITIVITY_ADVICE if iepe else "",
    )
