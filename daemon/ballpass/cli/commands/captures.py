"""`ballpass captures`: the waveforms that a daemon has saved."""

from pathlib import Path


def captures(config: Path, /, *, point: str | None = None, out: Path | None = None) -> None:
    """List the saved waveforms, or copy them to a folder with a manifest for `train`.

    Parameters
    ----------
    config
        The daemon's TOML configuration.
    point
        Only this point's captures.
    out
        The folder to copy to. A manifest that is already there keeps its rows and labels.
    """
    from ballpass.captures import export, read_captures
    from ballpass.config.config import load_config

    loaded = load_config(config)
    folder = loaded.store_dir / "captures"
    found = [capture for capture in read_captures(folder) if point in (None, capture.point)]
    if not found:
        print(f"No captures{f' of {point}' if point else ''} in {folder}")
    elif out:
        print(f"Captures listed in {export(folder, found, out)}: {len(found)}")
    else:
        for capture in found:
            rpm = f"{60 * capture.shaft_hz:.0f} rpm" if capture.shaft_hz else "-"
            path, label = folder / f"{capture.id}.wav", capture.label or "-"
            print(capture.time, capture.point, capture.cause, rpm, label, path, sep="\t")
