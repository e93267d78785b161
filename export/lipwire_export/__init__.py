"""Training, evaluation and export: all that runs off the board.

`train` and `export` are the public API. They load the numerical libraries only when called.
"""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import msgspec

from lipwire.errors import InputError
from lipwire_export.training.options import Options

__all__ = ["export", "train"]

_Path = str | PathLike[str]


def train(
    data: _Path | None,
    run: _Path,
    *,
    commands: _Path | None = None,
    background: _Path | Iterable[_Path] = (),
    trainer: str = Options.trainer,
    refine: str = Options.refinement,
    light: bool = Options.light,
    seed: int = Options.seed,
    jobs: int | None = None,
) -> list[str]:
    """As `lipwire train`: write the folder `run`, and return the warnings. Bad input raises InputError.

    With no `data`, every word of `commands` is built from its spelling.
    """
    from lipwire_export import pipeline
    from lipwire_export.progress import Progress
    from lipwire_export.workers import workers

    try:
        chosen = {"trainer": trainer, "refinement": refine, "light": light, "seed": seed}
        options = msgspec.convert(chosen, Options)
    except msgspec.ValidationError as error:
        raise InputError(f"{error}. `lipwire train --help` lists the choices.") from error
    takes, grammar = (Path(path) if path else None for path in (data, commands))
    backgrounds = list(map(Path, [background] if isinstance(background, str | PathLike) else background))
    with workers(jobs=jobs), Progress() as progress:
        pipeline.train(takes, Path(run), grammar, backgrounds, options, progress)
    return progress.warnings


def export(run: _Path, model: _Path, *, stale: bool = False) -> None:
    """As `lipwire export`: write the `.lwm` file that a board needs. Bad input raises InputError."""
    from lipwire_export import pipeline
    from lipwire_export.progress import Progress

    with Progress() as progress:
        pipeline.export(Path(run), Path(model), progress, stale=stale)
