"""Time predictive-maintenance-mcp on one recording. speed.py runs this in the peer's venv."""

import json
import resource
import statistics
import sys
import time

import numpy as np
from predictive_maintenance_mcp.diagnostics.bearing_analyzer import check_frequency_set

samples, setting = np.load(sys.argv[1]), json.loads(sys.argv[2])
times_s = []
for _ in range(40):
    began = time.perf_counter()
    check_frequency_set(samples, setting["rate_hz"], setting["frequencies_hz"], setting["rpm"])
    times_s.append(time.perf_counter() - began)
peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
print(json.dumps({"ms": 1000 * statistics.median(times_s), "MB": peak_mb}))
