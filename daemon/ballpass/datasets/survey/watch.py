"""Gives one machine's recordings to the daemon's state machine, as if they were its windows."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ballpass.acquisition.speed import ShaftSpeed
from ballpass.condition.cusum import LONGEST_LOOK_S, Look
from ballpass.condition.likely_source import heard_from
from ballpass.condition.reading import Context
from ballpass.condition.state import Flag, PointState
from ballpass.condition.verdicts import Verdicts
from ballpass.condition.waterfall import MeanEnvelope
from ballpass.config.point_settings import PointSettings
from ballpass.datasets.failures import why_failed
from ballpass.datasets.manifest import SurveyRow
from ballpass.datasets.offline import Job
from ballpass.datasets.survey.schedule import Turn
from ballpass.messages import VALID_FOR_S, DiagnosisMessage, timestamp
from ballpass_models.baseline.bands import Batch, Regime
from ballpass_models.baseline.figures import EARLIEST_S
from ballpass_models.diagnosis import Diagnosis
from ballpass_models.machine.speed_range import is_range, limits_hz, middle_hz
from ballpass_models.signal.quality import STOPPED_BELOW_G
from ballpass_models.speed.average import Stretch
from ballpass_models.verdict.inference import Model
from ballpass_models.verdict.recording import Judge

# In a baseline each recording counts alike: two already serve, and so many complete it.
LEARNT_S, BASELINE_RECORDINGS = EARLIEST_S / 2, 20
MAX_STRETCHES = 8  # of a long recording, for the baseline of spectra
# Each recording is one more chance of a false flag. If they come more often than this, a doubtful
# one can wait for the next.
TRUSTED_GAP_S = 86_400.0


@dataclass(frozen=True, slots=True)
class Surveyed:
    """A row, and its point's condition then."""

    row: SurveyRow
    message: DiagnosisMessage
    notes: tuple[str, ...]
    pending: bool
    """It is the point's last, and has bad news that no other recording bears out yet."""
    envelope: bytes | None
    """Its `codes` for a waterfall, if they were asked for and its bearing was judged."""
    overdue_s: float | None = None
    """It is the point's last, and so old that a visit has been missed since."""


@dataclass(frozen=True, slots=True)
class _Heard:
    row: SurveyRow
    found: Diagnosis
    in_g: bool
    notes: tuple[str, ...]
    envelope: bytes | None


def _look(turn: Turn, signal_s: float) -> Look:
    """A recording weighs by its length and by the time that it stands for: their geometric mean."""
    gap_s = math.inf if turn.gap_s is None else max(turn.gap_s, signal_s)
    seconds = min(math.sqrt(max(signal_s, 1e-9) * gap_s), LONGEST_LOOK_S)
    trust = min(max(signal_s / seconds, gap_s / TRUSTED_GAP_S), 1.0)
    return Look(seconds, min(gap_s, LONGEST_LOOK_S), turn.row.time_s, trust)


def _envelope(stretches: Iterable[Stretch]) -> bytes:
    mean = MeanEnvelope()
    for stretch in stretches:
        mean.add(stretch.spectra, stretch.shaft_hz)
    return mean.codes()


