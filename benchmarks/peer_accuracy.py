"""Give the accuracy yardstick the peer in place of ballpass. Run it in the peer's venv.

    .venv/peer/bin/python benchmarks/peer_accuracy.py ../shared/tools/score.py

The peer runs at its defaults on the first channel, and its most likely fault is its answer.
"""

import runpy
import sys
from types import SimpleNamespace

from predictive_maintenance_mcp.diagnostics.bearing_analyzer import check_frequency_set


def diagnose(samples, rate_hz, shaft_hz, bearing, model=None):
    # In the order that its own catalogue path uses, which breaks its ties.
    orders = {"BPFO": bearing.bpfo, "BPFI": bearing.bpfi, "BSF": bearing.bsf}
    frequencies_hz = {name: order * shaft_hz for name, order in orders.items()}
    found = check_frequency_set(samples[0].astype(float), rate_hz, frequencies_hz, 60 * shaft_hz)
    defects = frozenset({found["most_likely_fault"]} - {None})
    state = "defect" if defects else "normal"
    probabilities = dict.fromkeys(defects, 1.0)
    return SimpleNamespace(state=state, reason=None, defects=defects, probabilities=probabilities)


sys.modules["ballpass"] = SimpleNamespace(Bearing=SimpleNamespace, diagnose=diagnose)
sys.argv = [sys.argv[1], "shipped"]
runpy.run_path(sys.argv[0], run_name="__main__")
