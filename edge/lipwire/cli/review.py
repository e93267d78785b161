"""`lipwire review`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from lipwire.errors import InputError
from lipwire.project import require_project
from lipwire.text import tidy

app = typer.Typer()


@app.command()
def review(
    folder: Annotated[
        Path | None, typer.Argument(help="Clips that a daemon kept. By default, the folder in board.toml.")
    ] = None,
    speaker: Annotated[
        str, typer.Option(metavar="NAME", help="File the commands as this speaker's. By default, nobody's.")
    ] = "",
    player: Annotated[
        str | None, typer.Option(help="A command that plays the WAV file named after it. By default, aplay.")
    ] = None,
) -> None:
    """Play each trigger and near miss that the daemon kept, and file it for this project's next training."""
    from lipwire.cli.output import print_result
    from lipwire.daemon.config import load_config
    from lipwire.daemon.store import kept_in
    from lipwire.grammar.graph import compile_grammar
    from lipwire.grammar.spec import read_grammar
    from lipwire.studio.review import Reviewer, default_player
    from lipwire.studio.speaker import speaker_in

    project = require_project()
    if folder is None:
        if not (named := load_config(project.config).review.folder):
            raise InputError(
                f'{project.config}: keeps no clips. Set folder = "review" under [review], and serve again.'
            )
        folder = Path(named)
    elif not os.path.isdir(folder):  # noqa: PTH112 (pathlib raises where there is no permission)
        raise InputError(f"{folder}: is not a folder that you can read. Give the daemon's [review] folder.")
    if folder.exists() and not os.access(folder, os.R_OK | os.W_OK):
        raise InputError(
            f"{folder}: is only for the daemon's user and group. Run `sudo adduser $USER lipwire`."
        )
    clips = [clip for clip in kept_in(folder).values() if clip.sound.exists()]
    graph = compile_grammar(read_grammar(project.commands))
    reviewer = Reviewer(
        project, graph, tidy(speaker) and speaker_in(project, tidy(speaker)), player or default_player()
    )
    count = 0
    for filed in reviewer.review(clips):
        print_result(filed, f"filed as {filed.path}")
        count += 1
    if count:
        print(f"Filed {count}. Run `lipwire train` and `lipwire export` to learn from them.", file=sys.stderr)
    elif not clips:
        print(f"lipwire: there is nothing to review in {folder}", file=sys.stderr)
