"""The unit and its drop-ins, as systemd's own tools see them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "systemd"
DROP_INS = [None, *sorted(path.name for path in FOLDER.glob("*.conf"))]


def unit_with(folder, drop_in):
    # `verify` insists that the program exists.
    text = (FOLDER / "ballpass.service").read_text()
    unit = folder / "ballpass.service"
    unit.write_text(text.replace("/opt/ballpass/current/bin", str(Path(sys.executable).parent)))
    (folder / "ballpass.service.d").mkdir()
    if drop_in:
        shutil.copy(FOLDER / drop_in, folder / "ballpass.service.d")
    return unit


def analyse(*arguments):
    return subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True)


@pytest.mark.parametrize("drop_in", DROP_INS)
def test_the_unit_is_valid_and_hardened(tmp_path, drop_in):
    unit = unit_with(tmp_path, drop_in)
    verified = analyse("verify", "--recursive-errors=no", unit)
    assert (verified.returncode, verified.stderr) == (0, "")
    rated = analyse("security", "--offline=true", "--threshold=25", unit)
    assert rated.returncode == 0, rated.stdout


def test_those_checks_do_read_drop_ins(tmp_path):
    unit = unit_with(tmp_path, None)
    loose = "[Service]\nUser=root\nSystemCallFilter=\nProtectSistem=no\n"
    (tmp_path / "ballpass.service.d" / "loose.conf").write_text(loose)
    assert "ProtectSistem" in analyse("verify", "--recursive-errors=no", unit).stderr
    assert analyse("security", "--offline=true", "--threshold=25", unit).returncode


def test_drop_ins_only_add_devices_so_any_of_them_can_be_combined():
    for drop_in in FOLDER.glob("*.conf"):
        assert not re.search(r"^(DevicePolicy=|DeviceAllow=$)", drop_in.read_text(), re.MULTILINE)
    assert "DeviceAllow=char-* rw" in (FOLDER / "nidaq.conf").read_text()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to root")
def test_mccs_lock_file_becomes_roots_even_if_a_user_made_it_first(tmp_path):
    lock = tmp_path / "tmp/.mcc_spi_lockfile"
    lock.parent.mkdir()
    lock.parent.chmod(0o1777)
    lock.touch(0o600)
    os.chown(lock, 1000, 1000)
    command = ["systemd-tmpfiles", "--create", "--root", tmp_path, FOLDER / "mcc172.tmpfiles"]
    subprocess.run(command, check=True)
    found = [(path.stat().st_uid, path.stat().st_mode & 0o777) for path in lock.parent.iterdir()]
    assert found == [(0, 0o666)] * 9
