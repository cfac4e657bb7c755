import pytest
from brokers import Mosquitto, Peer, Service


@pytest.fixture(params=["en", "paper"])
def model(request):
    return request.param


@pytest.fixture
def start_broker(tmp_path, request):
    def start(extra=""):
        broker = Mosquitto(tmp_path, extra)
        request.addfinalizer(broker.stop)
        return broker

    return start


@pytest.fixture
def broker(start_broker):
    return start_broker()


@pytest.fixture
def peer(broker):
    client = Peer(broker.port)
    yield client
    client.close()


@pytest.fixture
def start_service(tmp_path):
    services = []

    def start(url, *arguments, name="service", wait=True, **details):
        services.append(Service(url, tmp_path / name, *arguments, **details))
        return services[-1].start(wait=wait)

    yield start
    for service in services:
        service.kill()
        assert "Traceback" not in service.log.read_text(), service.log.read_text()
