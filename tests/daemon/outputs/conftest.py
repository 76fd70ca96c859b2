import pytest

from ballpass.config.config import NodeSettings
from ballpass.config.output_settings import MqttSettings
from ballpass.outputs import OUTPUTS, Outputs
from ballpass.store import Store


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "state") as opened:
        yield opened


@pytest.fixture
def build(store, broker):
    """Makes the outputs of a node, by default `n` with the point `p`. Other keys go to [mqtt]."""
    built = []

    def build(*, node="n", points="p", driver="live", store=store, port=broker.port, **keys):
        tables = {key: keys.pop(key) for key in OUTPUTS if key in keys}
        tables = {"mqtt": MqttSettings(port=port, **keys)} | tables
        settings = NodeSettings(node=node, sources={"rig": {"driver": driver}}, **tables)
        built.append(Outputs(settings, points, store))
        return built[-1]

    yield build
    for outputs in built:
        outputs.close()


@pytest.fixture
def alone(store):
    """Makes the outputs of the node `n` from these tables, with no broker."""
    built = []

    def alone(points, store=store, **tables):
        built.append(Outputs(NodeSettings(node="n", **tables), points, store))
        return built[-1]

    yield alone
    for outputs in built:
        outputs.close()
