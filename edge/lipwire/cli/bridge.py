"""`lipwire bridge`: pass the daemon's events on to other systems."""

import logging
import os
import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from lipwire.text_file import read_text

app = typer.Typer()
_group = typer.Typer(help="Pass events on to other systems.", no_args_is_help=True)
app.add_typer(_group, name="bridge")


@_group.command()
def mqtt(
    endpoint: Annotated[str | None, typer.Argument(help="The daemon. By default, this machine's.")] = None,
    broker: Annotated[
        str, typer.Option(help="mqtt://HOST:PORT, or mqtts://HOST:PORT for TLS. The port is optional.")
    ] = "mqtt://127.0.0.1",
    username: Annotated[str | None, typer.Option(help="The login at the broker.")] = None,
    password_file: Annotated[
        Path | None, typer.Option(help="A file that holds the password. Or set LIPWIRE_MQTT_PASSWORD.")
    ] = None,
    ca_file: Annotated[
        Path | None, typer.Option(help="The authority of a private broker certificate.")
    ] = None,
    cert_file: Annotated[Path | None, typer.Option(help="A client certificate, for TLS.")] = None,
    key_file: Annotated[Path | None, typer.Option(help="The client certificate's key.")] = None,
    prefix: Annotated[str, typer.Option(help="The start of every topic.")] = "lipwire",
    name: Annotated[str | None, typer.Option(help="The board in topics. By default, its own name.")] = None,
    discovery: Annotated[bool, typer.Option(help="Announce the board to Home Assistant.")] = True,
    discovery_prefix: Annotated[str, typer.Option(help="Where Home Assistant looks.")] = "homeassistant",
    key: Annotated[Path | None, typer.Option(help="Our secret key, for a daemon on the network.")] = None,
    server_key: Annotated[Path | None, typer.Option(help="That daemon's public key.")] = None,
) -> None:
    """Publish commands to an MQTT broker, with Home Assistant discovery. None is ever delivered late."""
    from lipwire.events import DEFAULT_ENDPOINT
    from lipwire.service.mqtt.bridge import SUBSCRIPTIONS, run_bridge
    from lipwire.service.mqtt.broker import describe_broker
    from lipwire.service.mqtt.topics import checked_prefix
    from lipwire.service.subscriber import Subscriber

    password = os.environ.get("LIPWIRE_MQTT_PASSWORD") or None
    if password_file:
        password = read_text(password_file, max_mb=1).rstrip("\r\n")
    target = describe_broker(
        broker, username=username, password=password, ca_file=ca_file, cert_file=cert_file, key_file=key_file
    )
    prefix = checked_prefix(prefix, "--prefix")
    announce_at = checked_prefix(discovery_prefix, "--discovery-prefix") if discovery else None

    logging.basicConfig(level=logging.INFO, format="%(message)s")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    server_keys = [server_key] if server_key else []
    events = Subscriber(endpoint or DEFAULT_ENDPOINT, topics=SUBSCRIPTIONS, key=key, server_keys=server_keys)
    with events, suppress(KeyboardInterrupt):
        run_bridge(events, target, prefix=prefix, name=name, discovery_prefix=announce_at)
