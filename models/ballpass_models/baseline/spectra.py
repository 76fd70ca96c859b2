"""The usual envelope and raw spectra of a sound machine, and what has changed against them.

They are learnt in batches, each the mean of a few windows. Orders are those of the speed that the
first was given or followed at, since a faint shaft may be found in one batch and not the next.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ballpass_models.arrays import Floats, Indices, median
from ballpass_models.baseline.change import Change
from ballpass_models.signal import orders
from ballpass_models.signal.layout import ENVELOPE_PADDING
from ballpass_models.signal.peaks import Peaks
from ballpass_models.signal.transform import Spectra
from ballpass_models.speed.average import Stretch
from ballpass_models.speed.shaft import Shaft

# A line counts as usual up to its mean and so many standard deviations. With two, that covers a
# line that is there in only a fifth of the batches.
SPREADS = 2.0
# It may have moved by this share of its order, as slip changes with the load, and by a point more.
SLIP, SLIP_POINTS = 0.011, 1
# Where the shaft does not show, the speed itself may have changed by so much: an induction motor's
# does, between no load and full load.
UNSEEN_SPEED_CHANGE = 0.02
MIN_DEPTH = (
    0.015  # of modulation; shallower lines are no defect's, however sure averaging makes them
)
# A line that stands so many standard errors over the noise is sure. Under another load it may show
# in another band or channel, with this share of its power. And a few batches show little of its
# spread, so it may be higher by this over their number. Laboratory rigs guided the last two.
SURE_ERRORS, MIGRATING_SHARE, UNSEEN_SPREAD = 4.0, 0.4, 3.0
USUAL_LEVEL_CHANGE = 0.5  # the logarithm of a band's power: 2 dB, which a change of load gives


@dataclass(frozen=True, eq=False)
class UsualSpectrum:
    """The mean and variance of spectra shaped (rows, points) on the grid of orders."""

    mean: Floats
    variance: Floats

    @classmethod
    def of(cls, power: Floats) -> Self:
        return cls(power, np.broadcast_to(np.float32(0), power.shape))

    def joined(self, other: "UsualSpectrum", share: float) -> "UsualSpectrum":
        """Chan's formula, for spectra of this shape that have that share of the whole weight."""
        step, part = other.mean - self.mean, np.float32(share)
        variance = (1 - part) * (self.variance + part * step * step) + part * other.variance
        return UsualSpectrum(self.mean + part * step, variance)

    def taken(self, rows: Indices | slice, points: Indices) -> "UsualSpectrum":
        mean, variance = (
            part[rows].take(points, 1, mode="clip") for part in (self.mean, self.variance)
        )
        return UsualSpectrum(mean, variance)

    def ceiling(self, noise_variance: float, batches: int) -> tuple[Floats, Floats]:
        """How far over the floor a line may stand at each point and be usual; and that floor.

        What noise alone gives the mean and the variance is left out, as it is no line.
        """
        floor = orders.grid_floor(self.mean, batches / noise_variance)
        # Derived: each estimate's expected value for noise, and one standard error more.
        chance_mean = 1 + math.sqrt(noise_variance / batches)
        chance_variance = noise_variance * (1 + math.sqrt((2 + 6 * noise_variance) / batches))
        lines = np.maximum(self.mean - chance_mean * floor, 0)
        spread = np.sqrt(np.maximum(self.variance - chance_variance * floor**2, 0))
        return lines + SPREADS * spread, floor


def _band_levels(spectra: Spectra) -> Floats:
    """For each channel and band in turn, the mean logarithm of its power in one hertz."""
    cells = spectra.layout.band_cells
    logs = np.log(spectra.coarse / spectra.layout.cell_hz + 1e-36) @ (cells / cells.sum(axis=0))
    return np.column_stack([logs, logs.mean(axis=1)]).ravel()


def _band_middles_hz(spectra: Spectra) -> Floats:
    middles_hz: Floats = np.array(spectra.layout.bands_hz).mean(axis=1)
    return middles_hz


