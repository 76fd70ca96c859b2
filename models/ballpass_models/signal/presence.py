"""Whether a sensor hears a machine at all.

An open cable, a sensor that has come off and a machine at rest leave the measuring chain's own
signal: noise that is level or falls with frequency, drift, stray spikes and mains hum. A running
machine adds something that none of these has: a tone that is not the mains, or a resonance.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft

from ballpass_models.arrays import Floats, Indices, Mask, Samples, median
from ballpass_models.diagnosis import Reason
from ballpass_models.signal.layout import ENVELOPE_PADDING, USABLE_BAND
from ballpass_models.signal.peaks import MAINS_HZ
from ballpass_models.signal.transform import Spectra, hann_power

# The noise floor is taken over cells of bins. The low ones are narrow, as drift falls steeply.
_LOW_EDGES, CELL_BINS = (2, 8, 16, 32), 64
# A tone stands this far over the floor, in power. Noise passes 20 once in 10**8 bins, and the rest
# allows for the error of a floor that is estimated from few of them.
TONE_RATIO = 50.0
# The grid's frequency strays by up to 0.15 Hz in 50. A two-pole motor slips by little more.
MAINS_SHARE = 0.003
# Noise moves a tone's measured place by under this many bins, over its amplitude above the floor.
ERROR_BINS = 4.0
# Hum starts at a low harmonic and has no long gaps. A lone high tone is on a harmonic by chance.
MAX_MISSING_HARMONICS = 10
# A resonance lifts the floor by this much over that at some lower frequency. Each of the bands has
# enough bins that chance moves its median by under a quarter.
RESONANCE_RATIO, RESONANCE_BANDS, MIN_BAND_BINS = 3.0, 24, 96
# In g RMS. No accelerometer's own noise is this loud, so it is vibration, though of no known kind.
LOUD_NOISE_G = 0.1
# Hum, drift or spikes have this much more RMS than the noise floor accounts for.
INTERFERENCE_RATIO = 1.5
SPIKE_LIMIT = 6.0  # times the median magnitude: four standard deviations of Gaussian noise
_LOBE = np.arange(-2, 3)  # derived: the bins that a tone's main lobe touches
_HANN_BINS = 1.5  # derived: a Hann window's noise bandwidth
_MEDIAN_TO_MEAN = 1 / math.log(2)  # derived: a bin's power in noise is exponentially distributed


@lru_cache(maxsize=512)
def _cells(bins: int) -> tuple[Indices, Indices]:
    """Their first bins, and their widths."""
    edges = np.array([*_LOW_EDGES, *range(CELL_BINS, bins - CELL_BINS // 2, CELL_BINS)])
    return edges, np.diff(edges, append=bins)


def noise_floor(power: Floats) -> Floats:
    """For each bin from `_LOW_EDGES[1]` on, the mean power of noise in its cell or the one below.

    The higher of the two counts, so that the slope of drift cannot pass for a tone.
    """
    edges, widths = _cells(power.shape[1])
    # Tones barely lift a mean of logarithms. Noise averages Euler's constant above it.
    logs = np.add.reduceat(np.log(power + 1e-36), edges, axis=1) / widths + np.euler_gamma
    floor: Floats = np.repeat(np.exp(np.maximum(logs[:, :-1], logs[:, 1:])), widths[1:], axis=1)
    return floor


class FoundTones(NamedTuple):
    """From low to high within each row of some spectra."""

    rows: Indices
    hz: Floats
    error_hz: Floats

    def on_harmonics(self) -> Mask:
        """(mains frequencies, tones)."""
        mains_hz = MAINS_HZ[:, None]
        off_hz = np.abs(self.hz - np.maximum(1, np.rint(self.hz / mains_hz)) * mains_hz)
        on: Mask = off_hz <= self.error_hz + MAINS_SHARE * self.hz
        return on

    def beyond_hum(self, rows: int) -> list[bool]:
        """For each of so many rows: it has tones, and not just the hum of one mains frequency."""
        gaps_hz = self.hz.copy()
        gaps_hz[1:] -= self.hz[:-1] * (self.rows[1:] == self.rows[:-1])
        hum = self.on_harmonics() & (gaps_hz < (MAX_MISSING_HARMONICS + 1.5) * MAINS_HZ[:, None])
        beyond: list[bool] = (~hum @ (self.rows[:, None] == np.arange(rows))).all(axis=0).tolist()
        return beyond


def find_tones(power: Floats, bin_hz: float) -> FoundTones:
    if power.shape[1] < CELL_BINS:
        return FoundTones(np.empty(0, np.intp), np.empty(0), np.empty(0))
    first = _LOW_EDGES[1]
    ratios = power[:, first:] / noise_floor(power)
    rows, bins = (ratios > TONE_RATIO).nonzero()
    lobes = power[rows[:, None], np.minimum(bins[:, None] + first + _LOBE, power.shape[1] - 1)]
    is_peak = lobes.argmax(axis=1) == _LOBE.size // 2
    rows, bins = rows[is_peak], bins[is_peak]
    # Under a Hann window, a peak's two neighbours tell where between the bins its tone lies.
    below, peak, above = np.sqrt(lobes[is_peak, 1:-1]).T
    places = bins + first + 2 * (above - below) / (below + 2 * peak + above)
    return FoundTones(rows, places * bin_hz, ERROR_BINS * bin_hz / np.sqrt(ratios[rows, bins]))


def has_resonance(power: Floats) -> bool:
    """Whether one channel's noise floor rises anywhere with frequency."""
    count = min(RESONANCE_BANDS, power.size // MIN_BAND_BINS)
    floors = median(power[: power.size // count * count].reshape(count, -1))
    return bool((floors > RESONANCE_RATIO * np.minimum.accumulate(floors)).any())


def _silence(centred: Samples, envelope: Floats, bin_hz: float, in_g: bool) -> Reason | None:
    """For a channel with no tone at low frequencies: None if a machine shows in another way."""
    # The harmonics of a mains buzz beat, so most of the envelope's lines must be something else.
    lines = find_tones(envelope[:, ::ENVELOPE_PADDING], bin_hz)
    if 2 * lines.on_harmonics().sum(axis=1).max() < lines.hz.size:
        return None
    # Two stray spikes ripple the spectrum like resonances, so they are cut down first.
    limit = SPIKE_LIMIT * median(np.abs(centred))
    spectrum = fft.rfft(centred.clip(-limit, limit)[None], norm="forward")
    power = hann_power(spectrum, int(USABLE_BAND * centred.size))
    if has_resonance(power[0]) or any(find_tones(power, bin_hz).beyond_hum(1)):
        return None
    noise = math.sqrt(float(median(power[0])) * _MEDIAN_TO_MEAN / _HANN_BINS * centred.size / 2)
    if in_g:
        return "unexplained" if noise > LOUD_NOISE_G else "sensor_fault"
    return "sensor_fault" if centred.std() > INTERFERENCE_RATIO * noise else "stopped"


def tonal_channels(spectra: Spectra) -> list[bool]:
    """Nearly every machine has a tone in the raw spectrum, which is at hand and cheap to search."""
    return find_tones(spectra.raw_spectrum, spectra.layout.bin_hz).beyond_hum(len(spectra.coarse))


def why_no_machine(
    centred: Samples, spectra: Spectra, tonal: list[bool], in_g: bool
) -> Reason | None:
    """None if every channel of the window hears one. It takes no account of how quiet it is."""
    if all(tonal):
        return None
    bin_hz, signal = spectra.layout.bin_hz, centred[:, -spectra.layout.length :]
    reasons = {
        None if tonal[row] else _silence(channel, spectra.envelope[row], bin_hz, in_g)
        for row, channel in enumerate(signal)
    }
    if len(reasons) == 1:
        return reasons.pop()
    # One channel is dead while another hears something.
    return "sensor_fault" if reasons - {None, "unexplained"} else None
