"""Backups of a running daemon, and what `restore` refuses."""

import json
import random
import shutil
import time
import zipfile
from contextlib import closing

import numpy as np
import pytest

from ballpass.actions import Action
from ballpass.backup.restoring import restore_backup
from ballpass.backup.saving import save_backup
from ballpass.captures import Inspection, read_captures
from ballpass.config.config import load_config, load_settings
from ballpass.errors import InputError
from ballpass.service.point import Point
from ballpass.service.service import Service
from ballpass.store.keyed import SESSIONS_NOTE
from ballpass_drivers.recordings.wav_writer import write_wav
from ballpass_models.baseline.stored import StoredSpectra
from ballpass_models.verdict.inference import SHIPPED
from support.broker import wait_until
from support.daemon import RPM, slight
from support.service import running

SECRET = b"what-a-browser-holds"
CONFIG = """node = "pump"
state_dir = "state"
bearing_catalogue = "bearings.csv"
[sources.rig]
driver = "replay"
files = ["{signal}"]
pace = 30
loop = true
[points.sound]
source = "rig"
rpm = {rpm}
bearing = "B1"
model = "ours"
baseline_hours = 0.004
[points.worn]
source = "rig"
channels = [1]
rpm = {rpm}
bearing = "B1"
"""


def kept(roster):
    """Of each point: what it publishes, and its baseline."""
    return {
        view.name: (view.sent.raised, view.sent.stage, StoredSpectra.of(view.baseline).encode())
        for view in roster.views()
    }


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A backup that was made while the daemon ran, and how its points stood."""
    folder = tmp_path_factory.mktemp("old")
    signal = [slight(*defects, seconds=8, rate_hz=4000) for defects in ((), ("BPFO",))]
    write_wav(folder / "signal.wav", np.stack(signal), 4000)
    (folder / "bearings.csv").write_text("name,bpfi,bpfo\nB1,5.4152,3.5848\n")
    for name in ("ours", "state/models/better"):
        shutil.copytree(SHIPPED, folder / name)
    (path := folder / "plant.toml").write_text(CONFIG.format(signal=folder / "signal.wav", rpm=RPM))
    with running(path) as roster:
        roster.load_model("sound", folder / "state/models/better")
        roster.store.save_note(SESSIONS_NOTE, SECRET)
        baseline = roster.view("sound").baseline
        wait_until(lambda: any(baseline.usual_spectra(band.regime) for band in baseline.bands))
        wait_until(lambda: roster.view("worn").sent.raised)
        for point in roster.points:  # So that the baselines hold still.
            roster.obey(point, Action("shelve", until_s=time.time() + 3600))
        labelled, _ = (roster.act("worn", Point.capture) for _ in range(2))
        roster.captures.flush()
        roster.captures.label(labelled, Inspection(label="BPFO"))
        save_backup(load_settings(path), folder / "pump.zip")
        return folder / "pump.zip", kept(roster), labelled


def test_an_empty_folder_gets_the_same_flags_baselines_models_and_labels(saved, tmp_path):
    file, before, labelled = saved
    restore_backup(path := tmp_path / "etc/plant.toml", file, overwrite=False)
    with closing(Service(load_config(path))) as service:
        assert kept(service.roster) == before
        plan = service.roster.points["sound"].plan
        assert (plan.saved.model.folder, plan.problem) == (
            f"{path.parent}/state/models/better",
            None,
        )
        assert service.roster.store.events("worn")
    assert [(c.id, c.label) for c in read_captures(path.parent / "state/replay/captures")] == [
        (labelled, "BPFO")
    ]
    with zipfile.ZipFile(file) as archive:
        assert not any(SECRET in archive.read(name) for name in archive.namelist())


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_nothing_is_overwritten_unasked_or_under_a_running_daemon(saved, tmp_path):
    restore_backup(path := tmp_path / "plant.toml", saved[0], overwrite=False)
    with running(path) as roster:
        roster.obey("worn", Action("acknowledge"))
    before = files_in(tmp_path)
    with pytest.raises(InputError, match=r"state\.db exists.*--overwrite"):
        restore_backup(path, saved[0], overwrite=False)
    assert files_in(tmp_path) == before
    with closing(Service(load_config(path))), pytest.raises(InputError, match="is in use"):
        restore_backup(path, saved[0], overwrite=True)
    restore_backup(path, saved[0], overwrite=True)
    assert not (tmp_path / "state/replay/latched.json").exists()


def test_another_nodes_configuration_is_replaced_only_if_asked(saved, tmp_path):
    (path := tmp_path / "plant.toml").write_text('node = "mill"\nstate_dir = "state"')
    with pytest.raises(InputError, match=r"is of node 'pump'.*'mill'"):
        restore_backup(path, saved[0], overwrite=False)
    assert restore_backup(path, saved[0], overwrite=True)[0].settings.node == "pump"


def test_a_damaged_archive_is_refused_whole_or_gives_the_same_files(saved, tmp_path):
    whole, rng = saved[0].read_bytes(), random.Random(1)
    restore_backup(tmp_path / "good/plant.toml", saved[0], overwrite=False)
    refused = 0
    for trial in range(24):
        # The archive's directory is at its end.
        at = rng.randrange(len(whole)) if trial % 2 else len(whole) - rng.randrange(1, 900)
        damaged = whole[:at] + (bytes([whole[at] ^ 0x55]) + whole[at + 1 :]) * bool(trial % 6)
        (file := tmp_path / "damaged.zip").write_bytes(damaged)
        (folder := tmp_path / str(trial)).mkdir()
        try:
            restore_backup(folder / "plant.toml", file, overwrite=False)
        except InputError:
            refused += 1
            assert not any(folder.iterdir())
        else:
            assert len(files_in(folder)) == len(files_in(tmp_path / "good"))
    assert refused >= 12


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": "other"}, "no backup"),
        ({"version": 2}, "from a newer ballpass"),
        ({"captures": ["../../x"]}, "no backup"),
        ({"models": [{"was_at": "", "points": [], "kept_as": ".."}]}, "no backup"),
    ],
)
def test_a_foreign_archive_is_refused(saved, tmp_path, change, cause):
    with zipfile.ZipFile(saved[0]) as old, zipfile.ZipFile(tmp_path / "x.zip", "w") as new:
        for name in set(old.namelist()) - {"backup.json"}:
            new.writestr(name, old.read(name))
        new.writestr("backup.json", json.dumps(json.loads(old.read("backup.json")) | change))
    with pytest.raises(InputError, match=cause):
        restore_backup(tmp_path / "plant.toml", tmp_path / "x.zip", overwrite=False)
    assert [path.name for path in tmp_path.iterdir()] == ["x.zip"]


def test_a_backup_replaces_only_a_backup(saved):
    config = load_settings(saved[0].with_name("plant.toml"))
    with pytest.raises(InputError, match="is no backup, so it is left alone"):
        save_backup(config, config.path)
    shutil.copy(saved[0], again := saved[0].with_name("again.zip"))
    assert save_backup(config, again).node == "pump"
