"""Where the service connects, as whom, and where it keeps its state."""

import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from streamseg.errors import OptionError
from streamseg.limits import DEFAULT_IDLE_TIMEOUT, MAX_STREAMS
from streamseg.live.mqtt.topics import STATUS_ROOT, Topics

_PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}


@dataclass(frozen=True)
class Broker:
    scheme: str
    host: str
    port: int
    path: str = ""
    username: str | None = None
    password: str | None = field(default=None, repr=False)

    @classmethod
    def parse(cls, url: str) -> Broker:
        try:
            parts = urlsplit(url if "://" in url else "mqtt://" + url)
            if parts.hostname and "@" not in parts.path + parts.query + parts.fragment:
                parts.hostname.encode("idna")
                username, password = (unquote(text) if text else None for text in (parts.username, parts.password))
                return cls(
                    parts.scheme, parts.hostname, parts.port or _PORTS[parts.scheme], parts.path, username, password
                )
        except ValueError, KeyError:
            pass
        # The URL is not repeated: it may hold a password.
        raise OptionError("--broker must look like mqtt://host:1883, or start with mqtts://, ws:// or wss://")

    def __post_init__(self) -> None:
        if self.scheme not in _PORTS:
            raise ValueError(self.scheme)

    @property
    def secure(self) -> bool:
        return self.scheme in ("mqtts", "wss")

    def __str__(self) -> str:
        return f"{self.scheme}://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"


@dataclass(frozen=True)
class Config:
    brokers: list[Broker]  # nodes of one cluster, tried in turn
    topics: Topics
    client_id: str
    state_dir: Path
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    tls: ssl.SSLContext | None = None
    protocol: str = "3.1.1"
    qos: int = 1
    output: str | None = None
    idle_timeout: float = DEFAULT_IDLE_TIMEOUT
    max_streams: int = MAX_STREAMS

    @property
    def status_topic(self) -> str:
        return STATUS_ROOT + self.client_id


def tls_context(
    brokers: list[Broker], ca_file: Path | None, cert_file: Path | None, key_file: Path | None
) -> ssl.SSLContext | None:
    if not any(broker.secure for broker in brokers):
        if ca_file or cert_file or key_file:
            raise OptionError("certificates need an mqtts:// or wss:// broker; this one would not be encrypted")
        return None
    if key_file and not cert_file:
        raise OptionError("--key-file needs --cert-file")
    try:
        context = ssl.create_default_context(cafile=ca_file)
        if cert_file:
            context.load_cert_chain(cert_file, key_file, password="")
    except OSError as error:
        raise OptionError(f"a certificate or key cannot be loaded (it must be unencrypted PEM): {error}") from None
    return context
