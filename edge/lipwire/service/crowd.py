"""Turning away subscribers past a limit. ZeroMQ has none, and aborts when it runs out of descriptors."""

import logging
import resource
import socket
import threading
from contextlib import suppress

import zmq
from zmq.utils.monitor import parse_monitor_message

MOST_DESCRIPTORS = 8192
_SUBSCRIBERS_SHARE = 0.75  # the rest is for devices, requests, and a burst that comes before it is shed
_log = logging.getLogger(__name__)


def raise_descriptor_limit() -> None:
    """The usual soft limit of 1,024 is there for programs that use select(2)."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, MOST_DESCRIPTORS)), hard))


class CrowdLimit:
    """Make one before binding `listener`. It has a thread, since a crowd can arrive within one turn.

    A new descriptor is the lowest that is free, so its number says how many are open.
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
            while (event := parse_monitor_message(self._monitor.recv_multipart()))[
                "event"
            ] == zmq.EVENT_ACCEPTED:
                if event["value"] >= self._ceiling:
                    _hang_up(event["value"], event["endpoint"].decode(errors="replace"))
                    _log.warning("a subscriber is turned away: about %d are connected", self._ceiling)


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
