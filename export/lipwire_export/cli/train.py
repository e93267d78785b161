"""`lipwire train` and `lipwire export`."""

from pathlib import Path
from typing import Annotated

import typer

from lipwire_export.methods import LipFeatures, Refinement, Trainer
from lipwire_export.speakers.methods import Clustering
from lipwire_export.training.options import Options

app = typer.Typer()


@app.command()
def train(
    data: Annotated[Path, typer.Argument(help="A CSV of path,speaker,text, or a folder of <text>/<clip>.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The run folder to write.")],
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
    lip_features: Annotated[
        LipFeatures, typer.Option(help="What the lip models see.")
    ] = Options.lip_features,
    speakers: Annotated[bool, typer.Option(help="Enrol the speakers that the rows name.")] = True,
    clustering: Annotated[Clustering, typer.Option(help="How speakers' models start.")] = Options.clustering,
    seed: Annotated[int, typer.Option(min=0, max=2**31, help="The same seed gives the same model.")] = 0,
    jobs: Annotated[int | None, typer.Option(min=1, help="Processes to use. By default, one a core.")] = None,
    cluster: Annotated[str | None, typer.Option(help="Train the words on this dask scheduler.")] = None,
) -> None:
    """Learn words, lips and speakers from recordings. Run it again after Ctrl-C to resume."""
    from lipwire_export.progress import Progress
    from lipwire_export.training import pipeline
    from lipwire_export.workers import workers

    options = Options(trainer, steps, refine, light, lips, lip_features, speakers, clustering, seed)
    with workers(cluster, jobs), Progress() as progress:
        pipeline.train(data, output, commands, background or [], options, progress)


@app.command()
def export(
    run: Annotated[Path, typer.Argument(help="A folder written by `lipwire train`.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The .lwm file to write.")],
) -> None:
    """Write the one file that a board needs."""
    from lipwire_export.training import pipeline

    pipeline.export(run, output)
