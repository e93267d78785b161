"""Setting the daemon up under systemd: first a plan of what would change, then the doing of it."""

import json
import os
import re
import sys
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import lipwire
from lipwire.errors import InputError
from lipwire.files import write_atomically
from lipwire.model.file import load_model
from lipwire.service import keys
from lipwire.service.config import load_config
from lipwire.text_file import read_text
from lipwire.toml_file import MAX_MB

_PACKAGE = Path(lipwire.__file__).resolve().parent
# A wheel carries the folder inside the package, and a checkout has it at the top.
FIRMWARE = (_PACKAGE if (_PACKAGE / "firmware_config").is_dir() else _PACKAGE.parents[1]) / "firmware_config"
_HOME = "etc/lipwire"
_REVIEW_FOLDER = "/var/lib/lipwire/review"  # the sandbox can write nowhere else
_UNIT = "etc/systemd/system/lipwire.service"
_PROFILE_OF_BOARD = {"Zero 2": "zero2w", "Pi 3": "zero2w", "Pi 5": "pi5", "Module 5": "pi5"}


class Change(NamedTuple):
    """`content` is a file's bytes, a link's target, or None to remove it."""

    path: Path
    content: bytes | Path | None
    private: bool = False

    @property
    def verb(self) -> str:
        return "remove" if self.content is None else "link" if isinstance(self.content, Path) else "write"


def plan(root: Path, model: str | None, config: Path | None, board: str | None, *, i2s: bool) -> list[Change]:
    """What is left to do. The settings and model that are there stay, unless others are given."""
    installed = root / _HOME / "board.toml"
    if config is None:
        profile = FIRMWARE / "boards" / f"{board or _detect_board(root)}.toml"
        config = installed if installed.exists() and not board else profile
    wanted = [
        *_settings(config, model, installed),
        Change(root / _UNIT, _unit()),
        Change(root / "etc/systemd/system/multi-user.target.wants/lipwire.service", Path("/", _UNIT)),
        Change(root / "etc/sysusers.d/lipwire.conf", (FIRMWARE / "systemd/sysusers.conf").read_bytes()),
        Change(root / "etc/tmpfiles.d/lipwire.conf", (FIRMWARE / "systemd/tmpfiles.conf").read_bytes()),
        *(_i2s(root) if i2s else ()),
    ]
    return [change for change in wanted if _present(change.path) != change.content]


def apply(change: Change) -> None:
    umask = os.umask(0o022)
    try:
        change.path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(change.content, bytes):
            os.umask(0o077 if change.private else 0o022)  # tmpfiles.conf then lets the daemon's group in
            write_atomically(change.path, change.content)
        else:
            change.path.unlink(missing_ok=True)
            if change.content:
                change.path.symlink_to(change.content)
    finally:
        os.umask(umask)


def _present(path: Path) -> bytes | Path | None:
    if path.is_symlink():
        return path.readlink()
    return path.read_bytes() if path.exists() else None


def _detect_board(root: Path) -> str:
    with suppress(OSError):
        name = (root / "proc/device-tree/model").read_text()
        return next((profile for words, profile in _PROFILE_OF_BOARD.items() if words in name), "pi4")
    return "pi4"


def _settings(source: Path, model: str | None, installed: Path) -> Iterator[Change]:
    """The configuration and all that it names, copied to where the sandboxed daemon can read them."""
    config, home = load_config(source, model=model), installed.parent
    if source.is_relative_to(FIRMWARE) and not model and (home / "model.lwm").exists():
        config = load_config(source, model=str(home / "model.lwm"))
    paths = {"model": "builtin"}
    if config.model != "builtin":
        load_model(config.model)
        paths["model"] = "model.lwm"
        yield Change(home / "model.lwm", Path(config.model).read_bytes(), private=True)
    if config.review.folder:
        paths["folder"] = _REVIEW_FOLDER
    if config.events.secret_key and config.events.client_keys:
        paths |= {"secret_key": "keys/board.key_secret", "client_keys": "keys/clients"}
        secret, clients = Path(config.events.secret_key), keys.clients(Path(config.events.client_keys))
        keys.read_pair(secret)
        yield Change(home / paths["secret_key"], secret.read_bytes(), private=True)
        listed = {home / paths["client_keys"] / path.name: path.read_bytes() for path in clients}
        for path in sorted({*listed, *keys.listed(home / paths["client_keys"])}):
            yield Change(path, listed.get(path))
    text = _with_paths(source, paths).encode()
    if source != installed and installed.exists() and installed.read_bytes() != text:
        yield Change(installed.with_suffix(".toml.old"), installed.read_bytes(), private=True)
    yield Change(installed, text, private=True)


def _with_paths(source: Path, paths: dict[str, str]) -> str:
    """The file as its owner wrote it, comments and all, but for these values."""
    text = read_text(source, MAX_MB)
    if "model" not in tomllib.loads(text):
        text = f'model = "builtin"\n{text}'
    for key, path in paths.items():
        pattern = rf"""^([ \t]*(?:\w+\.)?{key}[ \t]*=[ \t]*)(?:"(?:[^"\\\n]|\\.)+"|'[^'\n]+')"""
        text, count = re.subn(pattern, rf'\1"{path}"', text, flags=re.MULTILINE)
        if count != 1:
            raise InputError(
                f'{source}: write `{key} = "..."` on a line of its own, so that it can be moved.'
            )
    return text


def _unit() -> bytes:
    """The unit, pointed at this Python. Homes are hidden from it, but for the folders that it runs from."""
    folders = sorted(
        {Path(sys.prefix), Path(sys.base_prefix), Path(sys.base_prefix).resolve(), _PACKAGE.parent}
    )
    binds = "".join(
        f"BindReadOnlyPaths={_quoted(folder)}\n"
        for folder in folders
        if folder.parts[1:2] in [("home",), ("root",), ("tmp",)]
    )
    unit = (FIRMWARE / "systemd/lipwire.service").read_text()
    unit = unit.replace("/usr/bin/env lipwire", f"{_quoted(Path(sys.executable))} -m lipwire")
    return unit.replace("ProtectHome=tmpfs\n", f"ProtectHome=tmpfs\n{binds}").encode()


def _quoted(path: Path) -> str:
    return json.dumps(str(path), ensure_ascii=False).replace("%", "%%")


def _i2s(root: Path) -> Iterator[Change]:
    boot = root / "boot/firmware/config.txt"
    if not boot.exists():
        raise InputError(f"{boot}: is not there, so this is not Raspberry Pi OS. Leave out --i2s.")
    settings, addition = boot.read_bytes(), (FIRMWARE / "i2s/config.txt").read_bytes()
    if addition.split()[-1] not in map(bytes.strip, settings.splitlines()):
        yield Change(boot, settings + b"\n" + addition)
    yield Change(root / "etc/alsa/conf.d/60-lipwire-i2s.conf", (FIRMWARE / "i2s/alsa.conf").read_bytes())
