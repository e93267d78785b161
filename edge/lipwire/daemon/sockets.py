"""Binding a socket without taking it from another daemon, and answering on the control socket."""

import errno
import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgspec
import zmq

from lipwire.errors import InputError
from lipwire.service.control import LARGEST_REQUEST_BYTES, AnyRequest, Reply
from lipwire.service.endpoint import normalise
from lipwire.text import path_as_text

_REQUESTS_A_TURN = 4  # however many wait, decoding goes on


class InUseError(InputError):
    def __init__(self, endpoint: str) -> None:
        super().__init__(f"{endpoint}: is in use, perhaps by another lipwire. Stop that, or choose another.")


@contextmanager
def claimed(endpoint: str) -> Iterator[None]:
    """Hold an ipc path, since a second bind would silently take it over. A port guards itself."""
    with ExitStack() as held:
        if endpoint.startswith("ipc://"):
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


def answer(message: bytes, obey: Callable[[AnyRequest], Reply]) -> bytes:
    """The reply to any bytes at all."""
    try:
        reply = obey(msgspec.json.decode(message, type=AnyRequest))
    except InputError as error:
        reply = Reply(False, path_as_text(str(error)))
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        reply = Reply(False, f'not a request ({error}). Send JSON such as {{"do": "status"}}.')
    return msgspec.json.encode(reply)


class ControlServer:
    def __init__(self, path: Path, context: zmq.Context[zmq.Socket[bytes]]) -> None:
        address = normalise(f"ipc://{path.absolute()}")
        with ExitStack() as opened:
            opened.enter_context(claimed(address))
            self.socket = opened.enter_context(context.socket(zmq.ROUTER))
            self.socket.maxmsgsize = LARGEST_REQUEST_BYTES
            self.socket.sndhwm = self.socket.rcvhwm = _REQUESTS_A_TURN
            self.socket.linger = 0
            bind(self.socket, address)
            self._opened = opened.pop_all()

    def serve(self, obey: Callable[[AnyRequest], Reply]) -> None:
        for _ in range(_REQUESTS_A_TURN):
            if not self.socket.poll(0):
                return
            *envelope, message = self.socket.recv_multipart()
            self.socket.send_multipart([*envelope, answer(message, obey)])

    def close(self) -> None:
        self._opened.close()
