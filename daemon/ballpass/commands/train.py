"""`ballpass train`."""

from pathlib import Path

from ballpass.errors import InputError, needs_extra


def train(manifest: Path, /, *, out: Path) -> None:
    """Train a model on labelled recordings.

    Parameters
    ----------
    manifest
        A CSV file with the columns file, defects, rpm and the bearing's orders.
    out
        The folder to write the model to.
    """
    from ballpass.examples import load_examples
    from ballpass.manifest import read_manifest
    from ballpass.progress import progress_bars

    listed = read_manifest(manifest)
    if not listed.rows:
        raise InputError(f"{manifest}: no row has a label in its defects column")
    with needs_extra("train", "training"):
        from ballpass_models.training import export
        from ballpass_models.training.site import train_site
    export.check_destination(out)
    with progress_bars() as progress:
        loaded = load_examples(listed.rows, progress)
        trained = train_site(loaded.examples, progress)
    export.save(trained.model, out)
    print(f"Trained on {len(loaded.examples)} recordings; skipped {listed.unlabelled} unlabelled.")
    for line in (*(f"Skipped {problem}." for problem in loaded.skipped), *trained.notes):
        print(line)
    print(f"Wrote {trained.model.name} to {out}")
