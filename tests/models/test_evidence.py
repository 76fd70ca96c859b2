"""The steps from peaks to evidence, on lists of peaks whose answers are known."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from msgspec.structs import replace

from ballpass import Bearing
from ballpass_models.evidence import combs, families, unexplained, vector
from ballpass_models.evidence.combs import BALL, CAGE, INNER, OUTER
from ballpass_models.evidence.explanation import DefectLines, explain
from ballpass_models.evidence.families import find_families
from ballpass_models.signal.combs import Lines
from ballpass_models.signal.transform import compute_spectra
from ballpass_models.speed.shaft import Shaft, find_shaft, harmonic_weights
from support.peaks import comb, peaks_at

BEARING = Bearing(bpfi=5.4, bpfo=3.6, bsf=2.35, ftf=0.4)
ORDERS = tuple(BEARING.fault_orders.values())
CLEAR_SHAFT, NO_SHAFT = Shaft(1.0, 0.0005, 50, (0, 25, 25)), Shaft(1.0, 0.004, 0)


@pytest.mark.parametrize("ratio", [0.97, 1.0, 1.013, 1.03])
def test_the_shaft_is_found_within_3_percent(ratio):
    shaft = find_shaft(peaks_at(raw=comb(ratio)), ORDERS)
    assert shaft.ratio == pytest.approx(ratio)
    assert shaft.anchored
    assert shaft.uncertainty < 0.1


@pytest.mark.parametrize("orders", [[], comb(1.06), comb(3.6)], ids=["none", "far", "defect"])
def test_without_its_harmonics_the_stated_speed_stands(orders):
    shaft = find_shaft(peaks_at(raw=orders), ORDERS)
    assert (shaft.ratio, shaft.anchored, shaft.uncertainty) == (1, False, 1)


def test_many_harmonics_outvote_one_tall_peak():
    peaks = peaks_at(raw=[0.98, *comb(1.02)], weight=[12, 3, 3, 3])
    assert find_shaft(peaks, ORDERS).ratio == pytest.approx(1.02)


def test_a_shaft_harmonic_beside_a_defects_counts_little():
    without, little = harmonic_weights((4.95, 3.05))
    assert (without[2], without[3], little[3]) == pytest.approx((2**-0.5, 0, 0.2 * 3**-0.5))


def test_the_search_widens_and_returns_to_the_stated_speed_as_the_shaft_fades():
    clear, faint = (combs.plan_search(Shaft(1.02, 0, support), BEARING) for support in (50, 0))
    assert (clear.centre, faint.centre) == pytest.approx((1.02, 1), abs=1e-5)
    assert (clear.slip_percent(0.02), faint.slip_percent(0.02)) == pytest.approx((2, 0), abs=1e-3)
    assert combs.slip_prior(clear)[[0, 60, -1], 0] == pytest.approx([0.45, 1, 0.45], abs=1e-3)


def test_candidates_are_the_harmonics_within_reach():
    peaks = peaks_at([3.6 * 1.01, 3.6 * 1.04, 3.6 * 6], raw=[3.6 * 6])
    found = combs.find_candidates(peaks, combs.plan_search(CLEAR_SHAFT, BEARING))
    outer = found.comb == OUTER
    assert (found.peak[outer].tolist(), found.harmonic[outer].tolist()) == ([0, 3], [1, 6])
    assert found.offset[outer] == pytest.approx([0.01, 0])
    assert found.votes[outer, OUTER] == pytest.approx([4, 4 * 0.3])


def test_a_faint_shaft_claims_only_lines_no_deeper_than_1x():
    peaks = peaks_at([1, 3, 4, 4.5], raw=[3], depth=[0.2, 0.25, 0.3, 0.1, 1])
    for shaft, expected in (NO_SHAFT, [0, 0, 1, 1, 1]), (CLEAR_SHAFT, [0, 0, 0, 1, 0]):
        fit = families.shaft_harmonic_fit(peaks, shaft)
        assert fit.tolist() == [1, 1, 1, 0, 1]
        assert families.share_left_by_shaft(peaks, shaft, fit) == pytest.approx(expected, abs=1e-4)


def test_mains_hum_is_no_outer_race():
    hum, other = (peaks_at(raw=comb(3.6, 4), mains=mains) for mains in (True, False))
    assert find_families(hum, CLEAR_SHAFT, BEARING).defects[OUTER].score == 0
    assert find_families(other, CLEAR_SHAFT, BEARING).defects[OUTER].score > 3


@pytest.mark.parametrize(("defect", "order"), [(INNER, 5.4), (OUTER, 3.6), (BALL, 4.7)])
def test_a_slipping_comb_is_found_and_claims_its_peaks(defect, order):
    found = find_families(peaks_at(comb(order * 0.99)), CLEAR_SHAFT, BEARING)
    family = found.defects[defect]
    assert (family.rank, family.order, family.slip) == pytest.approx((0, order * 0.99, 1), rel=1e-3)
    assert family.score == pytest.approx(12, rel=0.05)
    assert found.leftover == pytest.approx(0, abs=1e-6)


def test_an_inner_races_sideband_is_no_ball():
    # With eight balls, BPFI less 1x lies within 2 % of twice the ball spin.
    bearing, sidebands = Bearing(4.9, 3.1, 1.95), [3.9, 7.8]
    alone = find_families(peaks_at(sidebands), CLEAR_SHAFT, bearing)
    beside = find_families(peaks_at(sidebands + comb(4.9, 2)), CLEAR_SHAFT, bearing)
    assert alone.defects[BALL].score == pytest.approx(8)
    assert beside.defects[BALL].score == pytest.approx(0)
    assert beside.defects[INNER].sidebands == pytest.approx([4, 4, 0, 0], abs=1e-3)


def test_a_line_much_deeper_than_its_carrier_is_no_sideband():
    peaks = peaks_at([4.4, 6.4, 6.9], depth=[0.28, 0.32, 0.1])
    fit, line = families.family_fit(peaks, CLEAR_SHAFT, families.FAMILY_LINES[INNER], 5.4, 0.4, 0.2)
    assert fit == pytest.approx([1, 0, 0])
    assert families.FAMILY_LINES[INNER][:, line[0]].tolist() == [1, -1, 0]


def test_a_family_claims_more_as_its_score_rises():
    assert [families.claimed_share(score) for score in (0.5, 1, 2.5, 9)] == [0, 0, 0.5, 1]


def test_harmonic_tables_hold_each_line_in_its_place():
    peaks = peaks_at([0.4, 7.2], raw=[3.6])
    weight, power = vector.harmonic_tables(peaks, find_families(peaks, CLEAR_SHAFT, BEARING))
    assert np.argwhere(weight).tolist() == [[OUTER, 1], [OUTER, 5], [CAGE, 0]]
    assert (weight[OUTER, 1], power[OUTER, 1]) == pytest.approx((4, 0.3**2))


@pytest.mark.parametrize(("leftover_order", "borrowed"), [(1.8, 5), (1.83, 0), (3.6, 0)])
def test_a_comb_at_a_multiple_of_a_leftover_line_is_borrowed(leftover_order, borrowed):
    family = find_families(peaks_at(comb(3.6)), CLEAR_SHAFT, BEARING).defects[OUTER]
    spectra = SimpleNamespace(turns=30, layout=SimpleNamespace(envelope_points=2 * 30 * 9))
    *_, found, reach = vector.comb_features(family, spectra, CLEAR_SHAFT, 5, leftover_order)
    assert (found, reach) == pytest.approx((borrowed, 9 / 3.6))


def test_raw_harmonics_count_from_the_third_and_above_the_cages_lines():
    found = vector.raw_features([9, 9, 5, 3, 4, 1, 6, 0], cage_lines=1, crowding=2)
    assert found == [1, 2, 3, 0, 0, 4, 2, 1]


def test_depths_are_read_in_the_deepest_band_and_over_all():
    excess = np.zeros((2, 3, 4))
    excess[1, OUTER, 0] = 0.2**2
    deepest, mean = vector.depth_features(excess).reshape(2, 3, 6)
    assert deepest[OUTER] == pytest.approx(np.log([3, 1, 1, 1, 3, 1]))
    assert mean[OUTER, 0] == pytest.approx(math.log1p(math.sqrt(2)))
    assert not deepest[[INNER, BALL]].any()


VANES = [0, 3, 0, 0, 0, 0, 0, 3]  # votes at 1x and 7x


@pytest.mark.parametrize(
    ("orders", "depth", "shaft", "expected"),
    [
        pytest.param(comb(2.93), 0.18, CLEAR_SHAFT, True, id="a deep comb of no family"),
        pytest.param(comb(2.93), 0.155, CLEAR_SHAFT, False, id="a shallow one"),
        pytest.param(comb(1.43), 0.18, CLEAR_SHAFT, True, id="a slow one"),
        pytest.param([2.93], 0.35, CLEAR_SHAFT, False, id="one line"),
        pytest.param(comb(3.6), 0.24, CLEAR_SHAFT, False, id="judged by the classifiers"),
        pytest.param(comb(3.6), 0.24, NO_SHAFT, True, id="judged, at an unsure speed"),
        pytest.param(comb(0.4), 0.26, NO_SHAFT, False, id="the cage"),
        pytest.param(comb(1, 8), 0.6, CLEAR_SHAFT, False, id="an impact once per revolution"),
        pytest.param(comb(7), 0.35, Shaft(1, 0, 6, VANES), False, id="vanes"),
        pytest.param(comb(7), 0.35, Shaft(1, 0, 4, VANES), True, id="perhaps no vanes"),
        pytest.param(comb(0.63, 2), 0.3, CLEAR_SHAFT, False, id="a slower shaft"),
    ],
)
def test_unexplained_impacts(orders, depth, shaft, expected):
    peaks, features = peaks_at(orders, depth=depth), np.zeros(len(vector.NAMES))
    found = find_families(peaks, shaft, BEARING)
    spectra = SimpleNamespace(shaft_hz=24.3, layout=SimpleNamespace(bin_hz=0.5))
    evidence = vector.BearingEvidence(features, spectra, peaks, shaft, found, None)
    assert unexplained.has_unexplained_impacts(evidence) is expected


@pytest.mark.parametrize(
    ("lift", "shaft", "expected"),
    [(2.3, NO_SHAFT, True), (2.1, NO_SHAFT, False), (2.3, Shaft(1, 0, 2.6, (0, 0.9)), False)],
)
def test_bursts_are_unexplained_unless_the_speed_is_sure(lift, shaft, expected):
    features = lift * np.isin(vector.NAMES, ["mean.bursts1", "mean.bursts2"])
    evidence = vector.BearingEvidence(features, None, peaks_at(), shaft, None, None)
    assert unexplained.has_unexplained_impacts(evidence) is expected


def test_line_powers_lose_the_noise_and_most_of_what_a_family_holds():
    peaks = peaks_at([2.93, 2.21, 0.4, *comb(3.6)], depth=1, weight=[0.55, 0.45, 4, 4, 4, 4])
    found = find_families(peaks, CLEAR_SHAFT, BEARING)
    powers = unexplained.line_powers(peaks, found, found.shaft_fit, speed_is_sure=True)
    above_noise = 1 - 4 / np.exp(peaks.height)
    assert powers / above_noise == pytest.approx([1, 0, 0.3, 0.35, 0.35, 0.35], abs=1e-3)


def test_a_comb_has_four_harmonics_and_its_first_counts_least():
    order = np.array([*comb(2.93, 5), 4.1])
    lines = Lines(np.sort(order), np.full(6, 0.01), np.ones(6))
    at, found = lines.comb(order[:1], lines.tolerance[:1], np.arange(1, 7))
    assert (at[0, :5].tolist(), found.tolist()) == ([0, 2, 3, 4, 5], [[1, 1, 1, 1, 1, 0]])
    assert unexplained.HARMONIC_SHARES.tolist() == [0.45, 1, 1, 1]


def test_a_comb_of_shaft_harmonics_counts_only_well_above_1x():
    order, power, fit = (
        np.array([1, 5, 7, 9]),
        np.array([1, 1.9, 2.1, 9]),
        np.array([1, 1, 0.6, 0.4]),
    )
    found = unexplained.shaft_comb_shares(order, power, Shaft(1, 0, 6, VANES), fit, np.arange(1, 4))
    assert found.tolist() == [0, 0.17, 0]


def evidence_of(peaks):
    """Those peaks, over spectra of noise at 30 turns a second."""
    noise = np.random.default_rng(0).standard_normal((1, 12_000), np.float32)
    spectra = compute_spectra(noise, 12_000, 30, BEARING.bpfi)
    excess = np.zeros((len(spectra.layout.bands), 3, 4))
    found = find_families(peaks, CLEAR_SHAFT, BEARING)
    return vector.BearingEvidence(None, spectra, peaks, CLEAR_SHAFT, found, excess)


def test_harmonics_and_the_four_strongest_sidebands_are_listed():
    peaks = peaks_at([5.4, 10.8, 2.4, 3.4, 4.4, 6.4, 7.4], weight=[4, 0.35, 2, 3, 3, 3, 3])
    lines = explain(evidence_of(peaks), BEARING, "BPFI", named=False).lines
    found = [(line.harmonic, line.sideband, line.expected_hz) for line in lines]
    assert found == [(1, 0, 162), (2, 0, 324), (1, -2, 102), (1, -1, 132), (1, 1, 192), (1, 2, 222)]


@pytest.mark.parametrize(
    ("weight", "named", "listed"), [(2.4, False, False), (2.6, False, True), (0.1, True, True)]
)
def test_a_faint_comb_is_listed_only_if_named(weight, named, listed):
    evidence = evidence_of(peaks_at([5.4], weight=weight))
    assert bool(explain(evidence, BEARING, "BPFI", named)) == listed


@pytest.mark.parametrize(
    ("weights", "spectrum"), [([3.2, 20], "envelope"), ([2, 4], "envelope"), ([2, 6], "plain")]
)
def test_an_outer_race_is_shown_in_the_envelope_unless_that_is_faint(weights, spectrum):
    evidence = evidence_of(peaks_at([3.6], raw=[10.8], weight=weights))
    assert explain(evidence, BEARING, "BPFO", named=True).spectrum == spectrum


@pytest.mark.parametrize(("share", "expected"), [(0.33, True), (0.27, False)])
def test_lines_that_fade_no_longer_show(share, expected):
    evidence = evidence_of(peaks_at(comb(3.6)))
    latest = replace(evidence.spectra, envelope=share * evidence.spectra.envelope)
    assert DefectLines(evidence, "BPFO").show_in(latest) == expected
