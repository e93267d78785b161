"""Telling the user how a long job is going, on standard error."""

from types import TracebackType
from typing import Self

from rich import progress
from rich.console import Console


class Progress:
    """A bar for each stage on a terminal, and a line for each elsewhere. Warnings are also kept."""

    def __init__(self) -> None:
        self.warnings: list[str] = []
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        columns = (
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.TimeElapsedColumn(),
        )
        self._bars = progress.Progress(*columns, console=self._console, disable=not self._console.is_terminal)

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        if error is None:
            self._complete()
        if self._console.is_terminal:
            self._bars.stop()

    def stage(self, name: str, total: int | None = None) -> None:
        self._complete()
        self._bars.add_task(name, total=total)
        if not self._console.is_terminal:
            self._console.print(name)

    def advance(self) -> None:
        self._bars.advance(self._bars.task_ids[-1])

    def note(self, message: str) -> None:
        self._console.print(message)

    def warn(self, message: str) -> None:
        self.warnings.append(message)
        self._console.print(f"warning: {message}")

    def _complete(self) -> None:
        for task in self._bars.task_ids[-1:]:
            self._bars.update(task, total=1, completed=1)
