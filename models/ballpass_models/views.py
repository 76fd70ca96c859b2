"""Spectra and defect markers for people to look at, as the classifiers' features see them."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from ballpass_models.arrays import Floats, Samples
from ballpass_models.bearing import Bearing
from ballpass_models.diagnosis import Evidence
from ballpass_models.features.spectra.layout import ENVELOPE_HARMONICS, ENVELOPE_PADDING
from ballpass_models.features.spectra.transform import compute_spectra


@dataclass(frozen=True)
class Curve:
    """Values at equal steps from zero."""

    step: float
    values: Floats

    @property
    def axis(self) -> Floats:
        return self.step * np.arange(self.values.size)


@dataclass(frozen=True)
class Views:
    channel: int
    waveform: Curve
    """Over seconds, the mean removed."""
    spectrum: Curve
    """Over hertz: the RMS of a tone, in the samples' unit."""
    envelope: Curve
    """Over hertz: depth of modulation."""
    band_hz: tuple[float, float]
    """The band that was demodulated."""


@dataclass(frozen=True)
class Marker:
    defect: str
    harmonic: int
    sideband: int
    hz: float


def markers(bearing: Bearing, shaft_hz: float) -> list[Marker]:
    """Each defect's harmonics, with the first sidebands that its passage through the load makes."""
    steps = {"BPFI": 1.0, "BPFO": 0.0, "BSF": bearing.ftf}
    return [
        Marker(defect, harmonic, sideband, shaft_hz * (harmonic * order + sideband * steps[defect]))
        for defect, order in bearing.fault_orders.items()
        for harmonic in range(1, ENVELOPE_HARMONICS + 1)
        for sideband in ((-1, 0, 1) if steps[defect] else (0,))
    ]


def views(
    samples: Samples, rate_hz: float, shaft_hz: float, bearing: Bearing, shown: Evidence | None
) -> Views:
    """Of a window of at least 512 samples, in the channel and band of `shown` if there is one."""
    channel = shown.channel if shown and shown.channel < len(samples) else 0
    wave = np.nan_to_num(samples[channel], posinf=0, neginf=0)
    wave = wave - wave.mean()
    window = np.hanning(wave.size)
    spectrum = np.abs(fft.rfft(wave * window)) * np.sqrt(2) / window.sum()
    spectra = compute_spectra(wave[None].copy(), rate_hz, shaft_hz, bearing.bpfi)
    bands_hz = spectra.layout.bands_hz
    band = len(bands_hz) - 1
    if shown and shown.spectrum == "envelope":
        band = int(np.abs(np.subtract(bands_hz, shown.band_hz)).sum(axis=1).argmin())
    return Views(
        channel=channel,
        waveform=Curve(1 / rate_hz, wave),
        spectrum=Curve(rate_hz / wave.size, spectrum),
        envelope=Curve(
            spectra.layout.bin_hz / ENVELOPE_PADDING, np.sqrt(spectra.envelope[0, band])
        ),
        band_hz=bands_hz[band],
    )