class _PointWatch:
    def __init__(self, first: Turn, model: Model, machine: dict[str, dict[str, Flag]]) -> None:
        row, self._stored, self._machine = first.row, PointState(), machine
        self._settings = PointSettings(
            source="survey",
            velocity_limits_mm_s=first.limits_mm_s,
            rpm=60 * min(limits_hz(row.shaft_hz)),
            baseline_hours=BASELINE_RECORDINGS * LEARNT_S / 3600,
            # With nothing to compare it with, the recording's own verdict says if the machine runs.
            stopped_below_g=0.0 if first.only else STOPPED_BELOW_G,
        ).hearing(row.machinery)
        if row.machine:
            machine[first.point] = self._stored.flags
        self._begin(model)
        self._count = 0
        self._latest: _Heard | None = None
        """A row is answered once the machine's other points have been heard too."""

    def _begin(self, model: Model) -> None:
        self.verdicts = Verdicts(self._settings, model.thresholds, self._stored, self._machine)

    def reset(self, model: Model) -> None:
        self._stored.clear()
        self._stored.forget_levels()
        self._begin(model)

    def clear(self, defects: list[str], model: Model) -> None:
        self._stored.clear(defects)
        self._begin(model)

    def add(self, turn: Turn, model: Model, *, envelopes: bool) -> list[Surveyed]:
        row = turn.row
        judge = Judge(row.shaft_hz, row.machinery, model, baseline=self._stored.baseline)
        stretches: deque[Stretch] = deque(maxlen=MAX_STRETCHES)
        with row.open() as recording:
            signal = Job(judge).signal(row.path, recording)
            found, _ = judge.sum_up(signal, stretches.append)
        answered = self.answer(model)
        context = Context(
            speed=ShaftSpeed(row.shaft_hz),
            regime=Regime(found.shaft_hz or middle_hz(row.shaft_hz), signal.rate_hz, signal.in_g),
            speed_known=bool(found.shaft_hz or not is_range(row.shaft_hz)),
            look=_look(turn, signal.frames / signal.rate_hz),
            window_s=1.0,
            running_s=turn.gap_s or 0.0,
            learnt_s=LEARNT_S,
            batches=tuple(Batch(stretch, LEARNT_S / len(stretches)) for stretch in stretches),
        )
        self.verdicts.judge(found, context)
        if not self.verdicts.reading:
            found = Diagnosis("unknown", found.reason, shaft_hz=found.shaft_hz, levels=found.levels)
        envelope = _envelope(stretches) if envelopes and stretches and found.classified else None
        self._latest = _Heard(row, found, signal.in_g, recording.notes, envelope)
        return answered

    def answer(self, model: Model, *, last: bool = False) -> list[Surveyed]:
        heard, self._latest = self._latest, None
        if not heard:
            return []
        self._count += 1
        time_s = heard.row.time_s
        message = DiagnosisMessage.of(
            heard.found,
            heard.in_g,
            model,
            **self.verdicts.fields(heard.found, heard.in_g),
            time="" if time_s is None else timestamp(time_s),
            replayed=True,
            count=self._count,
            valid_for_s=VALID_FOR_S,
        )
        pending = last and self.verdicts.pending
        return [Surveyed(heard.row, message, heard.notes, pending, heard.envelope)]


class MachineWatch:
    """It holds no model and no signal, so that it travels lightly between processes."""

    def __init__(self, *, envelopes: bool) -> None:
        self._envelopes = envelopes
        self._points: dict[str, _PointWatch] = {}
        self._flags: dict[str, dict[str, Flag]] = {}

    def add(self, turns: list[Turn], model: Model) -> Iterator[Surveyed | str]:
        """The rows that can now be answered, and why any cannot be read."""
        for turn in turns:
            try:
                if turn.point not in self._points:
                    self._points[turn.point] = _PointWatch(turn, model, self._flags)
                if turn.replaced:
                    yield from self._replace(turn.point, model)
                yield from self._points[turn.point].add(turn, model, envelopes=self._envelopes)
            except Exception as error:
                yield why_failed(turn.row.place, error)

    def _replace(self, name: str, model: Model) -> Iterator[Surveyed]:
        """As `reset` does in the daemon. The rows before it keep their verdicts."""
        borrowed = heard_from(name, self._flags)
        for point in (name, *borrowed):
            yield from self._points[point].answer(model)
        self._points[name].reset(model)
        for point, defects in borrowed.items():
            self._points[point].clear(defects, model)

    def end(self, model: Model) -> list[Surveyed]:
        for point in self._points.values():
            point.verdicts.conclude()
        return [one for point in self._points.values() for one in point.answer(model, last=True)]
