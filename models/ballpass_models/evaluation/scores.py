"""From a model's verdicts on labelled recordings to its scores."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from ballpass_models.defects import DEFECTS, STATES, parse_state, state_name
from ballpass_models.evaluation.intervals import Estimate, auroc, rate, share

UNKNOWN = "unknown"
ANSWERS = (*map(state_name, STATES), UNKNOWN)


@dataclass(frozen=True)
class Verdict:
    """On one recording."""

    recording: str
    group: str
    actual: str
    diagnosis: str
    """A state's name, or `unknown`."""
    reason: str | None
    probabilities: dict[str, float]


@dataclass(frozen=True)
class HealthyRun:
    """What the daemon's alarm logic did over one point's healthy recordings."""

    group: str
    judged_s: float
    flagged_s: float
    alarms: int


@dataclass(frozen=True)
class DefectScores:
    recordings: int
    """That have the defect."""
    precision: Estimate | None
    recall: Estimate | None
    auroc: Estimate | None


@dataclass(frozen=True)
class FalseAlarms:
    count: int
    healthy_hours: float
    per_hour: Estimate | None
    flagged_share: float | None
    """Of the healthy time. A flag that never falls counts only once."""


@dataclass(frozen=True)
class TrivialScore:
    name: str
    accuracy: float
    average_accuracy: float


@dataclass(frozen=True)
class Scores:
    accuracy: Estimate
    """The share of recordings whose state is named exactly."""
    average_accuracy: float
    """The mean of that share over the states."""
    confusion: dict[str, dict[str, int]]
    """By actual state, then by diagnosis."""
    defects: dict[str, DefectScores]
    false_alarms: FalseAlarms


def confusion_matrix(pairs: Sequence[tuple[str, str]]) -> dict[str, dict[str, int]]:
    """From pairs of actual state and diagnosis. It has a row for each of the eight states."""
    counts = Counter(pairs)
    return {actual: {said: counts[actual, said] for said in ANSWERS} for actual in ANSWERS[:-1]}


def sensitivities(confusion: dict[str, dict[str, int]]) -> dict[str, float]:
    """The share named exactly, for each state that occurs."""
    totals = {state: sum(row.values()) for state, row in confusion.items()}
    return {state: confusion[state][state] / total for state, total in totals.items() if total}


def _has(state: str, defect: str) -> bool:
    return state != UNKNOWN and defect in parse_state(state)


def defect_scores(verdicts: Sequence[Verdict], defect: str) -> tuple[list[float], list[bool]]:
    """Each recording's probability of the defect, 0 if it was not judged; and whether it has it."""
    scores = [verdict.probabilities.get(defect, 0.0) for verdict in verdicts]
    return scores, [_has(verdict.actual, defect) for verdict in verdicts]


def _defect(verdicts: Sequence[Verdict], defect: str) -> DefectScores:
    named = [verdict for verdict in verdicts if _has(verdict.diagnosis, defect)]
    having = [verdict for verdict in verdicts if _has(verdict.actual, defect)]
    return DefectScores(
        recordings=len(having),
        precision=share([_has(v.actual, defect) for v in named], [v.group for v in named]),
        recall=share([_has(v.diagnosis, defect) for v in having], [v.group for v in having]),
        auroc=auroc(*defect_scores(verdicts, defect), [verdict.group for verdict in verdicts]),
    )


def _false_alarms(runs: Sequence[HealthyRun]) -> FalseAlarms:
    alarms, hours = [run.alarms for run in runs], [run.judged_s / 3600 for run in runs]
    flagged_hours = sum(run.flagged_s for run in runs) / 3600
    return FalseAlarms(
        count=sum(alarms),
        healthy_hours=sum(hours),
        per_hour=rate(alarms, hours, [run.group for run in runs]),
        flagged_share=flagged_hours / sum(hours) if sum(hours) else None,
    )


def score(verdicts: Sequence[Verdict], runs: Sequence[HealthyRun]) -> Scores:
    """There is at least one verdict. `unknown` is never right."""
    accuracy = share([v.diagnosis == v.actual for v in verdicts], [v.group for v in verdicts])
    assert accuracy
    confusion = confusion_matrix([(verdict.actual, verdict.diagnosis) for verdict in verdicts])
    return Scores(
        accuracy=accuracy,
        average_accuracy=fmean(sensitivities(confusion).values()),
        confusion=confusion,
        defects={defect: _defect(verdicts, defect) for defect in DEFECTS},
        false_alarms=_false_alarms(runs),
    )


def baselines(actual: Sequence[str]) -> list[TrivialScore]:
    """The scores of answering without looking at the signal."""
    counts = Counter(actual)
    state, most = counts.most_common(1)[0]
    chance = 1 / len(counts)
    return [
        TrivialScore(f"majority (always {state})", most / len(actual), chance),
        TrivialScore(f"random guess among {len(counts)} states", chance, chance),
    ]
