"""What else can be wrong with a machine. Each check is one file, and one line in `CHECKS`."""

from ballpass_models.findings import anomaly, velocity

CHECKS = {
    "velocity": velocity.CHECK,
    "anomaly": anomaly.CHECK,
}
