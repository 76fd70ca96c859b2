import os

import pytest

from ballpass_drivers.atomic import replacing


def write(path, text, *, folder):
    if folder:
        path.mkdir()
    (path / "file" if folder else path).write_text(text)


def contents(folder):
    return {str(p.relative_to(folder)): p.read_text() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.parametrize("folder", [False, True])
def test_the_new_one_is_on_disk_before_it_replaces_the_old(tmp_path, monkeypatch, folder):
    name, synced = "kept/file" if folder else "kept", []
    write(tmp_path / "kept", "old", folder=folder)
    monkeypatch.setattr(os, "fsync", lambda _: synced.append(contents(tmp_path)[name]))
    with replacing(tmp_path / "kept") as partial:
        write(partial, "new", folder=folder)
    assert synced == ["old", "new"]
    assert contents(tmp_path) == {name: "new"}


@pytest.mark.parametrize("folder", [False, True])
def test_a_failure_leaves_the_old_one_and_nothing_else(tmp_path, folder):
    write(tmp_path / "kept", "old", folder=folder)
    before = contents(tmp_path)

    def fail():
        with replacing(tmp_path / "kept") as partial:
            write(partial, "new", folder=folder)
            raise OSError("full")

    with pytest.raises(OSError, match="full"):
        fail()
    assert contents(tmp_path) == before


def test_a_file_never_replaces_a_folder(tmp_path):
    write(tmp_path / "kept", "old", folder=True)
    with pytest.raises(IsADirectoryError), replacing(tmp_path / "kept") as partial:
        partial.write_text("new")
    assert contents(tmp_path) == {"kept/file": "old"}
