"""`lipwire doctor`: check this board, and say how to fix what is wrong."""

import sys
from typing import Annotated

import typer

from lipwire.cli.options import BindOption, CameraOption, ConfigOption, MicOption, ModelArgument
from lipwire.cli.project import board_files

app = typer.Typer()


@app.command()
def doctor(
    model: ModelArgument = None,
    config: ConfigOption = None,
    mic: MicOption = None,
    camera: CameraOption = None,
    bind: BindOption = None,
    seconds: Annotated[float, typer.Option(min=0.5, max=60, help="How long to sample each device.")] = 3,
) -> None:
    """Check the system, model, port, microphone, camera and speed. Exits with 1 if a check fails."""
    from lipwire.cli.output import print_result
    from lipwire.daemon.config import load_config
    from lipwire.deploy.doctor import examine

    model, config = board_files(model, config, before_training=True)
    settings = load_config(config, model=model, mic=mic, camera=camera, bind=bind)
    print("lipwire: speak, and face the camera if there is one, until the checks end", file=sys.stderr)
    failed = False
    for finding in examine(settings, seconds):
        fix = f"  ->  {finding.fix}" if finding.fix else ""
        print_result(finding, f"{finding.status:6}{finding.check:12}{finding.detail}{fix}")
        failed |= finding.status == "fail"
    raise typer.Exit(int(failed))
