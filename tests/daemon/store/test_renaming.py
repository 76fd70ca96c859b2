"""The default state folder, when the node that it is named after gets another name."""

import pytest

from ballpass.config.config import load_config
from ballpass.store import Store
from ballpass.store.renaming import follow_node
from support.messages import event

DRIVERS = {
    "live": '"serial"\nport = "/dev/null"\nrate_hz = 4000',
    "replay": '"replay"\nfiles = ["a"]',
}


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Returns the state that the point finds and the problems. It leaves the point in alarm."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.delenv("STATE_DIRECTORY", raising=False)

    def start(node, file="plant.toml", kind="live"):
        (tmp_path / file).write_text(f'node = "{node}"\n[sources.rig]\ndriver = {DRIVERS[kind]}')
        config = load_config(tmp_path / file, needs_points=False)
        problems = follow_node(config).lines()
        with Store(config.store_dir) as store:
            found = store.load_state("p")
            store.add_event("p", event(severity="alarm"), node.encode())
        return found, problems

    return start


@pytest.mark.parametrize("kind", DRIVERS)
def test_the_state_follows_the_node(start, kind):
    found = [start(node, kind=kind) for node in "aba"]
    assert found == [(None, []), (b"a", []), (b"b", [])]


def test_a_replay_does_not_take_a_machines_state_along(start):
    start("a")
    start("a", kind="replay")
    start("b", kind="replay")
    assert start("a") == (b"a", [])


def test_an_alarm_that_may_have_been_left_behind_is_reported(start, tmp_path):
    start("a")
    (tmp_path / "plant.toml").unlink()
    for _ in range(2):
        _, (problem,) = start("b", "renamed.toml")
        assert problem.startswith(f"point p has a latched alarm in {tmp_path}/ballpass/a:")


def test_a_second_node_leaves_the_first_alone(start, tmp_path):
    start("a")
    with Store(tmp_path / "ballpass/a"):
        assert start("b", "second.toml") == (None, [])
    assert start("a") == (b"a", [])
