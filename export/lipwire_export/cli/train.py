"""`lipwire train` and `lipwire export`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from lipwire.errors import InputError
from lipwire.project import announce, current_project, made_by, recorded, require_project
from lipwire_export.cli.options import Cluster, ClusteringOption, Jobs, LipFeaturesOption, Seed
from lipwire_export.methods import Refinement, Trainer
from lipwire_export.training.options import Options

app = typer.Typer()
_MOST_MISSED_PERCENT = 50


@app.command()
def train(
    data: Annotated[
        Path | None,
        typer.Argument(help="A CSV of path,speaker,text, or a folder of <text>/<clip>. It is optional."),
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The run folder to write.")] = None,
    commands: Annotated[
        Path | None, typer.Option(help="commands.toml. Without it each text is a command.")
    ] = None,
    background: Annotated[
        list[Path] | None, typer.Option(help="Talk and noise with no command in it. May be repeated.")
    ] = None,
    trainer: Annotated[Trainer, typer.Option(help="How each word's model is fitted.")] = Options.trainer,
    steps: Annotated[int | None, typer.Option(min=1, help="Annealing steps for each word.")] = None,
    refine: Annotated[
        Refinement, typer.Option(help="Then train the words against each other.")
    ] = Options.refinement,
    light: Annotated[bool, typer.Option("--light", help="Leave the second pass out.")] = False,
    lips: Annotated[bool, typer.Option(help="Learn lips from any video in the clips.")] = True,
    lip_features: LipFeaturesOption = Options.lip_features,
    speakers: Annotated[bool, typer.Option(help="Enrol the speakers that the rows name.")] = True,
    clustering: ClusteringOption = Options.clustering,
    seed: Seed = 0,
    jobs: Jobs = None,
    cluster: Cluster = None,
) -> None:
    """Build typed commands, and learn words, lips and speakers from any recordings.

    In a project it needs no arguments. Run it again after Ctrl-C to resume.
    """
    from lipwire.recordings.manifest import has_takes
    from lipwire_export import pipeline
    from lipwire_export.progress import Progress
    from lipwire_export.runs import Run
    from lipwire_export.workers import workers

    next_step = f"lipwire export {shlex.quote(str(output))} -o MODEL.lwm" if output else "lipwire export"
    if data is None and not (commands and output and current_project() is None):
        project = require_project("DATA or --commands F, and -o RUN")
        data = project.manifest if has_takes(project.manifest, "train") else None
        output = output or project.run
        heard = recorded(*[project.background()] * (not background), project.not_commands)
        announce(*[project.commands] * (not commands), *filter(None, [data]), *heard)
        commands, background = commands or project.commands, _with_bundled(heard, background)
    elif output is None:
        raise InputError("the run needs a folder. Add -o RUN.")
    options = Options(trainer, steps, refine, light, lips, lip_features, speakers, clustering, seed)
    Run(output).begin()  # a cluster that does not answer is a failed run too
    with workers(cluster, jobs), Progress() as progress:
        model = pipeline.train(data, output, commands, background or [], options, progress)
    verifiers = model.speech.verifiers.values() if model.speech else ()
    missed = min((one.calibration.miss_percent or 0 for one in verifiers), default=0)
    if missed > _MOST_MISSED_PERCENT:
        typer.echo(
            f"Warning: this model missed {missed:.0f}% of the takes that it was tried on, so expect it to "
            "miss most commands. Record more takes, or choose words that differ more, and train again.",
            err=True,
        )
    else:
        typer.echo(f"To export it: {next_step}", err=True)


@app.command()
def export(
    run: Annotated[
        Path | None, typer.Argument(help="A folder written by `lipwire train`. None in a project.")
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The .lwm file to write.")] = None,
    stale: Annotated[
        bool, typer.Option("--stale", help="Even if the commands or takes have changed since training.")
    ] = False,
) -> None:
    """Write the one file that a board needs. What `enrol` and `tune` did to that file is kept."""
    from lipwire_export import pipeline
    from lipwire_export.progress import Progress

    commands = None
    if run is None:
        project = require_project("RUN and -o MODEL.lwm")
        run, output, commands = made_by("train", project.run), output or project.model, project.commands
        announce(run)
    elif output is None:
        raise InputError("the model needs a name. Add -o MODEL.lwm.")
    with Progress() as progress:
        pipeline.export(run, output, progress, commands, stale=stale)
    typer.echo(f"Wrote {output} ({output.stat().st_size / 1e6:.1f} MB).", err=True)


def _with_bundled(heard: list[Path], named: list[Path] | None) -> list[Path]:
    """Minutes of one room add to the bundled talk and noise. They are too little to stand in for it."""
    from lipwire_export.data.background import BUNDLED_BACKGROUND

    return [*(named or [BUNDLED_BACKGROUND]), *heard] if heard else named or []
