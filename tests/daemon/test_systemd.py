"""Notifications, on a real socket."""

import signal
import socket
import uuid

import pytest

from ballpass.service.systemd import Notifier
from support.broker import TIMEOUT_S, free_port
from support.daemon import simulated


@pytest.fixture
def manager():
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(f"\0{uuid.uuid4().hex}")
        listener.settimeout(TIMEOUT_S)
        yield listener, "@" + listener.getsockname()[1:].decode()


def read_until(listener, start):
    lines = [listener.recv(4096).decode()]
    while not lines[-1].startswith(start):
        lines.append(listener.recv(4096).decode())
    return lines


def test_pings_are_paced_and_a_status_stays_one_line(manager, monkeypatch):
    listener, address = manager
    monkeypatch.setenv("NOTIFY_SOCKET", address)
    monkeypatch.setenv("WATCHDOG_USEC", "600000000")
    notifier = Notifier()
    for _ in range(3):
        notifier.progress()
        notifier.status("one\nREADY=1")
    monkeypatch.setenv("WATCHDOG_PID", "1")
    Notifier().progress()
    notifier.stopping()
    assert read_until(listener, "STOP") == ["WATCHDOG=1", "STATUS=one READY=1", "STOPPING=1"]
    # Nobody reads these, and that must not block.
    for _ in range(2000):
        notifier.ready()


def test_the_daemon_is_ready_and_alive_without_a_broker_and_survives_a_bad_reload(plant, manager):
    listener, address = manager
    plant.environment |= {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "1000000"}
    plant.top["mqtt"] = {"port": free_port()}
    plant.replay("p", simulated(seconds=3), pace=1, loop=True)
    plant.start()
    read_until(listener, "READY=1")
    read_until(listener, "WATCHDOG=1")
    plant.path.write_text("nonsense")
    plant.process.send_signal(signal.SIGHUP)
    read_until(listener, "RELOADING=1\nMONOTONIC_USEC=")
    read_until(listener, "READY=1")
    read_until(listener, "WATCHDOG=1")
    plant.process.terminate()
    read_until(listener, "STOPPING=1")
    assert plant.process.wait(TIMEOUT_S) == 0
    assert "not reloaded" in plant.log
