"""Runs a check on each part of a machine, and names the part that it finds worst."""

from dataclasses import replace

from msgspec.structs import replace as with_fields

from ballpass_models.diagnosis import Finding, PartKind
from ballpass_models.verdict.findings.check import Check, Measurement


def _excess(finding: Finding) -> float:
    seen = finding.symptom
    return (seen.over_baseline_db or seen.value) / seen.limit if seen and seen.limit else 0.0


def on_each(kind: PartKind, check: Check) -> Check:
    def views(measured: Measurement) -> list[Measurement]:
        if not (whole := measured.levels.signature):
            return []
        own = [measured] if kind == "shaft" and check.applies(measured) else []
        if not whole.parts:
            return own
        others = (with_fields(measured, part=part) for part in whole.parts if part.kind == kind)
        return own + list(filter(check.applies, others))

    def find(measured: Measurement, raised: bool) -> Finding | None:
        found = [(one, view) for view in views(measured) if (one := check.find(view, raised))]
        if not found:
            return None
        finding, view = max(found, key=lambda pair: _excess(pair[0]))
        if not (shaft := view.signature.shaft):
            return finding
        place = f"The belt to shaft {shaft}" if kind == "belt" else f"Shaft {shaft}"
        return replace(finding, shaft=shaft, sentence=f"{place}. {finding.sentence}")

    return replace(check, applies=lambda measured: bool(views(measured)), find=find)
