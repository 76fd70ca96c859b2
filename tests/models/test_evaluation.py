from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score

from ballpass_models.defects import STATES
from ballpass_models.evaluation.intervals import auroc, rate, share
from ballpass_models.evaluation.scores import HealthyRun, Verdict, baselines, score
from ballpass_models.evaluation.splits import split


@pytest.mark.parametrize("right", [0, 7, 20])
def test_independent_recordings_get_the_exact_binomial_interval(right):
    found = share([at < right for at in range(20)], range(20))
    assert (found.low, found.high) == pytest.approx(stats.binomtest(right, 20).proportion_ci())


def test_copies_of_one_bearing_do_not_narrow_an_interval():
    for hits in ([True] * 4, [True, True, True, False]):
        assert astuple(share(hits * 50, [*"abcd"] * 50)) == pytest.approx(
            astuple(share(hits, "abcd"))
        )
    scores, has = [0.9, 0.4, 0.5, 0.1], [True, True, False, False]
    assert auroc(scores * 50, has * 50, [*"abcd"] * 50) == auroc(scores, has, "abcd")


def test_intervals_cover_the_truth_when_bearings_differ():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(12), 10)
    has, covered = (groups < 6).tolist(), []
    for _ in range(200):
        hits = rng.random(120) < rng.beta(1.6, 0.4, 12)[groups]
        scores = 2 * np.array(has) + rng.normal(size=12)[groups] + rng.normal(size=120)
        events = rng.poisson(rng.gamma(2, 0.25, 12)[groups])
        estimates = {
            0.8: share(hits.tolist(), groups.tolist()),
            stats.norm.cdf(1): auroc(scores.tolist(), has, groups.tolist()),
            0.5: rate(events.tolist(), [1.0] * 120, groups.tolist()),
        }
        covered.append([found.low <= truth <= found.high for truth, found in estimates.items()])
    assert np.mean(covered, axis=0).min() >= 0.92


def test_auroc_counts_ties_as_halves():
    rng = np.random.default_rng(0)
    has = rng.random(80) < 0.4
    scores = np.round(rng.normal(has, 1))
    assert auroc(scores, has, range(80)).value == pytest.approx(roc_auc_score(has, scores))
    assert auroc([0.1, 0.2], [True, True], "ab") is None


def test_no_alarm_in_two_hours_still_leaves_a_bound():
    assert astuple(rate([0, 0], [1.5, 0.5], "ab")) == pytest.approx((0, 0, -np.log(0.025) / 2))
    assert rate([0], [0.0], "a") is None


def test_scores_of_a_worked_case():
    pairs = [("normal", "normal"), ("normal", "BPFO"), ("normal", "normal"), ("BPFO", "unknown")]
    pairs += [("BPFI+BPFO", "BPFO"), ("BPFI+BPFO", "BPFI+BPFO")]
    verdicts = [Verdict("", str(at), *pair, None, {}) for at, pair in enumerate(pairs)]
    found = score(verdicts, [HealthyRun("0", 900, 0, 0), HealthyRun("1", 900, 450, 1)])
    assert found.accuracy.value == 0.5
    assert found.average_accuracy == pytest.approx((2 / 3 + 0 + 1 / 2) / 3)
    assert found.confusion["BPFO"]["unknown"] == found.confusion["BPFI+BPFO"]["BPFO"] == 1
    inner, outer, ball = found.defects.values()
    assert (inner.precision.value, inner.recall.value) == (1, 0.5)
    assert (outer.precision.value, outer.recall.value) == pytest.approx((2 / 3, 2 / 3))
    assert astuple(ball) == (0, None, None, None)
    assert (found.false_alarms.per_hour.value, found.false_alarms.flagged_share) == (2, 0.25)
    assert [astuple(trivial) for trivial in baselines([actual for actual, _ in pairs])] == [
        ("majority (always normal)", 0.5, 1 / 3),
        ("random guess among 3 states", 1 / 3, 1 / 3),
    ]


@given(
    st.lists(st.tuples(st.sampled_from(STATES), st.integers(0, 3)), min_size=1, max_size=40),
    st.integers(2, 5),
)
def test_a_split_keeps_bearings_whole_or_says_so(rows, count):
    states = [state for state, _ in rows]
    parts = split(states, rows, count)
    indices = [index for fold in parts.folds for index, half in fold if not half]
    assert sorted(indices) == list(range(len(rows)))
    for state in set(states):
        bearings = {row for row in rows if row[0] == state}
        holding = [{rows[index] for index, _ in fold} & bearings for fold in parts.folds]
        admitted = ("+".join(state) or "normal") in parts.by_recording + parts.in_time
        assert (sum(map(len, holding)) > len(bearings)) == admitted
        if len(state) < 2:
            assert sum(map(bool, holding)) > 1


def test_a_bearing_that_failed_stays_on_one_side_with_its_healthy_days():
    groups = [*"aabbcc"]
    parts = split([STATES[0], STATES[2]] * 3, groups, 3)
    assert [{groups[index] for index, _ in fold} for fold in parts.folds] == [{"a"}, {"b"}, {"c"}]
