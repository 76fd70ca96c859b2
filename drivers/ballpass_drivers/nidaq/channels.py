"""Adds one input to a task, with a range, current and coupling that its device really has."""

import math
from functools import partial
from typing import Any

from ballpass_drivers.errors import SetupError
from ballpass_drivers.nidaq.errors import if_offered
from ballpass_drivers.nidaq.settings import NidaqChannel

IEPE_SWING_V = 5.0


def add_channel(task: Any, name: str, channel: NidaqChannel) -> Any:
    from nidaqmx import constants
    from nidaqmx.system import Device

    device = Device(channel.device)
    current_a = _current_a(device, name, channel)
    sources = constants.ExcitationSource
    # Just inside the range, so that rounding never asks for more than the device has.
    limit = (channel.range_v or _range_v(device)) * channel.units_per_volt * (1 - 1e-9)
    if channel.sensitivity_mv_per_g:
        added = task.ai_channels.add_ai_accel_chan(
            name,
            min_val=-limit,
            max_val=limit,
            units=constants.AccelUnits.G,
            sensitivity=channel.sensitivity_mv_per_g,
            sensitivity_units=constants.AccelSensitivityUnits.MILLIVOLTS_PER_G,
            current_excit_source=sources.INTERNAL if current_a else sources.NONE,
            current_excit_val=current_a,
        )
    else:
        added = task.ai_channels.add_ai_voltage_chan(name, min_val=-limit, max_val=limit)
        if current_a:
            added.ai_excit_src = sources.INTERNAL
            added.ai_excit_voltage_or_current = constants.ExcitationVoltageOrCurrent.USE_CURRENT
            added.ai_excit_val = current_a
    # An IEPE sensor sits on a bias of about 12 V, and some devices power it only when AC-coupled.
    usual = "AC" if current_a or channel.sensitivity_mv_per_g else "DC"
    coupling = constants.Coupling[channel.coupling or usual]
    if channel.coupling or coupling in device.ai_couplings:
        added.ai_coupling = coupling
    if current_a:
        for detection in ("ai_open_chan_detect_enable", "ai_overcurrent_detect_enable"):
            if_offered(partial(setattr, added, detection, True))
    return added


def iepe_currents_a(device: Any) -> list[float]:
    offered = if_offered(lambda: device.ai_current_int_excit_discrete_vals)
    return sorted(current for current in offered or () if current > 0)


def _current_a(device: Any, name: str, channel: NidaqChannel) -> float:
    wanted_ma = channel.excitation_ma
    if wanted_ma == 0 or (wanted_ma is None and channel.kind == "voltage"):
        return 0.0
    offered = iepe_currents_a(device)
    for current_a in offered:
        if wanted_ma is None or math.isclose(1000 * current_a, wanted_ma, rel_tol=0.01):
            return current_a
    has = " or ".join(f"{1000 * current_a:g} mA" for current_a in offered) or "no IEPE current"
    raise SetupError(
        f"{name} supplies {has}: set excitation_ma to match, or to 0 for a self-powered sensor"
    )


def _range_v(device: Any) -> float:
    """The narrowest range that holds an IEPE sensor's swing, or else the widest."""
    limits: list[float] = device.ai_voltage_rngs[1::2]
    enough = [limit for limit in limits if limit >= IEPE_SWING_V]
    return min(enough) if enough else max(limits, default=IEPE_SWING_V)
