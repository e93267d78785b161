"""Who may subscribe: on a network only the holders of listed keys, and anywhere only so many."""

import logging
import resource
import socket
import struct
import threading
from contextlib import suppress
from pathlib import Path

import zmq

from lipwire.errors import InputError
from lipwire.service import keys

_DOMAIN = "lipwire"
MOST_DESCRIPTORS = 8192
_SUBSCRIBERS_SHARE = 0.75  # the rest is for devices, requests, and a burst that comes before it is shed
_NOTICE = struct.Struct("=hi")  # an event and its value. pyzmq's parser would import asyncio and ssl.
_log = logging.getLogger(__name__)


class Admission:
    """Make one before binding `socket`, which from then on is encrypted and closed to unlisted keys."""

    def __init__(self, socket: zmq.Socket[bytes], secret_key: Path, client_keys: Path) -> None:
        from zmq.auth.thread import ThreadAuthenticator  # brings in asyncio, which only keys need

        # The board's own bridges connect with the board's key. Whoever has that could pass for it anyway.
        self._own_key, socket.curve_secretkey = keys.read_pair(secret_key)
        socket.curve_publickey = self._own_key
        self._folder = client_keys
        self._admitted = set(keys.clients(client_keys).values())
        socket.curve_server = True
        # Without an enforced domain, ZeroMQ admits every key whenever no authenticator is running.
        socket.zap_domain = _DOMAIN.encode()
        socket.set(zmq.ZAP_ENFORCE_DOMAIN, 1)
        self._authenticator = ThreadAuthenticator(socket.context)
        self._authenticator.start()
        self._authenticator.configure_curve_callback(_DOMAIN, self)

    def callback(self, domain: str, key: bytes) -> bool:
        """Asked by the authenticator about each new connection."""
        return key in self._admitted or key == self._own_key

    def refresh(self) -> bool:
        """Read the folder again, and say whether any key has been taken away."""
        admitted = set()
        for path in keys.listed(self._folder):
            try:
                admitted.add(keys.read_public(path))
            except InputError as error:
                _log.warning("client not admitted: %s", error)
        revoked, self._admitted = self._admitted - admitted, admitted
        return bool(revoked)

    def close(self) -> None:
        self._authenticator.stop()


class CrowdLimit:
    """Turns away subscribers past a limit. ZeroMQ has none, and aborts when it runs out of descriptors.

    Make one before binding `listener`. It has a thread, since a crowd can arrive within one turn. A new
    descriptor is the lowest that is free, so its number says how many are open.
    """

    def __init__(self, listener: zmq.Socket[bytes]) -> None:
        limit = min(resource.getrlimit(resource.RLIMIT_NOFILE)[0], MOST_DESCRIPTORS)
        self._ceiling, self._listener = round(_SUBSCRIBERS_SHARE * limit), listener
        self._monitor = listener.get_monitor_socket(zmq.EVENT_ACCEPTED | zmq.EVENT_MONITOR_STOPPED)
        self._thread = threading.Thread(target=self._run, name="crowd", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._listener.disable_monitor()
        self._thread.join()

    def _run(self) -> None:
        with self._monitor:
            while True:
                notice, endpoint = self._monitor.recv_multipart()
                event, descriptor = _NOTICE.unpack(notice)
                if event != zmq.EVENT_ACCEPTED:
                    return
                if descriptor >= self._ceiling:
                    _hang_up(descriptor, endpoint.decode(errors="replace"))
                    _log.warning("a subscriber is turned away: about %d are connected", self._ceiling)


def raise_descriptor_limit() -> None:
    """The usual soft limit of 1,024 is there for programs that use select(2)."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, MOST_DESCRIPTORS)), hard))


def _hang_up(descriptor: int, endpoint: str) -> None:
    """ZeroMQ owns the descriptor, and closes it. By now its number may be another socket's."""
    with suppress(OSError):
        connection = socket.socket(fileno=descriptor)
        try:
            address = connection.getsockname()
            if endpoint.endswith(f"://{address}" if isinstance(address, str) else f":{address[1]}"):
                connection.shutdown(socket.SHUT_RDWR)
        finally:
            connection.detach()
