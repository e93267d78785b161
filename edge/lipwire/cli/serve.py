"""`lipwire serve`, `subscribe` and `demo`."""

import logging
import os
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Annotated

import typer

from lipwire.cli.options import (
    BindOption,
    CameraOption,
    ConfigOption,
    ControlOption,
    MicOption,
    ModelArgument,
)
from lipwire.cli.project import board_files, project_endpoints
from lipwire.errors import InputError

app = typer.Typer()
FastOption = Annotated[bool, typer.Option("--fast", help="Play the file as fast as it can be decoded.")]


@app.command()
def demo(fast: FastOption = False) -> None:
    """Run the daemon on a bundled clip, with a subscriber. Needs no hardware and no download."""
    from lipwire.bundled import DEMO_CLIP
    from lipwire.cli.output import print_event
    from lipwire.client.subscriber import Subscriber

    with tempfile.TemporaryDirectory() as folder:
        endpoint = f"ipc://{folder}/events"  # its own, to stay clear of any daemon that is running
        command = [sys.executable, "-m", "lipwire", "serve", "builtin", "--replay", DEMO_CLIP.name]
        command += ["--bind", endpoint, *["--fast"] * fast]
        with (
            subprocess.Popen(command, cwd=DEMO_CLIP.parent) as daemon,
            Subscriber(endpoint, topics=["command."], on_notice=lambda _: None) as commands,
        ):
            try:
                while (event := commands.receive(0.2)) or daemon.poll() is None:
                    if event:
                        print_event(event)
            finally:
                daemon.terminate()
    raise typer.Exit(daemon.returncode)


@app.command()
def serve(
    model: ModelArgument = None,
    config: ConfigOption = None,
    mic: MicOption = None,
    camera: CameraOption = None,
    bind: BindOption = None,
    control: ControlOption = None,
    replay: Annotated[
        Path | None, typer.Option(help="Wait for a subscriber, play this file in place of devices, and exit.")
    ] = None,
    fast: FastOption = False,
) -> None:
    """Listen, and publish events until stopped."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit())
    from msgspec.structs import replace

    from lipwire.daemon.admission import raise_descriptor_limit
    from lipwire.daemon.config import load_config
    from lipwire.daemon.launch import open_daemon
    from lipwire.daemon.system import start_logging

    if replay and (mic or camera):
        raise InputError("--replay takes the place of --mic and --camera. Give one or the other.")
    if fast and not replay:
        raise InputError("--fast applies only to a file. Add --replay MEDIA.")
    start_logging()
    raise_descriptor_limit()
    named, (model, config) = model, board_files(model, config, before_training=True)
    awaited = None if model == named else load_config(config).model
    socket = str(control) if control else None
    settings = load_config(config, model=model, mic=mic, camera=camera, bind=bind, control=socket)
    if replay:  # the file's control socket belongs to the daemon that it is written for
        settings = replace(settings, control=socket)
    with open_daemon(settings, replay, fast=fast, awaited=awaited) as daemon:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: daemon.stop())
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
            signal.signal(signal.SIGHUP, lambda *_: daemon.stop())
        doing = f"waiting for a subscriber to play {replay}" if replay else "ready"
        logging.getLogger("lipwire").info(
            "%s: %s on %s", doing, daemon.engine.loaded.label, daemon.publisher.endpoint
        )
        daemon.run(await_subscriber=bool(replay))
    if threading.active_count() > 1:  # a camera stuck inside OpenCV, which would abort an orderly exit
        os._exit(0)


@app.command()
def subscribe(
    endpoints: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ENDPOINT]...", help="By default, the project's or tcp://127.0.0.1:5556."),
    ] = None,
    topic: Annotated[
        list[str] | None, typer.Option(help="Only topics that start like this, such as command.")
    ] = None,
    key: Annotated[Path | None, typer.Option(help="This client's .key_secret file.")] = None,
    server_key: Annotated[
        list[Path] | None, typer.Option(help="A daemon's .key file: one for each endpoint, or one for all.")
    ] = None,
    max_age: Annotated[
        float, typer.Option(min=0.1, help="Withhold events older than this many seconds.")
    ] = 2,
    count: Annotated[int | None, typer.Option(min=1, help="Exit after printing this many events.")] = None,
) -> None:
    """Print events, and say when some were lost. A terminal is shown health only when it changes."""
    from itertools import islice

    from lipwire.cli.output import print_event, without_repeats
    from lipwire.client.subscriber import Subscriber
    from lipwire.text import printable

    with Subscriber(
        *(endpoints or project_endpoints()),
        topics=topic or [""],
        key=key,
        server_keys=server_key or (),
        max_age_s=max_age,
        on_notice=lambda notice: print(f"lipwire: {printable(str(notice))}", file=sys.stderr),
    ) as subscriber:
        for event in islice(
            without_repeats(subscriber) if sys.stdout.isatty() and not topic else subscriber, count
        ):
            print_event(event)
