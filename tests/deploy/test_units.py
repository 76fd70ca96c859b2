"""The unit and its drop-ins, as systemd's own tools see them."""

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
