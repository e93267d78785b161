"""`lipwire monitor`."""

import signal
import sys
from contextlib import suppress
from typing import Annotated

import typer

from lipwire.cli.options import ControlOption

app = typer.Typer()


@app.command()
def monitor(
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="On loopback. 0 takes any that is free.")
    ] = 5557,
    control: ControlOption = None,
) -> None:
    """Show the running daemon's picture, level, events and health on a local web page."""
    from lipwire.cli.output import print_result
    from lipwire.cli.project import project_control
    from lipwire.monitor.server import Monitor

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Monitor(port, control or project_control()) as server, suppress(KeyboardInterrupt):
        print_result({"url": server.url}, f"Open {server.url}")
        tunnel = f"{server.server_port}:127.0.0.1:{server.server_port}"
        print(f"From another computer, first run there: ssh -N -L {tunnel} USER@THIS_BOARD", file=sys.stderr)
        server.serve_forever()
