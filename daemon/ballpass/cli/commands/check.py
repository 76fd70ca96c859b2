"""`ballpass check`: tries everything that a configuration names."""

from pathlib import Path

from ballpass.errors import InputError, RunError


def check(config: Path, /, *, notify: bool = False) -> None:
    """Validate a configuration, read each source, try each model and output, say what to fix.

    Stop the daemon first: most devices serve one program at a time.

    Parameters
    ----------
    config
        The TOML configuration.
    notify
        Also send a trial notice to each receiver of the notify table.
    """
    from ballpass.cli.checkup import examine
    from ballpass.config.config import load_config

    faults = []
    loaded = load_config(config)
    if notify and not loaded.settings.notify:
        raise loaded.error("notify", "this table is missing, so there is nobody to send a trial to")
    for finding in examine(loaded, with_trials=notify):
        print(f"{finding.mark:<5}{finding.key}: {finding.text}", flush=True)
        faults += [finding] if finding.mark == "FIX" else []
    if faults:
        first = next((fault for fault in faults if fault.in_settings), faults[0])
        more = f" (and {len(faults) - 1} more to fix)" if len(faults) > 1 else ""
        error = InputError if first.in_settings else RunError
        raise error(f"{config}: {first.key}: {first.text}{more}")
    print(f"{config} is ready to run.")
