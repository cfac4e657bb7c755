"""Logins, TLS, websockets, and the options that are refused."""

import asyncio
import subprocess

import pytest
from brokers import Peer, program
from helpers import pushed, speech, texts, until

from streamseg import OptionError
from streamseg.demo.broker import free_port
from streamseg.live.mqtt.config import Broker
from streamseg.live.mqtt.topics import Topics

PASSWORD = "s3cret pass"


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")

    def make(name, *more):
        files = "-keyout", f"{name}.key", "-out", f"{name}.pem", "-subj", f"/CN={name}"
        key = "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"
        subprocess.run(
            [program("openssl"), "req", "-x509", *key, *files, *more], cwd=folder, check=True, capture_output=True
        )

    make("ca", "-addext", "keyUsage=critical,keyCertSign")
    make("stranger")
    signed = "-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"
    make("server", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    make("client", *signed)
    return folder


def listener(port, scheme, certificates, mutual=False):
    lines = [f"listener {port} 127.0.0.1"] + ["protocol websockets", "socket_domain ipv4"] * scheme.startswith("ws")
    if scheme in ("mqtts", "wss"):
        files = {"cafile": "ca.pem", "certfile": "server.pem", "keyfile": "server.key"}
        lines += [f"{key} {certificates / name}" for key, name in files.items()] + ["require_certificate true"] * mutual
    return "\n".join(lines)


def failure(service):
    assert service.process.wait(60) != 0
    return service.log.read_text()


@pytest.mark.parametrize(("scheme", "mutual"), [("mqtts", False), ("mqtts", True), ("ws", False), ("wss", False)])
def test_transports(start_broker, start_service, certificates, scheme, mutual):
    port = free_port()
    peer = Peer(start_broker(listener(port, scheme, certificates, mutual)).port)
    options = ["--ca-file", certificates / "ca.pem"] * (scheme != "ws")
    options += ["--cert-file", certificates / "client.pem", "--key-file", certificates / "client.key"] * mutual
    service = start_service(f"{scheme}://127.0.0.1:{port}", *options, "--turn-timeout", "0")
    words = speech(20_000)
    peer.send("asr/a", *words[:500], " ".join(words[500:]) + "\n\n")
    assert peer.texts("asr/a") == texts(pushed(words))
    assert (service.connections(), service.stop()) == (1, 0)
    peer.close()


@pytest.mark.parametrize(
    ("host", "authority", "mutual", "cause"),
    [
        ("127.0.0.1", "stranger", False, "not trusted"),
        ("localhost", "ca", False, "mismatch"),
        ("127.0.0.1", "ca", True, "--cert-file"),
    ],
)
def test_a_bad_certificate_ends_it(start_broker, start_service, certificates, host, authority, mutual, cause):
    port = free_port()
    start_broker(listener(port, "mqtts", certificates, mutual))
    assert cause in failure(
        start_service(f"mqtts://{host}:{port}", "--ca-file", certificates / f"{authority}.pem", wait=False)
    )


@pytest.fixture
def guarded(start_broker, tmp_path):
    subprocess.run([program("mosquitto_passwd"), "-c", "-b", tmp_path / "passwords", "ana", PASSWORD], check=True)
    (tmp_path / "acl").write_text(
        "user ana\ntopic readwrite asr/#\ntopic readwrite segments/#\ntopic write streamseg/#\n"
    )
    return start_broker(f"allow_anonymous false\npassword_file {tmp_path}/passwords\nacl_file {tmp_path}/acl")


@pytest.mark.parametrize("protocol", ["3.1.1", "5"])
def test_passwords(guarded, start_service, tmp_path, protocol):
    login = "--username", "ana", "--protocol", protocol
    wrong = start_service(guarded.url, *login, wait=False, env={"STREAMSEG_PASSWORD": "s3cret guess"})
    assert "password" in failure(wrong)
    (tmp_path / "password").write_bytes(b"\xef\xbb\xbf" + PASSWORD.encode() + b"\r\n")
    right = start_service(guarded.url, *login, "--password-file", tmp_path / "password", "--turn-timeout", "0.3")
    peer = Peer(guarded.port, login=("ana", PASSWORD))
    peer.send("asr/a", "tell me a")
    assert peer.texts("asr/a") == ["tell me a"]
    assert "s3cret" not in right.log.read_text()
    peer.close()


def test_refused_output_ends_it_and_is_kept(guarded, start_service):
    url = guarded.url.replace("//", "//ana:s3cret%20pass@")
    service = start_service(url, "--protocol", "5", "--out-prefix", "forbidden")
    peer = Peer(guarded.port, login=("ana", PASSWORD))
    peer.send("asr/a", "hello\n\n")
    assert "refused our output" in failure(service)
    service.start("--out-prefix", "segments")
    assert peer.texts("asr/a") == ["hello"]
    assert "s3cret" not in service.log.read_text()
    peer.close()


async def test_a_refused_subscription_ends_it(start_service):
    async def refuse(reader, writer):
        await reader.read(4096)
        writer.write(b"\x20\x02\x00\x00")
        subscribe = await reader.read(4096)
        writer.write(b"\x90\x04" + subscribe[2:4] + b"\x80\x01")
        await reader.read(4096)
        writer.close()

    # Mosquitto's own access lists accept every subscription, so this broker is a mock.
    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as server:
        service = start_service(f"mqtt://127.0.0.1:{server.sockets[0].getsockname()[1]}", wait=False)
        assert "refused the subscription to asr/#" in await asyncio.to_thread(failure, service)


def test_it_waits_for_a_broker_that_is_not_up_yet(broker, start_service):
    broker.stop()
    service = start_service(broker.url, wait=False)
    until(lambda: "trying again" in service.log.read_text())
    broker.start()
    assert until(service.connections) == 1


@pytest.mark.parametrize(
    ("filters", "prefix", "cause"),
    [
        (["$share/group/asr/#"], "segments", "shreds"),
        (["asr/#/x"], "segments", "not a topic filter"),
        (["asr+"], "segments", "not a topic filter"),
        (["segments/#"], "segments", "own output"),
        (["asr/#"], "", "--out-prefix"),
        (["asr/#"], "out/#", "--out-prefix"),
    ],
)
def test_topics_that_cannot_work(filters, prefix, cause):
    with pytest.raises(OptionError, match=cause):
        Topics(tuple(filters), prefix)


@pytest.mark.parametrize(
    "url", ["http://ana:s3cret@host", "mqtt://ana:s3cret@host:port", "mqtt://ana:s3cret/x@host", "mqtt://"]
)
def test_a_bad_url_is_not_repeated(url):
    with pytest.raises(OptionError) as refusal:
        Broker.parse(url)
    assert "s3cret" not in str(refusal.value)
