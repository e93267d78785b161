"""`lipwire ctl`: talk to a running daemon."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from lipwire.cli.options import ControlOption
from lipwire.cli.project import project_control
from lipwire.errors import InputError

app = typer.Typer()
Action = StrEnum("Action", "status mute unmute listen reload rollback")


@app.command()
def ctl(
    action: Annotated[Action, typer.Argument(help="What the daemon is to do.")],
    argument: Annotated[
        str | None, typer.Argument(metavar="[SECONDS|MODEL]", help="How long to mute, or a model to reload.")
    ] = None,
    control: ControlOption = None,
) -> None:
    """Control the running daemon.

    status prints its health. mute stops it hearing and seeing, for SECONDS or until unmute. listen acts as
    the wake word does. reload reads its model file again, or MODEL; rollback returns to the model before.
    """
    import msgspec

    from lipwire.cli.output import print_event, print_result
    from lipwire.service.control import AnyRequest, ask

    fields: dict[str, str] = {"do": action.value}
    if argument is not None:
        if action not in (Action.mute, Action.reload):
            raise InputError(f"`ctl {action}` takes no argument. Leave out {argument!r}.")
        model = argument if argument == "builtin" else str(Path(argument).absolute())
        fields |= {"seconds": argument} if action is Action.mute else {"model": model}
    try:
        request = msgspec.convert(fields, AnyRequest, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{argument!r} is not a time to mute for. Give seconds, such as 30.") from error
    reply = ask(request, control or project_control())
    if reply.health:
        print_event(reply.health)
    else:
        print_result(reply, reply.message)
