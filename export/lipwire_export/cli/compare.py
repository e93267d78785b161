"""`lipwire compare`."""

import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from lipwire.errors import InputError
from lipwire.inputs import Use
from lipwire.text import words_of
from lipwire_export.cli.options import Cluster, Jobs, LipFeaturesOption, Seed
from lipwire_export.comparison.contest import Contest, parse_methods

app = typer.Typer()


@app.command()
def compare(
    data: Annotated[Path, typer.Argument(help="A CSV of path,speaker,text, or a folder of <text>/<clip>.")],
    methods: Annotated[
        list[str] | None,
        typer.Option(help="Any of em,em-restarts,hsa,hsa-paper,mce,mmi,immi. By default, all but hsa-paper."),
    ] = None,
    folds: Annotated[
        int, typer.Option(min=2, max=100, help="By speaker, or by take if there is one.")
    ] = Contest.folds,
    use: Annotated[
        Use | None, typer.Option(metavar="[audio|lips]", help="By default, sound if there is any.")
    ] = None,
    steps: Annotated[
        int | None, typer.Option(min=1, help="For hsa-paper, in place of the paper's 10,000.")
    ] = None,
    lip_features: LipFeaturesOption = Contest.lip_features,
    words: Annotated[str, typer.Option(help="Compare on these words only, such as yes,no,stop.")] = "",
    takes: Annotated[
        int | None, typer.Option(min=1, help="Use at most this many takes, drawn at random.")
    ] = None,
    background: Annotated[
        list[Path] | None, typer.Option(help="Noise for the copies. May be repeated.")
    ] = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The report to write.")] = Path(
        "comparison.html"
    ),
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object, as when piped.")] = False,
    seed: Seed = 0,
    jobs: Jobs = None,
    cluster: Cluster = None,
) -> None:
    """Cross-validate the trainers on your own takes. Run it again after Ctrl-C to resume."""
    from lipwire.cli.output import print_json
    from lipwire_export.comparison.compare import compare
    from lipwire_export.comparison.report import write_report
    from lipwire_export.comparison.tables import overview
    from lipwire_export.evaluation.page import check_page_path, print_blocks
    from lipwire_export.progress import Progress
    from lipwire_export.workers import workers

    if use is Use.BOTH:
        raise InputError("--use both: the trainers are compared on one stream at a time. Give audio or lips.")
    chosen = parse_methods(methods or ["em-restarts,hsa,mce,mmi,immi"])
    contest = Contest(chosen, folds, use, steps, lip_features, words_of(words.replace(",", " ")), takes, seed)
    check_page_path(output)
    checkpoints = output.with_name(f".{output.name}.checkpoints")
    with workers(cluster, jobs), Progress() as progress:
        comparison, attempts = compare(data, background or [], contest, checkpoints, progress)
    if json or not sys.stdout.isatty():
        print_json(comparison)
    else:
        print_blocks(overview(comparison))
    verdict = write_report(
        output, f"Trainers compared on {data.name}", comparison, attempts, progress.warnings
    )
    shutil.rmtree(checkpoints, ignore_errors=True)
    print(verdict, f"The report is in {output}", sep="\n", file=sys.stderr)
