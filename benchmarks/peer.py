"""Time predictive-maintenance-mcp. windows.py runs this in the peer's own environment.

Each line of input names a recording and its machine. The answer is a line of processor seconds.
"""

import json
import statistics
import sys
import time

import numpy as np
from predictive_maintenance_mcp.diagnostics.bearing_analyzer import check_frequency_set

CALLS = 5

for line in sys.stdin:
    case, times_s = json.loads(line), []
    samples = np.load(case["path"])
    for _ in range(CALLS):
        began = time.process_time()
        check_frequency_set(samples, case["rate_hz"], case["frequencies_hz"], case["rpm"])
        times_s.append(time.process_time() - began)
    print(statistics.median(times_s), flush=True)
