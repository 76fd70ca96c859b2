"""From an array of samples to defect probabilities. No devices, no network, no clock."""

import os

# onnxruntime reads this when it is imported; its API call can come after the first upload.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
