"""Setting the daemon and its bridges up under systemd: first a plan of what would change, then the doing."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import tomlkit

import lipwire
from lipwire.daemon.config import Config, load_config
from lipwire.errors import InputError
from lipwire.files import write_atomically
from lipwire.model.file import load_model
from lipwire.model.schema import Model
from lipwire.service import keys
from lipwire.text import quoted
from lipwire.text_file import read_text
from lipwire.toml_file import MAX_MB

_PACKAGE = Path(lipwire.__file__).resolve().parent
# A wheel carries the folder inside the package, and a checkout has it at the top.
FIRMWARE = (_PACKAGE if (_PACKAGE / "firmware_config").is_dir() else _PACKAGE.parents[1]) / "firmware_config"
_HOME = "etc/lipwire"
_UNITS = "etc/systemd/system"
_REVIEW_FOLDER = "/var/lib/lipwire/review"  # the sandbox can write nowhere else
_HIDDEN_FOLDERS = ("/home", "/root", "/tmp")
_OUR_MARK = b"# `lipwire service install` writes this file."
_PROFILE_OF_BOARD = {"Zero 2": "zero2w", "Pi 3": "zero2w", "Pi 5": "pi5", "Module 5": "pi5"}


class Change(NamedTuple):
    """`content` is a file's bytes, a link's target, or None to remove it."""

    path: Path
    content: bytes | Path | None
    private: bool = False

    @property
    def verb(self) -> str:
        return "remove" if self.content is None else "link" if isinstance(self.content, Path) else "write"


class Plan(NamedTuple):
    """What is left to do, the units to run and to stop, and what the owner should know."""

    changes: list[Change]
    units: list[str]
    retired: list[str]
    notes: list[str]


def plan(root: Path, model: str | None, source: Path | None, board: str | None, *, i2s: bool) -> Plan:
    """The settings and model that are there stay, unless others are given."""
    installed = root / _HOME / "board.toml"
    if source is None:
        profile = FIRMWARE / "boards" / f"{board or _detect_board(root)}.toml"
        source = installed if installed.exists() and not board else profile
    config, notes = load_config(source, model=model), list[str]()
    document = tomlkit.parse(read_text(source, MAX_MB))  # it keeps the owner's comments
    if not model and (source.is_relative_to(FIRMWARE) or "model" not in document):
        config = load_config(source, model=_installed_model(installed))
    _check_bridges(config, load_model(config.model), live=root.resolve() == Path("/"))

    wanted = list(_copies(config, document, installed.parent, notes))
    wanted += _with_backup(Change(installed, tomlkit.dumps(document).encode(), private=True), source)
    bridges = {f"lipwire-{name}": getattr(config, name) for name in ("mqtt", "wyoming", "actions")}
    units = ["lipwire", *(unit for unit, settings in bridges.items() if settings)]
    retired = [unit for unit in bridges if unit not in units and _is_ours(root, unit)]
    for unit in (*units, *retired):
        wanted += _unit_files(root, unit, keep=unit in units)
    wanted += [
        Change(root / "etc/sysusers.d/lipwire.conf", (FIRMWARE / "systemd/sysusers.conf").read_bytes()),
        Change(root / "etc/tmpfiles.d/lipwire.conf", (FIRMWARE / "systemd/tmpfiles.conf").read_bytes()),
        *(_i2s(root) if i2s else ()),
    ]
    return Plan(
        [change for change in wanted if _present(change.path) != change.content], units, retired, notes
    )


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


def _installed_model(installed: Path) -> str:
    model = installed.with_name("model.lwm")
    with suppress(InputError):  # settings that are broken are about to be replaced
        return load_config(installed).model
    return str(model) if model.exists() else "builtin"


def _check_bridges(config: Config, model: Model, *, live: bool) -> None:
    """What a unit would refuse at every start is refused now, while someone is looking."""
    if config.feedback:
        from lipwire.bridges.feedback import load_sounds

        load_sounds(config.feedback)
    if config.mqtt:
        from lipwire.bridges.mqtt.bridge import Bridge

        Bridge(config.mqtt)
        if os.environ.get("LIPWIRE_MQTT_PASSWORD") and not config.mqtt.password_file:
            raise InputError("a service cannot see LIPWIRE_MQTT_PASSWORD. Set password_file under [mqtt].")
    if config.wyoming:
        from lipwire.bridges.wyoming import Server
        from lipwire.recognition.recognizer import Recognizer

        Server(Recognizer(model), config.wyoming)
    if config.actions:
        from lipwire.bridges.actions import read_actions

        file = Path(config.actions.file)
        for word in (word for action in read_actions(file, find_programs=live) for word in action.run):
            is_beside = not word.startswith("/") and os.path.isfile(file.parent / word)  # noqa: PTH113
            if is_beside or word.startswith(("/home/", "/root/", "~/")):
                raise InputError(
                    f"{file}: the service could not reach {quoted(word)}. "
                    "Copy it to a place such as /usr/local/bin, and give that path."
                )


def _copies(config: Config, document: Any, home: Path, notes: list[str]) -> Iterator[Change]:
    """All that the configuration names, copied to where the units can read it. `document` is kept in step."""

    def copy(path: str, name: str) -> Change:
        return Change(home / name, Path(path).read_bytes(), private=True)

    document["model"] = "builtin" if config.model == "builtin" else "model.lwm"
    if config.model != "builtin":
        yield copy(config.model, "model.lwm")
    if config.review.folder:
        document["review"]["folder"] = _REVIEW_FOLDER
    files = {table: settings.files for table, settings in config.bridges.items()}
    if config.camera.ca_file:
        files["camera"] = {"ca_file": config.camera.ca_file}
    for table, paths in files.items():
        for key, path in paths.items():
            name = "-".join(filter(None, (table, key.removesuffix("file").rstrip("_"))))
            document[table][key] = name = f"files/{name}{Path(path).suffix}"
            yield from (
                _with_backup(copy(path, name), Path(path)) if table == "actions" else [copy(path, name)]
            )
    if config.events.secret_key and config.events.client_keys:
        keys.read_pair(Path(config.events.secret_key))
        document["events"].update(secret_key="keys/board.key_secret", client_keys="keys/clients")
        yield copy(config.events.secret_key, "keys/board.key_secret")
        yield from _client_keys(Path(config.events.client_keys), home / "keys/clients", notes)


def _with_backup(change: Change, source: Path) -> list[Change]:
    """For files that the owner may have edited where they were installed."""
    path = change.path
    if path.exists() and not path.samefile(source) and path.read_bytes() != change.content:
        return [Change(path.with_name(f"{path.name}.old"), path.read_bytes(), private=True), change]
    return [change]


def _client_keys(source: Path, installed: Path, notes: list[str]) -> Iterator[Change]:
    """Keys are allowed and revoked in both folders, so only what changed since the last time is carried over.

    A key that was revoked in the installed folder stays so until it is allowed there.
    """
    if installed.exists() and installed.samefile(source):
        keys.clients(installed)
        return
    offered = {keys.read_public(path).decode(): path for path in keys.listed(source)}
    admitted = {path: keys.read_public(path).decode() for path in keys.listed(installed)}
    present, record = set(admitted.values()), installed.with_name("offered.json")
    if record.exists():
        before = _read_record(record)
    elif installed.exists() and present != set(offered):
        raise InputError(
            f"{source} and {installed} list different clients, and nothing says which is right. "
            "Make them agree, with `lipwire keys allow` or `lipwire keys revoke` and --dir."
        )
    else:
        before = present

    kept = {path for path, key in admitted.items() if key in offered or key not in before}
    yield from (Change(path, None) for path in admitted if path not in kept)
    for key, path in offered.items():
        if key in present:
            continue
        if key in before or key in keys.revoked(installed):
            notes.append(
                f"{path.stem} was revoked in {installed}, and stays so. "
                f"To undo that: lipwire keys allow {path} --dir {installed.parent}"
            )
        elif (target := installed / path.name) in kept:
            raise InputError(f"{target}: is another client's key. Revoke that first, or rename {path}.")
        else:
            kept.add(target)
            yield Change(target, path.read_bytes())
    if not kept:
        raise InputError(f"{installed}: would list no client. Add one with `lipwire keys allow CLIENT.key`.")
    yield Change(record, msgspec.json.encode(sorted(offered)))


def _read_record(path: Path) -> set[str]:
    try:
        return msgspec.json.decode(path.read_bytes(), type=set[str])
    except ValueError as error:
        raise InputError(f"{path}: is damaged. Delete it, and install again.") from error


def _is_ours(root: Path, unit: str) -> bool:
    path = root / _UNITS / f"{unit}.service"
    return path.is_file() and path.read_bytes().startswith(_OUR_MARK)


def _unit_files(root: Path, unit: str, *, keep: bool) -> list[Change]:
    path = root / _UNITS / f"{unit}.service"
    if path.exists() and unit != "lipwire" and not _is_ours(root, unit):
        raise InputError(f"{path}: is a unit of your own, and would be replaced. Remove or rename it.")
    link = path.parent / "multi-user.target.wants" / path.name
    if not keep:
        return [Change(link, None), Change(path, None)]
    return [Change(path, _unit(unit)), Change(link, Path("/", _UNITS, path.name))]


def _unit(name: str) -> bytes:
    """The unit, pointed at this Python. Homes are hidden from it, but for the folders that it runs from."""
    folders = sorted(
        {Path(sys.prefix), Path(sys.base_prefix), Path(sys.base_prefix).resolve(), _PACKAGE.parent}
    )
    binds = "".join(
        f"BindReadOnlyPaths={_quoted(folder)}\n"
        for folder in folders
        if any(map(folder.is_relative_to, _HIDDEN_FOLDERS))
    )
    unit = (FIRMWARE / f"systemd/{name}.service").read_text()
    if name != "lipwire-actions":
        unit += "\n" + (FIRMWARE / "systemd/sandbox.conf").read_text()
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