def _like_rows(wanted_hz: Floats, at_hand_hz: Floats, channels: int) -> Indices:
    """For each row of one layout, the nearest in another. The last band of each is the sum."""
    nearest = np.abs(wanted_hz[:-1, None] - at_hand_hz[:-1]).argmin(axis=1)
    bands = np.append(nearest, at_hand_hz.size - 1)
    rows: Indices = (bands + at_hand_hz.size * np.arange(channels)[:, None]).ravel()
    return rows


@dataclass(frozen=True, eq=False)
class SpectralBaseline:
    """Of one machine at about one speed."""

    rate_hz: float
    shaft_hz: float
    """The mean of the speeds that its orders are of."""
    shaft_ratio: float | None
    """The true speed over that, if the shaft has shown."""
    middles_hz: Floats
    """Of its envelopes' bands."""
    levels: Floats
    envelope: UsualSpectrum
    raw: UsualSpectrum
    noise_variance: float
    """Of a batch, as a share of the floor squared: the mean of 1 over their windows."""
    seconds: float
    batches: int = 1

    @classmethod
    def of(cls, sound: Stretch, seconds: float = 0.0) -> Self:
        """Of one batch."""
        spectra, peaks, shaft = sound.spectra, sound.peaks, sound.shaft
        envelope = orders.on_order_grid(spectra.envelope_rows, ENVELOPE_PADDING * spectra.turns)
        raw = orders.on_order_grid(spectra.raw_spectrum, spectra.turns)
        return cls(
            rate_hz=spectra.rate_hz,
            shaft_hz=spectra.shaft_hz,
            shaft_ratio=float(shaft.ratio) if shaft.is_sure else None,
            middles_hz=_band_middles_hz(spectra),
            levels=_band_levels(spectra),
            envelope=UsualSpectrum.of(envelope),
            raw=UsualSpectrum.of(raw),
            noise_variance=1 / peaks.averaged,
            seconds=seconds,
        )

    def joined(self, other: "SpectralBaseline") -> Self:
        """With more batches. Where the shaft shows in both, their lines are first aligned by it."""
        share = other.batches / (self.batches + other.batches)
        ratio = self.shaft_ratio or other.shaft_ratio
        stretch = other.shaft_ratio / ratio if other.shaft_ratio and ratio else 1.0
        rows = _like_rows(self.middles_hz, other.middles_hz, self.channels)

        def join(own: UsualSpectrum, theirs: UsualSpectrum, rows: Indices | slice) -> UsualSpectrum:
            points = np.rint(stretch * np.arange(own.mean.shape[1])).astype(np.intp)
            return own.joined(theirs.taken(rows, points), share)

        return replace(
            self,
            shaft_hz=self.shaft_hz + share * (stretch * other.shaft_hz - self.shaft_hz),
            shaft_ratio=ratio,
            levels=self.levels + share * (other.levels[rows] - self.levels),
            envelope=join(self.envelope, other.envelope, rows),
            raw=join(self.raw, other.raw, slice(None)),
            noise_variance=self.noise_variance
            + share * (other.noise_variance - self.noise_variance),
            seconds=self.seconds + other.seconds,
            batches=self.batches + other.batches,
        )

    @property
    def true_hz(self) -> float:
        return self.shaft_hz * (self.shaft_ratio or 1.0)

    @property
    def channels(self) -> int:
        return len(self.raw.mean)

    def fits(self, other: "Spectra | SpectralBaseline") -> bool:
        """Whether that is of the same channels, at the same rate."""
        same_rate = math.isclose(self.rate_hz, other.rate_hz, rel_tol=0.01)
        return same_rate and self.channels == other.channels

    def usual_envelope(self, spectra: Spectra, channel: int, band: int) -> tuple[Floats, Floats]:
        """To draw under that band of those spectra: orders, and the mean depth of modulation."""
        rows = _like_rows(_band_middles_hz(spectra), self.middles_hz, spectra.channels)
        power = self.envelope.mean[rows.reshape(spectra.channels, -1)[channel, band]]
        return np.arange(power.size) / orders.POINTS_PER_ORDER, np.sqrt(power)

    def usual_raw(self, channel: int) -> tuple[Floats, Floats]:
        """Orders, and the mean RMS of a tone there."""
        power = self.raw.mean[channel]
        return np.arange(power.size) / orders.POINTS_PER_ORDER, np.sqrt(power)

    @cached_property
    def _envelope_tables(self) -> tuple[Floats, Floats]:
        """The ceiling; and the logarithm of the floor over its own median."""
        ceiling, floor = self.envelope.ceiling(self.noise_variance, self.batches)
        lines: Floats = self.envelope.mean - floor
        lines *= lines > SURE_ERRORS * math.sqrt(self.noise_variance / self.batches) * floor
        lines = np.maximum(lines, MIGRATING_SHARE * lines.max(axis=0))
        ceiling = np.maximum(ceiling, lines * (1 + UNSEEN_SPREAD / self.batches))
        ceiling = orders.widened(ceiling, SLIP, SLIP_POINTS)
        return ceiling + MIN_DEPTH**2, np.log(floor / median(floor)[:, None])

    @cached_property
    def _raw_tables(self) -> tuple[Floats, Floats]:
        ceiling, floor = self.raw.ceiling(self.noise_variance, self.batches)
        return orders.widened(ceiling, SLIP, SLIP_POINTS), floor

    def _scales(self, spectra: Spectra, shaft: Shaft) -> list[float]:
        """The factors that may take an order of those spectra to where its line was before."""
        # A neighbour's lines keep their hertz, and the machine's own follow the true speed.
        scales = [1.0, spectra.shaft_hz / self.shaft_hz]
        if shaft.is_sure and self.shaft_ratio:
            return [*scales, self.shaft_ratio / shaft.ratio]
        return [*scales, 1 - UNSEEN_SPEED_CHANGE, 1 + UNSEEN_SPEED_CHANGE]

    def compare(self, stretch: Stretch) -> Change:
        spectra, peaks, shaft = stretch.spectra, stretch.peaks, stretch.shaft
        ceiling, shape = self._envelope_tables
        rows = _like_rows(_band_middles_hz(spectra), self.middles_hz, spectra.channels)
        scales = self._scales(spectra, shaft)
        axis = np.arange(peaks.envelope_logs.shape[1]) / (ENVELOPE_PADDING * spectra.turns)
        places = orders.grid_points(np.multiply.outer(scales, axis))
        usual = ceiling[rows].take(places, axis=1, mode="clip").max(axis=1)
        usual[:, places[0] >= ceiling.shape[1]] = 1  # beyond the baseline's reach nothing is new
        # Depth does not change with the gain. But when the noise falls, as a neighbour stops, the
        # same impacts make deeper lines.
        louder = _band_levels(spectra) - self.levels[rows]
        usual *= np.exp(-2 * np.minimum(louder + USUAL_LEVEL_CHANGE, 0))[:, None]
        return Change(
            spectra=spectra,
            peaks=peaks,
            usual_envelope=usual,
            usual_raw=self._raw_ceilings(peaks, scales),
            envelope_logs=peaks.envelope_logs - shape[rows].take(places[0], axis=1, mode="clip"),
            louder=louder,
            batches=self.batches,
            averaged=self.batches / self.noise_variance,
        )

    def _raw_ceilings(self, peaks: Peaks, scales: list[float]) -> Floats:
        """A raw line is new only if it has grown both in itself and over its floor."""
        (ceiling, floor), raw = self._raw_tables, slice(peaks.envelope_count, None)
        places = orders.grid_points(np.multiply.outer(scales, peaks.order[raw]))
        row, at = peaks.row[raw], places.clip(max=floor.shape[1] - 1)
        louder = peaks.amplitude[raw] ** 2 * np.exp(-peaks.height[raw]) / floor[row, at[0]]
        usual = ceiling[row, at].max(axis=0) * np.maximum(louder, 1)
        return np.where(places[0] < floor.shape[1], usual, np.inf)
