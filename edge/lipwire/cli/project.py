"""`lipwire init`, and what the other commands take from a project folder.

A command turns to the project only when it is not told what to work on, and then says so.
"""

from __future__ import annotations

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lipwire.project import Project, announce, current_project, made_by, require_project

if TYPE_CHECKING:
    from lipwire.daemon.config import Config

app = typer.Typer()


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder, or . for this one.")],
) -> None:
    """Start a project folder. Inside it, the other commands need no arguments."""
    from lipwire.cli.output import print_result

    project = Project(folder)
    written = project.create()
    for path in written:
        print_result({"write": str(path)}, f"wrote {path}")
    if not written:
        print(f"lipwire: {folder} is a project already, and is left as it is", file=sys.stderr)
    print(
        f"Next: cd {shlex.quote(str(folder))}, put your commands in {project.commands.name}, "
        "and run `lipwire record --speaker NAME`.",
        file=sys.stderr,
    )


def board_files(
    model: str | None, config: Path | None, *, before_training: bool = False
) -> tuple[str | None, Path | None]:
    """MODEL and --config as given or, with neither, the project's.

    `before_training` lets builtin stand in, since devices are checked and aimed before there is a model.
    """
    project = current_project()
    if model or config or not project:
        return model, config
    announce(project.config)
    if Path(_settings(project).model) == project.model.absolute() and not project.model.exists():
        if not before_training:
            made_by("export", project.model)
        print(f"lipwire: there is no {project.model} yet, so the builtin model stands in", file=sys.stderr)
        model = "builtin"
    return model, project.config


def project_model(otherwise: str = "MODEL") -> str:
    model = made_by("export", require_project(otherwise).model)
    announce(model)
    return str(model)


def project_endpoints() -> list[str]:
    """Where the project's daemon publishes, if this is a project and that is not the default."""
    from lipwire.events import DEFAULT_ENDPOINT
    from lipwire.service.endpoint import from_this_machine, normalise

    project = current_project()
    if not project or (bind := normalise(_settings(project).events.bind)) == DEFAULT_ENDPOINT:
        return []
    announce(project.config)
    return [from_this_machine(bind)]


def project_control() -> Path | None:
    """The project's own control socket, unless its daemon is found in the usual way, as the service is."""
    from lipwire.events import DEFAULT_ENDPOINT
    from lipwire.service.control import SERVICE_SOCKET, default_path, running_path

    if not (project := current_project()):
        return None
    config = _settings(project)
    path = Path(config.control) if config.control else running_path(config.events.bind)
    usual = path == default_path(DEFAULT_ENDPOINT) or SERVICE_SOCKET.parent.exists()
    if usual and not path.exists():
        return None
    announce(project.config)
    return path


def _settings(project: Project) -> Config:
    from lipwire.daemon.config import load_config

    return load_config(project.config)
