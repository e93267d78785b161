"""The control socket: its requests, where it lives, and asking it. A message is one frame of JSON."""

import os
import socket as unix
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import msgspec
import zmq
from msgspec import Meta, Struct

from lipwire.errors import InputError
from lipwire.events import DEFAULT_ENDPOINT, AnyEvent, Health
from lipwire.service import endpoint

LARGEST_REQUEST_BYTES = 8192
LONGEST_MUTE_S = 366 * 86_400
SERVICE_SOCKET = Path("/run/lipwire/control.sock")
_SESSION_FOLDERS = Path("/run/user")


class Request(Struct, frozen=True, tag_field="do", tag=str.lower, forbid_unknown_fields=True):
    pass


class Status(Request, frozen=True):
    pass


class Mute(Request, frozen=True):
    seconds: Annotated[float, Meta(gt=0, le=LONGEST_MUTE_S)] | None = None


class Unmute(Request, frozen=True):
    pass


class Listen(Request, frozen=True):
    pass


class Reload(Request, frozen=True):
    """Read the model file again, or the one at `model`."""

    model: Annotated[str, Meta(pattern=r"^[^\x00]+$")] | None = None


class Rollback(Request, frozen=True):
    pass


class Picture(Request, frozen=True):
    """The camera's latest picture. Nothing is encoded unless this is asked."""


class Recent(Request, frozen=True):
    """Health and the latest events. Only the last of those can be a partial."""


AnyRequest = Status | Recent | Mute | Unmute | Listen | Reload | Rollback | Picture


class Snapshot(Struct, frozen=True):
    """`mouth_box` is x, y, width and height in the pixels of the JPEG."""

    jpeg: bytes
    width: int
    height: int
    mouth_box: tuple[int, int, int, int] | None


class Reply(Struct, frozen=True, omit_defaults=True):
    ok: bool
    message: str = ""
    health: Health | None = None
    picture: Snapshot | None = None
    events: tuple[AnyEvent, ...] = ()


def ask(request: Request, path: Path | None = None, timeout_s: float = 30.0) -> Reply:
    """Send a request to the daemon at `path`, or to the one that is running. A refusal raises InputError."""
    path = path or find_daemon()
    if problem := _unreachable(path):
        raise InputError(f"{path}: {problem}")
    with zmq.Context() as context, context.socket(zmq.REQ) as socket:
        socket.linger = 0
        socket.connect(f"ipc://{path.absolute()}")
        socket.send(msgspec.json.encode(request))
        if not socket.poll(round(1000 * timeout_s)):
            raise InputError(f"{path}: the daemon has not answered in {timeout_s:g} s. Look at its log.")
        reply = msgspec.json.decode(socket.recv(), type=Reply)
    if not reply.ok:
        raise InputError(reply.message)
    return reply


def default_path(bind: str) -> Path:
    """Named after the events' endpoint, which no two daemons can share."""
    folder = _own_folder()
    with suppress(OSError):
        folder.mkdir(mode=0o750, exist_ok=True)
    if not _is_ours(folder):
        raise InputError(f"{folder}: is not a folder of yours. Choose a control socket with --control.")
    return folder / _socket_name(bind)


def running_path(bind: str) -> Path:
    """Where the daemon that publishes on `bind` has its socket, or would have if it were started here."""
    return next((path for path in _live_sockets() if path.name == _socket_name(bind)), default_path(bind))


def find_daemon() -> Path:
    """The control socket of the daemon on the default endpoint, or else of the only one."""
    live = [*_live_sockets(), *([] if _unreachable(SERVICE_SOCKET) else [SERVICE_SOCKET])]
    shut = [SERVICE_SOCKET] if SERVICE_SOCKET.parent.exists() else []  # asking it will say how to get in
    found = [path for path in live if path.name == _socket_name(DEFAULT_ENDPOINT)] or live or shut
    if not found:
        raise InputError("no daemon is running. Start `lipwire serve`, or name its socket with --control.")
    if len(found) > 1:
        raise InputError(f"several daemons are running. Give --control one of: {', '.join(map(str, found))}")
    return found[0]


def _live_sockets() -> list[Path]:
    """The daemon may have been started with another environment: cron and `su` set no XDG_RUNTIME_DIR."""
    folders = _own_folder(), _SESSION_FOLDERS / str(os.getuid()) / "lipwire", _temporary_folder()
    paths = (
        path
        for folder in dict.fromkeys(folders)
        if _is_ours(folder)
        for path in sorted(folder.glob("*.sock"))
    )
    return [path for path in paths if not _unreachable(path)]


def _is_ours(folder: Path) -> bool:
    return os.path.isdir(folder) and folder.lstat().st_uid == os.getuid()  # noqa: PTH112 (pathlib may raise)


def _own_folder() -> Path:
    with suppress(KeyError, OSError):
        runtime = Path(os.environ["XDG_RUNTIME_DIR"])
        if runtime.is_absolute() and runtime.stat().st_uid == os.getuid():  # after `su` it is another's
            return runtime / "lipwire"
    return _temporary_folder()


def _temporary_folder() -> Path:
    return Path(tempfile.gettempdir(), f"lipwire-{os.getuid()}")


def _socket_name(bind: str) -> str:
    return f"{endpoint.short_name(bind)}.sock"


def _unreachable(path: Path) -> str | None:
    """ZeroMQ would wait in silence for a daemon that is not there."""
    with unix.socket(unix.AF_UNIX) as probe:
        probe.settimeout(1)
        try:
            probe.connect(str(path))
        except PermissionError:
            return (
                "is only for the daemon's user and group. Run `sudo adduser $USER lipwire`, and log in again."
            )
        except OSError:
            return "no daemon is listening there. Start `lipwire serve`, or correct --control."
    return None
