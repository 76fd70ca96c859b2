"""The noise floor at high frequencies has risen, and no impacts account for it."""

from functools import partial

from ballpass_models.diagnosis import Finding
from ballpass_models.findings.check import Check, Measurement, symptom, warning
from ballpass_models.findings.growth import LOAD_DB, can_compare, grown, rise_db

# Repeated impacts lift the floor too, but they also deepen the envelope's lines by more than this.
# Friction is steady, and leaves them as they were or fills them in.
IMPACTS_DB = 4.0
ADVICE = (
    "with no defect's lines, that is probably poor lubrication, or else early damage or "
    "cavitation; check the lubricant's amount and state, and on a pump the suction"
)


def find(measured: Measurement, raised: bool) -> Finding | None:
    growth = grown(measured, "high floor", raised, margin_db=LOAD_DB)
    if not growth:
        return None
    deeper_db = rise_db(measured, growth.channel, "modulation") or 0.0
    if not raised and (measured.suspected or deeper_db > IMPACTS_DB):
        return None
    band_hz, unit = measured.signature.high_band_hz, "g" if measured.in_g else ""
    quantity = f"noise floor above {band_hz[0]:,.0f} Hz"
    seen = symptom(quantity, growth.value, unit, band_hz, growth.rise_db)
    return warning("Poor lubrication", seen, ADVICE)


CHECK = Check(
    name="lubrication", applies=partial(can_compare, name="high floor"), find=find, slow=True
)
