import os

import pytest
from brokers import Mosquitto, Peer, Service

from streamseg import ModelError, load_model


@pytest.fixture(params=["en", "paper"])
def model(request):
    return request.param


@pytest.fixture(scope="session")
def tiny_large_files(tmp_path_factory):
    from tiny_large import TinyLarge

    return TinyLarge(tmp_path_factory.mktemp("tiny"))


@pytest.fixture
def tiny(tiny_large_files, monkeypatch):
    """A large model on a tiny random base, which loading finds for the length of the test."""
    monkeypatch.setenv("STREAMSEG_BASE_MODEL", str(tiny_large_files.base))
    monkeypatch.setenv("STREAMSEG_CACHE_DIR", str(tiny_large_files.cache))
    return tiny_large_files


@pytest.fixture(scope="session")
def large():
    """The bundled large model. Outside CI, its tests skip where its base cannot be had."""
    try:
        return load_model("large")
    except ModelError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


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
