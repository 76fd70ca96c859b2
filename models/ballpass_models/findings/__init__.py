"""What else can be wrong with a machine. Each check is one file, and one line in `CHECKS`."""

from collections.abc import Mapping
from dataclasses import replace

from ballpass_models.diagnosis import RANKS, Finding
from ballpass_models.findings import anomaly, velocity
from ballpass_models.findings.check import Measurement

CHECKS = {
    "velocity": velocity.CHECK,
    "anomaly": anomaly.CHECK,
}


def by_name(by_check: Mapping[str, Finding]) -> dict[str, Finding]:
    """Where checks share a name, the worst leads, and the others add their sentences."""
    named: dict[str, Finding] = {}
    for key, finding in sorted(by_check.items(), key=lambda item: -RANKS[item[1].severity]):
        if worse := named.get(name := CHECKS[key].name):
            finding = replace(worse, sentence=f"{worse.sentence} {finding.sentence}")
        named[name] = finding
    return named


def find_all(measured: Measurement) -> dict[str, Finding]:
    """For a recording, which is judged once."""
    found = {
        key: check.find(measured, False) for key, check in CHECKS.items() if check.applies(measured)
    }
    return by_name({key: finding for key, finding in found.items() if finding})
