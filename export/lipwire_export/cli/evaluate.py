"""`lipwire evaluate` and `lipwire tune`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from lipwire.cli.options import ProjectModel
from lipwire.cli.project import project_model
from lipwire.errors import InputError
from lipwire.project import Project, announce, recorded
from lipwire_export.cli.options import Jobs, Seed
from lipwire_export.evaluation.conditions import Noise, parse_levels, parse_views

app = typer.Typer()

_BACKGROUND_HELP = "Talk and noise with no command in it. May be repeated."
_BUDGET_RANGE_PER_H = (0.001, 100)


@app.command()
def evaluate(
    model: ProjectModel = None,
    data: Annotated[
        Path | None, typer.Argument(help="Takes that training has not seen: a CSV's test rows, or a folder.")
    ] = None,
    background: Annotated[list[Path] | None, typer.Option(help=_BACKGROUND_HELP)] = None,
    snr: Annotated[
        list[str] | None,
        typer.Option(help="Noise levels in dB besides clean, such as 10,0,-5. By default, 10."),
    ] = None,
    noise: Annotated[
        Noise, typer.Option(help="What is added, from the background or the bundled one.")
    ] = Noise.MIXED,
    use: Annotated[
        list[str] | None,
        typer.Option(help="Any of audio,lips,both,covered. By default, all that the model and a take have."),
    ] = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The report to write.")] = Path(
        "evaluation.html"
    ),
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Measure hits, word errors, delay and false alarms, as a board would meet them."""
    from lipwire.cli.output import print_json
    from lipwire.model.file import load_model
    from lipwire_export.evaluation.evaluate import Plan, evaluate
    from lipwire_export.evaluation.page import check_page_path, print_blocks
    from lipwire_export.evaluation.report import write_report
    from lipwire_export.evaluation.tables import false_alarm_sentences, figures_table
    from lipwire_export.progress import Progress
    from lipwire_export.workers import workers

    if model is None:
        model, (data, background) = project_model("MODEL and DATA"), _test_recordings(Project(), background)
    elif data is None:
        raise InputError("there are no takes to try. Add DATA or, in a project, leave out MODEL.")
    plan = Plan(parse_views(use or []), parse_levels(snr or ["10"]), noise, seed)
    check_page_path(output)
    loaded = load_model(model)
    with workers(jobs=jobs), Progress() as progress:
        evaluation = evaluate(loaded, data, background or [], plan, progress)
    results = evaluation.results()
    if sys.stdout.isatty():
        print_blocks([figures_table(results.conditions), *false_alarm_sentences(results)])
    else:
        print_json(results)
    verdict = write_report(output, f"{Path(model).name} on {data.name}", evaluation, progress.warnings)
    print(verdict, f"The report is in {output}", sep="\n", file=sys.stderr)


@app.command()
def tune(
    model: ProjectModel = None,
    background: Annotated[list[Path] | None, typer.Option(help=_BACKGROUND_HELP)] = None,
    max_false_alarms_per_hour: Annotated[float, typer.Option(help="The budget. Training's is 1.")] = 0.2,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The .lwm file to write. By default, MODEL itself.")
    ] = None,
    jobs: Jobs = None,
) -> None:
    """Set the thresholds again from recordings of your own room."""
    from lipwire.cli.output import print_result
    from lipwire.model.file import load_model
    from lipwire.recordings.manifest import read_background
    from lipwire_export import pipeline
    from lipwire_export.edits import load_edits
    from lipwire_export.evaluation import tuning
    from lipwire_export.evaluation.room import hear_room
    from lipwire_export.progress import Progress
    from lipwire_export.workers import workers

    if model is None:
        model = project_model("MODEL and --background DATA")
        if not background and (background := recorded(Project().background())):
            announce(*background)
    if not background:
        raise InputError(
            "there is no room to hear. Add --background DATA, or run `lipwire record --background 1h`."
        )
    lowest, highest = _BUDGET_RANGE_PER_H
    if not lowest <= max_false_alarms_per_hour <= highest:
        raise InputError(f"--max-false-alarms-per-hour: give a number from {lowest} to {highest}.")
    if model == "builtin" and output is None:
        raise InputError("builtin: is part of the package. Give -o MODEL.lwm for a tuned copy.")
    if output:
        pipeline.check_model_path(output)
    loaded, edits = load_model(model), load_edits(Path(model))
    if loaded.speech is None:
        raise InputError(f"{model}: has no words, and so no threshold to tune. Train with texts.")
    files = [path for one in background for path in read_background(one)]
    with workers(jobs=jobs), Progress() as progress:
        progress.stage("Listening to the background", total=len(files))
        exposures = hear_room(loaded, files, loaded.speech.uses, progress.advance)
    if not exposures:
        needed = "sound" if loaded.speech.first_pass else "video of a face"
        raise InputError(f"{background[0]}: has no {needed}. Record the room as the board will sense it.")
    tuned, account = tuning.tune(loaded, exposures, max_false_alarms_per_hour)
    if output or any(one.before != one.after for one in account):
        pipeline.save_edited(tuned, edits.with_tuning(loaded, tuned), output or Path(model))
    for one in account:
        print_result(one, one.message)


def _test_recordings(project: Project, background: list[Path] | None) -> tuple[Path, list[Path]]:
    """Never the background that training heard, on which false alarms would look too rare."""
    from lipwire.recordings.manifest import has_takes

    if not has_takes(project.manifest, "test"):
        raise InputError(f"{project.manifest}: has no takes kept from training. Run `lipwire record --test`.")
    own = [] if background else recorded(project.background(test=True))
    announce(project.manifest, *own)
    return project.manifest, background or own
