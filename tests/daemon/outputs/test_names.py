"""Whose retained messages a daemon may overwrite, and which it must clear."""

import pytest

from ballpass.config.output_settings import BrokerSettings, SparkplugSettings
from ballpass.errors import InputError
from ballpass.store import Store
from support.broker import Subscriber, wait_until
from support.messages import diagnosis, event, trend
from support.relay import Relay

FLAG = "ballpass/n/p/defect/BPFO"
PROTOCOLS = ["5", "3.1.1"]


@pytest.fixture
def apart(tmp_path):
    with Store(tmp_path / "apart") as opened:
        yield opened


def publish(outputs, name, points="p", **fields):
    for point in points:
        outputs.diagnosis(point, diagnosis(name, **fields))
    outputs.start()
    wait_until(lambda: outputs.delivered)
    return outputs


def expire(broker):
    """Leave only what MQTT 5 keeps for ever."""
    with Subscriber(broker, "none") as client:
        for topic, message in broker.retained().items():
            if message.expiry_s:
                client.publish(topic, b"", retain=True)


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("name", ["BPFO", "normal"])
def test_a_replay_cannot_take_a_live_name(build, broker, apart, protocol, name):
    replay = {"driver": "replay", "store": apart, "protocol": protocol}
    publish(build(**replay), "normal", replayed=True).close()
    live = publish(build(protocol=protocol), name)
    for step in (lambda: None, live.close, lambda: expire(broker)):
        step()
        with pytest.raises(InputError, match="live node named 'n'"):
            build(**replay)
    build(**replay, allow_replay=True)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_replay_may_follow_a_replay(build, broker, store, apart, protocol):
    for name, own in (("BPFO", store), ("normal", apart)):
        expire(broker)
        publish(build(driver="replay", store=own, protocol=protocol), name, replayed=True).close()
    assert broker.retained()[FLAG].text == "false"


@pytest.mark.parametrize("client_id", [None, "other"])
def test_a_running_replay_gives_way_to_a_live_node(build, broker, apart, client_id):
    replay = build(driver="replay", store=apart, client_id=client_id)
    publish(replay, "normal", replayed=True)
    publish(build(), "BPFO")
    wait_until(lambda: "which this replay would overwrite" in str(replay.problems))
    replay.diagnosis("p", diagnosis("unknown", replayed=True))
    replay.close()
    assert broker.retained()[FLAG].text == "true"


def test_a_replay_beside_live_points_cannot_take_one_of_their_names(build, broker):
    publish(build(), "BPFO").close()
    outputs = publish(build(points="pq"), "normal", "pq", replayed=True)
    retained = broker.retained("+/+/+/defect/BPFO")
    assert [retained[f"ballpass/n/{point}/defect/BPFO"].text for point in "pq"] == ["true", "false"]
    assert "point p is a replay with a live point's name" in outputs.problems[0]


@pytest.mark.parametrize("allowed", [False, True])
def test_what_a_replay_left_waiting_stays_on_this_host(build, broker, store, monkeypatch, allowed):
    sparkplug = SparkplugSettings(group="g")
    build(sparkplug=sparkplug).close()
    for name in ("before", "replayed", "after"):
        fields = {"id": name, "replayed": name == "replayed"}
        store.add_event("p", event(model=name, **fields))
        store.add_trend("p", trend(**fields))
    store.flush()
    monkeypatch.setattr(BrokerSettings, "is_local", False)
    with Subscriber(broker) as scada:
        publish(build(sparkplug=sparkplug, tls=False, allow_replay=allowed), "normal")
        scada.sync()
    expected = ["before", "replayed", "after"] if allowed else ["before", "after"]
    for kind in ("event", "trend"):
        assert [message.json["id"] for message in scada.on(f"+/+/p/{kind}")] == expected
    history = b"".join(message.payload for message in scada.on("spBv1.0/g/DDATA/#"))
    assert (b"replayed" in history, b"after" in history) == (allowed, True)


def test_a_point_removed_while_the_link_is_stalled_is_cleared(build, broker):
    with Relay(broker) as relay:
        outputs = publish(build(points="pq", port=relay.port, keepalive_s=1), "BPFO", "pq")
        relay.freeze()
        outputs.set_points(["q"])
        wait_until(lambda: len(relay.connected_at) > 1 and outputs.delivered)
        assert not broker.retained("+/+/p/#")


def test_a_renamed_node_clears_its_former_name(build, broker):
    publish(build(home_assistant=True), "BPFO").close()
    publish(build(node="m", home_assistant=True), "BPFO")
    assert not broker.retained("ballpass/n/#")
    assert list(broker.retained("homeassistant/#")) == [
        "homeassistant/device/ballpass_m_x_p/config"
    ]


@pytest.mark.parametrize("driver", ["live", "replay"])
def test_a_former_name_that_another_node_has_taken_is_left_alone(build, broker, apart, driver):
    replayed = driver == "replay"
    publish(build(driver=driver), "normal", replayed=replayed).close()
    successor = publish(build(store=apart), "BPFO")
    if replayed:
        successor.close()
    publish(build(node="m", driver=driver), "normal", replayed=replayed)
    assert broker.retained()[FLAG].text == "true"
