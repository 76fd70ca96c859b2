"""The papers' features as anyone would write them with scipy, in double precision.

The tests check ours against these, and benchmarks/papers_speed.py times the two.
"""

import numpy as np
from scipy import fft, signal, stats


def six(values):
    return [
        np.median(values),
        np.percentile(values, 75),
        np.max(values),
        np.sqrt(np.mean(values**2)),
        stats.skew(values),
        stats.kurtosis(values, fisher=False),
    ]


def sensor(samples, rate_hz, ranges_hz):
    wave = samples.astype(float) - samples.mean(dtype=float)
    amplitude, hz = 2 * np.abs(fft.rfft(wave)) / wave.size, fft.rfftfreq(wave.size, 1 / rate_hz)
    groups = [wave, np.histogram(wave, 64)[0] / wave.size]
    groups += [amplitude[(hz >= low) & (hz <= high)] for low, high in ranges_hz]
    return np.concatenate([six(group) for group in groups])


def stats18(samples, rate_hz, shaft_hz, bearing):
    hz = shaft_hz * np.array([bearing.bpfi, bearing.bpfo, bearing.bsf])
    return sensor(samples[0], rate_hz, [(4 * hz.min(), 10 * hz.max())])


def stats72(samples, rate_hz, shaft_hz, bearing):
    hz = shaft_hz * np.array([bearing.bpfi, bearing.bpfo, bearing.bsf])
    ranges_hz = [*zip(4 * hz, 10 * hz, strict=True), (7000, 10_000)]
    return np.concatenate([sensor(channel, rate_hz, ranges_hz) for channel in samples])


def hybrid24(samples, rate_hz, shaft_hz, bearing):
    wave = samples[0].astype(float) - samples[0].mean(dtype=float)
    size, hz = np.abs(wave), fft.rfftfreq(wave.size, 1 / rate_hz)
    rms, root, peak = np.sqrt(np.mean(wave**2)), np.mean(np.sqrt(size)) ** 2, size.max()
    features = [rms, root, stats.kurtosis(wave, fisher=False), stats.skew(wave), np.ptp(wave)]
    features += [peak / rms, peak / size.mean(), peak / root, rms / size.mean()]
    power = np.abs(fft.rfft(wave)) ** 2
    centre = np.average(hz, weights=power)
    features += [centre, np.sqrt(np.average(hz**2, weights=power))]
    features.append(np.sqrt(np.average((hz - centre) ** 2, weights=power)))
    envelope = (2 * np.abs(fft.rfft(np.abs(signal.hilbert(wave)))) / wave.size) ** 2
    for order in (bearing.bpfi, bearing.bpfo, 2 * bearing.bsf):
        for line_hz in order * shaft_hz * np.arange(1, 5):
            near = np.abs(hz - line_hz) <= max(0.02 * line_hz, hz[1])
            features.append(np.sqrt(np.mean(envelope[near] ** 2)))
    return np.array(features)
