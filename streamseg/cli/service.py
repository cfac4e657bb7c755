"""`streamseg mqtt`"""

import os
from pathlib import Path
from typing import Any

import click

from streamseg.cli.common import EXISTING_FILE, FOLDER, choice, make_settings, option, stream_options
from streamseg.limits import DEFAULT_IDLE_TIMEOUT, MAX_STREAMS


@click.command()
@option(
    "--broker", multiple=True, default=["mqtt://127.0.0.1:1883"], metavar="URL", help="Repeat for a cluster's nodes."
)
@option("--topic", multiple=True, default=["asr/#"], metavar="FILTER", help="Topics to read; may be repeated.")
@option("--out-prefix", default="segments", help="Input on topic T is answered on PREFIX/T.")
@option("--client-id", help="Names the broker's session.  [default: the state folder's own]")
@option("--state-dir", type=FOLDER, help="For the journal.  [default: in the user's state folder]")
@option("--username", help="The password comes from STREAMSEG_PASSWORD or --password-file.")
@option("--password-file", type=EXISTING_FILE, help="A file that holds the password.")
@option("--ca-file", type=EXISTING_FILE, help="Trust this authority instead of the system's.")
@option("--cert-file", type=EXISTING_FILE, help="A client certificate.")
@option("--key-file", type=EXISTING_FILE, help="Its key, if that is in another file.")
@option("--protocol", type=choice("3.1.1", "5"), default="3.1.1", help="The MQTT version.")
@option("--qos", type=click.IntRange(0, 1), default=1, help="0 gives up the delivery guarantee.")
@option("--allow-shared", is_flag=True, help="Accept $share filters: only for brokers that share by topic.")
@option(
    "--idle-timeout",
    type=click.FloatRange(0, min_open=True),
    default=DEFAULT_IDLE_TIMEOUT,
    help="Seconds until a stream is freed.",
)
@option("--max-streams", type=click.IntRange(1), default=MAX_STREAMS, help="Refuse further streams past this.")
@option("--metrics-port", type=click.IntRange(1, 65535), help="Serve Prometheus metrics on this port.")
@option("--metrics-host", default="127.0.0.1", help="The address for them.")
@stream_options
def mqtt(broker: tuple[str, ...], topic: tuple[str, ...], password_file: Path | None, **options: Any) -> None:
    """Segments every stream on some MQTT topics.

    Every option can also be set in the environment: --out-prefix as STREAMSEG_OUT_PREFIX.
    """
    import logging

    from streamseg.live.mqtt.config import Broker, Config, tls_context
    from streamseg.live.mqtt.job import claim
    from streamseg.live.mqtt.service import serve_until_signal
    from streamseg.live.mqtt.topics import Topics

    take = options.pop
    brokers = [Broker.parse(url) for url in broker]
    topics = Topics(topic, take("out_prefix"), take("allow_shared"))
    username, password = take("username"), _password(password_file)
    if password and not (username or all(broker.username for broker in brokers)):
        raise click.UsageError("a password needs --username")
    job = brokers, topics, take("client_id"), take("state_dir")
    details = {name: take(name) for name in ("protocol", "qos", "idle_timeout", "max_streams")}
    tls = tls_context(brokers, take("ca_file"), take("cert_file"), take("key_file"))
    host, port = take("metrics_host"), take("metrics_port")
    settings = make_settings(**options)
    logging.basicConfig(format="streamseg: %(message)s", level=logging.INFO)
    with claim(*job) as (client_id, folder):
        config = Config(
            brokers, topics, client_id, folder, username, password, tls, output=options["output"], **details
        )
        serve_until_signal(settings, config, (host, port) if port else None)


def _password(file: Path | None) -> str | None:
    if file is None:
        return os.environ.get("STREAMSEG_PASSWORD")
    try:
        return file.read_text("utf-8-sig").strip("\n")
    except UnicodeDecodeError:
        raise click.UsageError(f"{file}: not UTF-8 text") from None
