"""ZeroMQ endpoints: which stay on this machine, and binding one without taking it from another daemon."""

import errno
import ipaddress
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import zmq

from lipwire.errors import InputError
from lipwire.events import DEFAULT_ENDPOINT

_TCP = re.compile(r"tcp://(\[[\w:.%]+\]|[\w.*-]+):(\d{1,5})", re.ASCII)


class InUseError(InputError):
    def __init__(self, endpoint: str) -> None:
        super().__init__(f"{endpoint}: is in use, perhaps by another lipwire. Stop that, or choose another.")


def normalise(endpoint: str) -> str:
    """One spelling for each endpoint, in a form that can be bound."""
    if re.fullmatch(r"ipc://[^@*].*", endpoint):
        return f"ipc://{Path(endpoint[6:]).absolute()}"
    tcp = _TCP.fullmatch(endpoint)
    if not tcp or not 0 < int(tcp[2]) < 65536:
        raise InputError(f"{endpoint!r} is not an endpoint. Write it like {DEFAULT_ENDPOINT} or ipc://PATH.")
    return f"tcp://{'127.0.0.1' if tcp[1] == 'localhost' else tcp[1]}:{int(tcp[2])}"


def from_this_machine(bind: str) -> str:
    """Where a program on the daemon's own machine connects."""
    return re.sub(r"^tcp://(0\.0\.0\.0|\*):", "tcp://127.0.0.1:", normalise(bind)).replace(
        "//[::]:", "//[::1]:"
    )


def short_name(endpoint: str) -> str:
    """For the files of the daemon that publishes there."""
    endpoint = normalise(endpoint)
    return f"{re.split('[:/]', endpoint)[-1][:12]}-{zlib.crc32(os.fsencode(endpoint)):08x}"


def is_local(endpoint: str) -> bool:
    """Whether no other machine could reach a normalised endpoint. In doubt, one could."""
    tcp = _TCP.fullmatch(endpoint)
    try:
        return not tcp or ipaddress.ip_address(tcp[1].strip("[]")).is_loopback
    except ValueError:
        return False


@contextmanager
def claimed(endpoint: str) -> Iterator[None]:
    """Hold an ipc path, since a second bind would silently take it over. A port guards itself."""
    with ExitStack() as held:
        if endpoint.startswith("ipc://"):
            import fcntl  # here, since Windows reads configurations and subscribes too

            path, lock_path = Path(endpoint[6:]), Path(f"{endpoint[6:]}.lock")
            try:
                if path.exists() and not path.is_socket():  # binding would delete it
                    raise InputError(f"{path}: exists, and is not a socket. Choose another path.")
                lock = held.enter_context(lock_path.open("a"))
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if not os.fstat(lock.fileno()).st_nlink:  # its last holder has just removed it
                    raise BlockingIOError
            except BlockingIOError as error:
                raise InUseError(endpoint) from error
            except OSError as error:
                raise InputError(f"{path}: cannot be made ({error.strerror}). Choose another.") from error
            held.callback(lock_path.unlink, missing_ok=True)
            held.callback(path.unlink, missing_ok=True)
        yield


def bind(socket: zmq.Socket[bytes], endpoint: str) -> None:
    """Bind a claimed endpoint. An ipc socket is for its owner and group alone, from the moment it exists."""
    socket.ipv6 = endpoint.startswith("tcp://[")
    umask = os.umask(0o117)
    try:
        socket.bind(endpoint)
    except zmq.ZMQError as error:
        if error.errno == errno.EADDRINUSE:
            raise InUseError(endpoint) from error
        raise InputError(
            f"{endpoint}: cannot be bound ({zmq.strerror(error.errno or 0)}). "
            "Use an address of this machine, or a short path."
        ) from error
    finally:
        os.umask(umask)
