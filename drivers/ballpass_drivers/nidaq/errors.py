"""NI-DAQmx's status codes, sorted by what the caller does next."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from ballpass_drivers.errors import DeviceError, SetupError, missing_extra

T = TypeVar("T")
OVERRUNS = {-200279, -200361, -200010, -200019}
_NOT_OFFERED = {-200452, -200197}
_BAD_CHANNEL = {-200077, -200170, -200431}
_BAD_RATE = {-200081, -200331, -200332, -201208}
_BAD_EXCITATION_OR_COUPLING = {-200161, -200257, -200411, -200817, -201172, -201279, -201498}
_BAD_SETTING = _NOT_OFFERED | _BAD_CHANNEL | _BAD_RATE | _BAD_EXCITATION_OR_COUPLING
_ADVICE = {
    -200161: "it cannot power a sensor, so set excitation_ma = 0",
    -201172: 'it powers a sensor only with coupling = "AC"',
    -201498: 'without excitation it needs coupling = "DC"',
    -200220: "ballpass devices lists what the driver sees",
    -50103: "another program, or another source on the same chassis, is using it",
    -200022: "another program, or another source on the same chassis, is using it",
    -201388: "reserve the network chassis for this host",
    -201420: "another host has reserved the network chassis",
}


@contextmanager
def translated() -> Iterator[None]:
    """Import nidaqmx, and turn its errors into ours. One that is not known is worth a retry."""
    try:
        from nidaqmx import errors
    except ModuleNotFoundError as error:
        raise missing_extra("nidaq", "nidaqmx") from error
    try:
        yield
    except errors.DaqError as error:
        advice = _ADVICE.get(error.error_code)
        text = f"NI-DAQmx: {' '.join(str(error).split())}{f'; {advice}' if advice else ''}"
        raise (SetupError if error.error_code in _BAD_SETTING else DeviceError)(text) from error
    except errors.DaqNotFoundError as error:
        raise SetupError("NI's driver, NI-DAQmx, is not installed: get it from ni.com") from error
    except errors.Error as error:
        raise SetupError(f"NI-DAQmx: {' '.join(str(error).split())}") from error


def if_offered(action: Callable[[], T]) -> T | None:
    """The result of using a property, or None on a device that does not have it."""
    from nidaqmx.errors import DaqError

    try:
        return action()
    except DaqError as error:
        if error.error_code in _NOT_OFFERED:
            return None
        raise
