"""`lipwire enrol`."""

from pathlib import Path
from typing import Annotated

import typer

from lipwire_export.cli.options import ClusteringOption, Seed
from lipwire_export.training.options import Options

app = typer.Typer()


@app.command()
def enrol(
    source: Annotated[Path, typer.Argument(metavar="RUN_OR_MODEL", help="A run folder, or a .lwm file.")],
    data: Annotated[
        Path | None, typer.Argument(help="A CSV of path,speaker,text. A known speaker is enrolled afresh.")
    ] = None,
    remove: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Forget this speaker. May be repeated.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write this .lwm file, and change nothing else.")
    ] = None,
    clustering: ClusteringOption = Options.clustering,
    seed: Seed = 0,
) -> None:
    """Add or remove speakers, without training the words again."""
    from lipwire_export import pipeline
    from lipwire_export.edits import edits_path
    from lipwire_export.progress import Progress
    from lipwire_export.runs import Run

    with Progress() as progress:
        options = Options(clustering=clustering, seed=seed)
        model = pipeline.enrol(source, data, remove or [], output, options, progress)
    typer.echo(f"Enrolled: {', '.join(sorted(model.voices.names)) if model.voices else 'nobody'}.", err=True)
    if data:
        kept = edits_path(output or (Run(source).model if source.is_dir() else source))
        typer.echo(f"{kept} keeps their speech, for later models. A board does not need it.", err=True)
    if source.is_dir() and not output:
        typer.echo(f"Run `lipwire export {source}` again to take that to a board.", err=True)
