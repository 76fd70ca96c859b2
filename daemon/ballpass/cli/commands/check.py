"""`ballpass check`: tries everything that a configuration names."""

from pathlib import Path

from ballpass.errors import InputError, RunError


def check(config: Path, /) -> None:
    """Validate a configuration, read each source, try each model and the broker, say what to fix.

    Stop the daemon first: most devices serve one program at a time.

    Parameters
    ----------
    config
        The TOML configuration.
    """
    from ballpass.cli.checkup import examine
    from ballpass.config.config import load_config

    faults = []
    for finding in examine(load_config(config)):
        print(f"{finding.mark:<5}{finding.key}: {finding.text}", flush=True)
        faults += [finding] if finding.mark == "FIX" else []
    if faults:
        first = next((fault for fault in faults if fault.in_settings), faults[0])
        more = f" (and {len(faults) - 1} more to fix)" if len(faults) > 1 else ""
        error = InputError if first.in_settings else RunError
        raise error(f"{config}: {first.key}: {first.text}{more}")
    print(f"{config} is ready to run.")
