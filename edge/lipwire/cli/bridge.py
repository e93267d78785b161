"""`lipwire bridge`: pass the daemon's events on to other systems."""

from __future__ import annotations

import logging
import signal
from collections.abc import Awaitable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lipwire.cli.options import ConfigOption, ControlOption
from lipwire.errors import InputError
from lipwire.project import announce, current_project

if TYPE_CHECKING:
    from lipwire.client.subscriber import Subscriber
    from lipwire.daemon.config import Config

app = typer.Typer()
_group = typer.Typer(help="Pass events on to other systems.", no_args_is_help=True)
app.add_typer(_group, name="bridge")
_DAEMON_HELP = "The daemon. By default, the project's or this machine's."
_Key = Annotated[Path | None, typer.Option(help="Our secret key, for a daemon on the network.")]
_ServerKey = Annotated[Path | None, typer.Option(help="That daemon's public key.")]


@_group.command()
def mqtt(
    endpoint: Annotated[str | None, typer.Argument(help=_DAEMON_HELP)] = None,
    broker: Annotated[
        str | None, typer.Option(help="mqtt://HOST:PORT, or mqtts:// for TLS. By default, this machine's.")
    ] = None,
    username: Annotated[str | None, typer.Option(help="The login at the broker.")] = None,
    password_file: Annotated[
        Path | None, typer.Option(help="A file that holds the password. Or set LIPWIRE_MQTT_PASSWORD.")
    ] = None,
    ca_file: Annotated[
        Path | None, typer.Option(help="The authority of a private broker certificate.")
    ] = None,
    cert_file: Annotated[Path | None, typer.Option(help="A client certificate, for TLS.")] = None,
    key_file: Annotated[Path | None, typer.Option(help="The client certificate's key.")] = None,
    prefix: Annotated[str | None, typer.Option(help="The start of every topic; lipwire by default.")] = None,
    name: Annotated[str | None, typer.Option(help="The board in topics. By default, its own name.")] = None,
    discovery: Annotated[
        bool | None, typer.Option(help="Announce the board to Home Assistant, as it does by default.")
    ] = None,
    discovery_prefix: Annotated[
        str | None, typer.Option(help="Where Home Assistant looks; homeassistant by default.")
    ] = None,
    controls: Annotated[
        bool | None,
        typer.Option(help="Let whoever can publish at the broker mute, unmute and wake the board."),
    ] = None,
    control: ControlOption = None,
    config: ConfigOption = None,
    key: _Key = None,
    server_key: _ServerKey = None,
) -> None:
    """Publish commands to an MQTT broker, with Home Assistant discovery. None is ever delivered late."""
    from lipwire.bridges.mqtt.bridge import SUBSCRIPTIONS, Bridge
    from lipwire.bridges.settings import MqttSettings
    from lipwire.daemon.config import overridden
    from lipwire.service.control import running_path

    board = _board(config, endpoint)
    files = {"password_file": password_file, "ca_file": ca_file, "cert_file": cert_file, "key_file": key_file}
    settings = overridden(
        board.mqtt or MqttSettings(),
        broker=broker,
        username=username,
        prefix=prefix,
        name=name,
        discovery=discovery,
        discovery_prefix=discovery_prefix,
        controls=controls,
        **{option: str(path) for option, path in files.items() if path},
    )
    if settings.controls and not control:
        path = Path(board.control) if board.control else running_path(endpoint or board.events.bind)
        control = path if board.control or path.exists() else None
    bridge = Bridge(settings, control)
    with until_stopped(), _subscribe(board, endpoint, key, server_key, SUBSCRIPTIONS) as events:
        bridge.run(events)


@_group.command()
def actions(
    file: Annotated[
        Path | None,
        typer.Argument(help="An actions file. By default, the one that the board's settings name."),
    ] = None,
    endpoint: Annotated[str | None, typer.Option(help=_DAEMON_HELP)] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what each event would run.")] = False,
    config: ConfigOption = None,
    key: _Key = None,
    server_key: _ServerKey = None,
) -> None:
    """Run a program for each command or expression, as an actions file says."""
    from lipwire.bridges.actions import SUBSCRIPTIONS, Runner, read_actions

    board = _board(config, endpoint)
    if not (file := file or (Path(board.actions.file) if board.actions else None)):
        raise InputError('there is no actions file. Give one, or set file = "actions.toml" under [actions].')
    runner = Runner(read_actions(file, find_programs=not dry_run), file.absolute().parent, dry_run=dry_run)
    with until_stopped(), _subscribe(board, endpoint, key, server_key, SUBSCRIPTIONS) as events:
        run_async(runner.run(events))


@contextmanager
def until_stopped() -> Iterator[None]:
    """Log to standard error, and take SIGTERM or Ctrl-C as the normal end."""
    logging.basicConfig(format="lipwire: %(message)s")
    logging.getLogger("lipwire").setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        yield


def run_async(work: Awaitable[None]) -> None:
    """SIGTERM cancels the work, so that it can tidy up. An exception could land in any task, and be lost."""
    import asyncio

    async def main() -> None:
        task = asyncio.ensure_future(work)
        with suppress(NotImplementedError):  # Windows
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        await task

    with suppress(asyncio.CancelledError):
        asyncio.run(main())


def _board(config: Path | None, endpoint: str | None) -> Config:
    """The settings that are named or, unless a daemon is, the project's."""
    from lipwire.daemon.config import load_config

    if not (config or endpoint) and (project := current_project()):
        announce(config := project.config)
    return load_config(config)


def _subscribe(
    board: Config, endpoint: str | None, key: Path | None, server_key: Path | None, topics: Sequence[str]
) -> Subscriber:
    from lipwire.client.subscriber import Subscriber
    from lipwire.service.endpoint import from_this_machine

    if board.events.secret_key and not (endpoint or key or server_key):
        key = server_key = Path(board.events.secret_key)
    endpoint = endpoint or from_this_machine(board.events.bind)
    return Subscriber(endpoint, topics=topics, key=key, server_keys=[server_key] if server_key else [])
