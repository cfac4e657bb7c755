"""An MQTT broker on loopback, in this process. Needs the `demo` extra."""

import logging
import socket
import warnings
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@asynccontextmanager
async def embedded_broker() -> AsyncIterator[int]:
    """Yields its port."""
    from amqtt.broker import Broker

    for name in ("amqtt", "transitions"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    port = free_port()
    listeners = {"default": {"type": "tcp", "bind": f"127.0.0.1:{port}"}}
    plugins = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
    with warnings.catch_warnings(action="ignore"):
        broker = Broker({"listeners": listeners, "plugins": plugins})
        await broker.start()
    try:
        yield port
    finally:
        await broker.shutdown()
