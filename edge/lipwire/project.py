"""The layout of a project folder. Every path in it is relative, so it can be copied to another machine."""

import sys
from dataclasses import dataclass
from pathlib import Path

from lipwire.errors import InputError

_TEMPLATES = Path(__file__).parent / "templates"


@dataclass(frozen=True)
class Project:
    folder: Path = Path()

    @property
    def commands(self) -> Path:
        return self.folder / "commands.toml"

    @property
    def config(self) -> Path:
        return self.folder / "board.toml"

    @property
    def manifest(self) -> Path:
        return self.folder / "takes.csv"

    @property
    def takes(self) -> Path:
        return self.folder / "takes"

    @property
    def not_commands(self) -> Path:
        return self.folder / "not-commands"

    @property
    def run(self) -> Path:
        return self.folder / "run"

    @property
    def model(self) -> Path:
        return self.folder / "model.lwm"

    def background(self, *, test: bool = False) -> Path:
        return self.folder / ("test-background" if test else "background")

    def create(self) -> list[Path]:
        """Write the templates that are missing, and return their paths. Nothing is ever replaced."""
        from lipwire.files import make_folder, write_atomically

        make_folder(self.folder)
        missing = [path for path in (self.commands, self.config) if not path.exists()]
        for path in missing:
            write_atomically(path, (_TEMPLATES / path.name).read_bytes())
        return missing


def current_project() -> Project | None:
    """The working directory, if it holds both files that `init` writes."""
    project = Project()
    return project if project.commands.is_file() and project.config.is_file() else None


def require_project(otherwise: str | None = None) -> Project:
    """`otherwise` names the arguments that would do in place of a project."""
    if project := current_project():
        return project
    cure = f"Give {otherwise}, or change to" if otherwise else "Change to"
    raise InputError(f"{Path.cwd()}: is not a project folder. {cure} one made by `lipwire init DIR`.")


def recorded(*folders: Path) -> list[Path]:
    """Those of a project's folders that have anything in them yet."""
    from lipwire.recordings.paths import media_under

    return [folder for folder in folders if folder.is_dir() and media_under(folder)]


def made_by(command: str, path: Path) -> Path:
    """A project's file, which must exist by now."""
    if not path.exists():
        raise InputError(f"{path}: has not been made yet. Run `lipwire {command}` first.")
    return path


def announce(*paths: Path | str) -> None:
    """No file that the command line did not name is used in silence."""
    print(f"lipwire: using this project's {', '.join(map(str, paths))}", file=sys.stderr)
