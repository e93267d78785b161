"""`lipwire keys`: make the keys for a network, and choose who may subscribe."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()
_group = typer.Typer(help="Make and list the keys that any address but loopback needs.", no_args_is_help=True)
app.add_typer(_group, name="keys")
_Folder = Annotated[
    Path, typer.Option("--dir", help="The folder of keys; clients are listed in DIR/clients.")
]


@_group.command()
def new(
    name: Annotated[str, typer.Argument(help="Whose keys these are, such as board or laptop.")],
    folder: _Folder = Path("keys"),
) -> None:
    """Make NAME.key, to hand out, and NAME.key_secret, to keep. A board and each client need their own."""
    from lipwire.service import keys

    public, secret = keys.create(folder, name)
    _show(f"hand out {public}, and keep {secret}", public=str(public), secret=str(secret))


@_group.command()
def allow(
    key: Annotated[Path, typer.Argument(help="A client's .key file.")], folder: _Folder = Path("keys")
) -> None:
    """Admit the client whose public KEY file this is. A running daemon notices within a second."""
    from lipwire.service import keys

    listed = keys.allow(key, folder / "clients")
    _show(f"admitted {listed.stem}", admitted=listed.stem)


@_group.command()
def revoke(
    name: Annotated[str, typer.Argument(help="A client, as `keys list` shows it.")],
    folder: _Folder = Path("keys"),
) -> None:
    """Shut a client out. A running daemon drops it within a second."""
    from lipwire.service import keys

    keys.revoke(name, folder / "clients")
    _show(f"revoked {name}", revoked=name)


@_group.command("list")
def list_clients(folder: _Folder = Path("keys")) -> None:
    """The clients that are admitted."""
    from lipwire.service import keys

    for path in keys.listed(folder / "clients"):
        key = keys.read_public(path).decode()
        _show(f"{key}  {path.stem}", name=path.stem, key=key)


def _show(line: str, **fields: str) -> None:
    from lipwire.cli.output import print_result

    print_result(fields, line)
