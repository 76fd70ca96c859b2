import pytest

from ballpass.config.config import NodeSettings
from ballpass.config.output_settings import MqttSettings
from ballpass.outputs import Outputs
from ballpass.store import Store


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "state") as opened:
        yield opened


@pytest.fixture
def build(store, broker):
    """Makes the outputs of the node `n` with the point `p`. Other keywords go to [mqtt]."""
    built = []

    def build(*, sparkplug=None, metrics=None, port=broker.port, **keys):
        mqtt = MqttSettings(port=port, **keys)
        settings = NodeSettings(node="n", mqtt=mqtt, sparkplug=sparkplug, metrics=metrics)
        built.append(Outputs(settings, ["p"], store))
        return built[-1]

    yield build
    for outputs in built:
        outputs.close()
